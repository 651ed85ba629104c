//! One world's scene in Rapier. Bodies that move as one are one rigid body, whose origin is their centre of mass.

use std::collections::HashMap;

use rapier3d_f64::prelude::*;
use rollcage_sim::rigid::Candidate;
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::{EqualityKind, Joint, JointKind};

use super::shapes::Shapes;
use super::{pose, read_pose, read_rotation, rotation, rotation_numbers, vector};

/// That of a link between two joints of one body, in kg and kg·m².
const NEXT_TO_NOTHING: f64 = 1e-9;

pub(super) struct World {
    pub(super) physics: PhysicsWorld,
    /// With this world's own parameters.
    pub(super) model: Model,
    /// For each of the model's bodies: what carries it, and its frame there.
    pub(super) carriers: Vec<(RigidBodyHandle, Pose)>,
    /// For each joint, unless it is free.
    pub(super) links: Vec<Option<Link>>,
    frictions: Frictions,
}

/// A joint between two rigid bodies.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub(super) handle: MultibodyJointHandle,
    pub(super) bodies: [RigidBodyHandle; 2],
    /// The joint's frame on the second. Its axis is x.
    pub(super) frame: Pose,
}

/// The coefficient of each two geoms that may touch, the lesser first.
struct Frictions(HashMap<[u128; 2], f64>);

impl Frictions {
    fn of(&self, colliders: &ColliderSet, handles: [ColliderHandle; 2]) -> Option<f64> {
        let [first, second] = handles.map(|handle| colliders[handle].user_data);
        self.0.get(&[first.min(second), first.max(second)]).copied()
    }
}

impl PhysicsHooks for Frictions {
    fn filter_contact_pair(&self, pair: &PairFilterContext<'_>) -> Option<SolverFlags> {
        self.of(pair.colliders, [pair.collider1, pair.collider2]).map(|_| SolverFlags::all())
    }

    fn modify_solver_contacts(&self, pair: &mut ContactModificationContext<'_>) {
        let friction = self.of(pair.colliders, [pair.collider1, pair.collider2]);
        pair.rigid_mut()
            .into_iter()
            .zip(friction)
            .for_each(|(contacts, friction)| *contacts.friction = friction);
    }
}

/// The coordinate that a hinge or a slide has in Rapier.
pub(super) fn axis(joint: &Joint) -> JointAxis {
    if joint.kind == JointKind::Slide { JointAxis::LinX } else { JointAxis::AngX }
}

/// Rapier's defaults suit games, where things are a metre across and nothing is pinched.
fn parameters(timestep: f64) -> IntegrationParameters {
    let stiff = SpringCoefficients::new(500.0, 1.0);
    IntegrationParameters {
        dt: timestep,
        num_solver_iterations: (timestep / 0.001).ceil().max(2.0) as usize,
        num_internal_pgs_iterations: 4,
        contact_softness: stiff,
        static_contact_softness: stiff,
        normalized_allowed_linear_error: 1e-4,
        normalized_max_corrective_velocity: 1.0,
        contact_recycling: false,
        friction_model: FrictionModel::Coulomb,
        ..IntegrationParameters::default()
    }
}

impl World {
    /// `candidates` are the pairs of geoms that this world has.
    pub(super) fn new(
        model: Model,
        shapes: &Shapes,
        candidates: &[&Candidate],
        [qpos, qvel]: [&[f64]; 2],
    ) -> Self {
        let gravity = if model.options.flags.gravity { vector(&model.options.gravity) } else { Vector::ZERO };
        let mut physics = PhysicsWorld {
            gravity,
            integration_parameters: parameters(model.options.timestep),
            ..PhysicsWorld::default()
        };
        let friction = |candidate: &&Candidate| {
            let own =
                candidate.friction_from.map(|geoms| geoms.map(|geom| model.geoms[geom].surface.friction[0]));
            let friction = own.map_or(candidate.surface.friction[0], |[first, second]| first.max(second));
            let [first, second] = candidate.geoms.map(|geom| geom as u128);
            (
                [first.min(second), first.max(second)],
                if candidate.surface.condim > 1 { friction } else { 0.0 },
            )
        };
        let (frictions, ground) = (
            Frictions(candidates.iter().map(friction).collect()),
            physics.insert_body(RigidBodyBuilder::fixed()),
        );
        let mut world =
            Self { physics, carriers: vec![(ground, Pose::IDENTITY)], links: Vec::new(), frictions, model };
        let drawn: Vec<Pose> = world.model.drawn_poses().iter().map(pose).collect();
        (1..drawn.len()).for_each(|body| world.add_body(body, &drawn));

        for (number, geom) in world.model.geoms.iter().enumerate() {
            if candidates.iter().any(|candidate| candidate.geoms.contains(&number)) {
                let ((shape, within), (carrier, frame)) = (shapes.of(geom), world.carriers[geom.body]);
                let collider =
                    ColliderBuilder::new(shape).position(frame * pose(&geom.pose) * within).density(0.0);
                let hooks = ActiveHooks::FILTER_CONTACT_PAIRS | ActiveHooks::MODIFY_SOLVER_CONTACTS;
                world
                    .physics
                    .insert_collider(collider.user_data(number as u128).active_hooks(hooks), Some(carrier));
            }
        }
        world.place(qpos, qvel);
        world.add_equalities();
        world
    }

    fn add_body(&mut self, number: usize, drawn: &[Pose]) {
        let body = self.model.bodies[number].clone();
        let (mut parent, frame) = self.carriers[body.parent];
        if body.mocap.is_some() {
            let handle =
                self.physics.insert_body(RigidBodyBuilder::kinematic_position_based().pose(drawn[number]));
            return self.carriers.push((handle, Pose::IDENTITY));
        }
        if body.joints.is_empty() {
            return self.carriers.push((parent, frame * pose(&body.pose)));
        }
        let own = |other: usize| {
            let inertial = &self.model.bodies[other].inertial;
            let place = drawn[number].inverse() * drawn[other] * pose(&inertial.pose);
            MassProperties::with_principal_inertia_frame(
                place.translation,
                inertial.mass,
                vector(&inertial.moments),
                place.rotation,
            )
        };
        let least = MassProperties::new(Vector::ZERO, NEXT_TO_NOTHING, Vector::splat(NEXT_TO_NOTHING));
        let whole = (number..drawn.len())
            .filter(|other| self.model.weld(*other) == number)
            .map(own)
            .fold(least, |sum, part| sum + part);
        let frame = Pose::from_translation(-whole.local_com);
        let origin = drawn[number] * frame.inverse();
        if self.model.weld(body.parent) == 0 {
            // A root of its own keeps each tree's mass matrix apart.
            parent = self.physics.insert_body(RigidBodyBuilder::fixed());
        }
        for at in body.joints.clone() {
            let mass = if at + 1 == body.joints.end { whole.transform_by(&frame) } else { least };
            let link =
                RigidBodyBuilder::dynamic().pose(origin).additional_mass_properties(mass).can_sleep(false);
            let child = self.physics.insert_body(link.gyroscopic_forces_enabled(true));
            self.physics.bodies[child].recompute_mass_properties_from_colliders(&self.physics.colliders);
            let link = self.add_joint(at, [parent, child], frame);
            self.links.push(link);
            parent = child;
        }
        self.carriers.push((parent, frame));
    }

    /// `frame` is that of the joint's body, on the second of the `bodies`.
    fn add_joint(&mut self, number: usize, bodies: [RigidBodyHandle; 2], frame: Pose) -> Option<Link> {
        let joint = &self.model.joints[number];
        let (locked, turn) = match joint.kind {
            JointKind::Free => return None,
            JointKind::Ball => (JointAxesMask::LOCKED_SPHERICAL_AXES, Rotation::IDENTITY),
            JointKind::Slide => (
                JointAxesMask::LOCKED_PRISMATIC_AXES,
                Rotation::from_rotation_arc(Vector::X, vector(&joint.axis)),
            ),
            JointKind::Hinge => (
                JointAxesMask::LOCKED_REVOLUTE_AXES,
                Rotation::from_rotation_arc(Vector::X, vector(&joint.axis)),
            ),
        };
        let (frame, [first, second]) = (
            frame * Pose::from_parts(vector(&joint.anchor), turn),
            bodies.map(|body| *self.physics.bodies[body].position()),
        );
        let mut data = GenericJointBuilder::new(locked)
            .local_frame1(first.inverse() * second * frame)
            .local_frame2(frame);
        if let Some(limit) = joint.limit {
            data = data.limits(axis(joint), limit.range.map(|end| end - self.model.drawn.qpos[joint.qpos]));
        }
        let handle =
            self.physics.insert_multibody_joint(bodies[0], bodies[1], data).expect("the bodies are a tree");
        Some(Link { handle, bodies, frame })
    }

    /// Moves everything from where it is drawn. A tree's root comes before its joints.
    fn place(&mut self, qpos: &[f64], qvel: &[f64]) {
        let PhysicsWorld { bodies, multibody_joints: trees, .. } = &mut self.physics;
        for (joint, link) in self.model.joints.iter().zip(&self.links) {
            let (position, velocity) = (&qpos[joint.qpos..], &qvel[joint.dof..][..joint.kind.dofs()]);
            let Some(link) = link else {
                let ((handle, frame), place) = (self.carriers[joint.body], read_pose(position));
                let spin = place.rotation * Vector::from_slice(&velocity[3..]);
                let drift = Vector::from_slice(velocity) + spin.cross(place.rotation * -frame.translation);
                bodies[handle].set_position(place * frame.inverse(), true);
                bodies[handle].set_linvel(drift, true);
                bodies[handle].set_angvel(spin, true);
                if let Some(tree) = trees
                    .rigid_body_link(handle)
                    .copied()
                    .and_then(|link| trees.get_multibody_mut(link.multibody))
                {
                    tree.forward_kinematics(bodies, true);
                    tree.damping_mut().rows_mut(0, 6).fill(0.0);
                    tree.generalized_velocity_mut()
                        .rows_mut(0, 6)
                        .copy_from_slice(&[drift.to_array(), spin.to_array()].concat());
                }
                continue;
            };
            let (tree, at) = trees.get_mut(link.handle).expect("the joint is in its tree");
            tree.forward_kinematics(bodies, true);
            let (displacement, velocity) = match joint.kind {
                JointKind::Ball => {
                    let turn = read_rotation(position);
                    (
                        turn.to_scaled_axis().to_array().to_vec(),
                        (turn * Vector::from_slice(velocity)).to_array().to_vec(),
                    )
                }
                _ => (vec![position[0] - self.model.drawn.qpos[joint.qpos]], velocity.to_vec()),
            };
            let own = tree.link_mut(at).expect("the joint has its link");
            own.joint.apply_displacement(&displacement);
            own.joint.set_spring(
                axis(joint) as usize,
                joint.stiffness,
                joint.spring_reference - self.model.drawn.qpos[joint.qpos],
            );
            for (dof, velocity) in (own.assembly_id()..).zip(velocity) {
                tree.generalized_velocity_mut()[dof] = velocity;
                (tree.damping_mut()[dof], tree.armature_mut()[dof]) = (joint.damping, joint.armature);
                tree.frictions_mut()[dof] = joint.friction_loss;
            }
            tree.forward_kinematics(bodies, false);
            tree.update_rigid_bodies(bodies, true);
        }
    }

    fn add_equalities(&mut self) {
        for equality in self.model.equalities.iter().filter(|equality| equality.active) {
            let (bodies, anchors, turns, locked) = match &equality.kind {
                EqualityKind::Connect { bodies, anchors } => {
                    (bodies, anchors, [Rotation::IDENTITY; 2], JointAxesMask::LOCKED_SPHERICAL_AXES)
                }
                EqualityKind::Weld { bodies, anchors, frames, .. } => {
                    (bodies, anchors, frames.each_ref().map(rotation), JointAxesMask::LOCKED_FIXED_AXES)
                }
                EqualityKind::Joint { follower, leader: Some(leader), polynomial } => {
                    let [(first, axis1), (second, axis2)] = [*leader, *follower].map(|joint| {
                        (
                            self.links[joint].expect("it is a hinge or a slide").handle,
                            axis(&self.model.joints[joint]) as usize,
                        )
                    });
                    let link1 = self.physics.multibody_joints.get(first).expect("the joint is in its tree").1;
                    let (tree, link2) =
                        self.physics.multibody_joints.get_mut(second).expect("the joint is in its tree");
                    let (coeff, offset) = (polynomial[1], polynomial[0]);
                    tree.add_dof_coupling(MultibodyDofCoupling {
                        link1,
                        dof1: 0,
                        axis1,
                        link2,
                        dof2: 0,
                        axis2,
                        coeff,
                        offset,
                    });
                    continue;
                }
                _ => unreachable!("the model was checked"),
            };
            let [first, second] = [0, 1].map(|side| {
                self.carriers[bodies[side]].1 * Pose::from_parts(vector(&anchors[side]), turns[side])
            });
            let joint = GenericJointBuilder::new(locked).local_frame1(first).local_frame2(second);
            self.physics.insert_impulse_joint(self.carriers[bodies[0]].0, self.carriers[bodies[1]].0, joint);
        }
    }

    /// Where one of the model's bodies is.
    pub(super) fn pose_of(&self, body: usize) -> Pose {
        self.physics.bodies[self.carriers[body].0].position() * self.carriers[body].1
    }

    /// Takes a physics step, and writes the state after it as MuJoCo has it.
    pub(super) fn advance(&mut self, qpos: &mut [f64], qvel: &mut [f64]) {
        self.physics.step_with_events(&self.frictions, &());
        for (joint, link) in self.model.joints.iter().zip(&self.links) {
            let (position, velocity) = (&mut qpos[joint.qpos..], &mut qvel[joint.dof..]);
            let Some(link) = link else {
                let (body, place) =
                    (&self.physics.bodies[self.carriers[joint.body].0], self.pose_of(joint.body));
                place.translation.write_to_slice(position);
                position[3..7].copy_from_slice(&rotation_numbers(place.rotation));
                body.velocity_at_point(place.translation).write_to_slice(velocity);
                (place.rotation.inverse() * body.angvel()).write_to_slice(&mut velocity[3..]);
                continue;
            };
            let (tree, at) =
                self.physics.multibody_joints.get(link.handle).expect("the joint is in its tree");
            let own = tree.link(at).expect("the joint has its link");
            let rates = tree.joint_velocity(own);
            if joint.kind == JointKind::Ball {
                position[..4].copy_from_slice(&rotation_numbers(own.joint.joint_rot()));
                (own.joint.joint_rot().inverse() * Vector::new(rates[0], rates[1], rates[2]))
                    .write_to_slice(velocity);
            } else {
                position[0] = own.joint.coords()[axis(joint) as usize] + self.model.drawn.qpos[joint.qpos];
                velocity[0] = rates[0];
            }
        }
    }
}
