//! `rollcage eval`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use rollcage_envs::{Task, TaskModel, Terms};
use rollcage_kernels::{Device, Snapshot};
use rollcage_policies::{Actor, Evaluation, Policy, Ppo, evaluate};
use serde_json::json;

use super::{Options, Outcome, Target, drive, film, tell};
use crate::Scenario;
use crate::pictures::Player;
use crate::report::{Summary, figure};
use crate::run::{Checkpoint, Run};
use crate::scenario::{EvalConfig, OF_TRAINING, STAGES};

/// Episodes that run side by side, at most. The results do not depend on it.
const WORLDS: usize = 4096;
/// The values that they take together, at most, unless training had more.
const VALUES: usize = 1 << 27;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A run's folder, or one of its checkpoints; with --expert, also a scenario
    run: PathBuf,
    /// Evaluate the scenario's expert, such as a car's rule-based driver, instead of a policy
    #[arg(long)]
    expert: bool,
    /// How many episodes [default: the scenario's eval.episodes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    episodes: Option<u32>,
    /// Evaluate on one of the scenario's splits
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    #[command(flatten)]
    film: film::Arguments,
}

/// A run's policy.
#[derive(Clone)]
pub(super) struct Trained {
    pub(super) policy: Policy,
    pub(super) weights: Snapshot,
}

impl Trained {
    /// Reads a checkpoint, or a run's newest, and the run's scenario.
    pub(super) fn open(path: &Path, options: &Options, terms: &Terms) -> Result<(Scenario, Self)> {
        if let Some(key) = options.overridden().find(|key| [STAGES, OF_TRAINING].as_flattened().contains(key))
        {
            let help = "it acts only in training; --seed picks other start states";
            return Err(miette!(help = help, "--set {key} would do nothing for a trained policy"));
        }
        let (run, trained) = Self::read(path)?;
        let scenario = options.scenario(&run.scenario_file(), terms)?;
        let trained = trained.set_for(&scenario)?;
        Ok((scenario, trained))
    }

    /// Reads a checkpoint, or a run's newest.
    pub(super) fn read(path: &Path) -> Result<(Run, Self)> {
        let (run, named) = Run::open(path)?;
        let path = named
            .or_else(|| run.checkpoints().pop())
            .ok_or_else(|| miette!("{} has no checkpoint yet", run.folder.display()))?;
        let Checkpoint { policy, state } = Checkpoint::read(&path)?;
        super::torch::require(policy.needs_torch())?;
        Ok((run, Self { policy, weights: Ppo::weights_in(&state) }))
    }

    /// The policy as `scenario` asks for it to be evaluated.
    pub(super) fn set_for(mut self, scenario: &Scenario) -> Result<Self> {
        let steps = scenario.settings.eval.denoising_steps;
        steps.map_or(Ok(()), |steps| self.policy.set_denoising_steps(steps)).into_diagnostic()?;
        Ok(self)
    }

    /// A checkpoint with no more than the policy.
    pub(super) fn checkpoint(&self) -> Checkpoint {
        let mut state = Snapshot::default();
        state.nest("actor.network", self.weights.clone());
        Checkpoint { policy: self.policy.clone(), state }
    }

    pub(super) fn player<'a>(&'a self, networks: &'a Device) -> Player<'a> {
        Player { policy: &self.policy, weights: &self.weights, networks }
    }
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    if let (None, Some(flag)) = (&arguments.film.video, arguments.film.view.given().next()) {
        bail!("{flag} would do nothing without --video");
    }
    let path = &arguments.run;
    let (mut scenario, mut trained) = match arguments.expert {
        false => Trained::open(path, options, terms).map(|(scenario, trained)| (scenario, Some(trained)))?,
        true if Run::is_at(path) => (options.scenario(&Run::open(path)?.0.scenario_file(), terms)?, None),
        true => (options.scenario(path, terms)?, None),
    };
    if let Some(name) = &arguments.split {
        scenario = scenario.split(name, terms)?;
        trained = trained.map(|trained| trained.set_for(&scenario)).transpose()?;
    }
    let model = drive::task(&scenario, arguments.expert)?;
    let settings = EvalConfig {
        episodes: arguments.episodes.map_or(scenario.settings.eval.episodes, |episodes| episodes as usize),
        seed: options.seed.unwrap_or(scenario.settings.eval.seed),
        ..scenario.settings.eval
    };
    let devices = options.devices(options.target(Target::default()))?;
    let player = trained.as_ref().map(|trained| trained.player(&devices.networks));
    let score = || score((&scenario, &model), player, &devices.worlds, &settings);
    let (evaluation, film) = match &arguments.film.video {
        Some(path) => (arguments.film.film(path, (&model, player), &devices, &settings, score))
            .map(|(evaluation, film)| (evaluation, Some(film)))?,
        None => (score()?, None),
    };
    let summary = summarise(&evaluation, settings.seed);
    let mut outcome = Outcome::new(json!(summary), describe(&summary));
    if let Some(film) = film {
        outcome.text += &film::describe(&film);
        outcome.json["video"] = film;
    }
    Ok(outcome)
}

pub(super) fn measure(
    scenario: &Scenario,
    (policy, weights): (&Policy, &Snapshot),
    worlds: &Device,
    networks: &Device,
    settings: &EvalConfig,
) -> Result<Summary> {
    let player = Some(Player { policy, weights, networks });
    Ok(summarise(&score((scenario, scenario.model()), player, worlds, settings)?, settings.seed))
}

/// Without a player, the expert acts.
fn score(
    (scenario, model): (&Scenario, &Arc<TaskModel>),
    player: Option<Player<'_>>,
    worlds: &Device,
    settings: &EvalConfig,
) -> Result<Evaluation> {
    let room = (VALUES / model.values_per_world()).max(scenario.settings.train.worlds);
    let evaluation = player.map_or(worlds, |player| player.networks).install(|| {
        let mut task = Task::new(model, worlds, settings.episodes.min(WORLDS).min(room), settings.seed)?;
        let Some(Player { policy, weights, networks }) = player else {
            return evaluate(&mut task, settings.episodes, |task, _, actions| Ok(task.advise(actions)?));
        };
        let mut actor = Actor::new(policy, weights, &task, networks)?;
        evaluate(&mut task, settings.episodes, |_, step, actions| actor.act(step, actions))
    });
    evaluation.into_diagnostic().wrap_err("cannot evaluate the policy")
}

fn summarise(evaluation: &Evaluation, seed: u64) -> Summary {
    let summary = Summary::new(evaluation, seed);
    if let Some(share) = summary.ends.get("diverged").filter(|share| **share > 0.0) {
        let count = (share * summary.episodes as f64).round();
        tell(&format!(
            "warning: physics diverged in {count} episodes; they count as failures, and are left out of the metrics"
        ));
    }
    summary
}

pub(super) fn describe(summary: &Summary) -> String {
    let [low, high] = summary.success_interval.map(|bound| 100.0 * bound);
    let mut text = format!(
        "Success in {:.1}% of {} episodes (95% interval {low:.1}% to {high:.1}%), with a mean return of {}.\n",
        100.0 * summary.success_rate,
        summary.episodes,
        figure(summary.mean_return),
    );
    let ends = summary
        .ends
        .iter()
        .filter(|end| *end.1 > 0.0)
        .map(|(name, share)| (format!("ended by {name}"), format!("{:.1}%", 100.0 * share)));
    for (name, value) in
        summary.metrics.iter().map(|(name, value)| (name.clone(), figure(*value))).chain(ends)
    {
        text += &format!("  {name:<24} {value}\n");
    }
    text
}
