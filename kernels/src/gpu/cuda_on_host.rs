//! Runs the CUDA source without a GPU, for tests.
//!
//! Threads run last first, so that a kernel which depends on their order differs from the CPU's.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use libloading::Library;

use super::nvrtc::Nvrtc;
use super::source::{CudaC, Dialect};
use super::{GROUP, Gpu, Handle, Launch, SURVIVORS, Shape, open};
use crate::{Error, Result, SLOTS};

/// Atomic only so that a kernel may write through a shared reference.
type Memory = Vec<AtomicU32>;
type Entry = unsafe extern "C" fn(*const Shape, *const *const AtomicU32, i32);

pub(crate) struct CudaOnHost(Nvrtc);

impl CudaOnHost {
    pub(crate) fn open() -> Result<Self> {
        Ok(Self(Nvrtc::load()?))
    }
}

fn build(source: &str) -> std::result::Result<Library, Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (file, library) = (folder.path().join("stage.cpp"), folder.path().join("stage.so"));
    std::fs::write(&file, source)?;
    let output = Command::new("c++")
        .args(["-DRC_HOST", "-O1", "-ffp-contract=off", "-shared", "-fPIC", "-o"])
        .args([&library, &file])
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    // SAFETY: the library was built just now from our own source, and has no initialisers.
    Ok(unsafe { Library::new(&library) }?)
}

impl Gpu for CudaOnHost {
    fn description(&self) -> String {
        "CUDA source, built as host C++".to_owned()
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &CudaC
    }

    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn allocate(&self, words: usize) -> Result<Handle> {
        Ok(Box::new((0..words).map(|_| AtomicU32::new(0)).collect::<Memory>()))
    }

    fn clear(&self, memory: &mut Handle, words: usize) -> Result<()> {
        self.upload(memory, 0, &vec![0.0; words])
    }

    fn upload(&self, memory: &mut Handle, start: usize, words: &[f32]) -> Result<()> {
        let target = &open::<Memory>(memory)[start..start + words.len()];
        target.iter().zip(words).for_each(|(target, word)| target.store(word.to_bits(), Relaxed));
        Ok(())
    }

    fn download(&self, memory: &Handle, words: usize) -> Result<Vec<f32>> {
        Ok(open::<Memory>(memory)[..words].iter().map(|word| f32::from_bits(word.load(Relaxed))).collect())
    }

    fn is_cuda(&self) -> bool {
        true
    }

    fn address(&self, memory: &Handle) -> Option<usize> {
        Some(open::<Memory>(memory).as_ptr().expose_provenance())
    }

    fn compile(&self, name: &str, source: &str) -> Result<Handle> {
        self.0.compile(name, source, (9, 0))?;
        let library = build(source)
            .map_err(|error| Error::Compile { kernel: name.to_owned(), log: error.to_string() })?;
        Ok(Box::new(library))
    }

    fn submit(
        &self,
        launches: &[Launch<'_>],
        shape: &Shape,
        memory: &[Option<&Handle>; SLOTS + 1],
        _: &mut Option<Handle>,
    ) -> Result<()> {
        let addresses =
            memory.map(|memory| memory.map_or(std::ptr::null(), |memory| open::<Memory>(memory).as_ptr()));
        for launch in launches {
            if let Some(list) = memory[SURVIVORS].filter(|_| launch.clears_survivors) {
                open::<Memory>(list)[0].store(0, Relaxed);
            }
            // SAFETY: the source defines `run` with this type, and it clamps every index.
            unsafe {
                let run = open::<Library>(launch.kernel).get::<Entry>("run");
                let run = run.map_err(|error| Error::Driver(error.to_string()))?;
                run(shape, addresses.as_ptr(), launch.threads.next_multiple_of(GROUP) as i32);
            }
        }
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
