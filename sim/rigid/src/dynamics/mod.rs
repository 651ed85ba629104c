//! The equations of motion without constraints: `mass · acceleration = force`.

mod actuators;
mod fluid;
mod passive;

use rollcage_scene::model::{Integrator, Tendon};

pub(crate) use self::actuators::{Actuation, Brake, advance_activations};
use crate::Property;
use crate::kinematics::Kinematics;
use crate::linear::{Sparse, Symmetric};
use crate::math::{Real, Vec3, load, sum_of_products};
use crate::parameters::{Mass, World};
use crate::spatial::{Inertia, Spatial};
use crate::state::Coordinates;

/// A world's bodies at one moment. What nothing reads of it is dropped from the recording.
pub(crate) struct Bodies<'a> {
    pub(crate) world: World<'a>,
    pub(crate) at: Coordinates,
    pub(crate) kinematics: Kinematics,
    pub(crate) masses: Vec<Mass>,
}

/// The forces on the joints.
pub(crate) struct Forces {
    /// All but the constraints', less what it takes to keep the joints' velocities as they are.
    pub(crate) total: Vec<Real>,
    /// How they fall with the joints' velocities, as far as the integrator takes that implicitly.
    pub(crate) damping: Symmetric,
    pub(crate) actuation: Actuation,
}

impl<'a> Bodies<'a> {
    pub(crate) fn new(world: World<'a>, at: Coordinates) -> Self {
        let masses = (0..world.model().bodies.len()).map(|body| world.mass(body)).collect();
        Self { world, kinematics: Kinematics::new(world, &at), at, masses }
    }

    /// As the state has them now.
    pub(crate) fn present(world: World<'a>) -> Self {
        Self::new(world, world.physics.state().coordinates(world.k))
    }

    /// A body's centre of mass, from the origin of its tree.
    pub(crate) fn center(&self, body: usize) -> Vec3 {
        self.kinematics.bodies[body].frame.point(self.masses[body].center)
    }

    pub(crate) fn inertia(&self, body: usize) -> Inertia {
        let (mass, rotation) = (&self.masses[body], self.kinematics.bodies[body].frame.rotation);
        Inertia::new(mass.mass, self.center(body), mass.central(rotation))
    }

    pub(crate) fn inertias(&self) -> Vec<Inertia> {
        (0..self.masses.len()).map(|body| self.inertia(body)).collect()
    }

    /// The inertia of each moving body with all that it carries.
    pub(crate) fn composites(&self, inertias: &[Inertia]) -> Vec<Inertia> {
        let mut composites = inertias.to_vec();
        self.world.physics.tree.gather(self.world.model(), &mut composites);
        composites
    }

    pub(crate) fn mass_matrix(&self, composites: &[Inertia]) -> Symmetric {
        let (tree, axes) = (&self.world.physics.tree, &self.kinematics.axes);
        let mut matrix = Symmetric::zero(axes.len());
        for (row, dof) in tree.dofs.iter().enumerate().rev() {
            let momentum = composites[dof.body].times(axes[row]);
            matrix.update(row, row, |_| self.world.value(Property::Armature(dof.joint)));
            for column in tree.lineage(row) {
                matrix.update(row, column, |entry| axes[column].dot_add(momentum, entry));
            }
        }
        matrix
    }

    /// The wrench that gives a body its weight's worth of support and this `acceleration` beyond its drift.
    pub(crate) fn effort(&self, body: usize, inertia: &Inertia, acceleration: Spatial) -> Spatial {
        let moving = &self.kinematics.bodies[body];
        let support = Spatial { angular: Vec3::zero(), linear: -self.world.gravity() };
        let needed = inertia.times(moving.drift + acceleration + support);
        moving.velocity.carry_force(inertia.times(moving.velocity), needed)
    }

    /// The wrench that is applied to each body from outside the model.
    pub(crate) fn pushes(&self) -> Vec<Spatial> {
        let physics = self.world.physics;
        let mut wrenches = vec![Spatial::zero(); self.masses.len()];
        for (push, field) in physics.settings.pushes.iter().zip(&physics.state().pushes) {
            let (values, rotation) =
                (load(self.world.k, *field), self.kinematics.bodies[push.body].frame.rotation);
            let [force, torque] = [0, 3].map(|first| {
                let given = Vec3::from_fn(|axis| values[first + axis]);
                if push.in_body_frame { rotation * given } else { given }
            });
            wrenches[push.body] =
                wrenches[push.body] + Spatial::wrench(self.center(push.body), force, torque);
        }
        wrenches
    }

    /// The forces on the joints that come to the same as a wrench on each body.
    fn project(&self, mut wrenches: Vec<Spatial>) -> Vec<Real> {
        let tree = &self.world.physics.tree;
        tree.gather(self.world.model(), &mut wrenches);
        tree.dofs.iter().zip(&self.kinematics.axes).map(|(dof, axis)| axis.dot(wrenches[dof.body])).collect()
    }

    pub(crate) fn forces(&self, inertias: &[Inertia]) -> Forces {
        let (model, tree) = (self.world.model(), &self.world.physics.tree);
        let mut damping = Symmetric::zero(tree.dofs.len());
        let mut wrenches = self.pushes();
        for body in (0..wrenches.len()).filter(|body| tree.moves(*body)) {
            let drag = fluid::drag(self, body, &mut damping);
            wrenches[body] = wrenches[body] + drag - self.effort(body, &inertias[body], Spatial::zero());
        }
        let mut total = self.project(wrenches);
        passive::add(self, &mut total, &mut damping);

        let compensation = passive::gravity_compensation(self);
        let actuation = Actuation::new(self, &compensation, &mut damping);
        for (dof, force) in total.iter_mut().enumerate() {
            let is_passive = !model.joints[tree.dofs[dof].joint].actuator_gravcomp;
            *force = *force
                + actuation.joint_forces[dof]
                + if is_passive { compensation[dof] } else { 0.0.into() };
        }
        Forces { total, damping, actuation }
    }

    /// Whether the integrator takes all the forces' dependence on velocity implicitly.
    fn is_implicit(&self) -> bool {
        self.world.model().options.integrator == Integrator::ImplicitFast
    }

    /// A tendon's length and its Jacobian.
    pub(crate) fn tendon(&self, tendon: &Tendon) -> (Real, Sparse) {
        let joints = tendon
            .joints
            .iter()
            .map(|&(joint, weight)| (&self.world.model().joints[joint], Real::from(weight)));
        let length =
            sum_of_products(0.0, joints.clone().map(|(joint, weight)| (self.at.qpos[joint.qpos], weight)));
        (length, joints.map(|(joint, weight)| (joint.dof, weight)).collect())
    }
}
