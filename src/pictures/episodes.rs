//! Evaluation episodes, stepped one control step at a time so that they can be watched. Of several agents in a
//! world, the first is followed.

use std::fs::File;
use std::sync::Arc;

use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_contract::{Start, Step, VecEnv};
use rollcage_envs::{Task, TaskModel};
use rollcage_kernels::{Buffer, Device, Snapshot};
use rollcage_policies::{Actor, Policy};
use rollcage_sim::scene::model::Vector;
use rollcage_sim2real::ros::Bag;

use super::marks::Marks;
use super::survey::Scan;
use super::{Moment, Survey, false_color};

/// How far back a trail goes, in s.
pub(crate) const TRAIL: f64 = 6.0;

/// A trained policy, and the device that runs its network.
#[derive(Clone, Copy)]
pub(crate) struct Player<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) weights: &'a Snapshot,
    pub(crate) networks: &'a Device,
}

pub(crate) struct Episodes<'a> {
    task: Task,
    /// Without one, every action is the neutral one.
    player: Option<Player<'a>>,
    actor: Option<Actor>,
    /// Whether the task's expert acts instead.
    pub(crate) is_experts: bool,
    /// The next step of the chunk, and the worlds whose episodes an earlier one has ended.
    part: usize,
    ended: Vec<bool>,
    actions: Buffer,
    step: Step,
    survey: Survey,
    /// For each world, the tracked point and then each goal.
    places: Vec<Vec<Vector>>,
    trails: Vec<Vec<Vector>>,
}

impl<'a> Episodes<'a> {
    pub(crate) fn new(
        model: &Arc<TaskModel>,
        player: Option<Player<'a>>,
        device: &Device,
        worlds: usize,
        seed: u64,
    ) -> Result<Self> {
        let task = Task::new(model, device, worlds, seed).into_diagnostic();
        let task = task.wrap_err_with(|| format!("cannot run {worlds} worlds"))?;
        let (mut actions, step) = task.buffers().into_diagnostic()?;
        let action = &task.contract().action;
        actions
            .write(task.layout().action, &action.neutral.repeat(action.chunk * task.columns()))
            .into_diagnostic()?;
        Ok(Self {
            survey: Survey::new(model, &task)?,
            task,
            player,
            actor: None,
            is_experts: false,
            part: 0,
            ended: vec![false; worlds],
            actions,
            step,
            places: Vec::new(),
            trails: vec![Vec::new(); worlds],
        })
    }

    /// Starts the episode of this number in the first world, and those after it in the others.
    pub(crate) fn start(&mut self, first: u32) -> Result<()> {
        // A new actor remembers nothing.
        let actor =
            self.player.map(|player| Actor::new(player.policy, player.weights, &self.task, player.networks));
        self.actor = actor.transpose().into_diagnostic()?;
        let starts: Vec<Start> = (first..).take(self.task.worlds()).map(Start::Numbered).collect();
        self.task.reset(&starts, &mut self.step).into_diagnostic()?;
        self.trails.iter_mut().for_each(Vec::clear);
        self.part = 0;
        self.look()
    }

    /// Takes a control step. Gives the figures of each world's episode if that has ended. Another begins with the
    /// next chunk.
    pub(crate) fn advance(&mut self) -> Result<Vec<Option<Vec<f64>>>> {
        if self.part == 0 {
            self.ended.fill(false);
            if self.is_experts {
                self.task.advise(&mut self.actions).into_diagnostic()?;
            } else if let Some(actor) = &mut self.actor {
                actor.act(&self.step, &mut self.actions).into_diagnostic()?;
            }
        }
        self.task.step_part(self.part, &self.actions, &mut self.step).into_diagnostic()?;
        self.part = (self.part + 1) % self.task.contract().action.chunk;
        let layout = self.task.layout();
        let read = |field| self.step.values.read::<f64>(field).into_diagnostic();
        let (terminated, truncated, summaries) =
            (read(layout.terminated)?, read(layout.truncated)?, read(layout.summary)?);
        let ending = |(world, figures): (usize, &[f64])| {
            let has_ended = terminated[world] + truncated[world] > 0.0;
            if has_ended {
                self.trails[world].clear();
            }
            (std::mem::replace(&mut self.ended[world], has_ended) != has_ended).then(|| figures.to_vec())
        };
        let ended: Vec<_> =
            summaries.chunks(layout.summary.len()).take(self.task.worlds()).enumerate().map(ending).collect();
        self.look()?;
        Ok(ended)
    }

    /// Begins a recording of the first world.
    pub(crate) fn bag(&self, model: &TaskModel, file: File) -> Result<Bag> {
        Bag::new(model, &self.task, file).into_diagnostic()
    }

    /// [`advance`](Self::advance), for the record.
    pub(crate) fn advance_into(&mut self, bag: &mut Bag, episode: u32) -> Result<Option<Vec<f64>>> {
        bag.before(&mut self.task, &self.step, episode).into_diagnostic()?;
        let (part, ended) = (self.part, self.advance()?.swap_remove(0));
        bag.after(&self.task, &self.step, (&self.actions, part)).into_diagnostic().map(|()| ended)
    }

    /// Fails if a value has not been finite, or contacts have had no room.
    pub(crate) fn check(&mut self) -> Result<()> {
        self.task.check().into_diagnostic()
    }

    fn look(&mut self) -> Result<()> {
        self.places = self.survey.places(&self.task)?;
        let longest = (TRAIL * self.task.contract().rate_hz) as usize;
        for (trail, places) in self.trails.iter_mut().zip(&self.places) {
            trail.drain(..trail.len().saturating_sub(longest));
            trail.push(places[0]);
        }
        Ok(())
    }

    /// The first world's instruction, if the task has one.
    pub(crate) fn instruction(&self) -> Result<Option<String>> {
        let numbers: Vec<f64> = self.step.values.read(self.task.layout().texts).into_diagnostic()?;
        Ok(self.task.contract().texts.first().map(|text| text.sentences[numbers[0] as usize].clone()))
    }

    /// Where the tracked point is in a world, and where the goals are.
    pub(crate) fn places(&self, world: usize) -> (Vector, &[Vector]) {
        (self.places[world][0], &self.places[world][1..])
    }

    /// The first few worlds as they are now.
    pub(crate) fn moments(&mut self, worlds: usize) -> Result<Vec<Moment>> {
        let (stills, observed) =
            (self.task.stills().into_diagnostic()?, false_color::observed(&self.task, &self.step)?);
        let scans = self.survey.scans(&self.task, &stills[..worlds.min(stills.len())])?;
        let moment = |(world, (still, scans)): (usize, (_, Vec<Scan>))| Moment {
            marks: Marks {
                goals: self.places(world).1.to_vec(),
                trail: self.trails[world].clone(),
                returns: scans.into_iter().flat_map(|scan| scan.1).collect(),
            },
            observed: observed.iter().map(|images| images[world].clone()).collect(),
            still,
        };
        Ok(stills.into_iter().zip(scans).enumerate().map(moment).collect())
    }
}
