//! A list of stages, ready to run on one device.

use rayon::prelude::*;

use crate::buffer::Storage;
use crate::cpu::{CHUNK, Chunk, CpuScript, Slot, Target};
use crate::device::Engine;
use crate::gpu::{GpuProgram, listing};
use crate::routine::Script;
use crate::stage::{Body, Work};
use crate::{Buffer, Device, Result, SLOTS, Stage, TILE, Table};

/// Memory that a launch may use. Its position in the list is its slot.
#[non_exhaustive]
pub enum Bind<'a> {
    /// A buffer that kernels only read, in their own world or through a window.
    Read(&'a Buffer),
    /// A buffer in which each world reads and writes its own values.
    Write(&'a mut Buffer),
    /// A table.
    Table(&'a Table),
    /// A slot that the program does not use.
    Nothing,
}

impl Bind<'_> {
    pub(crate) fn storage(&self) -> Option<&Storage> {
        match self {
            Self::Read(buffer) => Some(&buffer.storage),
            Self::Write(buffer) => Some(&buffer.storage),
            Self::Table(table) => Some(&table.storage),
            Self::Nothing => None,
        }
    }

    /// What a launch over `worlds` may do here.
    fn slot(&mut self, worlds: usize) -> Slot {
        let shape = |buffer: &Buffer| Slot {
            rows: buffer.rows(),
            worlds: buffer.worlds(),
            readable: if buffer.worlds() >= worlds { buffer.rows() } else { 0 },
            ..Slot::default()
        };
        match self {
            Self::Read(buffer) => {
                Slot { memory: buffer.storage.address(), peekable: buffer.rows(), ..shape(buffer) }
            }
            Self::Write(buffer) => {
                let slot = shape(buffer);
                Slot { memory: buffer.storage.address_mut(), writable: slot.readable, ..slot }
            }
            Self::Table(table) => {
                Slot { memory: table.storage.address(), entries: table.len, ..Slot::default() }
            }
            Self::Nothing => Slot::default(),
        }
    }
}

/// Stages that run in order over the same bindings. Made by [`Device::program`].
pub struct Program {
    device: Device,
    code: Code,
}

enum Code {
    Cpu(Target, Vec<CpuStage>),
    Gpu(GpuProgram),
}

enum CpuStage {
    Compiled(Box<dyn Body>),
    Recorded(CpuScript),
}

impl Program {
    pub(crate) fn new(device: &Device, stages: Vec<Stage>) -> Result<Self> {
        listing::write_if_asked(&stages);
        let code = match device.engine() {
            Engine::Cpu(target, _) => {
                let prepare = |Stage { name, work }| {
                    let script = match work {
                        Work::Compiled(body) if body.is_recorded_on(*target) => {
                            Script::single(&name, body.passes().remove(0).recording)
                        }
                        Work::Compiled(body) => return Ok(CpuStage::Compiled(body)),
                        Work::Recorded(script) => script,
                    };
                    CpuScript::new(*target, &name, script).map(CpuStage::Recorded)
                };
                Code::Cpu(
                    *target,
                    device.install(|| stages.into_par_iter().map(prepare).collect::<Result<_>>())?,
                )
            }
            Engine::Gpu(gpu) => Code::Gpu(GpuProgram::new(gpu, stages)?),
        };
        Ok(Self { device: device.clone(), code })
    }

    /// Runs the stages for worlds `0..worlds`. A GPU may still be working when this returns.
    ///
    /// # Panics
    /// If a binding is on another device, or a kernel goes beyond what a binding allows.
    pub fn run<const N: usize>(&mut self, worlds: usize, mut bindings: [Bind<'_>; N]) -> Result<()> {
        const { assert!(N <= SLOTS, "a program binds at most `SLOTS` buffers and tables") };
        self.launch(worlds, &mut bindings)
    }

    fn launch(&mut self, worlds: usize, bindings: &mut [Bind<'_>]) -> Result<()> {
        let mut slots = [Slot::default(); SLOTS + 1];
        for (slot, binding) in slots.iter_mut().zip(bindings.iter_mut()) {
            let foreign =
                binding.storage().is_some_and(|storage| !storage.device.shares_memory(&self.device));
            assert!(!foreign, "a binding is on another device than its program");
            *slot = binding.slot(worlds);
        }

        match &mut self.code {
            Code::Gpu(program) => program.run(worlds, bindings, &slots),
            Code::Cpu(target, stages) => {
                let wish = |stage: &CpuStage| match stage {
                    CpuStage::Compiled(body) => body.chunk(),
                    CpuStage::Recorded(script) => script.chunk,
                };
                let size = stages.iter().map(wish).min().unwrap_or(CHUNK);
                assert!(size.is_multiple_of(TILE), "two threads would write to one tile");
                // Worlds are independent, so a chunk can go through every stage before the next starts.
                let run = |chunk: usize| {
                    let chunk = Chunk { slots: &slots, worlds: chunk * size..worlds.min((chunk + 1) * size) };
                    stages.iter().try_for_each(|stage| match stage {
                        CpuStage::Compiled(body) => {
                            body.run(*target, &chunk);
                            Ok(())
                        }
                        CpuStage::Recorded(script) => script.run(&chunk),
                    })
                };
                match worlds.div_ceil(size) {
                    chunks @ ..=1 => (0..chunks).try_for_each(run),
                    chunks => self.device.install(|| {
                        (0..chunks).into_par_iter().with_min_len(self.device.least_share()).try_for_each(run)
                    }),
                }
            }
        }
    }
}
