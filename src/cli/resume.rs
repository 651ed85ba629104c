//! Deciding whether a run can go on with the settings that are now asked for.

use std::path::Path;

use miette::{IntoDiagnostic, Result, WrapErr, miette};
use rollcage_contract::settings::differences;
use rollcage_envs::{Task, Terms};
use rollcage_kernels::Snapshot;
use rollcage_policies::Trainer;
use serde::Deserialize;

use super::{Target, tell};
use crate::Scenario;
use crate::run::{Checkpoint, Copies, Run};
use crate::scenario::STAGES;

/// The settings that the saved state was made for, or that act only when training begins.
const FIXED: [&str; 25] = [
    "seed",
    "train.worlds",
    "train.normalize_returns",
    "policy.actor",
    "policy.critic",
    "policy.activation",
    "policy.distribution",
    "policy.initial_std",
    "policy.normalize_observations",
    "policy.vision",
    "policy.encoder",
    "policy.attention",
    "policy.memory",
    "policy.head",
    "policy.vla",
    "lerobot",
    "policy.language",
    "policy.value_bins",
    "train.groups",
    "train.curiosity",
    "train.flow.method",
    "train.flow.network",
    "train.off_policy.method",
    "train.off_policy.capacity",
    "train.off_policy.residual",
];

/// What a replay buffer's rewards and ends were worked out from.
const REPLAYED: [&str; 5] = ["rewards", "image_rewards", "terminations", "define", "episode.success"];

/// How a run was last trained.
pub(super) struct Earlier {
    pub(super) scenario: Scenario,
    pub(super) target: Target,
}

impl Earlier {
    pub(super) fn find(folder: &Path, terms: &Terms) -> Result<Option<Self>> {
        if !Run::is_at(folder) {
            tell("There is no run to resume yet, so training starts from the beginning.");
            return Ok(None);
        }
        let (run, _) = Run::open(folder)?;
        if !run.scenario_file().exists() {
            return Ok(None);
        }
        let target =
            run.starts()?.last().map_or(Ok(Target::default()), |start| Target::deserialize(&start["target"]));
        let target = target
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot read the device of {}", folder.display()))?;
        Ok(Some(Self { scenario: Scenario::load(run.scenario_file(), &[], terms)?, target }))
    }

    /// Fails if `scenario` changes what the stages before fine-tuning depend on.
    pub(super) fn check_stages(&self, run: &Run, scenario: &Scenario) -> Result<()> {
        if !self.scenario.settings.has_stages() && !scenario.settings.has_stages() {
            return Ok(());
        }
        let are_done = run.start_file().exists() || !run.checkpoints().is_empty();
        let is_free = |key: &str| match are_done {
            true => !is_within(key, &STAGES) && !is_within(key, &["seed"]),
            false => is_within(key, &["train", "image_rewards", "eval", "splits", "checkpoints"]),
        };
        let changes = differences(&self.scenario.resolved(), &scenario.resolved()).into_iter();
        let obstacles: Vec<String> = changes
            .filter(|(key, _)| !is_free(key))
            .map(|(key, change)| format!("{key}: {change}"))
            .collect();
        if obstacles.is_empty() { Ok(()) } else { Err(refusal(run, &obstacles, "start a new run")) }
    }

    /// Takes up the run's newest checkpoint, if it has one. Returns the settings that `scenario` changes.
    pub(super) fn restore(
        &self,
        run: &Run,
        scenario: &Scenario,
        trainer: &mut dyn Trainer,
        task: &mut Task,
    ) -> Result<Vec<String>> {
        let folder = run.folder.display();
        let Some(path) = run.checkpoints().pop() else {
            if run.was_saved()? {
                return Err(miette!(
                    help = "put one back, or start a new run",
                    "the checkpoints of {folder} are gone"
                ));
            }
            tell("There is no checkpoint yet, so training starts from the beginning.");
            return Ok(Vec::new());
        };
        let checkpoint = Checkpoint::read(&path)?;
        let mut changes = differences(&self.scenario.resolved(), &scenario.resolved());
        let earlier = Copies::of(&self.scenario)?;
        changes.extend(
            run.copies.changed(&earlier).map(|path| (path.clone(), "the file has changed".to_owned())),
        );
        let lines = |wanted: &dyn Fn(&str) -> bool| -> Vec<String> {
            changes
                .iter()
                .filter(|(key, _)| wanted(key))
                .map(|(key, change)| format!("{key}: {change}"))
                .collect()
        };
        let refuse = |obstacles: &[String], cure: &str| Err(refusal(run, obstacles, cure));
        let mut obstacles = lines(&|key| {
            let is_replayed = scenario.settings.train.off_policy.is_some() && is_within(key, &REPLAYED);
            is_within(key, &FIXED) || key == "train.off_policy" || is_replayed
        });
        obstacles.extend(checkpoint.policy.differences(scenario.model().contract()));
        if !obstacles.is_empty() {
            return refuse(&obstacles, "start a new run");
        }
        let state = with_usable_worlds(
            trainer.cut(checkpoint.state),
            trainer.save(task).into_diagnostic()?.part("env"),
        );
        trainer
            .restore(task, &state)
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot resume from {}", path.display()))?;

        let all = lines(&|_| true);
        if trainer.env_steps() >= scenario.settings.train.steps && !all.is_empty() {
            return refuse(
                &all,
                &format!("it has taken {} steps, so raise `train.steps` above that", trainer.env_steps()),
            );
        }
        if !lines(&|key| ["train.learning_rate", "train.schedule"].contains(&key)).is_empty() {
            trainer.set_learning_rate(scenario.settings.train.learning_rate);
        }
        tell(&format!("Resuming from {}", path.display()));
        all.iter().for_each(|line| tell(&format!("  {line}")));
        Ok(all)
    }
}

/// Whether a key is one of these, or in a table that is.
fn is_within(key: &str, tables: &[&str]) -> bool {
    tables
        .iter()
        .filter_map(|table| key.strip_prefix(table))
        .any(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn refusal(run: &Run, obstacles: &[String], cure: &str) -> miette::Report {
    let folder = run.folder.display();
    let help = format!("{cure}, or go on with its own settings: rollcage train {folder} --resume");
    miette!(help = help, "{folder} cannot be resumed with these changes:\n  {}", obstacles.join("\n  "))
}

/// A reward, metric or randomised parameter that is new has no saved state, so `fresh` worlds stand in.
fn with_usable_worlds(mut state: Snapshot, fresh: Snapshot) -> Snapshot {
    let shapes = |state: &Snapshot| -> Vec<(String, Vec<usize>)> {
        state.iter().map(|(name, tensor)| (name.to_owned(), tensor.shape.clone())).collect()
    };
    if shapes(&state.part("env")) != shapes(&fresh) {
        tell("The worlds' state has other fields than the saved one, so their episodes start again.");
        state.nest("env", fresh);
    }
    state
}
