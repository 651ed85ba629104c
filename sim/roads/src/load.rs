//! Maps from files.

use std::path::Path;

use rollcage_scene::{Error, Origin, Source};

use crate::{Layout, Map, opendrive, track};

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Map {
    /// Reads OpenDRIVE from a `.xodr` file, or a track's centre line from a `.csv` file.
    pub fn load(path: &Path, source: &Source) -> Result<Self, Error> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match &*extension(path) {
            "xodr" => opendrive::read(&source.text(path)?, path)?.build(name),
            "csv" => track::read(&source.text(path)?, path)?.build(name),
            _ => {
                let help = "name a .xodr or a .csv file, or one of town, highway and track, as in town:3";
                Err(Origin::file(path).error("this is no kind of map that is known").help(help))
            }
        }
    }

    /// Whether a path has the extension of a map's file, or is the name of a generator.
    pub fn is_named(path: &Path) -> bool {
        matches!(&*extension(path), "xodr" | "csv") || path.to_str().and_then(Layout::parse).is_some()
    }
}
