//! The log of training: a JSON line and a TensorBoard event for each iteration.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use miette::Result;
use serde::{Deserialize, Serialize};

use super::tensorboard;
use crate::files::{failure, write_whole};

const FORMAT: u32 = 1;
const LINES: &str = "metrics.jsonl";
const EVENTS: &str = "events.out.tfevents.rollcage";

/// One iteration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Row {
    format: u32,
    pub(crate) iteration: u64,
    pub(crate) env_steps: u64,
    /// The time spent in training so far, and the Unix time, in s.
    pub(crate) seconds: f64,
    wall_time: f64,
    #[serde(flatten)]
    pub(crate) values: IndexMap<String, f64>,
}

impl Row {
    pub(crate) fn new(
        iteration: u64,
        env_steps: u64,
        seconds: f64,
        mut values: IndexMap<String, f64>,
    ) -> Self {
        // JSON has no way to write the others.
        values.retain(|_, value| value.is_finite());
        Self { format: FORMAT, iteration, env_steps, seconds, wall_time: now(), values }
    }

    fn line(&self) -> Vec<u8> {
        format!("{}\n", serde_json::json!(self)).into_bytes()
    }

    fn event(&self) -> Vec<u8> {
        tensorboard::scalars(
            self.wall_time,
            self.env_steps,
            self.values.iter().map(|(name, value)| (name.as_str(), *value)),
        )
    }
}

fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

/// The rows of a run, and how many lines are damaged. A last line that a kill has cut short is left out.
pub(crate) fn read(folder: &Path) -> Result<(Vec<Row>, usize)> {
    let path = folder.join(LINES);
    let bytes = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        other => other.map_err(|error| failure("read", &path, &error))?,
    };
    let lines: Vec<&[u8]> =
        bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")).collect();
    let rows: Vec<Row> = lines.iter().filter_map(|line| serde_json::from_slice(line).ok()).collect();
    let damaged = lines.len() - rows.len();
    Ok((rows, damaged))
}

pub(crate) struct Log {
    lines: (PathBuf, File),
    events: (PathBuf, File),
    /// The time spent in training before this log was opened, in s.
    pub(crate) earlier_seconds: f64,
    pub(crate) damaged_lines: usize,
}

impl Log {
    /// Opens the log to go on after `iteration`. Later rows are dropped, since training will redo them.
    pub(crate) fn open(folder: &Path, iteration: u64) -> Result<Self> {
        let (mut rows, damaged_lines) = read(folder)?;
        rows.retain(|row| row.iteration <= iteration);
        let reopen = |name: &str, content: Vec<u8>| -> Result<(PathBuf, File)> {
            let path = folder.join(name);
            write_whole(&path, &content)?;
            let file =
                File::options().append(true).open(&path).map_err(|error| failure("open", &path, &error))?;
            Ok((path, file))
        };
        let header = tensorboard::header(rows.first().map_or_else(now, |row| row.wall_time));
        Ok(Self {
            lines: reopen(LINES, rows.iter().flat_map(Row::line).collect())?,
            events: reopen(EVENTS, header.into_iter().chain(rows.iter().flat_map(Row::event)).collect())?,
            earlier_seconds: rows.last().map_or(0.0, |row| row.seconds),
            damaged_lines,
        })
    }

    pub(crate) fn append(&mut self, row: &Row) -> Result<()> {
        for ((path, file), bytes) in [(&mut self.lines, row.line()), (&mut self.events, row.event())] {
            file.write_all(&bytes).map_err(|error| failure("write", path, &error))?;
        }
        Ok(())
    }

    /// Puts the lines on the disk. The events are made again from them on resuming.
    pub(crate) fn sync(&self) -> Result<()> {
        self.lines.1.sync_data().map_err(|error| failure("write", &self.lines.0, &error))
    }
}
