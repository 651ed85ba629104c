//! Bodies, joints and keyframes.

use std::collections::HashMap;

use super::Compiler;
use crate::Error;
use crate::model::{Body, Joint, JointKind, Keyframe, Vector, pose_from, pose_numbers, rotation_from};
use crate::scene::{self, Entity, Keyed, Kind};

const MOST_BODIES: usize = 10_000;
const MOST_DOFS: usize = 2048;

impl Compiler<'_> {
    /// The bodies, with all that is fixed to them.
    pub(super) fn tree(&mut self) -> Result<(), Error> {
        let scene = self.scene;
        let numbers: HashMap<Entity, usize> = self.bodies.iter().copied().zip(0..).collect();
        for (number, (entity, body)) in scene.all::<scene::Body>().enumerate() {
            self.require(entity, number < MOST_BODIES, || {
                format!("there are more than {MOST_BODIES} bodies")
            })?;
            self.check_pose(entity, &body.pose)?;
            self.check_finite(entity, "`gravcomp`", &[body.gravcomp])?;
            let (parent, first_joint) = (numbers[&scene.parent(entity)], self.model.joints.len());
            let name = self.place(Kind::Body, entity, number..number + 1)?;
            let mocap = body.mocap.then_some(self.model.drawn.mocap.len());
            self.model.drawn.mocap.extend(mocap.map(|_| body.pose));
            let (pose, gravcomp, joints) = (body.pose, body.gravcomp, first_joint..first_joint);
            self.model.bodies.push(Body { name, parent, pose, joints, mocap, gravcomp, ..Body::default() });
            scene.parts(entity).try_for_each(|(entity, joint)| self.joint(number, entity, joint))?;
            self.require(
                entity,
                !body.mocap || (parent == 0 && self.model.joints.len() == first_joint),
                || "a mocap body must be a child of the world, with no joint",
            )?;
            let lumps = self.geoms(number)?;
            self.weigh(number, body, &lumps)?;
            self.sites(number)?;
        }
        self.scale_to_totals();
        self.check_moving_masses()
    }

    fn joint(&mut self, body: usize, entity: Entity, joint: &scene::Joint) -> Result<(), Error> {
        self.check_joint(body, entity, joint)?;
        let (number, is_scalar) = (self.model.joints.len(), joint.kind.dofs() == 1);
        let compiled = Joint {
            name: self.place(Kind::Joint, entity, number..number + 1)?,
            body,
            kind: joint.kind,
            qpos: self.model.nq(),
            dof: self.model.nv(),
            anchor: if joint.kind == JointKind::Free { Vector::zeros() } else { joint.anchor },
            axis: if is_scalar { joint.axis.normalize() } else { Vector::z() },
            limit: joint.limit,
            stiffness: joint.stiffness,
            spring_reference: if is_scalar { joint.spring_reference } else { 0.0 },
            damping: joint.damping,
            armature: joint.armature,
            friction_loss: joint.friction_loss,
            friction_softness: joint.friction_softness,
            actuator_force_range: joint.actuator_force_range,
            actuator_gravcomp: joint.actuator_gravcomp,
        };
        self.model.joints.push(compiled);
        self.joints.push(entity);
        self.model.bodies[body].joints.end += 1;
        self.model.drawn.qpos.extend(joint.drawn(&self.model.bodies[body].pose));
        self.require(entity, self.model.nv() <= MOST_DOFS, || {
            format!("there are more than {MOST_DOFS} degrees of freedom")
        })
    }

    fn check_joint(&self, body: usize, entity: Entity, joint: &scene::Joint) -> Result<(), Error> {
        let owner = &self.model.bodies[body];
        let earlier = || self.model.joints[owner.joints.clone()].iter().map(|joint| joint.kind);
        let (kind, is_free) = (joint.kind, joint.kind == JointKind::Free);
        self.require(entity, body != 0, || "the world cannot have a joint")?;
        self.require(
            entity,
            !is_free || owner.parent == 0,
            || "only a child of the world can have a free joint; to mount a robot on another, fix its base",
        )?;
        self.require(
            entity,
            earlier().all(|other| !is_free && other != JointKind::Free),
            || "a free joint must be the only joint of its body",
        )?;
        self.require(
            entity,
            earlier().map(JointKind::dofs).sum::<usize>() + kind.dofs() <= 6,
            || "its body has more than 6 degrees of freedom",
        )?;
        self.require(
            entity,
            kind == JointKind::Slide || earlier().all(|other| other != JointKind::Ball),
            || "only a slide can follow a ball joint in one body",
        )?;
        self.check_finite(
            entity,
            "position and axis",
            &[joint.anchor, joint.axis].map(<[f64; 3]>::from).concat(),
        )?;
        self.require(entity, kind.dofs() > 1 || joint.axis.norm() > 1e-7, || "its axis is zero")?;
        let spring = [joint.reference, joint.spring_reference, joint.stiffness, joint.damping];
        self.check_finite(entity, "reference, spring and damping", &spring)?;
        self.check_not_negative(entity, "armature", &[joint.armature])?;
        self.check_not_negative(entity, "dry friction", &[joint.friction_loss])?;
        self.check_softness(entity, &joint.friction_softness)?;
        self.check_range(entity, "range of force", joint.actuator_force_range)?;
        self.require(
            entity,
            joint.spring_damper.is_none_or(|values| values.iter().all(|value| *value > 0.0)),
            || "`springdamper` needs two positive numbers",
        )?;
        self.require(
            entity,
            joint.limit.is_none_or(|limit| kind != JointKind::Ball || limit.range[0] == 0.0),
            || "the range of a ball joint must start at 0",
        )?;
        self.check_limit(entity, joint.limit.filter(|_| !is_free))
    }

    pub(super) fn keyframes(&mut self) {
        let (scene, model) = (self.scene, &mut self.model);
        model.drawn.qvel = vec![0.0; model.nv()];
        model.drawn.ctrl = vec![0.0; model.actuators.len()];
        model.drawn.act =
            model.actuators.iter().filter_map(|actuator| actuator.activation.map(|_| 0.0)).collect();
        let named = |(name, time): &(String, f64)| Keyframe {
            name: name.clone(),
            time: *time,
            ..model.drawn.clone()
        };
        let mut keys: Vec<Keyframe> = scene.keys.iter().map(named).collect();
        let keyed = |entity: &Entity| scene.get::<Keyed>(*entity).into_iter().flat_map(|keyed| &keyed.0);
        let write = |list: &mut [f64], values: &[f64]| {
            list.iter_mut().zip(values).for_each(|(slot, value)| *slot = *value)
        };

        for (entity, joint) in self.joints.iter().zip(&model.joints) {
            for (key, [position, velocity]) in keyed(entity) {
                let slots = &mut keys[*key].qpos[joint.qpos..][..joint.kind.positions()];
                write(slots, position);
                if let Some(quaternion) = slots.last_chunk_mut::<4>() {
                    let unit = pose_numbers(&nalgebra::convert(rotation_from(quaternion)));
                    quaternion.copy_from_slice(&unit[3..]);
                }
                write(&mut keys[*key].qvel[joint.dof..][..joint.kind.dofs()], velocity);
            }
        }
        let mut state = 0;
        for (number, (entity, actuator)) in self.actuators.iter().zip(&model.actuators).enumerate() {
            let states = state..state + usize::from(actuator.activation.is_some());
            for (key, [control, activation]) in keyed(entity) {
                write(&mut keys[*key].ctrl[number..], control);
                write(&mut keys[*key].act[states.clone()], activation);
            }
            state = states.end;
        }
        for (entity, mocap) in
            self.bodies.iter().zip(&model.bodies).filter_map(|(entity, body)| Some((entity, body.mocap?)))
        {
            keyed(entity).for_each(|(key, pose)| keys[*key].mocap[mocap] = pose_from(&pose.concat()));
        }
        model.keyframes = keys;
    }
}
