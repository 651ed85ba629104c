//! A recorded stage on the CPU, with the memory that it owns.

use std::cell::RefCell;

use memmap2::MmapMut;

#[cfg(target_arch = "x86_64")]
use super::jit::Jit;
use super::replay::{Replay, SCRATCH_WORLDS};
use super::{Chunk, Slot, Target};
use crate::buffer::check_words;
use crate::routine::{Private, SCRATCH_SLOT, Script, TABLE_SLOT};
use crate::{Error, Result, TILE};

thread_local! {
    /// All routines on a thread share it. The system zeroes each page when it is first touched.
    static SCRATCH: RefCell<Option<MmapMut>> = const { RefCell::new(None) };
}

pub(crate) struct CpuScript {
    target: Target,
    runner: Runner,
    order: Vec<usize>,
    private: Option<Private>,
    pub(crate) chunk: usize,
}

enum Runner {
    #[cfg(target_arch = "x86_64")]
    Compiled(Box<Jit>),
    Interpreted(Replay),
}

impl Runner {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn new(target: Target, name: &str, script: &Script) -> Self {
        let is_wanted =
            !script.is_interpreted && std::env::var_os("ROLLCAGE_JIT").is_none_or(|value| value != "0");
        #[cfg(target_arch = "x86_64")]
        if let Target::Vector(set) = target
            && is_wanted
            && let Some(jit) = Jit::new(set, name, script)
        {
            return Self::Compiled(Box::new(jit));
        }
        Self::Interpreted(Replay::new(script))
    }
}

impl CpuScript {
    pub(crate) fn new(target: Target, name: &str, script: Script) -> Result<Self> {
        let words = (script.private.as_ref().map_or(0, |private| private.rows) * SCRATCH_WORLDS) as u64;
        check_words(words, size_of::<f32>())?;
        Ok(Self {
            target,
            runner: Runner::new(target, name, &script),
            order: script.order,
            private: script.private,
            chunk: script.chunk,
        })
    }

    pub(crate) fn run(&self, chunk: &Chunk<'_>) -> Result<()> {
        let Some(private) = &self.private else {
            self.run_parts(chunk);
            return Ok(());
        };
        let (table, word): (*const u8, usize) = match self.target {
            Target::Reference => (private.double.as_ptr().cast(), size_of::<f64>()),
            Target::Vector(_) => (private.single.as_ptr().cast(), size_of::<f32>()),
        };
        SCRATCH.with_borrow_mut(|scratch| {
            let (rows, mut slots) = (private.rows, *chunk.slots);
            let worlds = if matches!(self.runner, Runner::Interpreted(_)) { SCRATCH_WORLDS } else { TILE };
            let memory = reserve(scratch, rows * worlds * word)?;
            slots[SCRATCH_SLOT] = Slot { memory, rows, readable: rows, writable: rows, ..Slot::default() };
            slots[TABLE_SLOT] =
                Slot { memory: table.cast_mut(), entries: private.single.len(), ..Slot::default() };
            self.run_parts(&Chunk { slots: &slots, worlds: chunk.worlds.clone() });
            Ok(())
        })
    }

    fn run_parts(&self, chunk: &Chunk<'_>) {
        match &self.runner {
            #[cfg(target_arch = "x86_64")]
            Runner::Compiled(jit) => jit.run(&self.order, chunk),
            Runner::Interpreted(replay) => replay.run(self.target, &self.order, chunk),
        }
    }
}

/// The start of at least `bytes` of memory.
fn reserve(scratch: &mut Option<MmapMut>, bytes: usize) -> Result<*mut u8> {
    let memory = match scratch.take().filter(|memory| memory.len() >= bytes) {
        Some(memory) => memory,
        None => MmapMut::map_anon(bytes.max(1)).map_err(|_| Error::Refused { needed: bytes as u64 })?,
    };
    Ok(scratch.insert(memory).as_mut_ptr())
}
