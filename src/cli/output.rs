//! What the commands say: a result on standard output, and all else on standard error.

use std::fmt::Display;
use std::io::Write;

use miette::{Result, bail};
use serde_json::{Value, json};

use super::cluster;

/// What a command has to say, in both forms, and how the process ends.
pub(super) struct Outcome {
    pub(super) json: Value,
    pub(super) text: String,
    pub(super) code: u8,
}

impl Outcome {
    pub(super) fn new(json: Value, text: String) -> Self {
        Self { json, text, code: 0 }
    }
}

/// Writes a line to standard error, unless another rank does. A closed stream is no reason to stop training.
pub(super) fn tell(line: &str) {
    if !cluster::follows() {
        let _ = writeln!(std::io::stderr(), "{line}");
    }
}

/// Tells of something that is odd, but does not stop the command.
pub(super) fn warn(warning: impl Display) {
    tell(&format!("warning: {warning}"));
}

/// Rows as indented lines, with their cells in columns.
pub(super) fn aligned<R: AsRef<[String]>>(rows: &[R]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row.as_ref()[column].chars().count()).max().unwrap_or(0);
    let line = |row: &R| {
        let cells = row.as_ref().iter().enumerate().map(|(at, cell)| format!("  {cell:<0$}", width(at)));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A JSON object that starts with the format's version.
pub(super) fn versioned(content: &Value) -> Value {
    let mut object = json!({ "format": crate::run::FORMAT });
    content.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
    object
}

/// Writes the result to standard output, unless another rank does. Returns the exit code.
pub(super) fn print(outcome: Outcome, as_json: bool) -> Result<u8> {
    let text = if as_json { versioned(&outcome.json).to_string() } else { outcome.text };
    let written =
        if cluster::follows() { Ok(()) } else { writeln!(std::io::stdout(), "{}", text.trim_end()) };
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            bail!("cannot write the result: {error}")
        }
        _ => Ok(outcome.code),
    }
}
