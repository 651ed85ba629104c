//! The paths of the first few evaluation episodes, and pictures of the first.

use std::sync::Arc;

use miette::Result;
use rollcage_contract::StepLayout;
use rollcage_envs::TaskModel;
use rollcage_kernels::{Device, Snapshot};
use rollcage_policies::Policy;

use super::strip::{Reel, Strip};
use crate::pictures::{Episodes, Player};

/// The first so many of the evaluation's episodes are drawn.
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
    /// What the policy was told in the first episode.
    pub(super) instruction: Option<String>,
    /// Pictures of the first episode, or why there are none.
    pub(super) strip: Result<Strip>,
}

impl Flights {
    pub(crate) fn fly(
        model: &Arc<TaskModel>,
        (policy, weights): (&Policy, &Snapshot),
        cpu: &Device,
        (seed, evaluated): (u64, usize),
    ) -> Result<Self> {
        let count = EPISODES.min(evaluated);
        let mut episodes =
            Episodes::new(model, Some(Player { policy, weights, networks: cpu }), cpu, count, seed)?;
        episodes.start(0)?;
        let instruction = episodes.instruction()?;
        let mut flights: Vec<Flight> =
            (0..count).map(|_| Flight { points: Vec::new(), succeeded: false }).collect();
        let (every, mut running, mut reel) =
            (model.time_limit().div_ceil(POINTS), vec![true; count], Reel::default());
        for step in 0..model.time_limit() {
            let time = step as f64 / model.contract().rate_hz;
            for world in (0..count).filter(|world| running[*world] && step % every == 0) {
                let (position, goals) = episodes.places(world);
                let goal = goals.first().copied().unwrap_or_default().into();
                flights[world].points.push(Point { time, position: position.into(), goal });
            }
            if running[0] {
                reel.offer(time, &mut episodes);
            }
            for (world, figures) in episodes.advance()?.into_iter().enumerate() {
                if let Some(figures) = figures.filter(|_| running[world]) {
                    (flights[world].succeeded, running[world]) = (figures[StepLayout::SUCCESS] > 0.0, false);
                }
            }
            if !running.contains(&true) {
                break;
            }
        }
        Ok(Self {
            flights,
            instruction,
            has_goal: model.commands().next().is_some(),
            strip: reel.develop(model, cpu),
        })
    }
}
