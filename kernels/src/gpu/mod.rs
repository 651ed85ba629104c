//! The GPU targets. Launching is shared; a backend supplies memory, a compiler and a queue.

mod cuda;
mod cuda_graph;
#[cfg(feature = "cuda-on-host")]
mod cuda_on_host;
pub(crate) mod listing;
mod nvrtc;
mod program;
mod source;
mod wgpu;

use std::any::Any;
use std::ops::Range;

pub(crate) use self::cuda::Cuda;
#[cfg(feature = "cuda-on-host")]
pub(crate) use self::cuda_on_host::CudaOnHost;
pub(crate) use self::program::GpuProgram;
use self::source::Dialect;
pub(crate) use self::wgpu::Wgpu;
use crate::{Result, SLOTS};

/// A backend's own memory or compiled kernel.
pub(crate) type Handle = Box<dyn Any + Send + Sync>;

fn open<T: 'static>(handle: &Handle) -> &T {
    handle.downcast_ref().expect("a backend is given only its own handles")
}

/// Threads in a workgroup, at most.
const GROUP: u32 = 64;

/// The binding of the list of survivors: a count, and then their thread numbers.
const SURVIVORS: usize = SLOTS;

/// The sizes of a launch. They are arguments, so that one compiled kernel serves any number of worlds.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Shape {
    /// The worlds launched, the same rounded up to whole tiles, the threads of a world that share a parallel loop, and zero.
    launch: [i32; 4],
    /// The rows and the worlds of each slot's buffer.
    rows: [i32; SLOTS + 1],
    worlds: [i32; SLOTS + 1],
}

const _: () = assert!(SLOTS + 1 == 8, "`Shape` has eight slots in prelude.cuh and prelude.wgsl");

/// One kernel launch.
pub(crate) struct Launch<'a> {
    kernel: &'a Handle,
    threads: u32,
    /// The bindings that the kernel declares, in order.
    bindings: &'a [usize],
    /// Whether the count of survivors is zeroed first.
    clears_survivors: bool,
}

/// Evenly spaced runs of words: a field's rows in each tile of a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Strips {
    pub(crate) start: usize,
    pub(crate) width: usize,
    /// From the start of one to the start of the next.
    pub(crate) pitch: usize,
    pub(crate) count: usize,
}

impl Strips {
    fn places(self) -> impl Iterator<Item = Range<usize>> {
        (self.start..).step_by(self.pitch).take(self.count).map(move |start| start..start + self.width)
    }

    fn end(self) -> usize {
        self.start + (self.count - 1) * self.pitch + self.width
    }
}

pub(crate) trait Gpu: Send + Sync {
    fn description(&self) -> String;
    fn dialect(&self) -> &'static dyn Dialect;
    fn free_memory(&self) -> Option<u64>;
    /// Zeroed memory.
    fn allocate(&self, words: usize) -> Result<Handle>;
    fn clear(&self, memory: &mut Handle, words: usize) -> Result<()>;
    fn upload(&self, memory: &mut Handle, start: usize, words: &[f32]) -> Result<()>;
    fn download(&self, memory: &Handle, words: usize) -> Result<Vec<f32>>;
    /// The strips' words, one strip after another.
    fn download_strips(&self, memory: &Handle, strips: Strips) -> Result<Vec<f32>> {
        let all = self.download(memory, strips.end())?;
        Ok(strips.places().flat_map(|place| &all[place]).copied().collect())
    }
    /// The reverse of that.
    fn upload_strips(&self, memory: &mut Handle, strips: Strips, words: &[f32]) -> Result<()> {
        let mut all = self.download(memory, strips.end())?;
        strips
            .places()
            .zip(words.chunks(strips.width))
            .for_each(|(place, strip)| all[place].copy_from_slice(strip));
        self.upload(memory, 0, &all)
    }
    /// Whether it runs CUDA source, and so its memory has an [`address`](Self::address).
    fn is_cuda(&self) -> bool {
        false
    }
    /// The number and major compute capability of the NVIDIA GPU that has its memory, if one has.
    fn nvidia(&self) -> Option<(usize, i32)> {
        None
    }
    /// Where another library finds the memory, if it can.
    fn address(&self, _memory: &Handle) -> Option<usize> {
        None
    }
    fn compile(&self, name: &str, source: &str) -> Result<Handle>;
    /// Queues the launches in order. `memory` has every binding that they declare. `kept` is the
    /// backend's own, and lasts as long as these kernels do.
    fn submit(
        &self,
        launches: &[Launch<'_>],
        shape: &Shape,
        memory: &[Option<&Handle>; SLOTS + 1],
        kept: &mut Option<Handle>,
    ) -> Result<()>;
    fn synchronize(&self) -> Result<()>;
}
