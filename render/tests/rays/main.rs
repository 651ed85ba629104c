//! The ray caster, against closed forms, brute force and MuJoCo.

mod colors;
mod devices;
mod geometry;
mod mujoco;
mod support;
mod worlds;
