//! From a trained policy to a real robot, and from a real robot's logs back to a scenario.

mod error;
pub mod export;
pub mod identify;
pub mod rapier;
pub mod ros;
mod senses;

pub use error::{Error, Result};
