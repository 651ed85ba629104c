//! Collision detection against MuJoCo, closed forms and brute force.

mod brute;
mod convex;
mod motion;
mod mujoco;
mod rig;
mod scenes;
mod terrain;
mod worlds;
