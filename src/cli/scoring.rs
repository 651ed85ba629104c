//! Running an evaluation's episodes, and saying what came of them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_envs::{Task, TaskModel};
use rollcage_kernels::Device;
use rollcage_policies::{Actor, Evaluation, evaluate_some};
use rollcage_sim2real::rapier;

use super::trained::Trained;
use super::{Devices, episodes, warn};
use crate::Scenario;
use crate::pictures::Player;
use crate::report::{Summary, figure};
use crate::scenario::EvalConfig;

/// Episodes that run side by side, at most. The results do not depend on it.
const WORLDS: usize = 4096;
/// The same on Rapier, where each world is a whole scene.
const RAPIER_WORLDS: usize = 256;
/// The values that they take together, at most, unless training had more.
const VALUES: usize = 1 << 27;

/// What moves the bodies.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Engine {
    Native,
    Rapier,
}

/// Evaluates a policy as its scenario says.
pub(super) fn measure(scenario: &Scenario, trained: &Trained, devices: &Devices) -> Result<Summary> {
    let (&EvalConfig { episodes, seed, .. }, player) =
        (&scenario.settings.eval, Some(trained.player(&devices.networks)));
    let score = |numbers| {
        score(
            (scenario, scenario.model()),
            player,
            (&devices.worlds, Engine::Native),
            (numbers, seed, &false.into()),
        )
    };
    Ok(summarise(&episodes::among(&devices.ranks, episodes, score)?, seed))
}

/// Runs the episodes of these numbers. Without a player, the expert acts.
pub(super) fn score(
    (scenario, model): (&Scenario, &Arc<TaskModel>),
    player: Option<Player<'_>>,
    (worlds, engine): (&Device, Engine),
    (numbers, seed, is_cancelled): (Range<usize>, u64, &AtomicBool),
) -> Result<Evaluation> {
    let room = (VALUES / model.values_per_world()).max(scenario.settings.train.worlds);
    let count = numbers.len().min(WORLDS).min(room);
    let evaluation = player.map_or(worlds, |player| player.networks).install(|| {
        let mut task = match engine {
            Engine::Native => Task::new(model, worlds, count, seed)?,
            Engine::Rapier => rapier::task(model, worlds, count.min(RAPIER_WORLDS), seed)?,
        };
        let Some(Player { policy, weights, networks }) = player else {
            return Ok(evaluate_some(&mut task, numbers, |task, _, actions| Ok(task.advise(actions)?))?);
        };
        let mut actor = Actor::new(policy, weights, &task, networks)?;
        Ok::<_, rollcage_sim2real::Error>(evaluate_some(&mut task, numbers, |_, step, actions| {
            if is_cancelled.load(Ordering::Relaxed) {
                return Err(rollcage_policies::Error::Unsupported("it was cancelled".to_owned()));
            }
            actor.act(step, actions)
        })?)
    });
    evaluation.into_diagnostic().wrap_err("cannot evaluate the policy")
}

pub(super) fn summarise(evaluation: &Evaluation, seed: u64) -> Summary {
    let summary = Summary::new(evaluation, seed);
    if let Some(share) = summary.ends.get("diverged").filter(|share| **share > 0.0) {
        let count = (share * summary.episodes as f64).round();
        warn(format!(
            "physics diverged in {count} episodes; they count as failures, and are left out of the metrics"
        ));
    }
    summary
}

pub(super) fn describe(summary: &Summary) -> String {
    let [low, high] = summary.success_interval.map(|bound| 100.0 * bound);
    let text = format!(
        "Success in {:.1}% of {} episodes (95% interval {low:.1}% to {high:.1}%), with a mean return of {}.\n",
        100.0 * summary.success_rate,
        summary.episodes,
        figure(summary.mean_return),
    );
    text + &figures(summary)
}

/// The metrics and the ends, a line each.
pub(super) fn figures(summary: &Summary) -> String {
    let mut text = String::new();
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
