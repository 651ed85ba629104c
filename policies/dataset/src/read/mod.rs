//! Reading the parts of an episode. Checking takes the same steps, so the two cannot disagree.

mod images;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;

use crate::meta::Entry;
use crate::table::Table;
use crate::video::Video;
use crate::{Attempt, Dataset, Problem};

/// How far a time may be off, in frames.
pub(crate) const SLACK: f64 = 0.25;
/// How many rows of `episode_index` are in memory at once.
const SCANNED: usize = 1 << 16;

/// The problem does not name its episode yet.
type Result<T> = std::result::Result<T, Problem>;

/// The files that were used last, each at the place where its last read ended.
pub(crate) struct Reader<'a> {
    dataset: &'a Dataset,
    data: Option<(&'a str, Attempt<Data>)>,
    /// By the feature's place among the clips.
    videos: HashMap<usize, (&'a str, Attempt<Video>)>,
}

/// A file of rows.
pub(crate) struct Data {
    pub(crate) table: Table,
    /// The rows of each episode, unless they are scattered.
    pub(crate) episodes: BTreeMap<usize, Option<Range<usize>>>,
}

/// Where an episode's rows were found.
pub(crate) struct Rows<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) file: &'a str,
    pub(crate) range: Range<usize>,
    /// Of each row, in s from the episode's start.
    pub(crate) times: Vec<f64>,
}

impl Data {
    fn open(path: &Path) -> Attempt<Self> {
        let (mut table, mut episodes) = (Table::open(path)?, BTreeMap::new());
        let total = table.rows().end;
        for first in (0..total).step_by(SCANNED) {
            let mut row = first;
            for run in table.indices("episode_index", first..total.min(first + SCANNED))?.chunk_by(usize::eq)
            {
                let rows = episodes.entry(run[0]).or_insert(Some(row..row));
                *rows = rows.take().filter(|rows| rows.end == row).map(|rows| rows.start..row + run.len());
                row += run.len();
            }
        }
        Ok(Self { table, episodes })
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(dataset: &'a Dataset) -> Self {
        Self { dataset, data: None, videos: HashMap::new() }
    }

    /// Does something with a file of rows, and blames the file if that fails.
    pub(crate) fn with<T>(&mut self, file: &'a str, step: impl FnOnce(&mut Data) -> Attempt<T>) -> Result<T> {
        self.data.take_if(|(open, _)| *open != file);
        let (_, data) = self.data.get_or_insert_with(|| (file, Data::open(&self.dataset.root.join(file))));
        data.as_mut().map_err(|why| why.clone()).and_then(step).map_err(|why| Problem::fatal(file, why))
    }

    /// Finds the rows that say they are the episode's, and makes sure that they are all there and in order.
    pub(crate) fn rows(&mut self, entry: &'a Entry) -> Result<Rows<'a>> {
        let find =
            |data: &mut Data| data.episodes.get(&entry.index).cloned().ok_or("it has no such rows".into());
        let (file, range) = match (self.with(&entry.data, find), &entry.next_data) {
            (Err(problem), Some(next)) if self.dataset.root.join(next).exists() => {
                (next, self.with(next, find).map_err(|_| problem)?)
            }
            (range, _) => (&entry.data, range?),
        };
        self.with(file, |Data { table, .. }| {
            let range = range.ok_or("the rows are mixed with those of other episodes")?;
            if range.len() != entry.length {
                return Err(format!(
                    "there are {} rows, but the length is listed as {}",
                    range.len(),
                    entry.length
                ));
            }
            let frames = table.indices("frame_index", range.clone())?;
            if let Some(pair) = frames.windows(2).find(|pair| pair[0] + 1 != pair[1]) {
                return Err(format!("`frame_index` goes from {} to {}", pair[0], pair[1]));
            }
            Ok(Rows { entry, file, times: table.numbers("timestamp", range.clone(), 1)?, range })
        })
    }

    /// The sentence of each frame.
    pub(crate) fn tasks(&mut self, rows: &Rows<'a>) -> Result<Vec<String>> {
        let version = self.dataset.info.version;
        let (list, listed) = (version.tasks(), &rows.entry.tasks);
        let tasks = self.dataset.tasks.as_ref().map_err(|why| Problem::fatal(list, why))?;
        let sentence = |index: usize| match tasks.get(&index) {
            None => Err(format!("frames have task {index}, which is not in {list}")),
            // Datasets that were merged without renumbering their tasks show like this.
            Some(task) if !listed.is_empty() && !listed.contains(task) => Err(format!(
                "frames have task {index}, which is {task:?} in {list}, but {} has {listed:?}",
                version.episodes()
            )),
            Some(task) => Ok(task.clone()),
        };
        self.with(rows.file, |data| {
            data.table.indices("task_index", rows.range.clone())?.into_iter().map(sentence).collect()
        })
    }

    pub(crate) fn numbers(&mut self, rows: &Rows<'a>, name: &str, size: usize) -> Result<Vec<f32>> {
        let read = self.with(rows.file, |data| {
            let numbers = data.table.numbers(name, rows.range.clone(), size)?;
            match numbers.iter().position(|number| !(*number as f32).is_finite()) {
                Some(at) => Err(format!("`{name}` holds {:e} in frame {}", numbers[at], at / size)),
                None => Ok(numbers.into_iter().map(|number| number as f32).collect()),
            }
        });
        read.map_err(|problem| problem.feature(name))
    }
}
