//! The tracer: a lane type that records operations instead of doing them.
//!
//! A recording is printed as WGSL or CUDA C, or compiled or replayed on the CPU.

mod circuit;
mod clock;
mod functions;
mod lanes;
mod operation;
mod parallel;
mod recorder;
mod recording;

pub use circuit::{Circuit, Operation, Wire};
pub(crate) use clock::Clock;
pub use lanes::Trace;
pub(crate) use operation::{Function, Held, Op, Origin, Pure, PureVisitor, Value};
pub(crate) use recorder::{emit, record};
pub(crate) use recording::{Instruction, Recording, Usage};
