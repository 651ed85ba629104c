//! Where a model's bodies are for given joint positions.

use nalgebra::Translation3;
use rollcage_scene::Model;
use rollcage_scene::model::{JointKind, Pose, Rotation, pose_from, rotation_from};

/// Each body's frame in the world. Unlike physics, this needs no compiling.
pub fn body_poses(model: &Model, qpos: &[f64], mocap: &[Pose]) -> Vec<Pose> {
    let mut poses: Vec<Pose> = Vec::with_capacity(model.bodies.len());
    for body in &model.bodies {
        let rest = poses.get(body.parent).map_or(body.pose, |parent| parent * body.pose);
        let mut pose = body.mocap.map_or(rest, |number| mocap[number]);
        for joint in &model.joints[body.joints.clone()] {
            let (at, anchor) = (&qpos[joint.qpos..], joint.anchor.into());
            let travel = joint.axis * (at[0] - model.drawn.qpos[joint.qpos]);
            pose = match joint.kind {
                JointKind::Free => pose_from(at),
                JointKind::Ball => pose * Pose::rotation_wrt_point(rotation_from(at), anchor),
                JointKind::Hinge => pose * Pose::rotation_wrt_point(Rotation::new(travel), anchor),
                JointKind::Slide => pose * Translation3::from(travel),
            };
        }
        poses.push(pose);
    }
    poses
}
