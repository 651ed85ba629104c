//! Rollcage's physics, written in the kernel language.
//!
//! A model is constant. All that changes, per-world parameters included, is in fields of one state
//! buffer that the caller owns.

pub mod articulated;
mod clock;
mod draw;
mod names;
mod parameter;
pub mod quadrotor;
mod variable;

pub use clock::{Clock, Integrator, Simulation};
pub use draw::Randomization;
pub use names::{ByName, Names, Patterns, link_of, links, whole_of, wholes};
pub use parameter::Parameter;
pub use rollcage_rigid as rigid;
pub use rollcage_scene as scene;
pub use variable::Variable;
