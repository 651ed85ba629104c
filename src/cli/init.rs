//! `rollcage init`.

use std::path::PathBuf;

use miette::{Result, miette};
use rollcage_contract::settings::Invalid;
use serde_json::json;

use super::{Options, Outcome};
use crate::files::{failure, write_whole};
use crate::scenario::shipped::{self, SCENARIOS};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The shipped scenario to copy; without it, they are listed
    name: Option<String>,
    /// The file to write, or a folder to put it in [default: NAME.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, options: &Options) -> Result<Outcome> {
    options.refuse_overrides("init")?;
    let Some(name) = arguments.name.as_deref().map(|name| name.trim_end_matches(".toml")) else {
        return if arguments.out.is_some() {
            Err(miette!("name the scenario to copy; `rollcage init` lists them"))
        } else {
            Ok(list())
        };
    };
    let text = shipped::find(SCENARIOS, name).ok_or_else(|| {
        let fault = Invalid::unknown("", "scenario", name, shipped::names(SCENARIOS));
        miette!(help = fault.help.clone().unwrap_or_default(), "{fault}")
    })?;

    let path = match &arguments.out {
        Some(file) if !file.is_dir() => file.clone(),
        folder => folder.clone().unwrap_or_default().join(format!("{name}.toml")),
    };
    if path.symlink_metadata().is_ok() {
        return Err(miette!(help = "choose another file with --out", "{} exists already", path.display()));
    }
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .map_err(|error| failure("make the folder of", &path, &error))?;
    write_whole(&path, text.as_bytes())?;
    let text = format!("Wrote {0}. Edit it, then: rollcage train {0}", path.display());
    Ok(Outcome::new(json!({ "file": path.to_string_lossy() }), text))
}

/// Each scenario's first line says what it is.
fn list() -> Outcome {
    let about = |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("# ");
    let lines: String =
        SCENARIOS.iter().map(|(name, text)| format!("  {name:<20} {}\n", about(text))).collect();
    let scenarios: Vec<_> =
        SCENARIOS.iter().map(|(name, text)| json!({ "name": name, "about": about(text) })).collect();
    Outcome::new(
        json!({ "scenarios": scenarios }),
        format!("Shipped scenarios:\n{lines}To copy one: rollcage init NAME"),
    )
}
