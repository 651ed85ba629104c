//! Articulated bodies in contact, by MuJoCo's model, for many worlds at once.
//!
//! A step is recorded for each model, so its loops over bodies and joints unroll and the model's zeros
//! and ones fold away. Only the contacts are driven from tables. `docs/physics.md` has the mathematics.

mod collision;
mod constraint;
mod contact;
mod dynamics;
mod integrate;
mod kinematics;
mod linear;
mod math;
mod parameters;
mod physics;
mod relay;
mod rotation;
mod sensors;
mod solver;
mod spatial;
mod state;
mod step;
mod tree;
mod weights;

pub use contact::{Candidate, candidates};
pub use math::Transform;
pub use parameters::{Property, Varied};
pub use physics::{Error, Physics, Push, Settings};
pub use sensors::Snapshot;
pub use state::State;
