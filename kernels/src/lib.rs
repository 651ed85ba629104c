//! Per-world code, written once and run on CPU vector lanes, wgpu and CUDA.
//!
//! A kernel is ordinary Rust that is generic over a lane type ([`Lanes`]). It computes with
//! [`Real`], [`Int`] and [`Mask`] values, and reaches memory and control flow through a [`Context`].
//! Kernels become the [`Stage`]s of a [`Program`], which a [`Device`] runs over [`Buffer`]s.
//!
//! ```
//! use rollcage_kernels::{Bind, Context, Device, Kernel, Lanes, Layout, Reals, Stage, kernel};
//!
//! struct Bounce {
//!     height: Reals,
//! }
//!
//! #[kernel]
//! impl Kernel for Bounce {
//!     fn run<L: Lanes>(&self, k: &Context<L>) {
//!         let height = k.get(self.height, 0) - 1.0;
//!         k.set(self.height, 0, height);
//!         k.when(height.lt(0.0), || k.set(self.height, 0, -0.5 * height));
//!     }
//! }
//!
//! let mut layout = Layout::new(0);
//! let height = layout.reals("height", 1);
//! let device = Device::cpu(1)?;
//! let mut state = device.buffer(&layout, 2)?;
//! state.write(height, &[3.0, 0.0])?;
//! let mut program = device.program(vec![Stage::worlds("bounce", Bounce { height })])?;
//! program.run(2, [Bind::Write(&mut state)])?;
//! assert_eq!(state.read(height)?, [2.0, 0.5]);
//! # Ok::<(), rollcage_kernels::Error>(())
//! ```

mod buffer;
mod cpu;
mod device;
mod error;
mod gpu;
mod host;
mod lanes;
mod language;
mod layout;
mod program;
mod routine;
mod snapshot;
mod stage;
mod sum;
mod trace;

pub use buffer::{Address, Buffer, Table};
pub use cpu::InstructionSet;
#[doc(hidden)]
pub use cpu::{Vector, VectorJob};
pub use device::Device;
pub use error::{Error, Result};
pub use lanes::Lanes;
pub use language::{
    Array, Cell, Constant, Context, Index, Int, Mask, Mat3, Position, Quat, Real, Stream, Vec3, Window,
    purpose,
};
#[doc(hidden)]
pub use language::{Cursors, Packet, Run};
pub use layout::{Element, Field, Ints, Layout, Reals, Shared, TableLayout};
pub use program::{Bind, Program};
pub use rollcage_kernels_macros::kernel;
#[doc(hidden)]
pub use routine::{Part, Routine};
pub use snapshot::{Snapshot, Tensor, Values};
pub use stage::{ItemKernel, Kernel, Stage};
#[doc(hidden)]
pub use stage::{PacketKernel, SparseKernel};
#[doc(hidden)]
pub use sum::Sum;
pub use trace::Trace;
#[doc(hidden)]
pub use trace::{Circuit, Operation, Wire};

/// Worlds are stored in tiles of this many, with the world index last: `[tile][row][world]`.
pub const TILE: usize = 16;

/// How many buffers and tables one program can bind. wgpu promises eight, and compaction takes one.
pub const SLOTS: usize = 7;
