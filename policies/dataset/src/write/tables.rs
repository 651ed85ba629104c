//! The Parquet files of an addition: its rows, its part of the list of episodes, and the tasks.

use std::ops::Range;
use std::path::Path;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use indexmap::IndexSet;
use parquet::data_type::ByteArray;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::statistics::{self, Statistics};
use super::{CHUNKS_SIZE, Schema, State};
use crate::meta::{INDICES, Place};
use crate::table::{self, Column, Values};
use crate::{Attempt, Episode, Feature, Kind};

/// In s. LeRobot looks for a frame within 0.1 ms of a time in `f32`, which is too coarse from 1024 s on.
const LONGEST_VIDEO: f64 = 1000.0;
/// About how many bytes a row group has before compression.
const GROUP_BYTES: usize = 32 << 20;

/// Some episodes, each with its place in the dataset.
pub(super) struct Addition<'a> {
    schema: &'a Schema,
    episodes: &'a [Episode],
    numbered: Vec<Numbered>,
    statistics: Vec<Statistics>,
    /// The place of each video, and which of the episodes it has.
    videos: Vec<(Place, Range<usize>)>,
}

struct Numbered {
    index: usize,
    /// The `index` of each row.
    rows: Range<usize>,
    /// The `task_index` of each row.
    tasks: Vec<usize>,
}

impl Numbered {
    /// The columns `INDICES`.
    fn indices(&self, fps: f64) -> [Vec<f64>; 5] {
        let column = |value: &dyn Fn(usize) -> f64| (0..self.rows.len()).map(value).collect();
        [
            column(&|frame| f64::from((frame as f64 / fps) as f32)),
            column(&|frame| frame as f64),
            column(&|_| self.index as f64),
            column(&|frame| (self.rows.start + frame) as f64),
            column(&|frame| self.tasks[frame] as f64),
        ]
    }
}

/// Cuts episodes into runs of at most `most` frames, or of one episode where that is longer.
fn runs(episodes: &[Episode], most: usize) -> Vec<Range<usize>> {
    let (mut runs, mut frames) = (Vec::<Range<usize>>::new(), 0);
    for (position, episode) in episodes.iter().enumerate() {
        frames += episode.length;
        match runs.last_mut() {
            Some(run) if frames <= most => run.end += 1,
            _ => {
                runs.push(position..position + 1);
                frames = episode.length;
            }
        }
    }
    runs
}

impl<'a> Addition<'a> {
    /// Numbers the episodes on from `state`, which comes to include them.
    pub(super) fn new(schema: &'a Schema, episodes: &'a [Episode], state: &mut State) -> Self {
        let mut numbered = Vec::new();
        for episode in episodes {
            let tasks = episode.tasks.iter().map(|task| state.tasks.insert_full(task.clone()).0).collect();
            numbered.push(Numbered {
                index: state.episodes,
                rows: state.frames..state.frames + episode.length,
                tasks,
            });
            (state.episodes, state.frames) = (state.episodes + 1, state.frames + episode.length);
        }
        let statistics: Vec<Statistics> = episodes
            .par_iter()
            .zip(&numbered)
            .map(|(episode, numbered)| measure(schema, episode, numbered))
            .collect();
        statistics.iter().for_each(|episode| state.statistics.add(episode));
        let mut videos = Vec::new();
        for run in runs(episodes, (LONGEST_VIDEO * schema.fps) as usize) {
            videos.push((state.video, run));
            state.video = state.video.next(CHUNKS_SIZE);
        }
        state.table = state.table.next(CHUNKS_SIZE);
        Self { schema, episodes, numbered, statistics, videos }
    }

    /// The place and the episodes of each of a camera's videos.
    pub(super) fn videos(&self) -> impl Iterator<Item = (Place, &'a [Episode])> {
        self.videos.iter().map(|(place, run)| (*place, &self.episodes[run.clone()]))
    }

    pub(super) fn write_rows(&self, path: &Path) -> Attempt<()> {
        let features: Vec<&Feature> =
            self.schema.features.iter().filter(|feature| !self.schema.is_video(&feature.kind)).collect();
        let is_image = |feature: &Feature| matches!(feature.kind, Kind::Image { .. });
        let bytes =
            features.iter().map(|feature| feature.kind.size() * if is_image(feature) { 1 } else { 4 });
        let groups = runs(self.episodes, GROUP_BYTES / (bytes.sum::<usize>() + 8 * INDICES.len()));
        let images = features.iter().filter(|feature| is_image(feature));
        let images: Value =
            images.map(|feature| (feature.name.as_str(), json!({ "_type": "Image" }))).collect();
        let about = [("huggingface", json!({ "info": { "features": images } }))];
        table::write(path, groups.into_iter().map(|run| self.rows(&features, run)), &about)
    }

    fn rows(&self, features: &[&Feature], run: Range<usize>) -> Attempt<Vec<Column>> {
        let (episodes, mut columns) = (&self.episodes[run.clone()], Vec::new());
        for Feature { name, kind } in features {
            columns.push(match *kind {
                Kind::Numbers { size, .. } => {
                    let values: Vec<f32> =
                        episodes.iter().flat_map(|one| &one.numbers[name]).copied().collect();
                    let counts = vec![size; values.len() / size];
                    // LeRobot keeps a single number without a list around it.
                    Column::new(name, Values::Floats(values)).in_lists(i16::from(size > 1), counts)
                }
                Kind::Image { shape } => {
                    let frames: Vec<&[u8]> = episodes
                        .iter()
                        .flat_map(|episode| episode.images[name].chunks(kind.size()))
                        .collect();
                    let files = frames.into_par_iter().map(|pixels| png(pixels, shape));
                    Column::new(name, Values::Pictures(files.collect::<Attempt<_>>()?))
                }
            });
        }
        let indices: Vec<_> = self.numbered[run].iter().map(|one| one.indices(self.schema.fps)).collect();
        for (position, name) in INDICES.into_iter().enumerate() {
            let values = indices.iter().flat_map(|episode| &episode[position]);
            columns.push(match name {
                "timestamp" => Column::new(name, Values::Floats(values.map(|time| *time as f32).collect())),
                _ => Column::indices(name, values.map(|index| *index as usize)),
            });
        }
        Ok(columns)
    }

    /// `place` is that of this file, and of the rows.
    pub(super) fn write_list(&self, path: &Path, place: Place) -> Attempt<()> {
        let column =
            |name, value: fn(&Numbered) -> usize| Column::indices(name, self.numbered.iter().map(value));
        let place_columns = |prefix: &str, places: &[Place]| {
            let chunks =
                Column::indices(format!("{prefix}/chunk_index"), places.iter().map(|place| place.chunk));
            [chunks, Column::indices(format!("{prefix}/file_index"), places.iter().map(|place| place.file))]
        };
        let here = vec![place; self.episodes.len()];
        let tasks: Vec<IndexSet<&String>> =
            self.episodes.iter().map(|one| one.tasks.iter().collect()).collect();
        let mut columns = vec![
            column("episode_index", |episode| episode.index),
            Column::texts("tasks", tasks.iter().flatten().copied())
                .in_lists(1, tasks.iter().map(IndexSet::len).collect()),
            column("length", |episode| episode.rows.len()),
        ];
        columns.extend(place_columns("data", &here));
        columns.push(column("dataset_from_index", |episode| episode.rows.start));
        columns.push(column("dataset_to_index", |episode| episode.rows.end));

        let (mut places, mut from, mut to) = (Vec::new(), Vec::new(), Vec::new());
        for (place, run) in &self.videos {
            let time = |row: usize| (row - self.numbered[run.start].rows.start) as f64 / self.schema.fps;
            for Numbered { rows, .. } in &self.numbered[run.clone()] {
                places.push(*place);
                from.push(time(rows.start));
                to.push(time(rows.end));
            }
        }
        for (name, _) in self.schema.videos() {
            columns.extend(place_columns(&format!("videos/{name}"), &places));
            columns.push(Column::new(format!("videos/{name}/from_timestamp"), Values::Doubles(from.clone())));
            columns.push(Column::new(format!("videos/{name}/to_timestamp"), Values::Doubles(to.clone())));
        }
        columns.extend(Statistics::to_columns(&self.statistics, self.schema));
        columns.extend(place_columns("meta/episodes", &here));
        table::write(path, [Ok(columns)], &[])
    }
}

fn measure(schema: &Schema, episode: &Episode, numbered: &Numbered) -> Statistics {
    let features = schema.features.iter().map(|Feature { name, kind }| match *kind {
        Kind::Numbers { size, .. } => {
            let column =
                |first: usize| episode.numbers[name][first..].iter().step_by(size).copied().map(f64::from);
            (0..size).map(column).map(statistics::of_numbers).collect()
        }
        Kind::Image { shape } => statistics::of_pixels(&episode.images[name], shape[2]),
    });
    let indices = numbered.indices(schema.fps).map(|column| vec![statistics::of_numbers(column.into_iter())]);
    Statistics { frames: episode.length, features: features.chain(indices).collect() }
}

fn png(pixels: &[u8], [height, width, channels]: [usize; 3]) -> Attempt<ByteArray> {
    use ExtendedColorType::{L8, La8, Rgb8, Rgba8};
    let mut file = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut file, CompressionType::Fast, FilterType::Up);
    let written =
        encoder.write_image(pixels, width as u32, height as u32, [L8, La8, Rgb8, Rgba8][channels - 1]);
    written.map(|()| file.into()).map_err(|error| error.to_string())
}

/// LeRobot reads this file with pandas, and looks for the sentences in the table's index.
pub(super) fn write_tasks(path: &Path, tasks: &IndexSet<String>) -> Attempt<()> {
    let column = |name: &str, pandas: &str, numpy: &str| {
        json!({
            "name": name, "field_name": name, "pandas_type": pandas, "numpy_type": numpy, "metadata": null,
        })
    };
    let pandas = json!({
        "index_columns": ["task"],
        "column_indexes": [],
        "columns": [column("task_index", "int64", "int64"), column("task", "unicode", "object")],
    });
    let columns = vec![Column::indices("task_index", 0..tasks.len()), Column::texts("task", tasks)];
    table::write(path, [Ok(columns)], &[("pandas", pandas)])
}
