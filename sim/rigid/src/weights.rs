//! How easily each part of the model is accelerated in the pose in which it is drawn. That sets how
//! soft its constraints are.

use crate::dynamics::Bodies;
use crate::linear::{Factor, Sparse, Symmetric};
use crate::math::{Real, TINY, Vec3, load, matrix, store};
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
            values.extend(std::iter::repeat_n(mean(factor, rows), together));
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
    let (center, zero) = (bodies.center(body), Vec3::zero());
    let [moved, turned] = [false, true].map(|is_torque| {
        let wrench = |axis| {
            if is_torque { Spatial::wrench(center, zero, axis) } else { Spatial::wrench(center, axis, zero) }
        };
        let axes = matrix(&Default::default()).rows.into_iter();
        mean(factor, axes.map(|axis| bodies.kinematics.jacobian(bodies.world, body, wrench(axis))))
    });
    // A body that can only turn or only slide would otherwise have rigid constraints.
    [moved.lt(TINY).select(turned, moved), turned.lt(TINY).select(moved, turned)]
}
