//! Rollcage's physics, written in the kernel language.
//!
//! A model is constant. All that changes, per-world parameters included, is in fields of one state
//! buffer that the caller owns.

mod clock;
mod parameter;
pub mod quadrotor;

pub use clock::{Clock, Integrator, Simulation};
pub use parameter::{Parameter, Randomization};
