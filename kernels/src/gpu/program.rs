//! A program's stages, compiled for a GPU.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Gpu, Handle, Launch, SURVIVORS, Shape, source};
use crate::buffer::check_words;
use crate::cpu::{Slot, check_usage};
use crate::routine::{Private, SCRATCH_SLOT, TABLE_SLOT};
use crate::stage::{Pass, Role, Work};
use crate::trace::Usage;
use crate::{Bind, Error, Result, SLOTS, Stage, TILE};

/// Parallel loops are shared among about this many threads in all, which is enough to fill any GPU.
const PARALLEL_THREADS: usize = 1 << 19;

struct CompiledPass {
    name: String,
    kernel: Handle,
    items: usize,
    role: Role,
    usage: [Usage; SLOTS],
    bindings: Vec<usize>,
}

/// Launches that see the same memory: those of one routine, or of the other stages in a row.
#[derive(Default)]
struct Sequence {
    /// What the backend keeps between launches. It is dropped before the kernels that it may refer to.
    kept: Option<Handle>,
    passes: Vec<CompiledPass>,
    order: Vec<usize>,
    owned: Option<Owned>,
}

/// A routine's memory.
struct Owned {
    rows: usize,
    entries: usize,
    table: Handle,
    scratch: Growing,
}

/// Memory that is replaced when a launch needs more, and its words.
#[derive(Default)]
struct Growing(Option<Handle>, usize);

pub(crate) struct GpuProgram {
    gpu: Arc<dyn Gpu>,
    sequences: Vec<Sequence>,
    /// The list of survivors. It has room for every item, so it cannot overflow.
    survivors: Growing,
}

impl GpuProgram {
    pub(crate) fn new(gpu: &Arc<dyn Gpu>, stages: Vec<Stage>) -> Result<Self> {
        let compile = |stage: &Stage| -> Result<Vec<_>> {
            stage
                .passes()
                .into_par_iter()
                .map(|(name, pass)| CompiledPass::new(&**gpu, name, &pass))
                .collect()
        };
        let compiled: Vec<_> = stages.par_iter().map(compile).collect::<Result<_>>()?;
        let mut sequences: Vec<Sequence> = Vec::new();
        for (stage, passes) in stages.into_iter().zip(compiled) {
            let (order, private) = match stage.work {
                Work::Compiled(_) => ((0..passes.len()).collect(), None),
                Work::Recorded(script) => (script.order, script.private),
            };
            let mut sequence = match private {
                Some(private) => {
                    Sequence { owned: Some(Owned::new(&**gpu, &private)?), ..Sequence::default() }
                }
                None => sequences.pop_if(|last| last.owned.is_none()).unwrap_or_default(),
            };
            sequence.order.extend(order.iter().map(|number| number + sequence.passes.len()));
            sequence.passes.extend(passes);
            sequences.push(sequence);
        }
        Ok(Self { gpu: Arc::clone(gpu), sequences, survivors: Growing::default() })
    }

    pub(crate) fn run(
        &mut self,
        worlds: usize,
        bindings: &[Bind<'_>],
        slots: &[Slot; SLOTS + 1],
    ) -> Result<()> {
        let padded = worlds.next_multiple_of(TILE);
        for sequence in &mut self.sequences {
            for pass in &sequence.passes {
                check_usage(&pass.name, &pass.usage, &sequence.slots(slots));
                let threads = pass.threads(padded);
                if threads >= i32::MAX as usize {
                    return Err(Error::Driver(format!(
                        "`{}` needs {threads} threads; the most is 2^31",
                        pass.name
                    )));
                }
                if pass.role == Role::Select {
                    self.survivors.reserve(&*self.gpu, threads + 1)?;
                }
            }
            if let Some(owned) = &mut sequence.owned {
                owned.scratch.reserve(&*self.gpu, (padded * owned.rows).max(1))?;
            }
        }

        for sequence in &mut self.sequences {
            let slots = sequence.slots(slots);
            let shape = Shape {
                launch: [worlds as i32, padded as i32, sharers(padded) as i32, 0],
                rows: slots.map(|slot| slot.rows as i32),
                worlds: slots.map(|slot| slot.worlds as i32),
            };
            let mut memory = std::array::from_fn(|slot| bindings.get(slot)?.storage()?.handle());
            memory[SURVIVORS] = self.survivors.0.as_ref();
            if let Some(owned) = &sequence.owned {
                (memory[SCRATCH_SLOT], memory[TABLE_SLOT]) = (owned.scratch.0.as_ref(), Some(&owned.table));
            }
            let launches: Vec<Launch<'_>> = (sequence.order.iter().map(|&number| &sequence.passes[number]))
                .map(|pass| Launch {
                    kernel: &pass.kernel,
                    threads: pass.threads(padded) as u32,
                    bindings: &pass.bindings,
                    clears_survivors: pass.role == Role::Select,
                })
                .filter(|launch| launch.threads > 0)
                .collect();
            self.gpu.submit(&launches, &shape, &memory, &mut sequence.kept)?;
        }
        Ok(())
    }
}

/// How many threads of one world may share a parallel loop.
fn sharers(worlds: usize) -> usize {
    PARALLEL_THREADS.div_ceil(worlds.max(1))
}

/// The slots that a launch uses, in order.
pub(super) fn bindings_of(pass: &Pass) -> Vec<usize> {
    let usage = pass.recording.usage();
    let used = (0..SLOTS).filter(|slot| usage[*slot] != Usage::default());
    used.chain(matches!(pass.role, Role::Select | Role::Survivors).then_some(SURVIVORS)).collect()
}

impl CompiledPass {
    fn new(gpu: &dyn Gpu, name: String, pass: &Pass) -> Result<Self> {
        let (usage, bindings) = (pass.recording.usage(), bindings_of(pass));
        let kernel = gpu.compile(&name, &source::print(gpu.dialect(), pass, &bindings))?;
        Ok(Self { name, kernel, items: pass.items, role: pass.role, usage, bindings })
    }

    fn threads(&self, worlds: usize) -> usize {
        worlds * if self.role == Role::Parallel { self.items.min(sharers(worlds)) } else { self.items }
    }
}

impl Sequence {
    /// The launch's slots, with a routine's own in place.
    fn slots(&self, bound: &[Slot; SLOTS + 1]) -> [Slot; SLOTS + 1] {
        let mut slots = *bound;
        if let Some(Owned { rows, entries, .. }) = self.owned {
            slots[SCRATCH_SLOT] = Slot { rows, readable: rows, writable: rows, ..Slot::default() };
            slots[TABLE_SLOT] = Slot { entries, ..Slot::default() };
        }
        slots
    }
}

impl Owned {
    fn new(gpu: &dyn Gpu, private: &Private) -> Result<Self> {
        let entries = private.single.len();
        let mut table = gpu.allocate(entries.max(1))?;
        if entries > 0 {
            gpu.upload(&mut table, 0, &private.single)?;
        }
        Ok(Self { rows: private.rows, entries, table, scratch: Growing::default() })
    }
}

impl Growing {
    fn reserve(&mut self, gpu: &dyn Gpu, words: usize) -> Result<()> {
        check_words(words as u64, size_of::<f32>())?;
        if self.1 < words {
            *self = Self::default();
            *self = Self(Some(gpu.allocate(words)?), words);
        }
        Ok(())
    }
}
