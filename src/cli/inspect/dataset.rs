//! What a dataset holds, and what is wrong with it.

use std::collections::HashSet;
use std::path::Path;

use miette::{IntoDiagnostic, Result};
use rollcage_dataset::{Dataset, Feature, Kind, Problem};
use serde_json::{Value, json};

use super::Outcome;
use crate::cli::aligned;
use crate::report::figure;

/// How many sentences, and how many problems of each kind, the text lists. The JSON has all.
const SENTENCES: usize = 5;
const PROBLEMS: usize = 40;

pub(super) fn run(path: &Path) -> Result<Outcome> {
    let dataset = Dataset::open(path).into_diagnostic()?;
    let (problems, tasks) = (dataset.check(), dataset.tasks().collect::<Vec<_>>());
    let (errors, warnings): (Vec<_>, Vec<_>) = problems.iter().partition(|problem| problem.fatal);
    let mut text = format!(
        "A LeRobot {} dataset{}: {} and {} at {} frames a second\n",
        dataset.version(),
        dataset.robot().map(|robot| format!(" of {robot}")).unwrap_or_default(),
        counted(dataset.episodes(), "episode"),
        counted(dataset.frames(), "frame"),
        figure(dataset.fps()),
    );
    let (features, rows): (Vec<_>, Vec<_>) =
        dataset.features().iter().map(|feature| describe(&dataset, feature, &errors)).unzip();
    let unread = dataset.unread_features().iter();
    let unread_rows = unread.clone().map(|(name, kind)| [name.clone(), kind.clone(), "not read".to_owned()]);
    text += &aligned(&rows.into_iter().chain(unread_rows).collect::<Vec<_>>());
    text += &list("task", &tasks, SENTENCES);
    text += &list("error", &errors, PROBLEMS);
    text += &list("warning", &warnings, PROBLEMS);
    if problems.is_empty() {
        text += "Nothing is missing, and the files agree\n";
    }

    let problem = |problem: &&Problem| {
        let Problem { file, episodes, feature, message, .. } = problem;
        json!({ "file": file, "episodes": episodes, "feature": feature, "message": message })
    };
    let json = json!({
        "kind": "dataset",
        "version": dataset.version(),
        "robot": dataset.robot(),
        "fps": dataset.fps(),
        "episodes": dataset.episodes(),
        "frames": dataset.frames(),
        "tasks": tasks,
        "features": features,
        "unread_features": unread.map(|(name, kind)| json!({ "name": name, "type": kind })).collect::<Value>(),
        "errors": errors.iter().map(problem).collect::<Value>(),
        "warnings": warnings.iter().map(problem).collect::<Value>(),
        "extra": dataset.extra(),
    });
    Ok(Outcome::new(json, text))
}

/// A feature as JSON, and as a row of the table.
fn describe(
    dataset: &Dataset,
    Feature { name, kind }: &Feature,
    errors: &[&Problem],
) -> (Value, [String; 3]) {
    let errors = errors.iter().filter(|error| error.feature.as_ref().is_none_or(|feature| feature == name));
    let lost: HashSet<usize> = errors.flat_map(|error| error.episodes.iter().copied()).collect();
    let sound = dataset.lengths().filter(|(index, _)| !lost.contains(index));
    let (episodes, frames) =
        sound.fold((0, 0), |(episodes, frames), (_, length)| (episodes + 1, frames + length));
    let (mut json, holds) = match kind {
        Kind::Numbers { size, names } => (
            json!({ "name": name, "type": "numbers", "shape": [size], "names": names }),
            counted(*size, "number"),
        ),
        Kind::Image { shape: shape @ [height, width, channels] } => {
            let stored = if dataset.is_video(name) { "video" } else { "image" };
            let holds = format!("{width} × {height} × {channels} {stored}");
            (json!({ "name": name, "type": stored, "shape": shape }), holds)
        }
    };
    (json["readable_episodes"], json["readable_frames"]) = (json!(episodes), json!(frames));
    (json, [name.clone(), holds, format!("{frames} of {} frames can be read", dataset.frames())])
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `most` items under a heading, or nothing if there are none.
fn list(noun: &str, items: &[impl std::fmt::Display], most: usize) -> String {
    let lines: String = items.iter().take(most).map(|item| format!("  {item}\n")).collect();
    match items.len() {
        0 => String::new(),
        all if all <= most => format!("{}:\n{lines}", counted(all, noun)),
        all => format!("{}:\n{lines}  and {} more, which --json lists\n", counted(all, noun), all - most),
    }
}
