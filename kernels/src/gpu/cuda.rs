//! NVIDIA GPUs, through the CUDA driver.

use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::sys::{self, CUDA_MEMCPY2D, CUdeviceptr, CUmemorytype};
use cudarc::driver::{self, CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr};
use cudarc::driver::{DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use super::cuda_graph::Graphs;
use super::nvrtc::{Nvrtc, symbol};
use super::source::{CudaC, Dialect};
use super::{GROUP, Gpu, Handle, Launch, SURVIVORS, Shape, Strips, open};
use crate::{Error, Result, SLOTS};

// SAFETY: `Shape` is plain integers, laid out as the prelude's struct of that name.
unsafe impl DeviceRepr for Shape {}

/// Fewer launches than this gain nothing from a graph.
const LEAST_REPLAYED: usize = 3;

/// A small launch has narrow blocks, about this many for each multiprocessor. A warp runs every branch that any of its
/// worlds takes, so fewer worlds make it quicker; but many warps on one multiprocessor crowd its caches.
const BLOCKS_EACH: u32 = 2;

/// All work goes to the default stream, in order.
pub(crate) struct Cuda {
    stream: Arc<CudaStream>,
    nvrtc: Nvrtc,
    name: String,
    capability: (i32, i32),
    /// About how many blocks a small launch is cut into.
    blocks: u32,
    /// Whether launches are replayed as graphs.
    replays: bool,
}

fn fault(error: DriverError) -> Error {
    Error::Driver(error.to_string())
}

impl Cuda {
    pub(crate) fn count() -> usize {
        // SAFETY: this only tries to load NVIDIA's library.
        let is_present = unsafe { sys::is_culib_present() };
        if is_present { CudaContext::device_count().map_or(0, |count| count as usize) } else { 0 }
    }

    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        let unavailable = |reason: String| Error::Unavailable { device: "CUDA", reason };
        // SAFETY: this only tries to load NVIDIA's library.
        if !unsafe { sys::is_culib_present() } {
            return Err(unavailable("the NVIDIA driver's library (libcuda) was not found".to_owned()));
        }
        let context =
            CudaContext::new(ordinal).map_err(|error| unavailable(format!("GPU {ordinal}: {error}")))?;
        // SAFETY: all work runs on one stream, so there is nothing for events to order.
        unsafe { context.disable_event_tracking() };
        let processors = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).map_err(fault)?;
        Ok(Self {
            blocks: processors as u32 * BLOCKS_EACH,
            nvrtc: Nvrtc::load()?,
            name: context.name().map_err(fault)?,
            capability: context.compute_capability().map_err(fault)?,
            stream: context.default_stream(),
            replays: std::env::var_os("ROLLCAGE_CUDA_GRAPHS").is_none_or(|value| value != "0"),
        })
    }

    /// Copies between the strips and the words at `host`, and waits until that is done.
    ///
    /// # Safety
    /// `host` must have as many words as the strips, and be writable if they are to go `to_host`.
    unsafe fn copy_strips(
        &self,
        memory: &Handle,
        strips: Strips,
        host: *mut f32,
        to_host: bool,
    ) -> Result<()> {
        const WORD: usize = size_of::<f32>();
        let memory = open::<CudaSlice<f32>>(memory);
        assert!(strips.end() <= memory.len(), "the strips are not in the memory");
        let start = memory.device_ptr(&self.stream).0 + (strips.start * WORD) as CUdeviceptr;
        let far = (CUmemorytype::CU_MEMORYTYPE_DEVICE, strips.pitch * WORD);
        let near = (CUmemorytype::CU_MEMORYTYPE_HOST, strips.width * WORD);
        let (source, target) = if to_host { (far, near) } else { (near, far) };
        // Of each side's two addresses, the driver reads the one that its kind of memory names.
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: source.0,
            srcHost: host.cast(),
            srcDevice: start,
            srcArray: std::ptr::null_mut(),
            srcPitch: source.1,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: target.0,
            dstHost: host.cast(),
            dstDevice: start,
            dstArray: std::ptr::null_mut(),
            dstPitch: target.1,
            WidthInBytes: near.1,
            Height: strips.count,
        };
        self.stream.context().bind_to_thread().map_err(fault)?;
        // SAFETY: both sides are large enough, and the host's outlasts the copy because that is waited for.
        unsafe { sys::cuMemcpy2DAsync_v2(&copy, self.stream.cu_stream()) }.result().map_err(fault)?;
        self.synchronize()
    }
}

fn open_mut(memory: &mut Handle) -> &mut CudaSlice<f32> {
    memory.downcast_mut().expect("a backend is given only its own handles")
}

fn queue(
    (stream, blocks): (&CudaStream, u32),
    launches: &[Launch<'_>],
    shape: &Shape,
    addresses: &[CUdeviceptr; SLOTS + 1],
) -> std::result::Result<(), DriverError> {
    for launch in launches {
        if launch.clears_survivors {
            // SAFETY: the list is at least one word long.
            unsafe {
                driver::result::memset_d8_async(addresses[SURVIVORS], 0, size_of::<i32>(), stream.cu_stream())
            }?;
        }
        let mut call = stream.launch_builder(open::<CudaFunction>(launch.kernel));
        call.arg(shape);
        for &slot in launch.bindings {
            call.arg(&addresses[slot]);
        }
        let width = launch.threads.div_ceil(blocks).next_power_of_two().min(GROUP);
        let grid_dim = (launch.threads.div_ceil(width), 1, 1);
        // SAFETY: the arguments are those that the source declares, and it clamps every index.
        unsafe { call.launch(LaunchConfig { grid_dim, block_dim: (width, 1, 1), shared_mem_bytes: 0 }) }?;
    }
    Ok(())
}

impl Gpu for Cuda {
    fn description(&self) -> String {
        format!("CUDA, {}, sm_{}{}", self.name, self.capability.0, self.capability.1)
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &CudaC
    }

    fn free_memory(&self) -> Option<u64> {
        self.stream.context().mem_get_info().ok().map(|(free, _)| free as u64)
    }

    fn allocate(&self, words: usize) -> Result<Handle> {
        Ok(Box::new(self.stream.alloc_zeros::<f32>(words).map_err(fault)?))
    }

    fn clear(&self, memory: &mut Handle, words: usize) -> Result<()> {
        self.stream.memset_zeros(&mut open_mut(memory).slice_mut(..words)).map_err(fault)
    }

    /// The driver stages pageable memory before it returns, so `words` may go away at once.
    fn upload(&self, memory: &mut Handle, start: usize, words: &[f32]) -> Result<()> {
        self.stream
            .memcpy_htod(words, &mut open_mut(memory).slice_mut(start..start + words.len()))
            .map_err(fault)
    }

    fn download(&self, memory: &Handle, words: usize) -> Result<Vec<f32>> {
        let words = self.stream.clone_dtoh(&open::<CudaSlice<f32>>(memory).slice(..words)).map_err(fault)?;
        self.synchronize()?;
        Ok(words)
    }

    fn download_strips(&self, memory: &Handle, strips: Strips) -> Result<Vec<f32>> {
        let mut words = vec![0.0; strips.width * strips.count];
        // SAFETY: the words are ours, and there are enough.
        unsafe { self.copy_strips(memory, strips, words.as_mut_ptr(), true) }?;
        Ok(words)
    }

    fn upload_strips(&self, memory: &mut Handle, strips: Strips, words: &[f32]) -> Result<()> {
        assert_eq!(words.len(), strips.width * strips.count, "the words do not fill the strips");
        // SAFETY: there are enough words, and they are only read.
        unsafe { self.copy_strips(memory, strips, words.as_ptr().cast_mut(), false) }
    }

    fn is_cuda(&self) -> bool {
        true
    }

    fn nvidia(&self) -> Option<(usize, i32)> {
        Some((self.stream.context().ordinal(), self.capability.0))
    }

    fn address(&self, memory: &Handle) -> Option<usize> {
        let (start, _use) = open::<CudaSlice<f32>>(memory).device_ptr(&self.stream);
        Some(start as usize)
    }

    fn compile(&self, name: &str, source: &str) -> Result<Handle> {
        let code = Ptx::from_binary(self.nvrtc.compile(name, source, self.capability)?);
        let module = self.stream.context().load_module(code).map_err(fault)?;
        Ok(Box::new(module.load_function(&symbol(name)).map_err(fault)?))
    }

    fn submit(
        &self,
        launches: &[Launch<'_>],
        shape: &Shape,
        memory: &[Option<&Handle>; SLOTS + 1],
        kept: &mut Option<Handle>,
    ) -> Result<()> {
        self.stream.context().bind_to_thread().map_err(fault)?;
        let address = |memory: &Handle| open::<CudaSlice<f32>>(memory).device_ptr(&self.stream).0;
        let addresses = memory.map(|memory| memory.map_or(0, address));
        let queue = |stream: &CudaStream| queue((stream, self.blocks), launches, shape, &addresses);
        if launches.len() < LEAST_REPLAYED || !self.replays {
            return queue(&self.stream).map_err(fault);
        }
        let graphs = kept.get_or_insert_with(|| Box::new(Graphs::default())).downcast_mut::<Graphs>();
        let graphs = graphs.expect("a backend is given only its own handles");
        graphs.launch(&self.stream, (*shape, addresses), queue).map_err(fault)
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().map_err(fault)
    }
}
