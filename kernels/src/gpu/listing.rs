//! Writes kernels out as CUDA C for `ROLLCAGE_CUDA_SOURCE`, so that they can be studied without a GPU.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::nvrtc::symbol;
use super::program::bindings_of;
use super::source::{CudaC, print};
use crate::Stage;

/// If the variable names a folder, gives it a file for each of the stages' kernels.
pub(crate) fn write_if_asked(stages: &[Stage]) {
    if let Some(folder) = std::env::var_os("ROLLCAGE_CUDA_SOURCE").filter(|folder| !folder.is_empty())
        && let Err(error) = stages.iter().try_for_each(|stage| write(stage, Path::new(&folder)))
    {
        eprintln!("ROLLCAGE_CUDA_SOURCE is set, but {} could not be written: {error}", folder.display());
    }
}

fn write(stage: &Stage, folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    stage.passes().iter().try_for_each(|(name, pass)| {
        // Several kernels may have one name.
        let source = print(&CudaC, pass, &bindings_of(pass));
        let digest = format!("{:x}", Sha256::digest(&source));
        std::fs::write(folder.join(format!("{}-{}.cu", symbol(name), &digest[..8])), source)
    })
}
