//! Files that are read from memory: those built into the program, and a run's copies.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use rollcage_scene::scenery::{Texture, read_texture};
use rollcage_scene::{Error, Scene, Source};

use super::Composed;

/// Where some paths lead. The default is the disk.
#[derive(Clone, Debug, Default)]
pub struct Shelf {
    pub(super) source: Source,
    /// For copies: every folder that holds one, since any may be a ROS package.
    pub(super) folders: Vec<PathBuf>,
}

impl From<Source> for Shelf {
    fn from(source: Source) -> Self {
        Self { source, folders: Vec::new() }
    }
}

impl Shelf {
    /// What [`Composed::copies`] gave.
    pub fn of_copies(copies: IndexMap<PathBuf, Vec<u8>>) -> Self {
        let folders: IndexSet<&Path> = copies.keys().flat_map(|path| path.ancestors().skip(1)).collect();
        Self { folders: folders.into_iter().map(Path::to_owned).collect(), source: Source::memory(copies) }
    }

    pub(super) fn is_of_copies(&self) -> bool {
        !self.folders.is_empty()
    }

    /// Where `file` is read from: the first of `shelves` that has it, or else the disk.
    pub fn source_of(file: &Path, shelves: &[Self]) -> Source {
        Self::with(file, shelves).source
    }

    /// Reads a picture from the first of `shelves` that has it, or else from the disk, and says from where.
    pub fn texture(file: &Path, shelves: &[Self]) -> Result<(Texture, Source), Error> {
        let source = Self::source_of(file, shelves);
        Ok((read_texture(file, &source)?, source))
    }

    /// The first of `shelves` that has a file, or else the disk.
    pub(super) fn with(file: &Path, shelves: &[Self]) -> Self {
        shelves.iter().find(|shelf| shelf.source.has(file)).cloned().unwrap_or_default()
    }
}

impl Composed {
    /// The files that only drawing it needs.
    pub fn look_files(&self) -> Vec<PathBuf> {
        self.scene.look_files().into_keys().collect()
    }

    /// The content of all that is needed to make and to draw the scene again, by the paths that it is known by.
    pub fn copies(&self) -> Result<IndexMap<PathBuf, Vec<u8>>, Error> {
        let mut copies = IndexMap::new();
        let looks = self.scene.look_files();
        for (path, source) in self.files.iter().chain(&looks) {
            let manifests = path.ancestors().skip(1).map(|folder| folder.join("package.xml"));
            for path in manifests.filter(|manifest| source.has(manifest)).chain([path.clone()]) {
                match source.read(&path) {
                    Ok(content) => drop(copies.insert(path, content.into_owned())),
                    // It could not be drawn from where it is either, and the physics does without it.
                    Err(_) if looks.contains_key(&path) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        // Xacro is another program, which reads the disk. So what it made is kept in the place of its file.
        for (path, import) in &self.imports {
            copies.extend(Scene::load(path, import)?.expanded.map(|text| (path.clone(), text.into_bytes())));
        }
        copies.sort_keys();
        Ok(copies)
    }
}
