//! Textures that a scenario names itself.

use std::path::Path;

use rollcage_scene::scenery::{Texture, read_texture};
use rollcage_scene::{Error, Source};

use super::Shelf;

impl Shelf {
    /// Reads a picture from the first of `shelves` that has it, or else from the disk, and says from where.
    pub fn texture(file: &Path, shelves: &[Self]) -> Result<(Texture, Source), Error> {
        let source = Self::source_of(file, shelves);
        Ok((read_texture(file, &source)?, source))
    }
}
