//! Paths and folders, reading text as people save it, and writing files that appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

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
    write_with(path, |file| file.write_all(content).map_err(|error| failure("write", path, &error)))
}

/// The same for content that `fill` writes bit by bit. If that fails, the file stays as it was.
pub(crate) fn write_with<T>(
    path: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
) -> Result<T> {
    let failed = |error: io::Error| failure("write", path, &error);
    let write = |path: &Path| -> Result<(T, File)> {
        let mut file = BufWriter::new(File::create(path).map_err(failed)?);
        Ok((fill(&mut file)?, file.into_inner().map_err(|error| failed(error.into_error()))?))
    };
    // A pipe or a device cannot be replaced, and a link is kept by replacing what it leads to.
    if path.metadata().is_ok_and(|facts| !facts.is_file()) {
        return write(path).map(|(result, _)| result);
    }
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut unfinished = target.clone().into_os_string();
    unfinished.push(UNFINISHED);
    let written = write(Path::new(&unfinished)).and_then(|(result, file)| {
        file.sync_all().and_then(|()| std::fs::rename(&unfinished, &target)).map(|()| result).map_err(failed)
    });
    // The write has failed already; a leftover is cleared when the run is next trained.
    written.inspect_err(|_| drop(std::fs::remove_file(&unfinished)))
}

/// Makes a folder and those above it, unless they are there.
pub(crate) fn make_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|error| failure("make", folder, &error))
}

/// What a folder holds, in no set order. One that cannot be read holds nothing.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A file's extension, in lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Fails if `output` is one of a command's own inputs.
pub(crate) fn refuse_to_replace<'a>(
    output: &Path,
    mut inputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<()> {
    match output.canonicalize() {
        Ok(file)
            if file.is_file()
                && inputs.any(|input| input.canonicalize().is_ok_and(|input| input == file)) =>
        {
            Err(miette!(
                help = "choose another file",
                "{} is an input, and would be overwritten",
                output.display()
            ))
        }
        _ => Ok(()),
    }
}

/// Whether a killed [`write_whole`] left this file behind.
pub(crate) fn is_unfinished(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(UNFINISHED.as_bytes())
}

pub(crate) fn read_json(path: &Path) -> Result<serde_json::Value> {
    let bytes = std::fs::read(path).map_err(|error| failure("read", path, &error))?;
    serde_json::from_slice(&bytes).map_err(|error| failure("read", path, &error))
}

pub(crate) fn write_json(path: &Path, value: &serde_json::Value) -> Result<()> {
    write_whole(path, format!("{value:#}\n").as_bytes())
}

pub(crate) fn failure(verb: &str, path: &Path, error: &dyn std::fmt::Display) -> miette::Report {
    miette!("cannot {verb} {}: {error}", path.display())
}
