//! `rollcage init`.

mod stance;
mod walk;

use std::path::{Component, Path, PathBuf};

use miette::{IntoDiagnostic, Result, miette};
use rollcage_contract::settings::Invalid;
use rollcage_envs::Terms;
use serde_json::json;

use super::{Options, Outcome};
use crate::advice::refusal;
use crate::files::{failure, write_whole};
use crate::scenario::Subject;
use crate::scenario::shipped::{self, SCENARIOS};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The shipped scenario or model to copy; without it, they are listed
    name: Option<String>,
    /// The scenario's file, or a folder to put it in; models go beside it [default: NAME.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write a scenario for your own robot's MJCF, URDF or xacro file
    #[arg(long, value_name = "FILE", requires = "task", conflicts_with = "name")]
    robot: Option<PathBuf>,
    /// What that robot is to learn
    #[arg(long, requires = "robot")]
    task: Option<Task>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Task {
    /// A quadruped follows a commanded velocity
    Walk,
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    options.refuse_targets("init").and(options.refuse_seed("init"))?;
    if let (Some(robot), Some(Task::Walk)) = (&arguments.robot, arguments.task) {
        return walk::write(robot, arguments.out.as_deref(), options, terms);
    }
    options.refuse_overrides("init")?;
    let Some(name) = arguments.name.as_deref().map(|name| name.trim_end_matches(".toml")) else {
        return if arguments.out.is_some() {
            Err(miette!("name the scenario to copy; `rollcage init` lists them"))
        } else {
            Ok(list())
        };
    };
    let text = shipped::find(SCENARIOS, name);
    if text.is_none() && shipped::model(name).is_none() {
        let mut known: Vec<&str> =
            shipped::names(SCENARIOS).chain(shipped::models().map(|model| model.0)).collect();
        // A name that has the very word is likelier meant than one that is a letter off.
        let has_word = |known: &&str| known.split('-').any(|word| word == name);
        if known.iter().any(has_word) {
            known.retain(has_word);
        }
        return Err(refusal(Invalid::unknown("", "scenario", name, known)));
    }

    let (mut files, out) = (Vec::new(), arguments.out.clone().unwrap_or_default());
    let mut folder = out.clone();
    if let Some(text) = text {
        let path =
            if arguments.out.is_some() && !out.is_dir() { out } else { out.join(format!("{name}.toml")) };
        folder = path.parent().unwrap_or(&folder).to_owned();
        files.push((path, text.as_bytes().to_vec()));
    }
    let subject = Subject::shipped(name)?;
    for (path, source) in subject.scene().iter().flat_map(|scene| &scene.files) {
        let content = source.read(path).into_diagnostic()?.into_owned();
        files.push((folder.join(within_shipped(path)), content));
    }

    // Scenarios share models, so one that is there already, unchanged, is no obstacle.
    let is_there =
        |(path, content): &(PathBuf, Vec<u8>)| std::fs::read(path).is_ok_and(|old| old == *content);
    let new: Vec<_> = files
        .iter()
        .enumerate()
        .filter(|(at, file)| *at == 0 || !is_there(file))
        .map(|(_, file)| file)
        .collect();
    if let Some((path, _)) = new.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(miette!(help = "choose another place with --out", "{} exists already", path.display()));
    }
    for (path, content) in new.iter().rev() {
        path.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .map_err(|error| failure("make the folder of", path, &error))?;
        write_whole(path, content)?;
    }
    let names: Vec<_> = files.iter().map(|(path, _)| path.to_string_lossy()).collect();
    let next = if text.is_some() { "train" } else { "inspect" };
    let text = format!("Wrote {}. Edit it, then: rollcage {next} {}", names.join(", "), names[0]);
    Ok(Outcome::new(json!({ "file": names[0], "files": names }), text))
}

/// A shipped file's path from the folder of them all.
fn within_shipped(path: &Path) -> PathBuf {
    path.components().skip(1).fold(PathBuf::new(), |mut within, part| {
        if part == Component::ParentDir {
            _ = within.pop()
        } else {
            within.push(part)
        }
        within
    })
}

/// Each scenario's first line says what it is.
fn list() -> Outcome {
    let about = |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("# ");
    let lines: String =
        SCENARIOS.iter().map(|(name, text)| format!("  {name:<20} {}\n", about(text))).collect();
    let scenarios: Vec<_> =
        SCENARIOS.iter().map(|(name, text)| json!({ "name": name, "about": about(text) })).collect();
    let models: Vec<&str> = shipped::models().map(|model| model.0).collect();
    Outcome::new(
        json!({ "scenarios": scenarios, "models": models }),
        format!(
            "Shipped scenarios:\n{lines}Shipped models: {}\nTo copy one: rollcage init NAME",
            models.join(", ")
        ),
    )
}
