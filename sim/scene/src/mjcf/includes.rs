//! `<include>`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::written_path;
use crate::Error;
use crate::files::Files;
use crate::xml::{Element, MOST_DEPTH, MOST_ELEMENTS};

/// Replaces each `<include>` with the children of its file's root.
pub(super) fn splice(root: &mut Element, path: &Path, files: &Files) -> Result<(), Error> {
    let main = files.source.identity(path);
    let seen = HashSet::from([main.clone()]);
    Splicer { files, main: path, open: vec![main], seen, elements: 0 }.within(root, 1)
}

struct Splicer<'a> {
    files: &'a Files,
    main: &'a Path,
    /// The files whose includes are being followed.
    open: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    elements: usize,
}

impl Splicer<'_> {
    fn within(&mut self, parent: &mut Element, depth: usize) -> Result<(), Error> {
        self.elements += 1;
        if depth > MOST_DEPTH {
            return Err(parent
                .origin
                .error(format!("elements and includes are nested more than {MOST_DEPTH} deep")));
        }
        if self.elements > MOST_ELEMENTS {
            return Err(parent.origin.error(format!("there are more than {MOST_ELEMENTS} elements")));
        }
        for mut child in std::mem::take(&mut parent.children) {
            if child.tag == "include" {
                let mut included = self.open(&child)?;
                self.within(&mut included, depth + 1)?;
                self.open.pop();
                parent.children.append(&mut included.children);
            } else {
                self.within(&mut child, depth + 1)?;
                parent.children.push(child);
            }
        }
        Ok(())
    }

    /// The file is looked for beside the main one, and then beside the one that includes it.
    fn open(&mut self, include: &Element) -> Result<Element, Error> {
        let origin = &include.origin;
        if let Some((name, _)) = include.attributes.iter().find(|(name, _)| name != "file") {
            return Err(origin.unknown("attribute", name, ["file"]));
        }
        if let Some(child) = include.children.first() {
            return Err(child.origin.error("an <include> cannot hold elements"));
        }
        let name = written_path(include.required("file")?);
        let places = [self.main, origin.file.as_deref().unwrap_or(self.main)];
        let places = places.map(|file| file.parent().unwrap_or(Path::new("")).join(&name));
        let Some(path) = places.iter().find(|path| self.files.source.has(path)) else {
            let error = origin.error(format!("there is no file {}", places[0].display()));
            return Err(error.help("give its path from the folder of the main file"));
        };
        let identity = self.files.source.identity(path);
        if self.open.contains(&identity) {
            let error = origin.error(format!("the includes form a cycle through {}", path.display()));
            return Err(error.help("take this one out"));
        }
        if !self.seen.insert(identity.clone()) {
            let error = origin.error(format!("{} is included twice", path.display()));
            return Err(error.help("for two copies of a robot, add it to the scene twice with prefixes"));
        }
        self.open.push(identity);
        Element::parse(&self.files.text(path)?, path)
    }
}
