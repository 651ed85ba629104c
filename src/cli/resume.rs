//! Deciding whether a run can go on with the settings that are now asked for.

use miette::{IntoDiagnostic, Result, WrapErr, miette};
use rollcage_contract::settings::differences;
use rollcage_envs::Task;
use rollcage_policies::Ppo;

use super::tell;
use crate::Scenario;
use crate::run::{Checkpoint, Run};

/// The settings that the saved state was made for, or that act only when training begins.
const FIXED: [&str; 9] = [
    "seed",
    "train.worlds",
    "train.normalize_returns",
    "policy.actor",
    "policy.critic",
    "policy.activation",
    "policy.distribution",
    "policy.initial_std",
    "policy.normalize_observations",
];

/// Takes up the run's newest checkpoint, if it has one. `earlier` is the scenario that it was trained with.
pub(super) fn restore(
    run: &Run,
    earlier: &Scenario,
    scenario: &Scenario,
    trainer: &mut Ppo,
    task: &mut Task,
) -> Result<()> {
    let Some(path) = run.checkpoints().pop() else {
        tell("There is no checkpoint yet, so training starts from the beginning.");
        return Ok(());
    };
    let checkpoint = Checkpoint::read(&path)?;
    let changes = differences(&earlier.resolved(), &scenario.resolved());
    let is_changed = |key: &str| changes.iter().any(|change| change.0 == key);

    let fixed = changes.iter().filter(|(key, _)| FIXED.contains(&key.as_str()));
    let mut obstacles: Vec<String> = fixed.map(|(key, change)| format!("{key}: {change}")).collect();
    obstacles.extend(checkpoint.policy.contract.differences(scenario.model().contract()));
    if !obstacles.is_empty() {
        let help = format!(
            "start a new run, or go on with its own settings: rollcage train {} --resume",
            run.folder.display()
        );
        return Err(miette!(
            help = help,
            "{} cannot be resumed with these changes:\n  {}",
            run.folder.display(),
            obstacles.join("\n  ")
        ));
    }

    // A reward, metric or randomised parameter that is new has no saved state, so episodes start again.
    let mut state = checkpoint.state;
    let fresh = trainer.save(task).into_diagnostic()?.part("env");
    let shapes = |state: &rollcage_kernels::Snapshot| -> Vec<(String, Vec<usize>)> {
        state.iter().map(|(name, tensor)| (name.to_owned(), tensor.shape.clone())).collect()
    };
    if shapes(&state.part("env")) != shapes(&fresh) {
        tell("The worlds' state has other fields than the saved one, so their episodes start again.");
        state.nest("env", fresh);
    }
    trainer
        .restore(task, &state)
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot resume from {}", path.display()))?;
    if is_changed("train.learning_rate") || is_changed("train.schedule") {
        trainer.set_learning_rate(scenario.settings.train.learning_rate);
    }
    tell(&format!("Resuming from {}", path.display()));
    changes.iter().for_each(|(key, change)| tell(&format!("  {key}: {change}")));
    Ok(())
}
