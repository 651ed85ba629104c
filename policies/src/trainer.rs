//! What every kind of reinforcement learning does for the loop that drives it.

use std::time::Duration;

use rollcage_contract::VecEnv;
use rollcage_kernels::{Device, Snapshot};

use crate::{Demonstrations, Error, ImageReward, Lessons, Policy, Precision, Result, Spent, Traffic};

/// Where the moments of the actor's and the critic's observations are saved.
pub(crate) const OBSERVATIONS: [&str; 2] = ["actor.observations", "critic.observations"];

/// Where recurrent states are saved: among the worlds' own, since both start again together.
pub(crate) const MEMORIES: &str = "env.policy_memory";

/// What one iteration did, over all ranks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Iteration {
    /// How many episodes ended.
    pub episodes: u64,
    /// The mean of each figure of their summaries. Empty if none ended.
    pub summary: Vec<f64>,
    /// The mean reward of a step, and the update's statistics, by name.
    pub statistics: Vec<(&'static str, f64)>,
    /// The time spent on the rollout, and on the update.
    pub times: [Duration; 2],
    /// This rank's time by the kind of work, and what it sent.
    pub spent: Spent,
    /// See [`spent`](Self::spent).
    pub traffic: Traffic,
}

/// Learns in one environment.
pub trait Trainer: Send {
    /// Collects samples and learns. After an error the trainer should not be saved.
    fn iterate(&mut self, env: &mut dyn VecEnv) -> Result<Iteration> {
        self.iterate_before(env, false)
    }

    /// The same, but if there `is_more` to come, `train.overlap` collects the next samples meanwhile. That changes no
    /// result.
    fn iterate_before(&mut self, env: &mut dyn VecEnv, is_more: bool) -> Result<Iteration>;

    /// Whether it can be saved, which it cannot with samples that it has collected ahead.
    fn is_settled(&self) -> bool {
        true
    }

    /// Iterations so far.
    fn iterations(&self) -> u64;

    /// Environment steps so far, over all worlds.
    fn env_steps(&self) -> u64;

    /// The precision in which libtorch trains: the one asked for, if the hardware has it.
    fn precision(&self) -> Precision;

    /// The policy as it stands, and its weights.
    fn policy(&self) -> (Policy, Snapshot);

    /// All that a later [`restore`](Self::restore) needs to go on exactly as this trainer would. All ranks must ask.
    fn save(&self, env: &dyn VecEnv) -> Result<Snapshot>;

    /// Takes up a saved state, the environment's included.
    fn restore(&mut self, env: &mut dyn VecEnv, state: &Snapshot) -> Result<()>;

    /// On the first rank: what all ranks have [saved](Self::save), as one rank with all the worlds would have.
    fn join(&self, state: Snapshot) -> Option<Snapshot>;

    /// This rank's part of such a state, from any number of ranks.
    fn cut(&self, state: Snapshot) -> Snapshot;

    /// Sets the learning rate from which an adaptive schedule goes on.
    fn set_learning_rate(&mut self, _learning_rate: f64) {}

    /// Gives the demonstrations that `train.anchor.cloning` needs. `cpu` reads them.
    fn anchor_to(&mut self, _lessons: Lessons, _cpu: &Device) -> Result<()> {
        Err(Error::Unsupported("only PPO and GRPO have an anchor".to_owned()))
    }

    /// Adds the scores of some of the images of `env` to its rewards.
    fn reward_images(&mut self, rewards: Vec<ImageReward>, env: &dyn VecEnv) -> Result<()>;

    /// Gives transitions that are replayed beside its own. It must come before anything is learned or restored.
    fn replay(&mut self, _demonstrations: Demonstrations) -> Result<()> {
        Err(Error::Unsupported("only off-policy learning replays demonstrations".to_owned()))
    }
}
