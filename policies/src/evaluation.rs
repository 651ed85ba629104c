//! Judging a policy on a fixed set of episodes.

use std::ops::Range;

use rollcage_contract::{Progress, Start, Step, StepLayout, VecEnv};
use rollcage_kernels::Buffer;

use crate::Result;

/// The figures of each episode of an evaluation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evaluation {
    /// The name of each figure. See [`StepLayout::summary_names`].
    pub names: Vec<String>,
    /// The figures of each agent of each episode, in the episodes' order. An agent counts if it is active as its
    /// episode starts.
    pub episodes: Vec<Vec<f64>>,
    /// The number of the episode that each of those is from.
    pub numbers: Vec<usize>,
}

/// Runs the evaluation episodes numbered `0..episodes`, each exactly once and to its end.
///
/// The worlds take them in waves, and what a world does after its episode is ignored, so short
/// episodes count no more than long ones and the number of worlds changes nothing. `act` is called
/// before each step. At a wave's first step it finds `truncated` set, as after any other episode's end.
pub fn evaluate<E: VecEnv>(
    env: &mut E,
    episodes: usize,
    act: impl FnMut(&mut E, &Step, &mut Buffer) -> Result<()>,
) -> Result<Evaluation> {
    evaluate_some(env, 0..episodes, act)
}

/// The same for some of those episodes.
pub fn evaluate_some<E: VecEnv>(
    env: &mut E,
    wanted: Range<usize>,
    mut act: impl FnMut(&mut E, &Step, &mut Buffer) -> Result<()>,
) -> Result<Evaluation> {
    let (layout, worlds, agents) = (env.layout().clone(), env.worlds(), env.contract().agents);
    let (mut actions, mut step) = env.buffers()?;
    let mut results = vec![Vec::new(); wanted.len() * agents];
    env.set_progress(Progress::Finished)?;

    for first in wanted.clone().step_by(worlds) {
        // Spare worlds repeat the last episode, so that no fault can come from an episode that is not judged.
        let starts: Vec<Start> = (first..first + worlds)
            .map(|number| Start::Numbered(number.min(wanted.end - 1) as u32))
            .collect();
        env.reset(&starts, &mut step)?;
        step.values.write(layout.truncated, &vec![1.0; env.columns()])?;
        let active = step.values.read(layout.active)?;
        let is_judged = |column: &usize| first + column % worlds < wanted.end && active[*column] > 0.0;
        let mut running: Vec<usize> = (0..env.columns()).filter(is_judged).collect();
        for _ in 0..env.time_limit() {
            act(env, &step, &mut actions)?;
            env.step(&actions, &mut step)?;
            let (terminated, truncated) =
                (step.values.read(layout.terminated)?, step.values.read(layout.truncated)?);
            let ended: Vec<usize> =
                running.extract_if(.., |column| terminated[*column] + truncated[*column] > 0.0).collect();
            let summaries = if ended.is_empty() { Vec::new() } else { step.values.read(layout.summary)? };
            for column in ended {
                let summary = &summaries[column * layout.summary.len()..][..layout.summary.len()];
                results[(first - wanted.start + column % worlds) * agents + column / worlds] =
                    summary.to_vec();
            }
            if running.is_empty() {
                break;
            }
        }
        env.check()?;
    }
    let judged = results.into_iter().enumerate().filter(|(_, figures)| !figures.is_empty());
    let (numbers, episodes) = judged.map(|(at, figures)| (wanted.start + at / agents, figures)).unzip();
    Ok(Evaluation { names: layout.summary_names, episodes, numbers })
}

impl Evaluation {
    /// The mean of each figure over the episodes.
    pub fn means(&self) -> Vec<f64> {
        let mean = |figure: usize| {
            self.episodes.iter().map(|episode| episode[figure]).sum::<f64>() / self.episodes.len() as f64
        };
        (0..self.names.len()).map(mean).collect()
    }

    /// Wilson's 95% interval for the rate of success.
    pub fn success_interval(&self) -> [f64; 2] {
        const Z: f64 = 1.959_963_985;
        let (count, rate) = (self.episodes.len() as f64, self.means()[StepLayout::SUCCESS]);
        let (middle, scale) = (rate + Z * Z / (2.0 * count), 1.0 + Z * Z / count);
        let reach = Z * (rate * (1.0 - rate) / count + Z * Z / (4.0 * count * count)).sqrt();
        [((middle - reach) / scale).clamp(0.0, rate), ((middle + reach) / scale).clamp(rate, 1.0)]
    }
}
