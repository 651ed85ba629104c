//! Opening a dataset's files, and replacing several of them at nearly one time.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Attempt, Error, Result};

pub(crate) const MISSING: &str = "the file is missing";
/// Ends the name of a file that is still being written.
pub(crate) const UNFINISHED: &str = ".unfinished";
const LFS_POINTER: &[u8; 23] = b"version https://git-lfs";

/// Opens a file, unless it only stands in for one that was never fetched.
pub(crate) fn open(path: &Path) -> Attempt<File> {
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => MISSING.to_owned(),
        _ => format!("it cannot be read: {error}"),
    };
    if !path.metadata().map_err(failed)?.is_file() {
        return Err("it is not a file".to_owned());
    }
    let mut start = [0; LFS_POINTER.len()];
    if File::open(path).map_err(failed)?.read_exact(&mut start).is_ok() && start == *LFS_POINTER {
        return Err("it is a Git LFS pointer; fetch the file with `git lfs pull`".to_owned());
    }
    File::open(path).map_err(failed)
}

fn text(path: &Path) -> Attempt<String> {
    let text = io::read_to_string(open(path)?).map_err(|error| format!("it cannot be read: {error}"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn json<T: DeserializeOwned>(path: &Path) -> Attempt<T> {
    serde_json::from_str(&text(path)?).map_err(|error| error.to_string())
}

/// Gives `each` the values of a file that has one to a line, up to the first that is not sound.
pub(crate) fn json_lines<T: DeserializeOwned>(path: &Path, mut each: impl FnMut(T)) -> Attempt<()> {
    let text = text(path)?;
    let mut values = serde_json::Deserializer::from_str(&text).into_iter();
    values.try_for_each(|value| value.map(&mut each)).map_err(|error| error.to_string())
}

/// The files at most `depth` folders below `folder`, in order, as paths from `root`. Hidden ones are left out.
pub(crate) fn below(root: &Path, folder: &str, depth: usize) -> Vec<String> {
    let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut files = Vec::new();
    for path in names.filter(|name| !name.starts_with('.')).map(|name| format!("{folder}/{name}")) {
        if !root.join(&path).is_dir() {
            files.push(path);
        } else if depth > 0 {
            files.extend(below(root, &path, depth - 1));
        }
    }
    files.sort();
    files
}

pub(crate) fn cannot_write(path: &Path, why: impl std::fmt::Display) -> Error {
    Error(format!("cannot write {}: {why}", path.display()))
}

/// A file that is whole and on the disk, but does not have its name yet. Dropping it removes it.
pub(crate) struct Staged {
    unfinished: PathBuf,
    path: PathBuf,
}

impl Staged {
    /// `fill` writes the content to the path that it is given.
    pub(crate) fn new(path: PathBuf, fill: impl FnOnce(&Path) -> Attempt<()>) -> Result<Self> {
        // The ffmpeg of a killed process can outlive it, so no two processes use the same name.
        let mut unfinished = path.clone().into_os_string();
        unfinished.push(format!(".{}{UNFINISHED}", std::process::id()));
        let staged = Self { unfinished: unfinished.into(), path };
        let failed = |error: io::Error| cannot_write(&staged.path, error);
        staged.path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        fill(&staged.unfinished).map_err(|why| cannot_write(&staged.path, why))?;
        let file = File::options().write(true).open(&staged.unfinished);
        file.and_then(|file| file.sync_all()).map_err(failed)?;
        Ok(staged)
    }

    pub(crate) fn json(path: PathBuf, value: &Value) -> Result<Self> {
        Self::new(path, |path| fs::write(path, format!("{value:#}\n")).map_err(|error| error.to_string()))
    }

    pub(crate) fn publish(self) -> Result<()> {
        fs::rename(&self.unfinished, &self.path).map_err(|error| cannot_write(&self.path, error))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // It is gone already if it was published. A leftover is cleared when a writer next opens the dataset.
        let _ = fs::remove_file(&self.unfinished);
    }
}
