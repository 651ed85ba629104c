//! A run's copies of the files that its scene is made from.

use std::path::Path;

use indexmap::IndexMap;
use miette::{IntoDiagnostic, Result};
use rollcage_sim::articulated::{Composed, Shelf};

use super::CRC;
use crate::Scenario;
use crate::files::{make_folder, write_whole};

const FOLDER: &str = "models";

/// The content of each file, by the path that the scenario or its models know it by.
#[derive(Clone, Default)]
pub(crate) struct Copies(IndexMap<String, (String, Vec<u8>)>);

impl Copies {
    /// Reads the files as they are now.
    pub(crate) fn of(scenario: &Scenario) -> Result<Self> {
        let mut copies = Self::default();
        let contents = scenario.model().scene().map(Composed::copies).transpose().into_diagnostic()?;
        let mut contents = contents.unwrap_or_default();
        for (path, source) in scenario.model().other_files() {
            contents.insert(path.clone(), source.read(path).into_diagnostic()?.into_owned());
        }
        for (path, content) in contents {
            // The name follows from the content, so a changed file never overwrites what a checkpoint needs.
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = format!(
                "{FOLDER}/{:08x}-{}",
                CRC.checksum(&content),
                &name[name.ceil_char_boundary(name.len().saturating_sub(200))..]
            );
            copies.0.insert(path.to_string_lossy().into_owned(), (name, content));
        }
        Ok(copies)
    }

    pub(crate) fn shelf(&self) -> Shelf {
        Shelf::of_copies(self.0.iter().map(|(path, (_, content))| (path.into(), content.clone())).collect())
    }

    /// Where each copy is, from the run's folder.
    pub(crate) fn table(&self) -> IndexMap<String, String> {
        self.0.iter().map(|(path, (name, _))| (path.clone(), name.clone())).collect()
    }

    /// The files that both have, with different content.
    pub(crate) fn changed<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        self.0
            .iter()
            .filter(|(path, copy)| other.0.get(*path).is_some_and(|old| old != *copy))
            .map(|(path, _)| path)
    }

    /// Writes those that the run does not have yet.
    pub(super) fn write(&self, run: &Path) -> Result<()> {
        for (name, content) in self.0.values().filter(|(name, _)| !run.join(name).is_file()) {
            make_folder(&run.join(FOLDER))?;
            write_whole(&run.join(name), content)?;
        }
        Ok(())
    }
}
