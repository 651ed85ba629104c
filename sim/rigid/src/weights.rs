//! How easily each part of the model is accelerated in the pose in which it is drawn. That sets how
//! soft its constraints are.

use rollcage_scene::model::{Joint, JointKind};

use crate::dynamics::Bodies;
use crate::linear::{Factor, Sparse, Symmetric};
use crate::math::{Real, Vec3, load, matrix, store};
use crate::parameters::World;
use crate::spatial::Spatial;
use crate::state::Coordinates;

/// MuJoCo's `invweight0`, in one list: two for each body, one for each degree of freedom, and one for
/// each tendon.
#[derive(Clone)]
pub(crate) struct Weights {
    values: Vec<Real>,
    first_dof: usize,
    first_tendon: usize,
}

impl Weights {
    /// The world's own if its inertia differs from the model's, and else the model's.
    pub(crate) fn of(world: World<'_>) -> Self {
        let values = match world.physics.state().weights {
            Some((field, _)) => load(world.k, field),
            None => world.physics.weights.iter().copied().map(Real::from).collect(),
        };
        let first_dof = 2 * world.model().bodies.len();
        Self { values, first_dof, first_tendon: first_dof + world.model().nv() }
    }

    /// Against a force in 1/kg, and against a torque in 1/(kg·m²).
    pub(crate) fn body(&self, body: usize) -> [Real; 2] {
        [self.values[2 * body], self.values[2 * body + 1]]
    }

    pub(crate) fn dof(&self, dof: usize) -> Real {
        self.values[self.first_dof + dof]
    }

    pub(crate) fn tendon(&self, tendon: usize) -> Real {
        self.values[self.first_tendon + tendon]
    }
}

/// Works out the weights of the worlds that have been reset since it was last done.
pub(crate) fn refresh(world: World<'_>) {
    let (k, Some((field, weighed))) = (world.k, world.physics.state().weights) else { return };
    k.when(k.get(weighed, 0).eq(0), || {
        let (bodies, mass) = as_drawn(world);
        store(k, field, &weigh(&bodies, &mass.factor(0.0)));
        k.set(weighed, 0, 1);
    });
}

/// The weights of a world that is known while recording, and the trace of its mass matrix. The error is
/// a degree of freedom in which that matrix is singular.
pub(crate) fn nominal(world: World<'_>) -> Result<(Vec<f64>, f64), usize> {
    let known = |value: Real| value.constant().expect("the model's own numbers are constants");
    let (bodies, mass) = as_drawn(world);
    let (factor, dofs) = (mass.factor(0.0), 0..world.model().nv());
    let is_sound = |dof: &usize| {
        (0.0..1e12).contains(&known(factor.inverse_pivot(*dof) * mass.get(*dof, *dof)))
            && known(mass.get(*dof, *dof)) > 0.0
    };
    match dofs.clone().rev().find(|dof| !is_sound(dof)) {
        Some(dof) => Err(dof),
        None => Ok((
            weigh(&bodies, &factor).into_iter().map(known).collect(),
            dofs.map(|dof| known(mass.get(dof, dof))).sum(),
        )),
    }
}

fn as_drawn(world: World<'_>) -> (Bodies<'_>, Symmetric) {
    let bodies = Bodies::new(world, Coordinates::of(&world.model().drawn));
    let mass = bodies.mass_matrix(&bodies.composites(&bodies.inertias()));
    (bodies, mass)
}

fn weigh(bodies: &Bodies<'_>, factor: &Factor) -> Vec<Real> {
    let model = bodies.world.model();
    let mut values: Vec<Real> =
        (0..model.bodies.len()).flat_map(|body| of_body(bodies, factor, body)).collect();
    for joint in &model.joints {
        let together = joint.kind.dofs().min(3);
        for first in (joint.dof..joint.dof + joint.kind.dofs()).step_by(3) {
            let rows = (first..first + together).map(|dof| vec![(dof, 1.0.into())]);
            let weight = of_slider(bodies, joint.body).unwrap_or_else(|| mean(factor, rows));
            values.extend(std::iter::repeat_n(weight, together));
        }
    }
    values.extend(model.tendons.iter().map(|tendon| factor.inverse_square(&bodies.tendon(tendon).1)));
    values
}

fn mean(factor: &Factor, rows: impl ExactSizeIterator<Item = Sparse>) -> Real {
    let share = 1.0 / rows.len() as f64;
    rows.fold(Real::from(0.0), |sum, row| sum + factor.inverse_square(&row)) * share
}

fn of_body(bodies: &Bodies<'_>, factor: &Factor, body: usize) -> [Real; 2] {
    if let Some(weight) = of_slider(bodies, body) {
        return [weight, 0.0.into()];
    }
    let (center, zero) = (bodies.center(body), Vec3::zero());
    [false, true].map(|is_torque| {
        let wrench = |axis| {
            if is_torque { Spatial::wrench(center, zero, axis) } else { Spatial::wrench(center, axis, zero) }
        };
        let axes = matrix(&Default::default()).rows.into_iter();
        mean(factor, axes.map(|axis| bodies.kinematics.jacobian(bodies.world, body, wrench(axis))))
    })
}

/// MuJoCo weighs a lone, centred body that only slides along its own axes by its mass alone.
fn of_slider(bodies: &Bodies<'_>, number: usize) -> Option<Real> {
    let model = bodies.world.model();
    let (body, next) = (&model.bodies[number], model.bodies.get(number + 1));
    let (parent, inertial, joints) =
        (&model.bodies[body.parent], body.inertial.pose, &model.joints[body.joints.clone()]);
    let is_lone =
        parent.parent == 0 && parent.joints.is_empty() && next.is_none_or(|next| next.parent != number);
    let is_centred = inertial.translation.vector.amax() < 1e-6 && inertial.rotation.imag().amax() < 1e-6;
    let is_plain = |joint: &Joint| {
        let is_aligned = joint.axis.iter().filter(|component| component.abs() > 1e-14).count() == 1;
        joint.kind == JointKind::Slide && joint.anchor.amax() == 0.0 && is_aligned
    };
    (is_lone && is_centred && !joints.is_empty() && joints.iter().all(is_plain))
        .then(|| 1.0 / bodies.masses[number].mass)
}
