//! The lists of episodes and of tasks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{Info, Place, Version, fill};
use crate::table::Table;
use crate::{Attempt, Problem, files};

/// What the list says of an episode.
pub(crate) struct Entry {
    pub(crate) index: usize,
    pub(crate) length: usize,
    /// The sentences that its frames have. Empty if the list does not say.
    pub(crate) tasks: Vec<String>,
    /// The file of its rows.
    pub(crate) data: String,
    /// In v3.0, the file after that. LeRobot's converter from v2.1 lists each file's first episode one file early.
    pub(crate) next_data: Option<String>,
    /// In v3.0, the `index` of its first row.
    pub(crate) first_index: Option<usize>,
    /// One for each feature that is in videos.
    pub(crate) clips: Vec<Clip>,
}

/// An episode's part of a video.
pub(crate) struct Clip {
    pub(crate) file: String,
    /// In s.
    pub(crate) span: Range<f64>,
}

/// The episodes that can be made out, in order, and what is wrong with their list.
pub(crate) fn episodes(root: &Path, info: &Info) -> (Vec<Entry>, Vec<Problem>) {
    let (list, mut entries, mut problems) = (info.version.episodes(), Vec::new(), Vec::new());
    if info.version == Version::V21 {
        problems.extend(from_lines(root, info, &mut entries).err().map(|why| Problem::fatal(list, why)));
    } else {
        for file in files::below(root, list, 1).iter().filter(|file| file.ends_with(".parquet")) {
            let read = Table::open(&root.join(file)).and_then(|table| from_table(table, info));
            problems.extend(read.map(|more| entries.extend(more)).err().map(|why| Problem::fatal(file, why)));
        }
    }
    entries.sort_by_key(|entry| entry.index);
    let twice = entries.chunk_by(|a, b| a.index == b.index).filter(|same| same.len() > 1);
    let twice: Vec<usize> = twice.map(|same| same[0].index).collect();
    if !twice.is_empty() {
        entries.retain(|entry| twice.binary_search(&entry.index).is_err());
        problems.push(Problem::fatal(list, "listed more than once").episodes(twice));
    }
    (entries, problems)
}

fn from_lines(root: &Path, info: &Info, entries: &mut Vec<Entry>) -> Attempt<()> {
    #[derive(Deserialize)]
    struct Line {
        episode_index: u32,
        length: u32,
        #[serde(default)]
        tasks: Value,
    }
    let mut lines: Vec<Line> = Vec::new();
    let read = files::json_lines(&root.join(info.version.episodes()), |line| lines.push(line));
    for Line { episode_index, length, tasks } in lines {
        let index = episode_index as usize;
        let numbers = [("episode_chunk", index / info.stored.chunks_size), ("episode_index", index)];
        let clip = |name: &String| {
            let file = fill(info.stored.video_path.as_deref().unwrap_or_default(), name, numbers)?;
            Ok(Clip { file, span: 0.0..f64::INFINITY })
        };
        entries.push(Entry {
            index,
            length: length as usize,
            tasks: serde_json::from_value(tasks).unwrap_or_default(),
            data: fill(&info.stored.data_path, "", numbers)?,
            next_data: None,
            first_index: None,
            clips: info.videos.iter().map(clip).collect::<Attempt<_>>()?,
        });
    }
    read
}

fn from_table(mut table: Table, info: &Info) -> Attempt<Vec<Entry>> {
    let (rows, stored) = (table.rows(), &info.stored);
    let places = |table: &mut Table, prefix: &str| -> Attempt<Vec<Place>> {
        let chunks = table.indices(&format!("{prefix}/chunk_index"), rows.clone())?;
        let files = table.indices(&format!("{prefix}/file_index"), rows.clone())?;
        Ok(chunks.into_iter().zip(files).map(|(chunk, file)| Place { chunk, file }).collect())
    };
    let [indices, lengths, firsts] =
        ["episode_index", "length", "dataset_from_index"].map(|name| table.indices(name, rows.clone()));
    let (indices, lengths, firsts) = (indices?, lengths?, firsts?);
    if let Some(length) = lengths.iter().find(|length| u32::try_from(**length).is_err()) {
        return Err(format!("an episode's `length` cannot be {length}"));
    }
    let mut tasks = table.texts("tasks", rows.clone()).unwrap_or_default().into_iter();
    let mut entries = Vec::new();
    for (row, place) in places(&mut table, "data")?.into_iter().enumerate() {
        entries.push(Entry {
            index: indices[row],
            length: lengths[row],
            tasks: tasks.next().unwrap_or_default(),
            data: place.path(&stored.data_path, "")?,
            next_data: Some(place.next(stored.chunks_size).path(&stored.data_path, "")?),
            first_index: Some(firsts[row]),
            clips: Vec::new(),
        });
    }
    for name in &info.videos {
        let from = table.numbers(&format!("videos/{name}/from_timestamp"), rows.clone(), 1)?;
        let to = table.numbers(&format!("videos/{name}/to_timestamp"), rows.clone(), 1)?;
        for (row, place) in places(&mut table, &format!("videos/{name}"))?.into_iter().enumerate() {
            let file = place.path(stored.video_path.as_deref().unwrap_or_default(), name)?;
            entries[row].clips.push(Clip { file, span: from[row]..to[row] });
        }
    }
    Ok(entries)
}

/// The sentence of each task index.
pub(crate) fn tasks(root: &Path, version: Version) -> Attempt<BTreeMap<usize, String>> {
    #[derive(Deserialize)]
    struct Line {
        task_index: usize,
        task: String,
    }
    let (path, mut lines) = (root.join(version.tasks()), Vec::new());
    if version == Version::V21 {
        files::json_lines(&path, |line| lines.push(line))?;
    } else {
        // The sentences are the index of a table of pandas, which has this name unless it was given one.
        let mut table = Table::open(&path)?;
        let column = if table.has("__index_level_0__") { "__index_level_0__" } else { "task" };
        let rows =
            table.indices("task_index", table.rows())?.into_iter().zip(table.texts(column, table.rows())?);
        for (task_index, mut texts) in rows {
            let task = texts.pop().ok_or_else(|| format!("task {task_index} has no sentence"))?;
            lines.push(Line { task_index, task });
        }
    }
    let mut tasks = BTreeMap::new();
    for Line { task_index, task } in lines {
        if let Some(other) = tasks.insert(task_index, task.clone()).filter(|other| *other != task) {
            return Err(format!("task {task_index} is both {other:?} and {task:?}"));
        }
    }
    Ok(tasks)
}
