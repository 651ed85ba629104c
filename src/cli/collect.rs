//! `rollcage collect`, and the stage of the same name.

use std::ops::Range;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, bail, miette};
use rollcage_dataset::{Dataset, Writer};
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use rollcage_policies::part;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::progress::Bar;
use super::shards::{self, Shard, Shards};
use super::signals::Signals;
use super::{Devices, Options, Outcome};
use crate::Scenario;
use crate::demonstrations::{CollectConfig, Recorder, append};

/// Changes a seed, so that the demonstrations' starts are none of those that an evaluation has.
const DEMONSTRATIONS: u64 = 1 << 63;
/// Collecting stops once the expert has failed this many times, and over twenty times as often as it has succeeded.
const PATIENCE: usize = 200;
/// Shards share the starts below this number, and their merged dataset goes on from it. A dataset's `f32` holds twice
/// as many exactly.
const SHARDED: usize = 1 << 23;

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
    #[command(flatten)]
    pub(super) shards: shards::Arguments,
}

/// What a dataset has, and how many of the expert's episodes that took.
#[derive(Serialize, Deserialize)]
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
    let devices = options.asked_devices()?;
    let (out, device) = (&arguments.out, &devices.worlds);
    let job = || {
        let files = shards::checksums(&scenario.files());
        json!({ "scenario": scenario.resolved(), "files": files, "video": config.video })
    };
    let mut outcome = match arguments.shards.open(out, (config.episodes, "episodes"), job, options)? {
        Some(shards) => in_shards(&shards, (&scenario, &config), out, &devices, &signals)?,
        None => collect(&scenario, &config, (out, None), device, &signals)?.outcome(out),
    };
    let stopped = signals.agreed(&devices.ranks);
    outcome.json["interrupted"] = stopped.is_some().into();
    if let Some(code) = stopped {
        outcome.text += "\nStopped. The same command goes on from here.";
        outcome.code = code;
    }
    Ok(outcome)
}

impl Collected {
    fn of(writer: &Writer) -> Self {
        let attempts = writer.note()["attempts"].as_u64().unwrap_or(0) as usize;
        Self { episodes: writer.episodes(), frames: writer.frames(), attempts }
    }

    fn outcome(&self, folder: &Path) -> Outcome {
        let (Self { episodes, frames, attempts }, folder) = (self, folder.to_string_lossy());
        Outcome::new(
            json!({ "dataset": folder, "episodes": episodes, "frames": frames, "attempts": attempts }),
            format!(
                "{folder} has {episodes} episodes with {frames} frames, from {attempts} attempts of the expert."
            ),
        )
    }
}

/// Each shard is a dataset, with its part of the episodes and of the starts.
fn in_shards(
    shards: &Shards<'_>,
    (scenario, config): (&Scenario, &CollectConfig),
    out: &Path,
    Devices { worlds: device, ranks, .. }: &Devices,
    signals: &Signals,
) -> Result<Outcome> {
    let taken = || {
        miette!(
            help = "choose another --out",
            "{} has episodes that are not from these shards",
            out.display()
        )
    };
    let seed = scenario.settings.seed ^ DEMONSTRATIONS;
    let open = || Recorder::new(scenario, device, 1, seed)?.writer(out, config.video);
    if Dataset::is_at(out) && !shards.have_begun() {
        // The shards may have been removed since they were merged.
        let whole = ranks.lead(|| {
            let writer = open()?;
            let is_whole = writer.note()["first"] == SHARDED && writer.episodes() >= config.episodes;
            is_whole.then(|| Collected::of(&writer)).ok_or_else(taken)
        })?;
        return Ok(whole.outcome(out));
    }
    let work = |shard: &Shard| {
        let config = CollectConfig { episodes: shard.items.len(), ..config.clone() };
        let starts = part(SHARDED, 1, shard.number, shards.count());
        let collected = collect(scenario, &config, (&shard.path, Some(starts)), device, signals)?;
        Ok((collected.episodes >= config.episodes).then(|| json!(collected)))
    };
    shards.run("", work, |all, results| {
        let attempts = results.iter().filter_map(|result| result["attempts"].as_u64()).sum::<u64>() as usize;
        let mut writer = open()?;
        if writer.episodes() > 0 && writer.note()["first"] != SHARDED {
            return Err(taken());
        }
        let note = json!({ "attempts": attempts, "first": SHARDED });
        for shard in all {
            // A merge that was cut short goes on where it was.
            let left = writer.episodes().saturating_sub(shard.items.start)..shard.items.len();
            append(&mut writer, &shard.path, left, &note)?;
        }
        Ok(Collected::of(&writer).outcome(out))
    })
}

/// Adds to the dataset in `folder` until it has its episodes, or a signal comes. A shard has `starts` of its own.
pub(super) fn collect(
    scenario: &Scenario,
    config: &CollectConfig,
    (folder, starts): (&Path, Option<Range<usize>>),
    device: &Device,
    signals: &Signals,
) -> Result<Collected> {
    let mut recorder =
        Recorder::new(scenario, device, config.episodes, scenario.settings.seed ^ DEMONSTRATIONS)?;
    let mut writer = recorder.writer(folder, config.video)?;
    let (mut attempts, mut bar) = (Collected::of(&writer).attempts, Bar::new(config.episodes as u64));
    let starts = starts.unwrap_or(writer.note()["first"].as_u64().unwrap_or(0) as usize..usize::MAX);
    while writer.episodes() < config.episodes && signals.exit_code().is_none() {
        let mut episodes = Vec::new();
        for take in device.install(|| recorder.demonstrate((starts.start + attempts) as u32))? {
            if writer.episodes() + episodes.len() < config.episodes {
                attempts += 1;
                episodes.extend(take.succeeded.then_some(take.episode));
            }
        }
        if attempts > starts.len() {
            bail!(
                "the expert needs more than the {} attempts that a shard has; collect fewer episodes at a time",
                starts.len()
            );
        }
        writer.add(&episodes, json!({ "attempts": attempts, "first": starts.start })).into_diagnostic()?;
        let (successes, failures) = (writer.episodes(), attempts - writer.episodes());
        if failures >= PATIENCE && failures > 20 * successes {
            bail!(
                "the expert has succeeded in only {successes} of {attempts} episodes; mend its rules, or lengthen `episode.duration`"
            );
        }
        bar.show(successes as u64, format!("{successes} demonstrations from {attempts} attempts"));
    }
    Ok(Collected::of(&writer))
}
