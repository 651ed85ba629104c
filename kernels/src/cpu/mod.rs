//! The CPU targets: one `f64`, or sixteen `f32` on the best instruction set at hand.

mod dispatch;
mod frame;
#[cfg(target_arch = "x86_64")]
mod jit;
mod memory;
mod replay;
mod script;

pub(crate) use dispatch::{EagerJob, Target};
pub use dispatch::{InstructionSet, Vector, VectorJob};
pub(crate) use frame::Frame;
pub(crate) use memory::{Chunk, Lines, Slot, check_usage};
pub(crate) use script::CpuScript;

/// Worlds that one thread takes through all the stages of a program before it moves on. Their
/// state stays in the first-level cache meanwhile.
pub(crate) const CHUNK: usize = 8 * crate::TILE;
