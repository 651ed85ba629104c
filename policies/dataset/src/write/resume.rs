//! Taking over a folder: a new one, or one that a writer left at any point.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use serde_json::{Value, json};

use super::statistics::Statistics;
use super::{CHUNKS_SIZE, DATA, EPISODES, Lock, Schema, State, VIDEOS, path, tables};
use crate::files::{self, Staged, UNFINISHED, cannot_write};
use crate::meta::{self, EXTRA, INFO, NOTES, Notes, Version};
use crate::table::Table;
use crate::{Dataset, Error, Result, video};

/// An empty file, which a writer locks. It is the first that a new dataset gets.
const LOCK: &str = "meta/rollcage.lock";

/// Claims a folder, unless it holds anything but a dataset of ours.
pub(super) fn lock(root: &Path, schema: &Schema) -> Result<Lock> {
    let is_empty = || {
        let mut entries = fs::read_dir(root).into_iter().flatten().flatten();
        entries.all(|entry| entry.file_name() == "meta") && files::below(root, "meta", 2).is_empty()
    };
    if !root.join(EXTRA).exists() && !root.join(LOCK).exists() && !is_empty() {
        let what = if Dataset::is_at(root) { "a dataset that Rollcage did not write" } else { "other files" };
        return Err(cannot_write(root, format!("it holds {what}; name a new folder")));
    }
    // Better now than after the first episodes have been made.
    if let Some((_, [height, width, _])) = schema.videos().next() {
        let folder = tempfile::tempdir().map_err(|error| cannot_write(root, error))?;
        let frame = vec![0; height * width * 3];
        video::encode(
            &folder.path().join("trial.mp4"),
            [height, width],
            schema.fps,
            [&frame[..]].into_iter(),
        )
        .map_err(|why| {
            cannot_write(root, format!("{why}; install an ffmpeg that has libx264, or write no video"))
        })?;
    }
    let file = fs::create_dir_all(root.join("meta")).and_then(|()| File::create(root.join(LOCK)));
    let file = file.map_err(|error| cannot_write(root, error))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(cannot_write(root, "another process is writing it")),
        // Some network file systems have no locks.
        Ok(()) | Err(TryLockError::Error(_)) => Ok(Lock(file)),
    }
}

/// What the dataset holds, once all that an unfinished addition left has been cleared away.
pub(super) fn state(root: &Path, schema: &Schema) -> Result<State> {
    let state = if [INFO, NOTES, Version::V30.episodes()].iter().any(|file| root.join(file).exists()) {
        written(root, schema)?
    } else {
        meta::stage_extra(root, &schema.extra)?.publish()?;
        State::default()
    };
    let all = ["meta", "data", "videos"].into_iter().flat_map(|folder| files::below(root, folder, 2));
    let mut leftovers: Vec<_> =
        all.filter(|file| file.ends_with(UNFINISHED)).map(|file| root.join(file)).collect();
    leftovers.push(path(root, DATA, state.table, ""));
    for (name, _) in schema.videos() {
        let places = std::iter::successors(Some(state.video), |place| Some(place.next(CHUNKS_SIZE)));
        leftovers
            .extend(places.map(|place| path(root, VIDEOS, place, name)).take_while(|file| file.exists()));
    }
    for file in leftovers.iter().rev().filter(|file| file.exists()) {
        fs::remove_file(file).map_err(|error| cannot_write(file, error))?;
    }
    Staged::new(root.join(Version::V30.tasks()), |file| tables::write_tasks(file, &state.tasks))?
        .publish()?;
    Ok(state)
}

fn written(root: &Path, schema: &Schema) -> Result<State> {
    let refuse = |why: String| Error(format!("cannot add to the dataset {}: {why}", root.display()));
    let dataset = Dataset::open(root)?;
    let info: Value = files::json(&root.join(INFO)).map_err(|why| refuse(format!("{INFO}: {why}")))?;
    let extra = dataset.extra().ok_or_else(|| refuse(format!("{EXTRA} is missing")))?;
    let [old, new] = [(info, extra), (schema.info(&State::default()), &schema.extra)].map(|(info, extra)| {
        json!({ "fps": info["fps"], "robot": info["robot_type"], "features": info["features"], "extra": extra })
    });
    if let Some(difference) = difference("", &old, &new) {
        return Err(refuse(format!("{difference}; name a new folder")));
    }
    if dataset.episodes() > 0 || !dataset.problems.is_empty() {
        dataset.require(&[])?;
    }
    let changed = || refuse("episodes have been added or removed since Rollcage wrote it".to_owned());
    let mut state =
        State { note: Notes::read(root, dataset.episodes())?.ok_or_else(changed)?, ..State::default() };

    while state.episodes < dataset.episodes() {
        let file = path(root, EPISODES, state.table, "");
        let episodes = Table::open(&file).and_then(|mut table| Statistics::from_table(&mut table, schema));
        for episode in episodes.map_err(|why| refuse(format!("{}: {why}", file.display())))? {
            state.statistics.add(&episode);
            state.episodes += 1;
        }
        state.table = state.table.next(CHUNKS_SIZE);
    }
    state.frames = dataset.frames();
    state.tasks = dataset.entries.iter().flat_map(|entry| entry.tasks.iter().cloned()).collect();
    for entries in
        dataset.entries.chunk_by(|a, b| a.clips.iter().zip(&b.clips).all(|(a, b)| a.file == b.file))
    {
        for clip in &entries[0].clips {
            files::open(&root.join(&clip.file)).map_err(|why| refuse(format!("{}: {why}", clip.file)))?;
        }
        state.video = state.video.next(CHUNKS_SIZE);
    }
    Ok(state)
}

/// Names the first place at which two values differ. `path` is where they are themselves.
fn difference(path: &str, old: &Value, new: &Value) -> Option<String> {
    let inside = |key: &str, old, new| difference(format!("{path}.{key}").trim_start_matches('.'), old, new);
    let brief = |value: &Value| match value {
        Value::Null => "absent".to_owned(),
        Value::Object(_) => "present".to_owned(),
        _ => value.to_string(),
    };
    match (old, new) {
        (Value::Object(a), Value::Object(b)) => {
            a.keys().chain(b.keys()).find_map(|key| inside(key, &old[key], &new[key]))
        }
        (Value::Array(a), Value::Array(b))
            if a.len() == b.len() && a.first().is_some_and(Value::is_object) =>
        {
            (0..a.len()).find_map(|item| inside(&item.to_string(), &a[item], &b[item]))
        }
        _ => (old != new).then(|| format!("`{path}` is {} there, and {} here", brief(old), brief(new))),
    }
}
