//! Rollcage's own files, which LeRobot passes over.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{EXTRA, NOTES};
use crate::files::{self, Staged};
use crate::{Attempt, Error, Result};

const FORMAT: u64 = 1;

/// What one of the files has under `key`, if the file is there.
fn read<T: serde::de::DeserializeOwned>(path: &Path, key: &str) -> Result<Option<T>> {
    let content = || -> Attempt<T> {
        let file: Value = files::json(path)?;
        if file["format"] != FORMAT {
            let found = &file["format"];
            return Err(format!("its format is {found}, and this version of Rollcage reads {FORMAT}"));
        }
        T::deserialize(file.get(key).ok_or(format!("it has no `{key}`"))?).map_err(|error| error.to_string())
    };
    path.exists().then(content).transpose().map_err(|why| Error(format!("{}: {why}", path.display())))
}

pub(crate) fn extra(root: &Path) -> Result<Option<Value>> {
    read(&root.join(EXTRA), "extra")
}

pub(crate) fn stage_extra(root: &Path, extra: &Value) -> Result<Staged> {
    Staged::json(root.join(EXTRA), &json!({ "format": FORMAT, "extra": extra }))
}

/// The caller's note for each number of episodes that the dataset can have after a kill: that from before the
/// last addition, and that from after it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Notes(pub(crate) [(usize, Value); 2]);

impl Notes {
    /// The note that goes with this many episodes. There is none if another program has changed their number.
    pub(crate) fn read(root: &Path, episodes: usize) -> Result<Option<Value>> {
        let notes = read(&root.join(NOTES), "notes")?.unwrap_or(Self(Default::default()));
        Ok(notes.0.into_iter().rfind(|(count, _)| *count == episodes).map(|(_, note)| note))
    }

    pub(crate) fn stage(&self, root: &Path) -> Result<Staged> {
        Staged::json(root.join(NOTES), &json!({ "format": FORMAT, "notes": self }))
    }
}
