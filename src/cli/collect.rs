//! `rollcage collect`, and the stage of the same name.

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, bail, miette};
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use serde_json::json;

use super::progress::Bar;
use super::signals::Signals;
use super::{Options, Outcome, Target};
use crate::Scenario;
use crate::demonstrations::{CollectConfig, Recorder};

/// Changes a seed, so that the demonstrations' starts are none of those that an evaluation has.
const DEMONSTRATIONS: u64 = 1 << 63;
/// Collecting stops once the expert has failed this many times, and over twenty times as often as it has succeeded.
const PATIENCE: usize = 200;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A scenario with an [expert]: a file or a shipped scenario's name
    scenario: PathBuf,
    /// The dataset's folder; if collecting has begun there, it goes on
    #[arg(long, value_name = "DATASET")]
    out: PathBuf,
    /// How many successful episodes it is to have [default: the scenario's collect.episodes, or 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    episodes: Option<u32>,
    /// Store colour images as MP4 files, which needs ffmpeg
    #[arg(long)]
    video: bool,
}

/// What a dataset has, and how many of the expert's episodes that took.
pub(super) struct Collected {
    episodes: usize,
    frames: usize,
    attempts: usize,
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    let (signals, mut scenario) = (Signals::catch()?, options.scenario(&arguments.scenario, terms)?);
    if !scenario.model().has_expert() {
        let help = "add a table `expert`; `rollcage init arm-pick` has one to start from";
        return Err(miette!(help = help, "{} has no expert to record", scenario.name()));
    }
    scenario.settings.seed = options.seed.unwrap_or(scenario.settings.seed);
    let mut config = scenario.settings.collect.clone().unwrap_or_default();
    config.episodes = arguments.episodes.map_or(config.episodes, |episodes| episodes as usize);
    config.video |= arguments.video;
    let devices = options.devices(options.target(Target::default()))?;
    let Collected { episodes, frames, attempts } =
        collect(&scenario, &config, &arguments.out, &devices.worlds, &signals)?;

    let (folder, stopped) = (arguments.out.to_string_lossy(), signals.exit_code());
    let mut outcome = Outcome::new(
        json!({ "dataset": folder, "episodes": episodes, "frames": frames, "attempts": attempts, "interrupted": stopped.is_some() }),
        format!(
            "{folder} has {episodes} episodes with {frames} frames, from {attempts} attempts of the expert."
        ),
    );
    if let Some(code) = stopped {
        outcome.text += "\nStopped. The same command goes on from here.";
        outcome.code = code;
    }
    Ok(outcome)
}

/// Adds to the dataset in `folder` until it has its episodes, or a signal comes.
pub(super) fn collect(
    scenario: &Scenario,
    config: &CollectConfig,
    folder: &Path,
    device: &Device,
    signals: &Signals,
) -> Result<Collected> {
    let mut recorder =
        Recorder::new(scenario, device, config.episodes, scenario.settings.seed ^ DEMONSTRATIONS)?;
    let mut writer = recorder.writer(folder, config.video)?;
    let (mut attempts, mut bar) =
        (writer.note()["attempts"].as_u64().unwrap_or(0) as usize, Bar::new(config.episodes as u64));
    while writer.episodes() < config.episodes && signals.exit_code().is_none() {
        let mut episodes = Vec::new();
        for take in device.install(|| recorder.demonstrate(attempts as u32))? {
            if writer.episodes() + episodes.len() < config.episodes {
                attempts += 1;
                episodes.extend(take.succeeded.then_some(take.episode));
            }
        }
        writer.add(&episodes, json!({ "attempts": attempts })).into_diagnostic()?;
        let (successes, failures) = (writer.episodes(), attempts - writer.episodes());
        if failures >= PATIENCE && failures > 20 * successes {
            bail!(
                "the expert has succeeded in only {successes} of {attempts} episodes; mend its rules, or lengthen `episode.duration`"
            );
        }
        bar.show(successes as u64, format!("{successes} demonstrations from {attempts} attempts"));
    }
    Ok(Collected { episodes: writer.episodes(), frames: writer.frames(), attempts })
}
