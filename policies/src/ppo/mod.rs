//! Proximal policy optimisation, with a critic or with groups. `docs/training.md` describes the methods.

mod acting;
mod build;
mod carry;
mod collect;
mod config;
mod curiosity;
mod distill;
#[cfg(test)]
mod expert_tests;
#[cfg(test)]
mod extension_tests;
mod groups;
mod learner;
mod loss;
mod options;
mod records;
mod rollout;
mod room;
mod symmetry;
#[cfg(test)]
mod tests;
#[cfg(all(test, feature = "torch"))]
mod torch_tests;
mod update;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rollcage_contract::{Normalizer, Progress, Start, VecEnv};
use rollcage_kernels::{Device, Snapshot, Values};

use self::acting::Acting;
pub use self::config::PpoConfig;
use self::curiosity::Curiosity;
pub use self::distill::DistillConfig;
use self::learner::Learner;
use self::records::Records;
use self::rollout::{Rollout, Totals};
use crate::normalizer::Moments;
use crate::policy::groups;
use crate::random::stream;
use crate::{Error, Lessons, Policy, Precision, Result};

/// Recurrent states are saved among the worlds' own, since both start again together.
const MEMORIES: &str = "env.policy_memory";

/// Where the moments of the actor's and the critic's observations are saved.
const OBSERVATIONS: [&str; 2] = ["actor.observations", "critic.observations"];

/// What one iteration did.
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
}

/// A PPO or GRPO trainer for one environment.
pub struct Ppo {
    config: PpoConfig,
    policy: Policy,
    normalize_observations: bool,
    /// Whether the actor's normaliser is that of the policy that it started from.
    keeps_normalizer: bool,
    /// Of the actor's and the critic's observations.
    moments: [Moments; 2],
    /// For the actor and the critic: the sets in its observation, and the size of their entities.
    sets: [Vec<(Range<usize>, usize)>; 2],
    precision: Precision,
    device: Device,
    seed: u64,
    records: Arc<Records>,
    rollout: Rollout,
    actor: Acting,
    /// GRPO and distillation have none.
    critic: Option<Learner>,
    curiosity: Option<Curiosity>,
    /// What that added to the last rollout's rewards.
    bonus: f64,
    returns: Moments,
    learning_rate: f64,
    iterations: u64,
    env_steps: u64,
}

impl Ppo {
    /// Gives the demonstrations that `train.anchor.cloning` needs. `cpu` reads them.
    pub fn anchor_to(&mut self, lessons: Lessons, cpu: &Device) -> Result<()> {
        match &mut self.actor {
            Acting::Expert(tuner) if !lessons.is_empty() => {
                tuner.anchor_to(&self.policy, lessons, [&self.device, cpu])
            }
            _ => Err(Error::Unsupported("an anchor needs a policy with a `head`, and a frame".to_owned())),
        }
    }

    /// The precision in which libtorch trains: the one asked for, if the hardware has it.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Iterations so far.
    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    /// Environment steps so far, over all worlds.
    pub fn env_steps(&self) -> u64 {
        self.env_steps
    }

    /// The policy as it stands, and its weights.
    pub fn policy(&self) -> (Policy, Snapshot) {
        let mut policy = self.policy.clone();
        let [group, _] = groups(&policy.contract);
        policy.contract.observations[group].normalizer = self.normalizers()[0].take();
        (policy, self.actor.weights())
    }

    /// The actor's weights within what [`save`](Self::save) gave.
    pub fn weights_in(state: &Snapshot) -> Snapshot {
        state.part("actor.network")
    }

    /// Collects a rollout and learns from it. After an error the trainer should not be saved.
    pub fn iterate(&mut self, env: &mut dyn VecEnv) -> Result<Iteration> {
        self.device.clone().keep_awake(|| {
            let start = Instant::now();
            let mut totals = self.collect(env)?;
            let (collected, mut kept) = (Instant::now(), None);
            let minibatches = if let Some(groups) = &self.config.groups {
                let verdicts = groups.judge(&self.rollout.endings()?);
                totals = self.rollout.spread(&verdicts)?;
                let count = verdicts.iter().filter(|verdict| verdict.weight > 0.0).count();
                kept = Some(("groups_kept", count as f64 / verdicts.len() as f64));
                self.arrange_steps(&verdicts)?
            } else {
                self.arrange_tiles(&totals)?
            };
            self.absorb(&totals)?;
            let mut statistics = self.update(minibatches)?;
            statistics.extend(kept);
            self.iterations += 1;
            self.env_steps += self.config.steps_per_iteration();

            let tallies = &self.records.tallies;
            let (episodes, samples) = (totals.of(tallies.episodes)[0], totals.of(tallies.samples)[0]);
            statistics.extend([
                ("learning_rate", self.learning_rate),
                ("reward", (totals.of(tallies.reward)[0] - self.bonus) / samples.max(1.0)),
            ]);
            statistics.extend(self.curiosity.as_ref().map(|_| ("curiosity", self.bonus / samples.max(1.0))));
            let summary = totals
                .of(tallies.summary)
                .iter()
                .filter(|_| episodes > 0.0)
                .map(|sum| sum / episodes)
                .collect();
            Ok(Iteration {
                episodes: episodes as u64,
                summary,
                statistics,
                times: [collected - start, collected.elapsed()],
            })
        })
    }

    /// All that a later [`restore`](Self::restore) needs to go on exactly as this trainer would.
    pub fn save(&self, env: &dyn VecEnv) -> Result<Snapshot> {
        let mut state = Snapshot::default();
        state.nest("actor", self.actor.save());
        self.critic.iter().for_each(|critic| state.nest("critic", critic.save()));
        OBSERVATIONS
            .into_iter()
            .zip(&self.moments)
            .for_each(|(name, moments)| state.nest(name, moments.save()));
        self.curiosity.iter().for_each(|curiosity| state.nest("curiosity", curiosity.save()));
        state.nest("returns", self.returns.save());
        state.nest("env", env.save()?);
        state.nest(MEMORIES, self.rollout.save_memories()?);
        let numbers = [
            ("learning_rate", self.learning_rate),
            ("iterations", self.iterations as f64),
            ("env_steps", self.env_steps as f64),
        ];
        numbers.into_iter().for_each(|(name, number)| state.insert(name, &[], Values::F64(vec![number])));
        Ok(state)
    }

    /// Takes up a saved state, the environment's included.
    pub fn restore(&mut self, env: &mut dyn VecEnv, state: &Snapshot) -> Result<()> {
        self.actor.restore(&state.part("actor"))?;
        self.critic.iter_mut().try_for_each(|critic| critic.restore(&state.part("critic")))?;
        for (name, moments) in OBSERVATIONS.into_iter().zip(&mut self.moments) {
            moments.restore(&state.part(name))?;
        }
        self.curiosity.iter_mut().try_for_each(|curiosity| curiosity.restore(&state.part("curiosity")))?;
        self.returns.restore(&state.part("returns"))?;
        self.learning_rate = state.reals("learning_rate", &[])?[0];
        self.iterations = state.reals("iterations", &[])?[0] as u64;
        self.env_steps = state.reals("env_steps", &[])?[0] as u64;
        self.rollout.restore_memories(&state.part(MEMORIES))?;
        self.rollout.exchange(|_, step| env.restore(&state.part("env"), step))
    }

    /// Sets the learning rate from which an adaptive schedule goes on.
    pub fn set_learning_rate(&mut self, learning_rate: f64) {
        self.learning_rate = learning_rate;
    }

    /// The actor's and the critic's.
    fn normalizers(&self) -> [Option<Normalizer>; 2] {
        let [actor, critic] =
            self.moments.each_ref().map(|moments| self.normalize_observations.then(|| moments.normalizer()));
        [if self.keeps_normalizer { self.policy.normalizer().cloned() } else { actor }, critic]
    }

    fn write_return_scaling(&mut self) -> Result<()> {
        let normalizer = self.config.normalize_returns.then(|| self.returns.normalizer());
        self.records.returns.write(&mut self.rollout.table, normalizer.as_ref())
    }

    fn collect(&mut self, env: &mut dyn VecEnv) -> Result<Totals> {
        // The environment observes again because a term may read a curriculum, and a resumed run must agree.
        env.set_progress(Progress::Steps(self.env_steps))?;
        let (worlds, groups) = (self.config.worlds, self.config.groups);
        self.rollout.exchange(|_, step| {
            let Some(groups) = groups else { return env.reset(&vec![Start::Keep; worlds], step) };
            env.reset(&vec![Start::Next; worlds], step)?;
            env.copy_worlds(&(0..worlds).map(|world| world - world % groups.size).collect::<Vec<_>>(), step)
        })?;
        let normalizers = self.normalizers();
        for (series, normalizer) in [&self.records.actor, &self.records.critic].into_iter().zip(&normalizers)
        {
            series.scaling.write(&mut self.rollout.table, normalizer.as_ref())?;
        }
        if let Acting::Expert(tuner) = &mut self.actor {
            tuner.sampler.set_normalizer(normalizers[0].as_ref())?;
        }
        self.write_return_scaling()?;
        self.rollout.collect(env, &mut self.actor, stream(self.seed, "actions", self.iterations))?;
        if let Some(curiosity) = &mut self.curiosity {
            self.bonus =
                curiosity.reward(&mut self.rollout.samples, &mut self.rollout.table, self.env_steps)?;
        }
        self.rollout.estimate(self.critic.as_mut().map(|critic| critic.network.as_mut()))
    }

    /// Moves the running statistics on.
    fn absorb(&mut self, totals: &Totals) -> Result<()> {
        let Records { actor, critic, tallies, .. } = &*Arc::clone(&self.records);
        if self.normalize_observations {
            for ((moments, series), sets) in self.moments.iter_mut().zip([actor, critic]).zip(&self.sets) {
                moments.absorb(totals.of(tallies.observed)[0], totals.of(series.moments))?;
                sets.iter().for_each(|(set, size)| moments.pool(set.clone(), *size));
            }
        }
        if self.config.normalize_returns && self.critic.is_some() {
            self.returns.absorb(totals.of(tallies.samples)[0], totals.of(tallies.targets))?;
            self.write_return_scaling()?;
        }
        Ok(())
    }
}
