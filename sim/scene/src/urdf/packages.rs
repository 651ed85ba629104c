//! Finds the files that a robot names, with or without ROS.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use crate::files::decode;
use crate::xml::Element;
use crate::{Error, Import, Origin, Source};

/// How far below a workspace packages are looked for.
const MOST_DEPTH: usize = 4;
/// How many entries below one folder are looked at.
const MOST_ENTRIES: usize = 20_000;

pub(super) struct Packages<'a> {
    source: &'a Source,
    /// That of the robot's file.
    folder: PathBuf,
    /// Folders that are packages or hold them, each with how far down they may be.
    roots: IndexMap<PathBuf, usize>,
    /// The package that each root is, by its `package.xml`.
    declared: OnceCell<Vec<Option<String>>>,
    crawled: OnceCell<Vec<(String, PathBuf)>>,
}

impl<'a> Packages<'a> {
    pub(super) fn new(path: &Path, import: &'a Import) -> Self {
        let (source, folder) = (&import.source, path.with_file_name(""));
        let mut roots: Vec<_> =
            import.packages.iter().map(|folder| (source.identity(folder), MOST_DEPTH)).collect();

        // A file that is a link may be within its package at either end.
        let spellings = [source.identity(&folder.join(".")), source.identity(path).with_file_name("")];
        for above in spellings.iter().flat_map(|folder| folder.ancestors()) {
            roots.push((above.to_owned(), if above.ends_with("src") { MOST_DEPTH } else { 1 }));
        }
        if source.is_disk() {
            let listed = |name| {
                std::env::split_paths(&std::env::var_os(name).unwrap_or_default())
                    .filter(|path| !path.as_os_str().is_empty())
                    .collect::<Vec<_>>()
            };
            roots.extend(listed("ROS_PACKAGE_PATH").into_iter().map(|folder| (folder, MOST_DEPTH)));
            roots.extend(listed("AMENT_PREFIX_PATH").into_iter().map(|prefix| (prefix.join("share"), 1)));
        }
        let mut deepest = IndexMap::new();
        for (root, depth) in roots {
            let known = deepest.entry(root).or_insert(depth);
            *known = depth.max(*known);
        }
        Self { source, folder, roots: deepest, declared: OnceCell::new(), crawled: OnceCell::new() }
    }

    /// The file at a `package://`, `model://` or `file://` address, or at a path.
    pub(super) fn find(&self, noun: &str, address: &str, origin: &Origin) -> Result<PathBuf, Error> {
        let plain = address.trim().replace('\\', "/");
        let decoded = percent_encoding::percent_decode_str(&plain).decode_utf8_lossy();
        let mut searched = IndexSet::new();
        for spelling in [plain.as_str(), &decoded] {
            let spelling = spelling.strip_prefix("file://").unwrap_or(spelling);
            let in_package = match spelling.split_once("://") {
                Some(("package" | "model", rest)) => Some(rest.split_once('/').unwrap_or(("", rest))),
                Some((scheme, _)) => {
                    let error = origin
                        .error(format!("`{address:.300}` is a {scheme:.20} address, which is not fetched"));
                    return Err(error.help(format!("download the {noun}, and give its path")));
                }
                None => spelling.strip_prefix("$(find ").and_then(|rest| rest.split_once(')')),
            };
            let mut is_there = |path: &PathBuf| searched.insert(path.clone()) && self.source.has(path);
            let found = match in_package {
                Some((name, rest)) => self
                    .folders(name.trim())
                    .map(|folder| folder.join(rest.trim_start_matches('/')))
                    .find(is_there),
                None => Some(self.folder.join(spelling)).filter(&mut is_there),
            };
            if let Some(found) = found {
                return Ok(found);
            }
        }
        let places: Vec<String> = searched.iter().map(|path| path.display().to_string()).collect();
        let help =
            "correct the name, or add the folder that holds its package to `packages` or ROS_PACKAGE_PATH";
        let error = origin.error(format!("the {noun} `{address:.300}` is missing"));
        Err(error.help(format!("the places searched are {}; {help}", places.join(", "))))
    }

    /// Where a package may be, nearest first. Folders are listed only if the plain places fail.
    fn folders(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let declared =
            self.declared.get_or_init(|| self.roots.keys().map(|root| self.declared(root)).collect());
        let plain = self.roots.keys().zip(declared).flat_map(move |(root, declared)| {
            let is_package =
                declared.as_deref() == Some(name) || root.file_name().is_some_and(|own| own == name);
            is_package.then(|| root.clone()).into_iter().chain([root.join(name)])
        });
        let listed = std::iter::once_with(|| self.known()).flatten();
        plain.chain(listed.filter(move |(known, _)| known == name).map(|(_, folder)| folder.clone()))
    }

    /// The folders at and below the roots, under the names of their packages and under their own.
    pub(super) fn known(&self) -> &[(String, PathBuf)] {
        self.crawled.get_or_init(|| {
            let mut known = Vec::new();
            for (root, depth) in self.roots.iter().filter(|_| self.source.is_disk()) {
                let (mut waiting, mut room) = (VecDeque::from([(root.clone(), 0)]), MOST_ENTRIES);
                while let Some((folder, level)) = waiting.pop_front() {
                    let declared = self.declared(&folder);
                    if level < *depth && (declared.is_none() || level == 0) {
                        let entries = folder.read_dir().into_iter().flatten().flatten().take(room);
                        let entries = entries.inspect(|_| room -= 1);
                        let shown =
                            entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
                        let mut below: Vec<_> =
                            shown.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
                        below.sort();
                        waiting.extend(below.into_iter().map(|folder| (folder, level + 1)));
                    }
                    let own = folder.file_name().filter(|_| level <= 1 || declared.is_some());
                    let names = declared.into_iter().chain(own.map(|own| own.to_string_lossy().into_owned()));
                    known.extend(names.map(|name| (name, folder.clone())));
                }
            }
            known
        })
    }

    /// The name in a folder's `package.xml`.
    fn declared(&self, folder: &Path) -> Option<String> {
        let path = folder.join("package.xml");
        let manifest = Element::parse(&decode(&self.source.read(&path).ok()?)?, &path).ok()?;
        manifest.all("name").next().map(|name| name.text.trim().to_owned())
    }
}
