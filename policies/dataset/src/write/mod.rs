//! Writing a dataset of v3.0, some episodes at a time.
//!
//! Each addition gets new files of rows, of video and of the list of episodes, so nothing that holds frames is
//! ever changed. All are written under other names first. Renaming the file of the list is what adds the episodes:
//! what was renamed before it is ignored without it, and what comes after it can be made again.

mod resume;
mod schema;
mod statistics;
mod tables;

use std::fs::File;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use rayon::prelude::*;
use serde_json::Value;

pub use self::schema::Schema;
use self::statistics::Statistics;
use self::tables::Addition;
use crate::files::{Staged, cannot_write};
use crate::meta::{INFO, Notes, Place, Version};
use crate::{Episode, Result, video};

const DATA: &str = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet";
const VIDEOS: &str = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4";
const EPISODES: &str = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet";
/// Files to a folder.
const CHUNKS_SIZE: usize = 1000;

/// Adds episodes to a dataset. While it lasts, no other writer can open that dataset.
pub struct Writer {
    root: PathBuf,
    schema: Schema,
    state: State,
    /// Whether an addition failed halfway through its renaming, so that `state` may not be the disk's.
    in_doubt: bool,
    _lock: Lock,
}

/// What the dataset holds so far.
#[derive(Clone, Default)]
struct State {
    episodes: usize,
    frames: usize,
    /// In the order of their first use.
    tasks: IndexSet<String>,
    statistics: Statistics,
    /// Of the next file of rows and the next of the list.
    table: Place,
    /// Of each camera's next video.
    video: Place,
    note: Value,
}

struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is just starting shares the file.
        let _ = self.0.unlock();
    }
}

impl Writer {
    /// Starts a dataset in a folder that is empty or not there, or goes on with one that a writer with the same
    /// schema left, however it was stopped.
    pub fn open(path: impl AsRef<Path>, schema: Schema) -> Result<Self> {
        let root = path.as_ref().to_owned();
        schema.check().map_err(|why| cannot_write(&root, why))?;
        let lock = resume::lock(&root, &schema)?;
        let state = resume::state(&root, &schema)?;
        let writer = Self { root, schema, state, in_doubt: false, _lock: lock };
        writer.totals(&writer.state)?.into_iter().try_for_each(Staged::publish)?;
        Ok(writer)
    }

    /// What it was opened with.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// How many episodes the dataset has.
    pub fn episodes(&self) -> usize {
        self.state.episodes
    }

    /// How many frames the dataset has.
    pub fn frames(&self) -> usize {
        self.state.frames
    }

    /// The note of the last addition, or null if there has been none.
    pub fn note(&self) -> &Value {
        &self.state.note
    }

    /// Adds episodes, each with exactly the schema's features, and replaces the note. However the process ends,
    /// either both happen or neither does. With no episodes, only the note changes.
    ///
    /// Each call makes new files, so add tens or hundreds of short episodes at a time.
    pub fn add(&mut self, episodes: &[Episode], note: Value) -> Result<()> {
        if self.in_doubt {
            return Err(cannot_write(&self.root, "an earlier addition failed; open the dataset again"));
        }
        for (episode, index) in episodes.iter().zip(self.state.episodes..) {
            let refuse = |why| cannot_write(&self.root, format!("episode {index} {why}"));
            self.schema.check_episode(episode).map_err(refuse)?;
        }
        let mut after = State { note, ..self.state.clone() };
        let mut files = if episodes.is_empty() { Vec::new() } else { self.stage(episodes, &mut after)? };
        let notes = Notes([&self.state, &after].map(|state| (state.episodes, state.note.clone())));
        files.insert(0, notes.stage(&self.root)?);

        self.in_doubt = true;
        files.into_iter().try_for_each(Staged::publish)?;
        (self.state, self.in_doubt) = (after, false);
        Ok(())
    }

    /// The files of an addition, in the order in which they must appear. `after` comes to include it.
    fn stage(&self, episodes: &[Episode], after: &mut State) -> Result<Vec<Staged>> {
        let (root, schema, place) = (&self.root, &self.schema, self.state.table);
        let addition = Addition::new(schema, episodes, after);
        let videos: Vec<_> =
            schema.videos().flat_map(|camera| addition.videos().map(move |video| (camera, video))).collect();
        let encoded = videos.into_par_iter().map(|((name, [height, width, _]), (place, episodes))| {
            let clips = episodes.iter().map(|episode| &episode.images[name][..]);
            Staged::new(path(root, VIDEOS, place, name), |file| {
                video::encode(file, [height, width], schema.fps, clips)
            })
        });
        let mut files = encoded.collect::<Result<Vec<_>>>()?;
        files.push(Staged::new(path(root, DATA, place, ""), |file| addition.write_rows(file))?);
        files.push(Staged::new(root.join(Version::V30.tasks()), |file| {
            tables::write_tasks(file, &after.tasks)
        })?);
        files.push(Staged::new(path(root, EPISODES, place, ""), |file| addition.write_list(file, place))?);
        files.extend(self.totals(after)?);
        Ok(files)
    }

    /// The files that sum up the whole dataset.
    fn totals(&self, state: &State) -> Result<Vec<Staged>> {
        let mut files = Vec::new();
        if state.episodes > 0 {
            let statistics = state.statistics.to_json(&self.schema);
            files.push(Staged::json(self.root.join(Version::V30.statistics()), &statistics)?);
        }
        files.push(Staged::json(self.root.join(INFO), &self.schema.info(state))?);
        Ok(files)
    }
}

fn path(root: &Path, pattern: &str, place: Place, video_key: &str) -> PathBuf {
    root.join(place.path(pattern, video_key).expect("the patterns are sound, and the names were checked"))
}
