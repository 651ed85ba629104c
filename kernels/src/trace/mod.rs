//! The tracer: a lane type that records operations instead of doing them.
//!
//! A recording is printed as WGSL or CUDA C, or replayed on the CPU.

mod lanes;
mod operation;
mod recorder;
mod recording;

pub use lanes::Trace;
pub(crate) use operation::{Function, Op, Pure, PureVisitor, Value};
pub(crate) use recorder::{emit, record, record_function};
pub(crate) use recording::{Instruction, Recording, Usage};
