//! The loop of PPO, GRPO and distillation, with its log and its checkpoints.

use std::time::Instant;

use indexmap::IndexMap;
use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_contract::VecEnv;
use rollcage_envs::Task;
use rollcage_policies::{DistillConfig, Iteration, Ppo, PpoConfig};
use serde_json::json;

use super::eval::Trained;
use super::progress::Progress;
use super::signals::Signals;
use super::view::Feed;
use super::{Devices, tell, versioned};
use crate::Scenario;
use crate::files::write_json;
use crate::run::metrics::{Log, Row};
use crate::run::{Checkpoint, Run};

/// Makes the worlds and the trainer, after checking that all of it fits in memory. With a teacher, it distils.
pub(super) fn prepare(
    scenario: &Scenario,
    start: Option<&Trained>,
    teacher: Option<(&DistillConfig, &Trained)>,
    devices: &Devices,
) -> Result<(Task, Ppo)> {
    let (model, settings) = (scenario.model(), &scenario.settings);
    let (table, config) =
        teacher.map_or(("train", settings.train.clone()), |(config, _)| ("distill", config.as_training()));
    let (config, worlds) = (&config, config.worlds);
    // Saving a checkpoint takes two more copies of the worlds' state.
    let own = if devices.worlds.shares_memory(&devices.networks) { model.values_per_world() } else { 0 };
    let each = own.saturating_add(2 * model.plain_values()) as u64;
    let trainer = Ppo::values_needed(
        config,
        &settings.policy,
        model.contract(),
        model.step_layout(),
        model.chunk_limit(),
    );
    let make = || -> std::result::Result<_, rollcage_policies::Error> {
        devices.networks.check_room(trainer.saturating_add(each.saturating_mul(worlds as u64)))?;
        let mut task = Task::new(model, &devices.worlds, worlds, settings.seed)?;
        let start = start.map(|start| (&start.policy, &start.weights));
        let (policy, cpu) = (&settings.policy, &devices.networks);
        let trainer = match teacher {
            Some((own, teacher)) => Ppo::distilling(
                start,
                (own, (&teacher.policy, &teacher.weights)),
                policy,
                &mut task,
                cpu,
                settings.seed,
            ),
            None => Ppo::starting_from(start, config, policy, &mut task, cpu, settings.seed),
        };
        Ok((task, trainer?))
    };
    make().into_diagnostic().wrap_err_with(|| {
        let cameras = model.cameras().into_iter();
        let cameras: String = cameras
            .map(|camera| format!(", `cameras.{}.resolution` = {:?}", camera.name, camera.resolution))
            .collect();
        format!(
            "cannot train with `{table}.worlds` = {worlds}{cameras} and `{table}.horizon` = {}",
            config.horizon
        )
    })
}

/// Iterates until the steps are done or a signal comes, and saves. Returns the run's training time.
pub(super) fn train(
    run: &Run,
    (scenario, config): (&Scenario, &PpoConfig),
    trainer: &mut Ppo,
    task: &mut Task,
    (signals, feed): (&Signals, &Feed),
) -> Result<f64> {
    let settings = &scenario.settings;
    let mut log = Log::open(&run.folder, trainer.iterations())?;
    if log.damaged_lines > 0 {
        tell(&format!("warning: {} damaged lines were dropped from the log", log.damaged_lines));
    }
    let save = |trainer: &Ppo, task: &Task| {
        let checkpoint =
            Checkpoint { policy: trainer.policy().0, state: trainer.save(task).into_diagnostic()? };
        run.save(trainer.iterations(), &checkpoint, scenario)
    };
    if config.steps == 0 && run.checkpoints().is_empty() {
        return save(trainer, task).map(|()| 0.0);
    }
    if trainer.env_steps() >= config.steps {
        tell(
            "The run has taken all its steps already. To train further, raise them with --set train.steps=N",
        );
        return Ok(log.earlier_seconds);
    }

    let mut progress = Progress::new(trainer.env_steps(), config.steps);
    let (started, mut saved) = (Instant::now(), Instant::now());
    loop {
        let iteration = trainer.iterate(task).into_diagnostic();
        let iteration = iteration
            .wrap_err_with(|| format!("training stopped in iteration {}", trainer.iterations() + 1))?;
        let seconds = log.earlier_seconds + started.elapsed().as_secs_f64();
        let values = figures(&iteration, &task.layout().summary_names, config.steps_per_iteration());
        log.append(&Row::new(trainer.iterations(), trainer.env_steps(), seconds, values))?;
        feed.offer(&run.folder, trainer, config.steps);
        progress.update(trainer.env_steps(), &iteration);

        let is_last = trainer.env_steps() >= config.steps || signals.exit_code().is_some();
        if is_last || saved.elapsed().as_secs_f64() >= settings.checkpoints.every {
            log.sync()?;
            save(trainer, task)?;
            saved = Instant::now();
        }
        if is_last {
            return Ok(seconds);
        }
    }
}

fn figures(iteration: &Iteration, summary_names: &[String], steps: u64) -> IndexMap<String, f64> {
    let grouped = |name: &String| if name.contains('/') { name.clone() } else { format!("episode/{name}") };
    let mut values: IndexMap<String, f64> =
        summary_names.iter().map(grouped).zip(iteration.summary.iter().copied()).collect();
    values.insert("episode/count".to_owned(), iteration.episodes as f64);
    values.extend(iteration.statistics.iter().map(|(name, value)| (format!("train/{name}"), *value)));
    let [rollout, update] = iteration.times.map(|time| time.as_secs_f64());
    let times = [
        ("steps_per_s", steps as f64 / (rollout + update)),
        ("rollout_seconds", rollout),
        ("update_seconds", update),
    ];
    values.extend(times.map(|(name, value)| (format!("time/{name}"), value)));
    values
}

pub(super) fn save_diverged(run: &Run, task: &Task) -> Result<()> {
    let diverged = task.diverged().into_diagnostic()?;
    if diverged.is_empty() {
        return Ok(());
    }
    let (path, times) =
        (run.diverged_file(), diverged.iter().map(|world| u64::from(world.count)).sum::<u64>());
    tell(&format!(
        "warning: physics diverged {times} times, in {} worlds; their last states are in {}",
        diverged.len(),
        path.display()
    ));
    write_json(&path, &versioned(&json!({ "worlds": diverged })))
}
