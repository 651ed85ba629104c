//! `rollcage eval`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::{Result, bail};
use rollcage_envs::{TaskModel, Terms};
use rollcage_policies::Evaluation;
use serde_json::{Value, json};

use super::scoring::{Engine, describe, score, summarise};
use super::trained::Trained;
use super::{Devices, Options, Outcome, drive, episodes, film, shards, sweep};
use crate::Scenario;
use crate::files::{extension, refuse_to_replace};
use crate::report::{Summary, figure};
use crate::scenario::EvalConfig;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A run's folder, or one of its checkpoints; with --expert, also a scenario
    pub(super) run: PathBuf,
    /// Evaluate the scenario's expert, such as a car's rule-based driver, instead of a policy
    #[arg(long)]
    expert: bool,
    /// How many episodes [default: the scenario's eval.episodes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    episodes: Option<u32>,
    /// Evaluate on one of the scenario's splits
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// With rapier, evaluate on both engines and show them side by side
    #[arg(long, default_value = "native")]
    pub(super) engine: Engine,
    /// Evaluate at each value of a setting: robot.mass=0.02,0.03,0.04, or FROM:TO:COUNT
    #[arg(long, value_name = "KEY=VALUES", conflicts_with = "replay")]
    sweep: Option<String>,
    /// Where the sweep's plot goes [default: sweep-KEY.svg]
    #[arg(long, value_name = "SVG", requires = "sweep")]
    pub(super) plot: Option<PathBuf>,
    /// Where to write a row for each episode, as CSV or Parquet
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sweep", "replay"])]
    out: Option<PathBuf>,
    #[command(flatten)]
    pub(super) shards: shards::Arguments,
    #[command(flatten)]
    film: film::Arguments,
}

/// What is evaluated, and how.
pub(super) struct Trial {
    scenario: Scenario,
    model: Arc<TaskModel>,
    /// Without a policy, the expert acts.
    trained: Option<Trained>,
    settings: EvalConfig,
}

impl Trial {
    pub(super) fn open(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Self> {
        let (mut scenario, mut trained) = match arguments.expert {
            false => Trained::open(&arguments.run, options, terms)
                .map(|(scenario, trained)| (scenario, Some(trained)))?,
            true => (options.scenario_or_runs(&arguments.run, terms)?, None),
        };
        if let Some(name) = &arguments.split {
            scenario = scenario.split(name, terms)?;
            trained = trained.map(|trained| trained.set_for(&scenario)).transpose()?;
        }
        let settings = EvalConfig {
            episodes: arguments
                .episodes
                .map_or(scenario.settings.eval.episodes, |episodes| episodes as usize),
            seed: options.seed.unwrap_or(scenario.settings.eval.seed),
            ..scenario.settings.eval
        };
        Ok(Self { model: drive::task(&scenario, arguments.expert)?, scenario, trained, settings })
    }

    fn score_some(&self, devices: &Devices, engine: Engine, numbers: Range<usize>) -> Result<Evaluation> {
        let player = self.trained.as_ref().map(|trained| trained.player(&devices.networks));
        score(
            (&self.scenario, &self.model),
            player,
            (&devices.worlds, engine),
            (numbers, self.settings.seed, &false.into()),
        )
    }

    fn score(&self, devices: &Devices, engine: Engine) -> Result<Evaluation> {
        episodes::among(&devices.ranks, self.settings.episodes, |numbers| {
            self.score_some(devices, engine, numbers)
        })
    }

    /// All that its episodes depend on.
    fn job(&self) -> Value {
        let (policy, files) =
            (self.trained.as_ref().map(|trained| trained.checkpoint().checksum()), self.scenario.files());
        json!({ "scenario": self.scenario.resolved(), "files": shards::checksums(&files), "policy": policy, "seed": self.settings.seed })
    }

    fn in_shards(&self, shards: &shards::Shards<'_>, out: &Path, devices: &Devices) -> Result<Outcome> {
        let work = |shard: &shards::Shard| {
            episodes::write(&shard.path, &self.score_some(devices, Engine::Native, shard.items.clone())?)?;
            Ok(Some(json!({})))
        };
        shards.run(".parquet", work, |all, _| {
            let evaluation = episodes::read(&all.iter().map(|shard| shard.path.clone()).collect::<Vec<_>>())?;
            self.report(&evaluation, Some(out))
        })
    }

    fn report(&self, evaluation: &Evaluation, out: Option<&Path>) -> Result<Outcome> {
        let summary = summarise(evaluation, self.settings.seed);
        let mut outcome = Outcome::new(json!(summary), describe(&summary));
        if let Some(path) = out {
            episodes::write(path, evaluation)?;
            outcome.text += &format!("Each episode's figures are in {}.\n", path.display());
            outcome.json["out"] = path.to_string_lossy().into();
        }
        Ok(outcome)
    }

    pub(super) fn summary(&self, devices: &Devices, engine: Engine) -> Result<Summary> {
        Ok(summarise(&self.score(devices, engine)?, self.settings.seed))
    }
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    if let (None, Some(flag)) = (&arguments.film.video, arguments.film.view.given().next()) {
        bail!("{flag} would do nothing without --video");
    }
    if let Some(sweep) = &arguments.sweep {
        return sweep::run(sweep, arguments, options, terms);
    }
    let trial = Trial::open(arguments, options, terms)?;
    let devices = options.asked_devices()?;
    if arguments.engine == Engine::Rapier {
        if arguments.film.video.is_some() {
            bail!("--video films only the native engine");
        }
        if arguments.film.record.is_some() {
            bail!("--record records only the native engine");
        }
        if arguments.out.is_some() {
            bail!("--out lists only the native engine's episodes");
        }
        let rapier = trial.summary(&devices, Engine::Rapier)?;
        return Ok(side_by_side(&trial.summary(&devices, Engine::Native)?, &rapier));
    }
    let films = arguments.film.video.is_some() || arguments.film.record.is_some();
    if films && (arguments.shards.are_given() || devices.ranks.count() > 1) {
        bail!("--video and --record need one process, without shards");
    }
    if let Some(out) = &arguments.out {
        if !["csv", "parquet"].contains(&extension(out).as_str()) {
            bail!("--out writes a table, so {} should end in .csv or .parquet", out.display());
        }
        refuse_to_replace(out, trial.scenario.files().iter())?;
        if let Some(shards) =
            arguments.shards.open(out, (trial.settings.episodes, "episodes"), || trial.job(), options)?
        {
            return trial.in_shards(&shards, out, &devices);
        }
    }
    arguments.film.check(&trial.settings)?;
    let player = trial.trained.as_ref().map(|trained| trained.player(&devices.networks));
    let score = || trial.score(&devices, Engine::Native);
    let (evaluation, film) = match &arguments.film.video {
        Some(path) => (arguments.film.film(path, (&trial.model, player), &devices, &trial.settings, score))
            .map(|(evaluation, film)| (evaluation, Some(film)))?,
        None => (score()?, None),
    };
    let mut outcome = trial.report(&evaluation, arguments.out.as_deref())?;
    if let Some(film) = film {
        outcome.text += &film::describe(&film);
        outcome.json["video"] = film;
    }
    if let Some(path) = &arguments.film.record {
        let record = arguments.film.record(
            path,
            (&trial.model, player),
            &devices,
            (&evaluation, trial.settings.seed),
        )?;
        outcome.text += &film::describe(&record);
        outcome.json["record"] = record;
    }
    Ok(outcome)
}

fn side_by_side(native: &Summary, rapier: &Summary) -> Outcome {
    let row = |name: &str, cell: &dyn Fn(&Summary) -> String| {
        format!("  {name:<24} {:<26} {}\n", cell(native), cell(rapier))
    };
    let gap = rapier.success_rate - native.success_rate;
    let mut text = format!(
        "On Rapier, success changes by {:+.1} points in the same {} episodes.\n",
        100.0 * gap,
        rapier.episodes
    );
    text += &format!("  {:<24} {:<26} rapier\n", "", "native");
    text += &(row("success (95% interval)", &Summary::success)
        + &row("mean return", &|summary| figure(summary.mean_return)));
    text.extend(native.metrics.keys().map(|name| row(name, &|summary| figure(summary.metrics[name]))));
    let ends = native.ends.keys().filter(|name| native.ends[*name] + rapier.ends[*name] > 0.0);
    text.extend(ends.map(|name| {
        row(&format!("ended by {name}"), &|summary| format!("{:.1}%", 100.0 * summary.ends[name]))
    }));
    let mut json = json!(rapier);
    (json["native"], json["success_gap"]) = (json!(native), gap.into());
    Outcome::new(json, text)
}
