//! A robot simulator and reinforcement-learning trainer.
//!
//! A program can run the whole command line with terms of its own through [`main`], or step a
//! [`Scenario`]'s worlds itself:
//!
//! ```
//! use rollcage::contract::{Start, VecEnv};
//! use rollcage::envs::{Task, Terms};
//! use rollcage::kernels::Device;
//!
//! let scenario = rollcage::Scenario::load("quadrotor-hover", &["episode.duration=2"], &Terms::default())?;
//! let mut task = Task::new(scenario.model(), &Device::cpu(0)?, 256, 7)?;
//! let (actions, mut step) = task.buffers()?;
//! task.reset(&[Start::Next; 256], &mut step)?;
//! task.step(&actions, &mut step)?;
//! assert_eq!(step.values.read(task.layout().reward)?.len(), 256);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advice;
mod cli;
mod demonstrations;
mod files;
mod pictures;
mod report;
mod run;
mod scenario;

#[doc(hidden)]
pub use cli::embed;
pub use cli::main;
pub use rollcage_contract as contract;
pub use rollcage_envs as envs;
pub use rollcage_kernels as kernels;
pub use scenario::{Scenario, ScenarioError};
