//! Articulated physics, against MuJoCo and against laws.

mod closed_forms;
mod devices;
mod grasps;
mod mujoco;
mod stiff;
mod support;
mod trees;
mod variation;
