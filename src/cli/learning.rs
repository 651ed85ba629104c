//! The loop of reinforcement learning and of distillation, with its log and its checkpoints.

use indexmap::IndexMap;
use miette::{IntoDiagnostic, Result, WrapErr, miette};
use rollcage_contract::VecEnv;
use rollcage_envs::Task;
use rollcage_policies::{DistillConfig, Iteration, OffPolicy, Ppo, PpoConfig, Ranks, Trainer};
use serde_json::{Value, json};

use super::journal::{Journal, spent_figures};
use super::progress::Progress;
use super::signals::Signals;
use super::trained::Trained;
use super::view::Feed;
use super::{Devices, tell, versioned, warn};
use crate::Scenario;
use crate::files::write_json;
use crate::run::Run;

/// Makes the worlds and the trainer, after checking that all of it fits in memory. With a teacher, it distils.
pub(super) fn prepare(
    scenario: &Scenario,
    start: Option<&Trained>,
    teacher: Option<(&DistillConfig, &Trained)>,
    devices: &Devices,
) -> Result<(Task, Box<dyn Trainer>)> {
    let (model, settings) = (scenario.model(), &scenario.settings);
    let (table, mut config) =
        teacher.map_or(("train", settings.train.clone()), |(config, _)| ("distill", config.as_training()));
    config.ranks = devices.ranks.clone();
    let (config, worlds, numbers) = (&config, config.worlds, config.own_worlds());
    let checked = config.check(&settings.policy, model.contract().agents);
    checked.map_err(|fault| miette!("{}", fault.to_string().replace("train.", &format!("{table}."))))?;
    // Saving a checkpoint takes two more copies of the worlds' state.
    let own = if devices.worlds.shares_memory(&devices.networks) { model.values_per_world() } else { 0 };
    let each = own.saturating_add(2 * model.plain_values()) as u64;
    let (policy, contract, cpu) = (&settings.policy, model.contract(), &devices.networks);
    let trainer = match config.off_policy {
        Some(_) => OffPolicy::values_needed(config, policy, contract),
        // There it is all in the GPU's memory, which the trainer checks.
        None if devices.worlds.is_cuda() => 0,
        None => Ppo::values_needed(config, policy, contract, model.step_layout(), model.chunk_limit()),
    };
    // The first rank also gathers all the others' for that.
    let gathered =
        if devices.ranks.leads() { 3 * (worlds - numbers.len()) * model.plain_values() } else { 0 };
    let make = || -> std::result::Result<_, rollcage_policies::Error> {
        let held = each.saturating_mul(numbers.len() as u64).saturating_add(gathered as u64);
        devices.networks.check_room(trainer.saturating_add(held))?;
        let mut task = Task::numbered(model, &devices.worlds, numbers.clone(), settings.seed)?;
        let start = start.map(|start| (&start.policy, &start.weights));
        let seed = settings.seed;
        let trainer: Box<dyn Trainer> = match teacher {
            Some((own, teacher)) => {
                let teacher = (own, (&teacher.policy, &teacher.weights));
                Box::new(Ppo::distilling(start, teacher, (policy, &devices.ranks), &mut task, cpu, seed)?)
            }
            None if config.off_policy.is_some() => {
                Box::new(OffPolicy::new(start, config, policy, &mut task, cpu, seed)?)
            }
            None => Box::new(Ppo::starting_from(start, config, policy, &mut task, cpu, seed)?),
        };
        Ok((task, trainer))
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
    trainer: &mut dyn Trainer,
    task: &mut Task,
    (signals, feed, ranks): (&Signals, &Feed, &Ranks),
) -> Result<f64> {
    let mut journal =
        Journal::open((run, scenario), ranks, trainer.iterations(), || trainer.policy().into())?;
    let save = |journal: &mut Journal<'_>, trainer: &dyn Trainer, task: &Task| {
        let state = trainer.join(trainer.save(task).into_diagnostic()?);
        journal.save(trainer.iterations(), trainer.policy().into(), state)
    };
    if config.steps == 0 && ranks.hear(Some(run.checkpoints().is_empty())) {
        return save(&mut journal, trainer, task).map(|()| 0.0);
    }
    if trainer.env_steps() >= config.steps {
        tell(
            "The run has taken all its steps already. To train further, raise them with --set train.steps=N",
        );
        return Ok(journal.earlier_seconds());
    }

    let (mut progress, mut wants_saving) = (Progress::new(trainer.env_steps(), config.steps), false);
    loop {
        let is_last = trainer.env_steps() + config.steps_per_iteration() >= config.steps;
        let iteration = trainer.iterate_before(task, !is_last && !wants_saving).into_diagnostic();
        let iteration = iteration
            .wrap_err_with(|| format!("training stopped in iteration {}", trainer.iterations() + 1))?;
        let values = figures(&iteration, &task.layout().summary_names, config.steps_per_iteration());
        let seconds = journal.append(trainer.iterations(), trainer.env_steps(), values)?;
        feed.offer(&run.folder, trainer, config.steps);
        progress.update(trainer.env_steps(), &iteration);

        // A trainer that has collected ahead takes one more iteration, in which it does not.
        let due = journal.due(signals);
        wants_saving = due.save && !trainer.is_settled();
        if (is_last || due.save) && trainer.is_settled() {
            save(&mut journal, trainer, task)?;
            if is_last || due.stop {
                return Ok(seconds);
            }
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
    values.extend(spent_figures(&iteration.spent));
    let traffic = [("messages", iteration.traffic.messages), ("sent_bytes", iteration.traffic.bytes)];
    let traffic = traffic.into_iter().filter(|(_, count)| *count > 0);
    values.extend(traffic.map(|(name, count)| (format!("time/{name}"), count as f64)));
    values
}

pub(super) fn save_diverged(run: &Run, task: &Task, ranks: &Ranks) -> Result<()> {
    let own: Vec<Value> = task.diverged().into_diagnostic()?.iter().map(|world| json!(world)).collect();
    let diverged = ranks.all(own).concat();
    if diverged.is_empty() || !ranks.leads() {
        return Ok(());
    }
    let (path, times) =
        (run.diverged_file(), diverged.iter().filter_map(|world| world["count"].as_u64()).sum::<u64>());
    warn(format!(
        "physics diverged {times} times, in {} worlds; their last states are in {}",
        diverged.len(),
        path.display()
    ));
    write_json(&path, &versioned(&json!({ "worlds": diverged })))
}
