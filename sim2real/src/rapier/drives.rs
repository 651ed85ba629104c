//! Actuators, tendons, gravity compensation and pushes, as Rapier's motors and forces.

use rapier3d_f64::prelude::*;
use rollcage_sim::scene::model::{Actuator, JointKind, Transmission};

use super::world::{Link, World, axis};
use super::{pose, vector};

/// What acts on a hinge or slide in one step.
#[derive(Clone, Copy, Default)]
struct Effort {
    /// The actuators' force as the step begins.
    force: f64,
    /// How fast that falls with the position and the velocity. Rapier's motor takes these implicitly.
    stiffness: f64,
    damping: f64,
    /// The most that the motor may give.
    most: f64,
    passive: f64,
}

/// What the actuators did.
pub(super) struct Forces {
    pub(super) of_actuators: Vec<f64>,
    /// For each degree of freedom.
    pub(super) on_joints: Vec<f64>,
}

fn within(value: f64, range: Option<[f64; 2]>) -> f64 {
    range.map_or(value, |[low, high]| value.clamp(low, high))
}

/// What an actuator's gain multiplies. Its activation, if it has one, is the next of `activations`, and moves on.
fn input<'a>(
    actuator: &Actuator,
    control: f64,
    activations: &mut impl Iterator<Item = &'a mut f64>,
    step: f64,
) -> f64 {
    let control = within(control, actuator.control_range);
    let Some((law, state)) = actuator.activation.and_then(|law| Some((law, activations.next()?))) else {
        return control;
    };
    let before = *state;
    let change = match law.time_constant {
        Some(time) if law.exact => (control - before) * -(-step / time).exp_m1(),
        Some(time) => (control - before) * step / time,
        None => control * step,
    };
    *state = within(before + change, law.range);
    if law.early { *state } else { before }
}

impl World {
    /// Replaces all forces and motors with those of the next step.
    pub(super) fn drive(&mut self, [qpos, qvel, ctrl]: [&[f64]; 3], act: &mut [f64]) -> Forces {
        for (_, body) in self.physics.bodies.iter_mut() {
            body.reset_forces(false);
            body.reset_torques(false);
        }
        let model = std::mem::take(&mut self.model);
        let measure = |arms: &[(usize, f64)]| {
            let parts = arms.iter().map(|(joint, arm)| (&model.joints[*joint], arm));
            parts.fold([0.0; 2], |[length, speed], (joint, arm)| {
                [length + arm * qpos[joint.qpos], speed + arm * qvel[joint.dof]]
            })
        };
        let (mut efforts, mut of_actuators, mut activations) =
            (vec![Effort::default(); model.joints.len()], Vec::new(), act.iter_mut());
        for (actuator, control) in model.actuators.iter().zip(ctrl) {
            let arms: Vec<(usize, f64)> = match actuator.transmission {
                Transmission::Joint(joint) => vec![(joint, actuator.gear[0])],
                Transmission::Tendon(tendon) => model.tendons[tendon]
                    .joints
                    .iter()
                    .map(|(joint, arm)| (*joint, arm * actuator.gear[0]))
                    .collect(),
                Transmission::Site(_) => Vec::new(),
            };
            let ([length, speed], input) =
                (measure(&arms), input(actuator, *control, &mut activations, model.options.timestep));
            let [constant, by_length, by_speed] =
                [0, 1, 2].map(|term| actuator.gain[term] * input + actuator.bias[term]);
            let wanted = constant + by_length * length + by_speed * speed;
            let curve = actuator
                .curve
                .map(|curve| [-1.0, 1.0].map(|side| curve.stall * (side - speed / curve.no_load_speed)));
            let force = within(within(wanted, curve), actuator.force_range);
            of_actuators.push(force);
            for (joint, arm) in &arms {
                let effort = &mut efforts[*joint];
                effort.force += force * arm;
                effort.most +=
                    arm.abs() * actuator.force_range.map_or(f64::INFINITY, |[low, high]| high.max(-low));
                // A servo at its limit still has the motor hold it there, unless its curve is what limits it.
                if arms.len() == 1
                    && by_length <= 0.0
                    && by_speed <= 0.0
                    && within(wanted, curve) == wanted
                    && is_even(actuator.force_range)
                {
                    effort.force += (wanted - force) * arm;
                    effort.stiffness -= by_length * arm * arm;
                    effort.damping -= by_speed * arm * arm;
                }
            }
            if let Transmission::Site(site) = actuator.transmission {
                let (site, [linear, angular]) = (
                    &model.sites[site],
                    [0, 3].map(|first| Vector::from_slice(&actuator.gear[first..]) * force),
                );
                let frame = self.pose_of(site.body) * pose(&site.pose);
                self.push(
                    self.carriers[site.body].0,
                    frame.translation,
                    frame.rotation * linear,
                    frame.rotation * angular,
                );
            }
        }
        for tendon in &model.tendons {
            let ([length, speed], [short, long]) = (measure(&tendon.joints), tendon.spring_length);
            let force = -tendon.stiffness * (length - length.clamp(short, long)) - tendon.damping * speed;
            tendon.joints.iter().for_each(|(joint, arm)| efforts[*joint].passive += force * arm);
        }
        self.model = model;
        self.compensate(&mut efforts);

        let mut on_joints = vec![0.0; qvel.len()];
        for (number, effort) in efforts.into_iter().enumerate() {
            let joint = &self.model.joints[number];
            if joint.kind.dofs() == 1 {
                on_joints[joint.dof] =
                    within(effort.force, joint.actuator_force_range).clamp(-effort.most, effort.most);
                self.exert(number, effort, [qpos[joint.qpos], qvel[joint.dof]]);
            }
        }
        Forces { of_actuators, on_joints }
    }

    /// Cancels a share of each body's weight. A joint that counts that as its actuator's takes it over.
    fn compensate(&mut self, efforts: &mut [Effort]) {
        for number in (0..self.model.bodies.len())
            .filter(|body| self.model.bodies[*body].gravcomp != 0.0)
            .collect::<Vec<_>>()
        {
            let body = &self.model.bodies[number];
            let center = self.pose_of(number) * vector(&body.inertial.pose.translation.vector);
            let lift = -self.physics.gravity * body.inertial.mass * body.gravcomp;
            for at in self.model.lineage(number).flat_map(|body| self.model.bodies[body].joints.clone()) {
                let joint = &self.model.joints[at];
                if let Some(link) =
                    self.links[at].filter(|_| joint.actuator_gravcomp && joint.kind.dofs() == 1)
                {
                    let (anchor, along) = self.line_of(link);
                    let share = along.dot(if joint.kind == JointKind::Slide {
                        lift
                    } else {
                        (center - anchor).cross(lift)
                    });
                    efforts[at].force += share;
                    efforts[at].most += share.abs();
                    efforts[at].passive -= share;
                }
            }
            self.push(self.carriers[number].0, center, lift, Vector::ZERO);
        }
    }

    fn exert(&mut self, number: usize, effort: Effort, [position, velocity]: [f64; 2]) {
        let (joint, link) =
            (&self.model.joints[number], self.links[number].expect("it is a hinge or a slide"));
        let (Effort { force, stiffness, damping, .. }, range, axis) =
            (effort, joint.actuator_force_range, axis(joint));
        let is_servo = stiffness + damping > 0.0 && (is_even(range) || within(force, range) == force);
        let most = effort.most.min(range.map_or(f64::MAX, |[low, high]| high.max(-low)));
        let (tree, at) =
            self.physics.multibody_joints.get_mut_internal(link.handle).expect("the joint is in its tree");
        let data = &mut tree.link_mut(at).expect("the joint has its link").joint.data;
        if is_servo {
            // The targets at which a spring and a damper give this force now.
            let (position, at_rest) =
                (position - self.model.drawn.qpos[joint.qpos], force + damping * velocity);
            let targets = if stiffness > 0.0 {
                [position + at_rest / stiffness, 0.0]
            } else {
                [0.0, at_rest / damping]
            };
            data.set_motor_model(axis, MotorModel::ForceBased).set_motor_max_force(axis, most);
            data.set_motor(axis, targets[0], targets[1], stiffness, damping);
        } else {
            data.motor_axes = JointAxesMask::empty();
        }
        let outright = effort.passive + if is_servo { 0.0 } else { within(force, range).clamp(-most, most) };
        let ((anchor, along), slides) = (self.line_of(link), joint.kind == JointKind::Slide);
        for (body, sign) in link.bodies.into_iter().zip([-1.0, 1.0]) {
            let load = along * outright * sign;
            self.push(
                body,
                anchor,
                if slides { load } else { Vector::ZERO },
                if slides { Vector::ZERO } else { load },
            );
        }
    }

    /// A joint's anchor and axis, in the world.
    fn line_of(&self, link: Link) -> (Vector, Vector) {
        let frame = self.physics.bodies[link.bodies[1]].position() * link.frame;
        (frame.translation, frame.rotation * Vector::X)
    }

    /// Adds a force at a point and a torque, all in the world.
    pub(super) fn push(&mut self, body: RigidBodyHandle, point: Vector, force: Vector, torque: Vector) {
        let body = &mut self.physics.bodies[body];
        body.add_force(force, false);
        body.add_torque(torque + (point - body.translation()).cross(force), false);
    }
}

/// Whether the bounds on a force are the same both ways, as those of Rapier's motors are.
fn is_even(range: Option<[f64; 2]>) -> bool {
    range.is_none_or(|[low, high]| low == -high)
}
