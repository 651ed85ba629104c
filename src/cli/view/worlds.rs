//! The viewer's worlds, which run evaluation episodes one after another. The first agent of the first is watched.

use std::error::Error;
use std::sync::Arc;

use miette::{IntoDiagnostic, Result, miette};
use rollcage_contract::{Relative, Start, Step, StepLayout, VecEnv};
use rollcage_envs::{Task, TaskModel};
use rollcage_kernels::{Buffer, Device, Snapshot};
use rollcage_policies::Actor;
use serde::Serialize;

use crate::cli::trained::Trained;
use crate::pictures::Survey;

type Fallible<T> = Result<T, Box<dyn Error>>;

fn attempt<T>(work: impl FnOnce() -> Fallible<T>) -> Result<T> {
    work().map_err(|error| miette!("{error}"))
}

/// What fills the actions.
pub(super) enum Source<'a> {
    Actor,
    Expert,
    /// The first agent's outputs. The others rest.
    Outputs(&'a [f64]),
}

/// How an episode has ended.
#[derive(Clone, Serialize)]
pub(super) struct Ending {
    pub(super) episode: u32,
    pub(super) success: bool,
    pub(super) reward: f64,
    seconds: f64,
    reasons: Vec<String>,
}

impl Ending {
    pub(super) fn new(model: &TaskModel, episode: u32, figures: &[f64]) -> Self {
        let named =
            model.step_layout().summary_names.iter().zip(figures).filter(|(_, figure)| **figure > 0.0);
        Self {
            episode,
            success: figures[StepLayout::SUCCESS] > 0.0,
            reward: figures[StepLayout::RETURN],
            seconds: figures[StepLayout::LENGTH] / model.contract().rate_hz,
            reasons: named.filter_map(|(name, _)| Some(name.strip_prefix("ends/")?.to_owned())).collect(),
        }
    }
}

/// The number of a world's episode, and the control steps that it has taken.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) episode: u32,
    pub(super) steps: u32,
}

/// All that is needed to go on from the start of a chunk.
pub(super) struct Saved {
    state: Snapshot,
    /// 1 for each column that the actor is to forget.
    fresh: Vec<f64>,
    memory: Vec<f64>,
    places: Vec<Place>,
    /// The outputs and the rewards that led here.
    last: [Vec<f64>; 2],
}

impl Saved {
    /// About what it takes.
    pub(super) fn bytes(&self) -> usize {
        let tensors = self.state.iter().map(|(_, tensor)| 200 + 4 * tensor.shape.iter().product::<usize>());
        tensors.sum::<usize>() + 8 * (self.fresh.len() + self.memory.len())
    }
}

pub(super) struct Worlds {
    pub(super) model: Arc<TaskModel>,
    pub(super) task: Task,
    pub(super) step: Step,
    pub(super) actions: Buffer,
    pub(super) survey: Survey,
    pub(super) actor: Option<Actor>,
    /// The next step of the chunk.
    pub(super) part: usize,
    pub(super) places: Vec<Place>,
    /// The first agent's last outputs, and what each reward gave for them.
    pub(super) outputs: Vec<f64>,
    pub(super) rewards: Vec<f64>,
}

impl Worlds {
    /// Starts the episodes from `first` on.
    pub(super) fn new(
        model: Arc<TaskModel>,
        device: &Device,
        (count, seed): (usize, u64),
        first: u32,
    ) -> Result<Self> {
        let task = Task::new(&model, device, count, seed).into_diagnostic()?;
        let (actions, step) = task.buffers().into_diagnostic()?;
        let mut worlds = Self {
            survey: Survey::new(&model, &task)?,
            outputs: model.contract().action.neutral.clone(),
            rewards: vec![0.0; task.earnings().into_diagnostic()?.len()],
            model,
            task,
            step,
            actions,
            actor: None,
            part: 0,
            places: Vec::new(),
        };
        worlds.start(first).map(|()| worlds)
    }

    /// A policy that takes over keeps the memory of the one before.
    pub(super) fn cast(&mut self, trained: &Trained, networks: &Device) -> Result<()> {
        attempt(|| {
            let mut actor = Actor::new(&trained.policy, &trained.weights, &self.task, networks)?;
            let memory = self.actor.as_ref().map(Actor::memory).transpose()?;
            recall(&mut actor, &memory.unwrap_or_default())?;
            self.actor = Some(actor);
            Ok(())
        })
    }

    pub(super) fn start(&mut self, first: u32) -> Result<()> {
        self.places = (first..).take(self.task.worlds()).map(|episode| Place { episode, steps: 0 }).collect();
        self.outputs.clone_from(&self.model.contract().action.neutral);
        self.rewards.fill(0.0);
        self.part = 0;
        attempt(|| self.restart(&vec![true; self.places.len()]))
    }

    fn fresh(&self) -> Fallible<Vec<f64>> {
        let (layout, values) = (self.task.layout(), &self.step.values);
        let (terminated, truncated) = (values.read(layout.terminated)?, values.read(layout.truncated)?);
        Ok(terminated.iter().zip(truncated).map(|(one, other)| one + other).collect())
    }

    fn restart(&mut self, due: &[bool]) -> Fallible<()> {
        let start =
            |(place, due): (&Place, &bool)| if *due { Start::Numbered(place.episode) } else { Start::Keep };
        let (starts, mut fresh): (Vec<Start>, _) =
            (self.places.iter().zip(due).map(start).collect(), self.fresh()?);
        fresh.iter_mut().zip(due.iter().cycle()).filter(|(_, due)| **due).for_each(|(fresh, _)| *fresh = 1.0);
        self.task.reset(&starts, &mut self.step)?;
        Ok(self.step.values.write(self.task.layout().truncated, &fresh)?)
    }

    pub(super) fn save(&self) -> Result<Saved> {
        attempt(|| {
            let memory = self.actor.as_ref().map(Actor::memory).transpose()?.unwrap_or_default();
            let (places, last) = (self.places.clone(), [self.outputs.clone(), self.rewards.clone()]);
            Ok(Saved { state: self.task.save()?, fresh: self.fresh()?, memory, places, last })
        })
    }

    pub(super) fn restore(&mut self, saved: &Saved) -> Result<()> {
        attempt(|| {
            self.task.restore(&saved.state, &mut self.step)?;
            self.step.values.write(self.task.layout().truncated, &saved.fresh)?;
            (self.part, self.places) = (0, saved.places.clone());
            [self.outputs, self.rewards] = saved.last.clone();
            self.actor.iter_mut().try_for_each(|actor| recall(actor, &saved.memory))
        })
    }

    /// Outputs that keep doing what the last ones did, without adding to a relative command.
    pub(super) fn holding(&self) -> Vec<f64> {
        let action = &self.model.contract().action;
        let relative = |at: usize| -> Option<Relative> { action.drives.get(at)?.relative };
        (0..self.outputs.len())
            .map(|at| relative(at).map_or(self.outputs[at], |_| action.neutral[at]))
            .collect()
    }

    /// Chooses the actions, if a chunk begins.
    pub(super) fn decide(&mut self, source: Source<'_>) -> Result<()> {
        attempt(|| match (source, &mut self.actor) {
            _ if self.part > 0 => Ok(()),
            (Source::Actor, Some(actor)) => Ok(actor.act(&self.step, &mut self.actions)?),
            (Source::Expert, _) => Ok(self.task.advise(&mut self.actions)?),
            (source, _) => {
                let action = &self.model.contract().action;
                let mut all = action.neutral.repeat(action.chunk * self.task.columns());
                if let Source::Outputs(own) = source {
                    all[..own.len()].copy_from_slice(own);
                }
                Ok(self.actions.write(self.task.layout().action, &all)?)
            }
        })
    }

    /// Takes the control step that has been decided on.
    pub(super) fn act(&mut self) -> Result<()> {
        attempt(|| {
            let (layout, size, before) =
                (self.model.step_layout(), self.outputs.len(), self.task.earnings()?);
            let was_running = self.part == 0 || self.fresh()?[0] == 0.0;
            let outputs = self.actions.read(layout.action)?.into_iter().skip(self.part * size).take(size);
            self.outputs = outputs.map(|output| output.clamp(-1.0, 1.0)).collect();
            self.task.step_part(self.part, &self.actions, &mut self.step)?;
            let after = match (was_running, self.fresh()?[0] > 0.0) {
                (false, _) => before.clone(),
                (true, true) => self.step.values.read(layout.summary)?.split_off(StepLayout::SUCCESS + 1),
                (true, false) => self.task.earnings()?,
            };
            self.rewards = before.iter().zip(after).map(|(before, after)| after - before).collect();
            Ok(())
        })
    }

    /// Follows [`act`](Self::act). At a chunk's end, each world whose first agent is done begins its next episode.
    pub(super) fn move_on(&mut self) -> Result<Option<Ending>> {
        attempt(|| {
            self.part = (self.part + 1) % self.model.contract().action.chunk;
            self.places.iter_mut().for_each(|place| place.steps += 1);
            let due: Vec<bool> =
                self.fresh()?[..self.places.len()].iter().map(|fresh| *fresh > 0.0).collect();
            if self.part > 0 || !due.contains(&true) {
                return Ok(None);
            }
            let figures = self.step.values.read(self.task.layout().summary)?;
            let ending = due[0].then(|| Ending::new(&self.model, self.places[0].episode, &figures));
            for world in (0..due.len()).filter(|world| due[*world]) {
                let newest = self.places.iter().map(|place| place.episode).max().unwrap_or_default();
                self.places[world] = Place { episode: newest + 1, steps: 0 };
            }
            self.restart(&due).map(|()| ending)
        })
    }
}

/// Another policy's memory, or none, is passed over.
fn recall(actor: &mut Actor, memory: &[f64]) -> Fallible<()> {
    if actor.memory()?.len() == memory.len() {
        actor.recall(memory)?;
    }
    Ok(())
}
