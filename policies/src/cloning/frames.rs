//! Rows of one size in a file that has no name, and goes when they do.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::{Error, Result};

pub(crate) struct Frames {
    file: File,
    count: u64,
    /// The one that was last read.
    frame: Vec<f32>,
}

fn failed(error: std::io::Error) -> Error {
    Error::Lessons(error.to_string())
}

impl Frames {
    pub(super) fn new(folder: &Path, size: usize) -> Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder).map_err(failed)?, count: 0, frame: vec![0.0; size] })
    }

    pub(super) fn len(&self) -> u64 {
        self.count
    }

    fn seek(&mut self, frame: u64) -> Result<u64> {
        self.file.seek(SeekFrom::Start(frame * size_of_val(&self.frame[..]) as u64)).map_err(failed)
    }

    pub(crate) fn push(&mut self, frame: &[f32]) -> Result<()> {
        assert_eq!(frame.len(), self.frame.len(), "frames have one size");
        self.seek(self.count)?;
        self.file.write_all(bytemuck::cast_slice(frame)).map_err(failed)?;
        self.count += 1;
        Ok(())
    }

    pub(crate) fn read(&mut self, frame: u64) -> Result<&[f32]> {
        self.seek(frame)?;
        self.file.read_exact(bytemuck::cast_slice_mut(&mut self.frame)).map_err(failed)?;
        Ok(&self.frame)
    }
}
