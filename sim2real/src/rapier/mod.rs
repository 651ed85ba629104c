//! Rapier as a second engine. It takes the place of a task's rigid-body physics, and of nothing else.

mod articulated;
mod drives;
mod quadrotor;
mod readings;
mod shapes;
mod support;
mod world;

use std::sync::Arc;

use rapier3d_f64::math as glam;
use rollcage_contract::VecEnv;
use rollcage_envs::{Engine, Task, TaskModel};
use rollcage_kernels::Device;
use rollcage_sim::scene::model::{Pose, Rotation, Vector};

use crate::Result;
use crate::error::refuse;

/// Worlds of a task that Rapier moves.
pub fn task(model: &Arc<TaskModel>, device: &Device, worlds: usize, seed: u64) -> Result<Task> {
    let mut task = Task::new(model, device, worlds, seed)?;
    let engine: Box<dyn Engine> = match (model.quadrotor(), model.articulated()) {
        (Some(robot), _) => Box::new(quadrotor::Flight::new(robot, device, task.columns())?),
        (_, Some(robot)) => Box::new(articulated::Scenes::new(robot, device, task.columns())?),
        _ => return refuse("Rapier has no tyre model, so it runs only quadrotors and articulated robots"),
    };
    task.replace_physics(engine)?;
    Ok(task)
}

fn vector(vector: &Vector) -> glam::Vector {
    glam::Vector::from_slice(vector.as_slice())
}

fn rotation(turn: &Rotation) -> glam::Rotation {
    glam::Rotation::from_xyzw(turn.i, turn.j, turn.k, turn.w)
}

fn pose(pose: &Pose) -> glam::Pose {
    glam::Pose::from_parts(vector(&pose.translation.vector), rotation(&pose.rotation))
}

/// From w, x, y, z.
fn read_rotation(numbers: &[f64]) -> glam::Rotation {
    glam::Rotation::from_xyzw(numbers[1], numbers[2], numbers[3], numbers[0]).normalize()
}

fn rotation_numbers(turn: glam::Rotation) -> [f64; 4] {
    [turn.w, turn.x, turn.y, turn.z]
}

/// From a position and a quaternion.
fn read_pose(numbers: &[f64]) -> glam::Pose {
    glam::Pose::from_parts(glam::Vector::from_slice(numbers), read_rotation(&numbers[3..]))
}
