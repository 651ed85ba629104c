//! The devices that programs run on.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use crate::cpu::Target;
use crate::gpu::{self, Gpu};
use crate::{Buffer, Error, InstructionSet, Layout, Program, Result, Stage, TILE, Table, TableLayout};

thread_local! {
    /// Whether this thread is to do its work without the help of the others.
    static ALONE: Cell<bool> = const { Cell::new(false) };
}

/// The CPU or one GPU. A clone is another handle to the same device.
#[derive(Clone)]
pub struct Device(Arc<Engine>, Arc<AtomicU64>);

pub(crate) enum Engine {
    Cpu(Target, ThreadPool),
    Gpu(Arc<dyn Gpu>),
}

impl Device {
    /// Sixteen `f32` lanes on the CPU's best instruction set. Zero threads means one for each core.
    pub fn cpu(threads: usize) -> Result<Self> {
        Self::cpu_with(InstructionSet::available()[0], threads)
    }

    /// [`cpu`](Self::cpu) on a chosen instruction set.
    pub fn cpu_with(instruction_set: InstructionSet, threads: usize) -> Result<Self> {
        Self::on_threads(Target::Vector(instruction_set), threads)
    }

    /// One `f64` at a time on the CPU: what the other devices are checked against.
    pub fn reference(threads: usize) -> Result<Self> {
        Self::on_threads(Target::Reference, threads)
    }

    /// The most capable GPU that Vulkan, Metal or Direct3D 12 offers. `WGPU_ADAPTER_NAME` picks
    /// another by a part of its name.
    pub fn wgpu() -> Result<Self> {
        Ok(Self::on_gpu(gpu::Wgpu::open()?))
    }

    /// An NVIDIA GPU, by its number. The driver and NVRTC are loaded now, not at build time.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self::on_gpu(gpu::Cuda::open(ordinal)?))
    }

    /// Whether its buffers have a [`cuda_address`](Buffer::cuda_address).
    #[doc(hidden)]
    pub fn is_cuda(&self) -> bool {
        matches!(self.engine(), Engine::Gpu(gpu) if gpu.is_cuda())
    }

    /// The number and major compute capability of the NVIDIA GPU that has its buffers, if one has.
    #[doc(hidden)]
    pub fn nvidia(&self) -> Option<(usize, i32)> {
        match self.engine() {
            Engine::Cpu(..) => None,
            Engine::Gpu(gpu) => gpu.nvidia(),
        }
    }

    /// How many NVIDIA GPUs this process can see.
    #[doc(hidden)]
    pub fn cuda_count() -> usize {
        gpu::Cuda::count()
    }

    /// The CUDA source without a GPU: NVRTC must accept it for `sm_90`, and then it is built with the
    /// host's C++ compiler and run one thread after another. With `ROLLCAGE_TEST_GPU=1` it is the first
    /// real GPU instead, so that the same tests check the driver.
    #[cfg(feature = "cuda-on-host")]
    #[doc(hidden)]
    pub fn cuda_on_host() -> Result<Self> {
        if std::env::var_os("ROLLCAGE_TEST_GPU").is_some_and(|value| value == "1") {
            return Self::cuda(0);
        }
        Ok(Self::on_gpu(gpu::CudaOnHost::open()?))
    }

    fn on_threads(target: Target, threads: usize) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pool = ThreadPoolBuilder::new()
            .num_threads(if threads == 0 { cores } else { threads })
            .stack_size(16 << 20)
            .build()
            .map_err(|error| Error::Unavailable { device: "the CPU", reason: error.to_string() })?;
        Ok(Self(Arc::new(Engine::Cpu(target, pool)), Arc::default()))
    }

    fn on_gpu(gpu: impl Gpu + 'static) -> Self {
        Self(Arc::new(Engine::Gpu(Arc::new(gpu))), Arc::default())
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0
    }

    /// The bytes that the host has asked of a GPU's buffers so far.
    #[doc(hidden)]
    pub fn bytes_fetched(&self) -> u64 {
        self.1.load(Ordering::Relaxed)
    }

    pub(crate) fn fetched(&self, words: Vec<f32>) -> Vec<f32> {
        self.1.fetch_add(size_of_val(&words[..]) as u64, Ordering::Relaxed);
        words
    }

    /// Whether launches return before they have run, as a GPU's do.
    #[doc(hidden)]
    pub fn is_queued(&self) -> bool {
        matches!(self.engine(), Engine::Gpu(_))
    }

    /// What the device is, for people.
    pub fn description(&self) -> String {
        match self.engine() {
            Engine::Cpu(target, pool) => {
                let threads = pool.current_num_threads();
                let plural = if threads == 1 { "" } else { "s" };
                match target {
                    Target::Reference => format!("CPU, f64, {threads} thread{plural}"),
                    Target::Vector(set) => format!("CPU, 16 × f32 on {set}, {threads} thread{plural}"),
                }
            }
            Engine::Gpu(gpu) => gpu.description(),
        }
    }

    /// The instruction set, if this is the CPU in single precision.
    pub fn instruction_set(&self) -> Option<InstructionSet> {
        match self.engine() {
            Engine::Cpu(Target::Vector(set), _) => Some(*set),
            _ => None,
        }
    }

    /// The most worlds that run in step, as one block.
    #[doc(hidden)]
    pub fn lanes(&self) -> usize {
        if self.instruction_set().is_some() { TILE } else { 1 }
    }

    /// The gap between one and the next larger real.
    #[doc(hidden)]
    pub fn epsilon(&self) -> f64 {
        if self.is_double() { f64::EPSILON } else { f32::EPSILON.into() }
    }

    pub(crate) fn is_double(&self) -> bool {
        matches!(self.engine(), Engine::Cpu(Target::Reference, _))
    }

    pub(crate) fn word_size(&self) -> usize {
        if self.is_double() { size_of::<f64>() } else { size_of::<f32>() }
    }

    /// Whether a program on one device can bind the other's buffers.
    pub fn shares_memory(&self, other: &Self) -> bool {
        match (self.engine(), other.engine()) {
            (Engine::Cpu(..), Engine::Cpu(..)) => self.is_double() == other.is_double(),
            _ => Arc::ptr_eq(&self.0, &other.0),
        }
    }

    /// Runs `work` on the device's threads, where rayon's parallel iterators use them too.
    ///
    /// A launch from outside must wake a thread and then sleep, so wrap a loop of short launches.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.engine() {
            Engine::Cpu(_, pool) => pool.install(work),
            Engine::Gpu(_) => work(),
        }
    }

    /// [`install`](Self::install), with the other threads looking for work all the while instead of
    /// sleeping between launches. Waking one takes longer than a small launch does.
    #[doc(hidden)]
    pub fn keep_awake<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let Engine::Cpu(_, pool) = self.engine() else { return work() };
        if pool.current_thread_index().is_some() {
            return work();
        }
        let (work, done) = (Mutex::new(Some(work)), AtomicBool::new(false));
        let results = pool.broadcast(|thread| {
            if thread.index() > 0 {
                help_until(&done);
                return None;
            }
            let work = work.lock().ok()?.take()?;
            let result = work();
            done.store(true, Ordering::Relaxed);
            Some(result)
        });
        results.into_iter().flatten().next().expect("the first thread does the work")
    }

    /// Runs two like pieces of work side by side. With two threads each piece keeps to its own, since
    /// passing parts of them between cores would cost more than evening them out gains.
    #[doc(hidden)]
    pub fn join<R: Send>(
        &self,
        first: impl FnOnce() -> R + Send,
        second: impl FnOnce() -> R + Send,
    ) -> (R, R) {
        /// Puts back what held before, also after a panic.
        struct Outer(bool);

        impl Drop for Outer {
            fn drop(&mut self) {
                ALONE.set(self.0);
            }
        }

        fn run<R>(alone: bool, work: impl FnOnce() -> R) -> R {
            let _outer = Outer(ALONE.replace(alone));
            work()
        }
        let Engine::Cpu(_, pool) = self.engine() else { return (first(), second()) };
        let alone = pool.current_num_threads() <= 2;
        pool.join(|| run(alone, first), || run(alone, second))
    }

    /// The fewest pieces of work that a thread should take at once: one, or all of them within a
    /// [`join`](Self::join) that keeps to its threads.
    #[doc(hidden)]
    pub fn least_share(&self) -> usize {
        if ALONE.get() { usize::MAX } else { 1 }
    }

    /// Waits until all that was launched has run.
    pub fn synchronize(&self) -> Result<()> {
        match self.engine() {
            Engine::Cpu(..) => Ok(()),
            Engine::Gpu(gpu) => gpu.synchronize(),
        }
    }

    /// Fails, with the size needed, unless the device has room for this many more values.
    ///
    /// Call it with the sum of several buffers before making the first. Where a device does not tell
    /// its free memory, the host's stands in.
    pub fn check_room(&self, values: u64) -> Result<()> {
        let needed = values.saturating_mul(self.word_size() as u64);
        let on_gpu = match self.engine() {
            Engine::Cpu(..) => None,
            Engine::Gpu(gpu) => gpu.free_memory(),
        };
        let (limit, limit_name) = match on_gpu {
            Some(free) => (free, "the GPU's free memory"),
            None => (crate::host::free_memory(), "the free memory"),
        };
        if needed > limit { Err(Error::OutOfMemory { needed, limit, limit_name }) } else { Ok(()) }
    }

    /// A buffer of zeros with the layout's fields for each of `worlds` worlds.
    ///
    /// # Panics
    /// If `worlds` is zero.
    pub fn buffer(&self, layout: &Layout, worlds: usize) -> Result<Buffer> {
        Buffer::new(self, layout.rows(), worlds)
    }

    /// A table of zeros.
    pub fn table(&self, layout: &TableLayout) -> Result<Table> {
        Table::new(self, layout.len)
    }

    /// Prepares stages to run here. On a GPU this compiles them.
    pub fn program(&self, stages: Vec<Stage>) -> Result<Program> {
        Program::new(self, stages)
    }

    /// Prepares several programs side by side.
    #[doc(hidden)]
    pub fn programs<const N: usize>(&self, stages: [Vec<Stage>; N]) -> Result<[Program; N]> {
        let all: Vec<_> = self
            .install(|| stages.into_par_iter().map(|stages| self.program(stages)).collect::<Result<_>>())?;
        Ok(all.try_into().unwrap_or_else(|_| unreachable!("each list of stages is a program")))
    }
}

/// Does other threads' work until `done`, or until there has been none for long enough to sleep.
fn help_until(done: &AtomicBool) {
    const PATIENCE: Duration = Duration::from_millis(2);
    let mut busy = Instant::now();
    while !done.load(Ordering::Relaxed) && busy.elapsed() < PATIENCE {
        match rayon::yield_now() {
            Some(Yield::Executed) => busy = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
}
