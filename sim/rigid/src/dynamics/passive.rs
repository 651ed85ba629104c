//! Springs, dampers and gravity compensation.

use rollcage_scene::model::{Integrator, Joint, JointKind};

use super::Bodies;
use crate::linear::{Symmetric, sparse_add, sparse_dot};
use crate::math::{Real, Vec3, is_zero};
use crate::spatial::Spatial;
use crate::{Property, rotation};

/// Adds the forces of the springs and dampers, and the damping that is taken implicitly.
pub(super) fn add(bodies: &Bodies<'_>, forces: &mut [Real], implicit: &mut Symmetric) {
    let (world, qvel) = (bodies.world, &bodies.at.qvel);
    let (model, tree) = (world.model(), &world.physics.tree);
    let flags = model.options.flags;
    let unless_off = |on: bool, value: Real| if on { value } else { 0.0.into() };
    let damps_joints =
        bodies.is_implicit() || model.options.integrator == Integrator::Euler && flags.eulerdamp;

    for (number, joint) in model.joints.iter().enumerate() {
        let stiffness = unless_off(flags.spring, world.value(Property::Stiffness(number)));
        let damping = unless_off(flags.damper, world.value(Property::Damping(number)));
        let stretches =
            if is_zero(stiffness) { vec![stiffness; joint.kind.dofs()] } else { stretch(bodies, joint) };
        for (dof, stretch) in (joint.dof..).zip(stretches) {
            forces[dof] = qvel[dof].mul_add(-damping, stretch.mul_add(-stiffness, forces[dof]));
            implicit.update(dof, dof, |entry| entry + unless_off(damps_joints, damping));
        }
    }

    for tendon in &model.tendons {
        let (length, jacobian) = bodies.tendon(tendon);
        let slack = length.clamp(tendon.spring_length[0], tendon.spring_length[1]) - length;
        let damping = unless_off(flags.damper, tendon.damping.into());
        let force = slack * unless_off(flags.spring, tendon.stiffness.into());
        sparse_add(forces, &jacobian, sparse_dot(&jacobian, qvel, 0.0).mul_add(-damping, force));
        implicit.add_square(&jacobian, unless_off(bodies.is_implicit() && tree.is_chain(&jacobian), damping));
    }
}

/// How far each of a joint's degrees of freedom is from where its spring rests.
fn stretch(bodies: &Bodies<'_>, joint: &Joint) -> Vec<Real> {
    let (qpos, drawn) = (&bodies.at.qpos[joint.qpos..], &bodies.world.model().drawn.qpos[joint.qpos..]);
    let turned = |first: usize| {
        let rest = rotation::read(&[0, 1, 2, 3].map(|row| drawn[first + row].into()));
        rotation::log(rest.conjugate() * rotation::read(&qpos[first..])).to_array()
    };
    match joint.kind {
        JointKind::Free => (0..3).map(|axis| qpos[axis] - drawn[axis]).chain(turned(3)).collect(),
        JointKind::Ball => turned(0).to_vec(),
        JointKind::Slide | JointKind::Hinge => vec![qpos[0] - joint.spring_reference],
    }
}

/// The forces on the joints that bear each body's share of its weight.
pub(super) fn gravity_compensation(bodies: &Bodies<'_>) -> Vec<Real> {
    let (model, gravity) = (bodies.world.model(), bodies.world.gravity());
    // As in MuJoCo, turning off both springs and dampers turns off every passive force.
    let is_on = model.options.flags.spring || model.options.flags.damper;
    let lift = model.bodies.iter().enumerate().map(|(number, body)| {
        let force = gravity * (bodies.masses[number].mass * if is_on { -body.gravcomp } else { 0.0 });
        Spatial::wrench(bodies.center(number), force, Vec3::zero())
    });
    bodies.project(lift.collect())
}
