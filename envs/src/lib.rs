//! Tasks as tables of named terms.
//!
//! A [`TaskConfig`] is checked into a [`TaskModel`], from which any number of worlds are made as a
//! [`Task`]. Every term is recorded once, when the task is made, and then runs inside its kernels.

mod builtin;
mod command;
mod config;
mod course;
mod curriculum;
mod expert;
mod expression;
mod mirror;
mod model;
mod observation;
mod onboard;
mod outcome;
mod quantity;
mod rehearsal;
mod robot;
mod scope;
mod sensing;
mod swarm;
mod tabletop;
mod task;
mod term;
mod value;
mod walking;

pub use config::TaskConfig;
#[doc(hidden)]
pub use expression::functions;
pub use model::TaskModel;
#[doc(hidden)]
pub use onboard::{Input, Onboard};
#[doc(hidden)]
pub use quantity::Quantity;
#[doc(hidden)]
pub use robot::{Order, OrderKind};
pub use scope::Scope;
#[doc(hidden)]
pub use sensing::{CameraView, LidarView};
pub use task::{Diverged, Probe, Task};
#[doc(hidden)]
pub use task::{Engine, Interpreter};
pub use term::{Term, Terms};
pub use value::Value;
