//! Where files come from, and which of them a scene has used.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use indexmap::IndexSet;

use crate::{Error, Origin};

/// The largest file that is read, in bytes.
const MOST_BYTES: u64 = 256 << 20;

/// Where paths lead. By default, to the disk.
#[derive(Clone, Debug, Default)]
pub struct Source(Option<Arc<BTreeMap<PathBuf, Cow<'static, [u8]>>>>);

impl Source {
    /// Only these files, each a path and its content.
    pub fn memory<P: AsRef<Path>, B: Into<Cow<'static, [u8]>>>(
        files: impl IntoIterator<Item = (P, B)>,
    ) -> Self {
        let files = files.into_iter().map(|(path, bytes)| (tidy(path.as_ref()), bytes.into()));
        Self(Some(Arc::new(files.collect())))
    }

    /// Whether paths lead to the disk.
    pub fn is_disk(&self) -> bool {
        self.0.is_none()
    }

    /// Whether there is such a file.
    pub fn has(&self, path: &Path) -> bool {
        self.0.as_ref().map_or_else(|| path.is_file(), |files| files.contains_key(&tidy(path)))
    }

    /// The content of a file.
    pub fn read(&self, path: &Path) -> Result<Cow<'_, [u8]>, Error> {
        let unreadable =
            |why: &dyn std::fmt::Display| Origin::file(path).error(format!("cannot be read: {why}"));
        if let Some(files) = &self.0 {
            let bytes = files.get(&tidy(path)).ok_or_else(|| unreadable(&"there is no such file"))?;
            return Ok(Cow::Borrowed(bytes));
        }
        let facts = path.metadata().map_err(|error| unreadable(&error))?;
        if !facts.is_file() {
            return Err(unreadable(&"it is not a file"));
        }
        if facts.len() > MOST_BYTES {
            return Err(unreadable(&format!("it is larger than {} MiB", MOST_BYTES >> 20)));
        }
        std::fs::read(path).map(Cow::Owned).map_err(|error| unreadable(&error))
    }

    /// The content of a text file, in any usual encoding and with any line ends.
    pub fn text(&self, path: &Path) -> Result<String, Error> {
        decode(&self.read(path)?).ok_or_else(|| Origin::file(path).error("it is not a text file"))
    }

    /// One spelling for all the paths that lead to a file.
    pub(crate) fn identity(&self, path: &Path) -> PathBuf {
        self.is_disk().then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| tidy(path))
    }
}

/// Takes `.` and `..` out of a path where it can.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}

/// A source, with a list of the files used from it.
#[derive(Debug, Default)]
pub(crate) struct Files {
    pub(crate) source: Source,
    used: Mutex<IndexSet<PathBuf>>,
}

impl Files {
    pub(crate) fn new(source: &Source) -> Self {
        Self { source: source.clone(), used: Mutex::default() }
    }

    /// Lists a file as used, for one that is read by other means.
    pub(crate) fn note(&self, path: &Path) {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
    }

    pub(crate) fn used(&self) -> Vec<PathBuf> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub(crate) fn bytes(&self, path: &Path) -> Result<Cow<'_, [u8]>, Error> {
        self.source.read(path).inspect(|_| self.note(path))
    }

    pub(crate) fn text(&self, path: &Path) -> Result<String, Error> {
        self.source.text(path).inspect(|_| self.note(path))
    }
}

/// Reads UTF-8, UTF-16 or Windows-1252, with any line ends. Binary data gives nothing.
pub(crate) fn decode(bytes: &[u8]) -> Option<String> {
    let encoding = match bytes {
        [1..=127, 0, 1..=127, 0, ..] => UTF_16LE,
        [0, 1..=127, 0, 1..=127, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    };
    let (text, _, _) = encoding.decode(bytes);
    (!text.contains('\0')).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}
