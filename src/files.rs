//! Reading text as people save it, and writing files that appear whole or not at all.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs::{UTF_8, WINDOWS_1252};
use miette::{Result, miette};

/// Ends the name of a file that is still being written.
const UNFINISHED: &str = ".unfinished";

/// Reads UTF-8, UTF-16 with a byte-order mark, or Windows-1252, with any line ends.
pub(crate) fn read_text(path: &Path, most_bytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most_bytes {
        return Err(io::Error::other(format!("it is larger than {most_bytes} bytes")));
    }
    let encoding = if str::from_utf8(&bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, _, _) = encoding.decode(&bytes);
    if text.contains('\0') {
        return Err(io::Error::other("it is not a text file"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Replaces a file in one step, once the new content is on the disk.
pub(crate) fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    let mut unfinished = path.as_os_str().to_owned();
    unfinished.push(UNFINISHED);
    let write = || {
        let mut file = File::create(&unfinished)?;
        file.write_all(content)?;
        file.sync_all()?;
        std::fs::rename(&unfinished, path)
    };
    write().map_err(|error| {
        // The write has failed already; a leftover is cleared when the run is next opened.
        let _ = std::fs::remove_file(&unfinished);
        failure("write", path, &error)
    })
}

/// Whether a killed [`write_whole`] left this file behind.
pub(crate) fn is_unfinished(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(UNFINISHED.as_bytes())
}

pub(crate) fn write_json(path: &Path, value: &serde_json::Value) -> Result<()> {
    write_whole(path, format!("{value:#}\n").as_bytes())
}

pub(crate) fn failure(verb: &str, path: &Path, error: &dyn std::fmt::Display) -> miette::Report {
    miette!("cannot {verb} {}: {error}", path.display())
}
