//! Collision detection against MuJoCo, closed forms and brute force.

mod brute;
mod convex;
mod mujoco;
mod rig;
mod scenes;
mod terrain;
mod worlds;
