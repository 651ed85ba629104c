//! The statistics that LeRobot normalises with: for each number, and for each channel on a scale of 0 to 1.

use serde_json::{Map, Value, json};

use super::Schema;
use crate::meta::INDICES;
use crate::table::{Column, Table, Values};
use crate::{Attempt, Kind};

const NAMES: [&str; 9] = ["min", "max", "mean", "std", "q01", "q10", "q50", "q90", "q99"];
const QUANTILES: [f64; 5] = [0.01, 0.1, 0.5, 0.9, 0.99];

/// Of one number or channel, in the order of `NAMES`.
pub(super) type Figures = [f64; 9];

/// Of an episode, or of several.
#[derive(Clone, Default)]
pub(super) struct Statistics {
    pub(super) frames: usize,
    /// For each of the schema's features, and then for each of `INDICES`.
    pub(super) features: Vec<Vec<Figures>>,
}

/// The name of each of `Statistics::features`, how many figures of each kind it has, and whether it is an image.
fn layout(schema: &Schema) -> impl Iterator<Item = (&str, usize, bool)> {
    let features = schema.features.iter().map(|feature| match feature.kind {
        Kind::Numbers { size, .. } => (feature.name.as_str(), size, false),
        Kind::Image { shape } => (feature.name.as_str(), shape[2], true),
    });
    features.chain(INDICES.map(|name| (name, 1, false)))
}

pub(super) fn of_numbers(numbers: impl Iterator<Item = f64>) -> Figures {
    let mut counted: Vec<(f64, usize)> = numbers.map(|number| (number, 1)).collect();
    counted.sort_by(|a, b| a.0.total_cmp(&b.0));
    of_counted(&counted)
}

pub(super) fn of_pixels(bytes: &[u8], channels: usize) -> Vec<Figures> {
    // Neighbouring pixels are often equal. They are counted in different tables, so that none waits for another.
    const LANES: usize = 12;
    let (mut counts, (blocks, rest)) = (vec![[0_usize; 256]; LANES], bytes.as_chunks::<LANES>());
    for block in blocks.iter().map(|block| &block[..]).chain([rest]) {
        for (counts, byte) in counts.iter_mut().zip(block) {
            counts[usize::from(*byte)] = counts[usize::from(*byte)].wrapping_add(1);
        }
    }
    let of_channel = |channel: usize| {
        let count = |byte: usize| counts[channel..].iter().step_by(channels).map(|counts| counts[byte]).sum();
        let counted = (0..256).map(|byte| (byte as f64 / 255.0, count(byte)));
        of_counted(&counted.filter(|(_, count)| *count > 0).collect::<Vec<_>>())
    };
    (0..channels).map(of_channel).collect()
}

/// From values in rising order, each with how often it occurs.
fn of_counted(counted: &[(f64, usize)]) -> Figures {
    let total: usize = counted.iter().map(|(_, count)| count).sum();
    let average = |of: &dyn Fn(f64) -> f64| {
        counted.iter().map(|(value, count)| of(*value) * *count as f64).sum::<f64>() / total as f64
    };
    let ranked = |rank: f64| {
        let mut passed = 0;
        let reaches = |(_, count): &&(f64, usize)| {
            passed += count;
            passed as f64 > rank
        };
        counted.iter().find(reaches).map_or(f64::NAN, |(value, _)| *value)
    };
    let quantile = |share: f64| {
        let rank = share * (total - 1) as f64;
        ranked(rank.floor()) + rank.fract() * (ranked(rank.ceil()) - ranked(rank.floor()))
    };
    let mean = average(&|value| value);
    let deviation = average(&|value| (value - mean).powi(2)).sqrt();
    let [q01, q10, q50, q90, q99] = QUANTILES.map(quantile);
    [quantile(0.0), quantile(1.0), mean, deviation, q01, q10, q50, q90, q99]
}

impl Statistics {
    /// Takes in more frames. Quantiles cannot be joined exactly: the outer ones are the outermost of any episode,
    /// as in LeRobot, and the median is the mean of the episodes'.
    pub(super) fn add(&mut self, more: &Self) {
        if self.frames == 0 {
            return self.clone_from(more);
        }
        self.frames += more.frames;
        let share = more.frames as f64 / self.frames as f64;
        let blend = |a: f64, b: f64| a + share * (b - a);
        for (a, b) in self.features.iter_mut().flatten().zip(more.features.iter().flatten()) {
            let variance = blend(a[3].powi(2), b[3].powi(2)) + share * (1.0 - share) * (a[2] - b[2]).powi(2);
            *a = std::array::from_fn(|figure| match NAMES[figure] {
                "min" | "q01" | "q10" => a[figure].min(b[figure]),
                "max" | "q90" | "q99" => a[figure].max(b[figure]),
                "std" => variance.sqrt(),
                _ => blend(a[figure], b[figure]),
            });
        }
    }

    /// The content of `meta/stats.json`. An image's figures have the shape channels × 1 × 1.
    pub(super) fn to_json(&self, schema: &Schema) -> Value {
        let features = layout(schema).zip(&self.features).map(|((feature, _, is_image), all)| {
            let mut figures = Map::new();
            for (figure, name) in NAMES.into_iter().enumerate() {
                let value = |of: &Figures| if is_image { json!([[of[figure]]]) } else { json!(of[figure]) };
                figures.insert(name.to_owned(), all.iter().map(value).collect());
            }
            figures.insert("count".to_owned(), json!([self.frames]));
            (feature, Value::Object(figures))
        });
        features.collect()
    }

    /// The columns of the list of episodes.
    pub(super) fn to_columns(episodes: &[Self], schema: &Schema) -> Vec<Column> {
        let mut columns = Vec::new();
        for (position, (feature, size, is_image)) in layout(schema).enumerate() {
            for (figure, name) in NAMES.into_iter().enumerate() {
                let values =
                    episodes.iter().flat_map(|episode| &episode.features[position]).map(|of| of[figure]);
                let column =
                    Column::new(format!("stats/{feature}/{name}"), Values::Doubles(values.collect()));
                columns.push(column.in_lists(if is_image { 3 } else { 1 }, vec![size; episodes.len()]));
            }
            let counts =
                Column::indices(format!("stats/{feature}/count"), episodes.iter().map(|one| one.frames));
            columns.push(counts.in_lists(1, vec![1; episodes.len()]));
        }
        columns
    }

    /// Those of each episode in a file of the list.
    pub(super) fn from_table(table: &mut Table, schema: &Schema) -> Attempt<Vec<Self>> {
        let lengths = table.indices("length", table.rows())?;
        let mut episodes: Vec<Self> =
            lengths.into_iter().map(|frames| Self { frames, features: vec![] }).collect();
        for (feature, size, _) in layout(schema) {
            let columns =
                NAMES.map(|name| table.numbers(&format!("stats/{feature}/{name}"), table.rows(), size));
            let columns = columns.into_iter().collect::<Attempt<Vec<_>>>()?;
            for (row, episode) in episodes.iter_mut().enumerate() {
                let figures =
                    |value: usize| std::array::from_fn(|figure| columns[figure][row * size + value]);
                episode.features.push((0..size).map(figures).collect());
            }
        }
        Ok(episodes)
    }
}
