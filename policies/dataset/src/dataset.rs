//! A dataset on the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::meta::{self, Entry, Info};
use crate::read::Reader;
use crate::{Attempt, Episode, Error, Feature, Kind, Problem, Result, check};

/// How many problems an error names.
const NAMED: usize = 5;

/// A LeRobot dataset of v2.1 or v3.0. Opening it reads only its folder `meta`.
pub struct Dataset {
    pub(crate) root: PathBuf,
    pub(crate) info: Info,
    /// In the order of their indices.
    pub(crate) entries: Vec<Entry>,
    /// What is wrong with the list of episodes.
    pub(crate) problems: Vec<Problem>,
    /// The episodes whose part of a video is also given to another, each with that video's place among the clips.
    pub(crate) overlaps: BTreeSet<(usize, usize)>,
    pub(crate) tasks: Attempt<BTreeMap<usize, String>>,
    extra: Option<Value>,
}

impl Dataset {
    /// Whether a folder claims to be a dataset.
    pub fn is_at(path: impl AsRef<Path>) -> bool {
        path.as_ref().join(meta::INFO).exists()
    }

    /// Opens a dataset, even one that lacks files. [`Self::check`] says which.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let root = path.as_ref().to_owned();
        if !Self::is_at(&root) {
            let why = if root.exists() { "it has no meta/info.json" } else { "there is no such folder" };
            return Err(Error(format!("{} is not a LeRobot dataset: {why}", root.display())));
        }
        let info =
            Info::read(&root).map_err(|why| Error(format!("{}: {why}", root.join(meta::INFO).display())))?;
        let (entries, problems) = meta::episodes(&root, &info);
        let (tasks, extra) = (meta::tasks(&root, info.version), meta::extra(&root)?);
        let overlaps = check::overlaps(&entries, &info);
        Ok(Self { root, info, entries, problems, overlaps, tasks, extra })
    }

    /// `v2.1` or `v3.0`.
    pub fn version(&self) -> &'static str {
        self.info.version.name()
    }

    /// Frames per second.
    pub fn fps(&self) -> f64 {
        self.info.stored.fps
    }

    /// The kind of robot, if the dataset names one.
    pub fn robot(&self) -> Option<&str> {
        self.info.stored.robot_type.as_deref()
    }

    /// The features that can be read, without the columns that only number the frames.
    pub fn features(&self) -> &[Feature] {
        &self.info.features
    }

    /// The name and type of each feature that cannot be read, such as text and depth maps.
    pub fn unread_features(&self) -> &[(String, String)] {
        &self.info.unread
    }

    /// Whether a feature is in MP4 files, which only ffmpeg reads.
    pub fn is_video(&self, feature: &str) -> bool {
        self.info.videos.iter().any(|name| name == feature)
    }

    /// How many episodes are listed. Once [`Self::require`] has passed, their indices are `0..episodes()`.
    pub fn episodes(&self) -> usize {
        self.entries.len()
    }

    /// The index and the length of each episode that is listed, in order.
    pub fn lengths(&self) -> impl Iterator<Item = (usize, usize)> {
        self.entries.iter().map(|entry| (entry.index, entry.length))
    }

    /// The sum of the episodes' lengths.
    pub fn frames(&self) -> usize {
        self.entries.iter().map(|entry| entry.length).sum()
    }

    /// The sentences in the list of tasks.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        self.tasks.iter().flat_map(BTreeMap::values).map(String::as_str)
    }

    /// [`Schema::extra`](crate::Schema::extra), if Rollcage wrote the dataset.
    pub fn extra(&self) -> Option<&Value> {
        self.extra.as_ref()
    }

    /// All that is missing or inconsistent, the fatal problems first. It goes through every file, but decodes no
    /// pixels.
    pub fn check(&self) -> Vec<Problem> {
        check::problems(self, &self.features().iter().collect::<Vec<_>>())
    }

    /// Fails unless every episode has its sentences and these features. Otherwise it returns the warnings.
    pub fn require(&self, features: &[&str]) -> Result<Vec<Problem>> {
        let features = features.iter().map(|name| self.feature(name)).collect::<Result<Vec<_>>>()?;
        let problems = check::problems(self, &features);
        let fatal = problems.iter().filter(|problem| problem.fatal).count();
        if fatal == 0 {
            return Ok(problems);
        }
        let mut lines: Vec<String> = problems[..fatal.min(NAMED)].iter().map(Problem::to_string).collect();
        if fatal > NAMED {
            lines.push(format!("and {} more, which `rollcage inspect` lists", fatal - NAMED));
        }
        Err(Error(format!("the dataset {} is not whole:\n{}", self.root.display(), lines.join("\n"))))
    }

    /// Gives `each` the episodes with these indices, one at a time. They have the features of `numbers`, and those
    /// of `images`, each [fitted](crate::fit) to a height and width, in the order given.
    ///
    /// Any order of episodes will do. In rising order, each file is read once.
    pub fn read(
        &self,
        episodes: impl IntoIterator<Item = usize>,
        numbers: &[&str],
        images: &[(&str, [usize; 2])],
        mut each: impl FnMut(usize, Episode),
    ) -> Result<()> {
        let mut read = self.reader(numbers, images)?;
        episodes.into_iter().try_for_each(|index| read(index).map(|episode| each(index, episode)))
    }

    /// The same as a function from an index to its episode, for a caller that can fail or stop early. It keeps its
    /// place in the files between calls.
    pub fn reader<'a>(
        &'a self,
        numbers: &[&str],
        images: &[(&str, [usize; 2])],
    ) -> Result<impl FnMut(usize) -> Result<Episode> + Send + use<'a>> {
        let refuse = |name: &str, why: &str| Error(format!("`{name}` of {} {why}", self.root.display()));
        let row = |name: &&str| match self.feature(name)? {
            Feature { name, kind: Kind::Numbers { size, .. } } => Ok((name, *size)),
            _ => Err(refuse(name, "is an image, not numbers")),
        };
        let image = |&(name, to): &(&str, [usize; 2])| match self.feature(name)? {
            Feature { name, kind: Kind::Image { shape } } => {
                match meta::check_shape([to[0], to[1], shape[2]]) {
                    Ok(_) => Ok((name, *shape, to)),
                    Err(why) => Err(refuse(name, &format!("cannot be resized: {why}"))),
                }
            }
            _ => Err(refuse(name, "is numbers, not an image")),
        };
        let numbers = numbers.iter().map(row).collect::<Result<Vec<_>>>()?;
        let images = images.iter().map(image).collect::<Result<Vec<_>>>()?;
        let mut reader = Reader::new(self);
        let mut read = move |index: usize| {
            let entry = self.entry(index)?;
            let rows = reader.rows(entry)?;
            let mut episode =
                Episode { length: entry.length, tasks: reader.tasks(&rows)?, ..Episode::default() };
            for &(name, size) in &numbers {
                episode.numbers.insert(name.clone(), reader.numbers(&rows, name, size)?);
            }
            for &(name, shape, to) in &images {
                episode.images.insert(name.clone(), reader.images(&rows, name, shape, to)?);
            }
            Ok(episode)
        };
        Ok(move |index| {
            read(index).map_err(|problem: Problem| {
                Error(format!(
                    "cannot read the dataset {}: {}",
                    self.root.display(),
                    problem.episodes([index])
                ))
            })
        })
    }

    fn entry(&self, index: usize) -> std::result::Result<&Entry, Problem> {
        let position = self.entries.binary_search_by_key(&index, |entry| entry.index);
        position.map(|position| &self.entries[position]).map_err(|_| {
            let known = self.problems.iter().find(|problem| problem.episodes.contains(&index));
            known.cloned().unwrap_or(Problem::fatal(self.info.version.episodes(), "not listed"))
        })
    }

    fn feature(&self, name: &str) -> Result<&Feature> {
        self.features().iter().find(|feature| feature.name == name).ok_or_else(|| {
            let names: Vec<&str> = self.features().iter().map(|feature| feature.name.as_str()).collect();
            let root = self.root.display();
            Error(match self.info.unread.iter().find(|(unread, _)| unread == name) {
                Some((_, kind)) => {
                    format!("`{name}` of {root} is of the type {kind}, which Rollcage does not read")
                }
                None => format!("the dataset {root} has no feature `{name}`; it has {}", names.join(", ")),
            })
        })
    }
}
