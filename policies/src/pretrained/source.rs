//! A model's files, in a folder or on Hugging Face.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::Caused;
use super::hub::{Hub, is_name};

pub(super) enum Source {
    Folder(PathBuf),
    Hub(Hub),
}

impl Source {
    /// The folder of this name if there is one, and else the model on the hub.
    pub(super) fn open(model: &str) -> Caused<Self> {
        match Path::new(model) {
            folder if folder.is_dir() => Ok(Self::Folder(folder.to_owned())),
            file if file.exists() => Err("it is a file; give the folder that holds `config.json`".to_owned()),
            _ if is_name(model) => {
                let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
                Hub::open(model, &variable).map(Self::Hub)
            }
            _ => {
                Err("there is no such folder, and a name on Hugging Face has the form OWNER/MODEL".to_owned())
            }
        }
    }

    /// A file's content, and where it is.
    pub(super) fn read(&self, file: &str) -> Caused<(Vec<u8>, PathBuf)> {
        let path = match self {
            Self::Folder(folder) => Some(folder.join(file)),
            Self::Hub(hub) => hub.fetch(file)?,
        };
        match path.map(|path| (std::fs::read(&path), path)) {
            Some((Ok(bytes), path)) if bytes.starts_with(b"version https://git-lfs") => {
                Err(format!("{} is only a Git LFS pointer; run `git lfs pull` there", path.display()))
            }
            Some((Ok(bytes), path)) => Ok((bytes, path)),
            Some((Err(error), path)) if error.kind() != ErrorKind::NotFound => {
                Err(format!("cannot read {}: {error}", path.display()))
            }
            _ if file.ends_with(".safetensors") => {
                Err(format!("it has no `{file}`; weights are read only from that one file"))
            }
            _ => Err(format!("it has no `{file}`")),
        }
    }

    pub(super) fn json<T: DeserializeOwned>(&self, file: &str) -> Caused<T> {
        let (bytes, path) = self.read(file)?;
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
            .map_err(|error| format!("cannot read {}: {error}", path.display()))
    }
}
