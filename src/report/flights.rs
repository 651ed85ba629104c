//! The paths of the first few evaluation episodes.

use std::sync::Arc;

use miette::{IntoDiagnostic, Result};
use rollcage_contract::{StepLayout, VecEnv};
use rollcage_envs::{Task, TaskModel};
use rollcage_kernels::{Device, Snapshot};
use rollcage_policies::{Actor, Policy, evaluate};

const EPISODES: usize = 8;
/// A longer flight is thinned to about this many points.
const POINTS: usize = 400;

pub(super) struct Point {
    pub(super) time: f64,
    pub(super) position: [f64; 3],
    pub(super) goal: [f64; 3],
}

pub(super) struct Flight {
    pub(super) points: Vec<Point>,
    pub(super) succeeded: bool,
}

pub(crate) struct Flights {
    pub(super) flights: Vec<Flight>,
    /// Whether the task has a goal. Without one the origin stands in.
    pub(super) has_goal: bool,
}

impl Flights {
    pub(crate) fn fly(
        model: &Arc<TaskModel>,
        (policy, weights): (&Policy, &Snapshot),
        cpu: &Device,
        seed: u64,
    ) -> Result<Self> {
        let goal = model.commands().next().map(|name| format!("{name}.position"));
        let mut task = Task::new(model, cpu, EPISODES, seed).into_diagnostic()?;
        let expression = format!("[time, {}, {}]", model.tracked(), goal.as_deref().unwrap_or("0, 0, 0"));
        let mut probe = task.probe(&expression).into_diagnostic()?;
        let mut actor = Actor::new(policy, weights, &task, cpu).into_diagnostic()?;

        let (every, mut steps, mut frames) = (task.time_limit().div_ceil(POINTS), 0, Vec::new());
        let evaluation = evaluate(&mut task, EPISODES, |task, step, actions| {
            if steps % every == 0 {
                frames.push(probe.read(task)?);
            }
            steps += 1;
            actor.act(step, actions)
        });

        let flight = |(world, figures): (usize, &Vec<f64>)| {
            let point = |frame: &Vec<f64>| {
                let row = &frame[7 * world..];
                Point { time: row[0], position: [row[1], row[2], row[3]], goal: [row[4], row[5], row[6]] }
            };
            let points = frames
                .iter()
                .take((figures[StepLayout::LENGTH] as usize).div_ceil(every))
                .map(point)
                .collect();
            Flight { points, succeeded: figures[StepLayout::SUCCESS] > 0.0 }
        };
        let flights = evaluation.into_diagnostic()?.episodes.iter().enumerate().map(flight).collect();
        Ok(Self { flights, has_goal: goal.is_some() })
    }
}
