//! Where a model's bodies are for given joint positions.

use nalgebra::{Quaternion, Translation3};
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::{JointKind, Pose, Rotation, Vector};

fn rotation(numbers: &[f64]) -> Rotation {
    Rotation::try_new(Quaternion::new(numbers[0], numbers[1], numbers[2], numbers[3]), 0.0)
        .unwrap_or_default()
}

/// Each body's frame in the world. Unlike physics, this needs no compiling.
pub(crate) fn body_poses(model: &Model, qpos: &[f64], mocap: &[Pose]) -> Vec<Pose> {
    let mut poses: Vec<Pose> = Vec::with_capacity(model.bodies.len());
    for body in &model.bodies {
        let rest = poses.get(body.parent).map_or(body.pose, |parent| parent * body.pose);
        let mut pose = body.mocap.map_or(rest, |number| mocap[number]);
        for joint in &model.joints[body.joints.clone()] {
            let (at, anchor) = (&qpos[joint.qpos..], joint.anchor.into());
            let travel = joint.axis * (at[0] - model.drawn.qpos[joint.qpos]);
            pose = match joint.kind {
                JointKind::Free => {
                    Pose::from_parts(Vector::from_row_slice(&at[..3]).into(), rotation(&at[3..]))
                }
                JointKind::Ball => pose * Pose::rotation_wrt_point(rotation(at), anchor),
                JointKind::Hinge => pose * Pose::rotation_wrt_point(Rotation::new(travel), anchor),
                JointKind::Slide => pose * Translation3::from(travel),
            };
        }
        poses.push(pose);
    }
    poses
}

#[cfg(test)]
mod tests {
    use rollcage_contract::{Start, VecEnv};
    use rollcage_envs::{Task, Terms};
    use rollcage_kernels::Device;

    use super::*;
    use crate::Scenario;

    #[test]
    fn the_bodies_are_where_physics_has_them() {
        for name in ["arm-reach", "quadruped-stand"] {
            let scenario = Scenario::load(name, &[], &Terms::default()).unwrap();
            let mut task = Task::new(scenario.model(), &Device::reference(1).unwrap(), 1, 0).unwrap();
            let (_, mut step) = task.buffers().unwrap();
            task.reset(&[Start::Next], &mut step).unwrap();
            let qpos = task.probe("state.qpos").unwrap().read(&task).unwrap();
            let (model, still) = (&scenario.model().scene().unwrap().model, &task.stills().unwrap()[0]);
            for (body, pose) in body_poses(model, &qpos, &[]).iter().enumerate() {
                assert!((pose.to_matrix() - still.frame(body).to_matrix()).norm() < 1e-6, "{name}: {body}");
            }
        }
    }
}
