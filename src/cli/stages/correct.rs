//! Running a policy, and having the expert take over in the states that it reached.

use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_contract::{Start, StepLayout, VecEnv};
use rollcage_envs::Task;
use rollcage_kernels::Snapshot;
use rollcage_policies::Actor;
use serde_json::json;

use super::Stages;
use crate::cli::progress::Bar;
use crate::cli::trained::Trained;
use crate::demonstrations::{CorrectConfig, Method, Recorder, Take};

/// Changes a seed, so that the corrected episodes are none of the demonstrations, and none that an evaluation has.
const CORRECTIONS: u64 = 3 << 62;

/// One episode of the policy in each world.
struct Played {
    /// The worlds before each call of the policy.
    states: Vec<Snapshot>,
    /// For each world: how many calls its episode took, and whether it succeeded.
    endings: Vec<(usize, bool)>,
}

fn play(task: &mut Task, actor: &mut Actor, first: u32) -> rollcage_policies::Result<Played> {
    let ((mut actions, mut step), layout, worlds) = (task.buffers()?, task.layout().clone(), task.worlds());
    task.reset(&(first..).take(worlds).map(Start::Numbered).collect::<Vec<_>>(), &mut step)?;
    step.values.write(layout.truncated, &vec![1.0; worlds])?;
    let (mut states, mut endings) = (Vec::new(), vec![None; worlds]);
    while endings.contains(&None) {
        states.push(task.save()?);
        actor.act(&step, &mut actions)?;
        task.step(&actions, &mut step)?;
        let read = |field| step.values.read::<f64>(field);
        let (terminated, truncated) = (read(layout.terminated)?, read(layout.truncated)?);
        let succeeded = read(layout.summary.slice(StepLayout::SUCCESS, 1))?;
        for world in (0..worlds).filter(|world| terminated[*world] + truncated[*world] > 0.0) {
            endings[world].get_or_insert((states.len(), succeeded[world] > 0.0));
        }
    }
    task.check()?;
    Ok(Played { states, endings: endings.into_iter().flatten().collect() })
}

impl Stages<'_> {
    /// Records a round's corrections, or those that are left, unless a signal comes first.
    pub(super) fn correct(&self, config: &CorrectConfig, round: usize, trained: &Trained) -> Result<()> {
        let (scenario, devices) = (self.scenario, self.devices);
        let (model, seed) = (scenario.model(), scenario.settings.seed ^ CORRECTIONS ^ (round as u64) << 48);
        let mut recorder = Recorder::new(scenario, &devices.worlds, config.episodes, seed)?;
        let mut writer = recorder.writer(&self.corrections(round), false)?;
        let mut task = Task::new(model, &devices.worlds, recorder.worlds(), seed).into_diagnostic()?;
        let mut actor =
            Actor::new(&trained.policy, &trained.weights, &task, &devices.networks).into_diagnostic()?;

        let chunk = model.contract().action.chunk;
        let back = (config.back() * model.contract().rate_hz / chunk as f64).ceil() as usize;
        let (mut done, mut bar) =
            (writer.note()["episodes"].as_u64().unwrap_or(0) as usize, Bar::new(config.episodes as u64));
        while done < config.episodes && self.signals.exit_code().is_none() {
            let played = devices.networks.install(|| play(&mut task, &mut actor, done as u32));
            let Played { states, endings } =
                played.into_diagnostic().wrap_err("cannot run the cloned policy")?;
            let (count, mut takes) = (endings.len().min(config.episodes - done), Vec::new());
            for (call, state) in states.iter().enumerate() {
                let is_due = |(world, (calls, succeeded)): (usize, &(usize, bool))| match config.method {
                    Method::Dagger => world < count && call < *calls,
                    Method::Rewind => world < count && !succeeded && call == calls.saturating_sub(back),
                };
                let wanted: Vec<bool> = endings.iter().enumerate().map(is_due).collect();
                let steps = if config.method == Method::Dagger { chunk } else { usize::MAX };
                if wanted.contains(&true) {
                    takes.extend(
                        devices
                            .networks
                            .install(|| recorder.take_over((state, done as u32), &wanted, steps))?,
                    );
                }
            }
            let usable = |take: Take| (take.episode.length > 0 && !take.diverged).then_some(take.episode);
            done += count;
            writer
                .add(&takes.into_iter().filter_map(usable).collect::<Vec<_>>(), json!({ "episodes": done }))
                .into_diagnostic()?;
            bar.show(done as u64, format!("{done} episodes gave {} corrections", writer.episodes()));
        }
        Ok(())
    }
}
