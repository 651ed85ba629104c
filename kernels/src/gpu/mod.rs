//! The GPU targets. Launching is shared; a backend supplies memory, a compiler and a queue.

mod cuda;
#[cfg(feature = "cuda-on-host")]
mod cuda_on_host;
mod nvrtc;
mod source;
mod wgpu;

use std::any::Any;
use std::sync::Arc;

pub(crate) use self::cuda::Cuda;
#[cfg(feature = "cuda-on-host")]
pub(crate) use self::cuda_on_host::CudaOnHost;
use self::source::Dialect;
pub(crate) use self::wgpu::Wgpu;
use crate::cpu::Slot;
use crate::stage::Role;
use crate::trace::Usage;
use crate::{Bind, Error, Result, SLOTS, Stage, TILE};

/// A backend's own memory or compiled kernel.
pub(crate) type Handle = Box<dyn Any + Send + Sync>;

fn open<T: 'static>(handle: &Handle) -> &T {
    handle.downcast_ref().expect("a backend is given only its own handles")
}

/// Threads in a workgroup.
const GROUP: u32 = 64;

/// The binding of the list of survivors: a count, and then their thread numbers.
const SURVIVORS: usize = SLOTS;

/// The sizes of a launch. They are arguments, so that one compiled kernel serves any number of worlds.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Shape {
    /// The worlds launched, the same rounded up to whole tiles, and two zeros.
    launch: [i32; 4],
    /// The rows and the worlds of each slot's buffer.
    rows: [i32; SLOTS + 1],
    worlds: [i32; SLOTS + 1],
}

/// One kernel launch.
pub(crate) struct Launch<'a> {
    kernel: &'a Handle,
    threads: u32,
    /// The bindings that the kernel declares, in order.
    bindings: &'a [usize],
    /// Whether the count of survivors is zeroed first.
    clears_survivors: bool,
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
    fn compile(&self, name: &str, source: &str) -> Result<Handle>;
    /// Queues the launches in order. `memory` has every binding that they declare.
    fn submit(
        &self,
        launches: &[Launch<'_>],
        shape: &Shape,
        memory: &[Option<&Handle>; SLOTS + 1],
    ) -> Result<()>;
    fn synchronize(&self) -> Result<()>;
}

struct CompiledPass {
    name: String,
    kernel: Handle,
    items: usize,
    role: Role,
    usage: [Usage; SLOTS],
    bindings: Vec<usize>,
}

pub(crate) struct GpuProgram {
    gpu: Arc<dyn Gpu>,
    passes: Vec<CompiledPass>,
    /// The list of survivors and its length. It has room for every item, so it cannot overflow.
    survivors: Option<(Handle, usize)>,
}

impl GpuProgram {
    pub(crate) fn new(gpu: &Arc<dyn Gpu>, stages: &[Stage]) -> Result<Self> {
        let mut passes = Vec::new();
        for stage in stages {
            for pass in stage.body.passes() {
                let usage = pass.recording.usage();
                let mut bindings: Vec<usize> =
                    (0..SLOTS).filter(|slot| usage[*slot] != Usage::default()).collect();
                bindings.extend((pass.role != Role::Plain).then_some(SURVIVORS));
                let kernel = gpu.compile(&stage.name, &source::print(gpu.dialect(), &pass, &bindings))?;
                let (name, items, role) = (stage.name.clone(), pass.items, pass.role);
                passes.push(CompiledPass { name, kernel, items, role, usage, bindings });
            }
        }
        Ok(Self { gpu: Arc::clone(gpu), passes, survivors: None })
    }

    pub(crate) fn run(
        &mut self,
        worlds: usize,
        bindings: &[Bind<'_>],
        slots: &[Slot; SLOTS + 1],
    ) -> Result<()> {
        let padded = worlds.next_multiple_of(TILE);
        for pass in &self.passes {
            pass.check(slots);
            let threads = padded * pass.items;
            if threads >= i32::MAX as usize {
                return Err(Error::Driver(format!(
                    "`{}` needs {threads} threads; the most is 2^31",
                    pass.name
                )));
            }
            if pass.role == Role::Select && self.survivors.as_ref().is_none_or(|(_, len)| *len <= threads) {
                self.survivors = Some((self.gpu.allocate(threads + 1)?, threads + 1));
            }
        }

        let shape = Shape {
            launch: [worlds as i32, padded as i32, 0, 0],
            rows: slots.map(|slot| slot.rows as i32),
            worlds: slots.map(|slot| slot.worlds as i32),
        };
        let mut memory = std::array::from_fn(|slot| bindings.get(slot)?.storage()?.handle());
        memory[SURVIVORS] = self.survivors.as_ref().map(|(handle, _)| handle);
        let launches: Vec<Launch<'_>> = (self.passes.iter())
            .map(|pass| Launch {
                kernel: &pass.kernel,
                threads: (padded * pass.items) as u32,
                bindings: &pass.bindings,
                clears_survivors: pass.role == Role::Select,
            })
            .filter(|launch| launch.threads > 0)
            .collect();
        self.gpu.submit(&launches, &shape, &memory)
    }
}

impl CompiledPass {
    /// Makes the checks that the CPU makes at each access.
    fn check(&self, slots: &[Slot; SLOTS + 1]) {
        for (number, (usage, slot)) in self.usage.iter().zip(slots).enumerate() {
            let allowed = usage.read <= slot.readable
                && usage.written <= slot.writable
                && usage.peeked <= slot.peekable
                && usage.looked_up <= slot.entries;
            assert!(
                allowed,
                "`{}` uses slot {number} as {usage:?}, which its binding does not allow",
                self.name
            );
        }
    }
}
