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
#[cfg(test)]
pub(crate) mod rank_tests;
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
use std::time::Instant;

use rollcage_contract::{Normalizer, VecEnv};
use rollcage_kernels::{Device, Snapshot, Values};

use self::acting::Acting;
pub use self::config::PpoConfig;
use self::curiosity::Curiosity;
pub use self::distill::DistillConfig;
use self::learner::Learner;
use self::records::Records;
use self::rollout::{Brief, Rollout, Totals};
use crate::jury::Jury;
use crate::normalizer::Moments;
use crate::policy::groups;
use crate::random::stream;
use crate::trainer::{MEMORIES, OBSERVATIONS};
use crate::{Error, ImageReward, Iteration, Lessons, Policy, Precision, Result, Spent, Trainer};

/// Where the actor that collects ahead is saved.
const BEHIND: &str = "behind";

/// Whether a saved tensor has a row for each world or column.
fn is_of_worlds(name: &str) -> bool {
    name.starts_with("env.") || name == "curiosity.running"
}

/// What collects the next iteration's samples during an update.
struct Ahead {
    rollout: Rollout,
    /// The actor as it was before the last update, once there has been one.
    actor: Acting,
    is_behind: bool,
    /// Whether the rollout has those samples.
    is_full: bool,
    /// Whose threads the two share.
    cpu: Device,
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
    ahead: Option<Ahead>,
    /// GRPO and distillation have none.
    critic: Option<Learner>,
    jury: Option<Jury>,
    curiosity: Option<Curiosity>,
    /// What that added to the last rollout's rewards.
    bonus: f64,
    returns: Moments,
    learning_rate: f64,
    iterations: u64,
    env_steps: u64,
}

impl Trainer for Ppo {
    fn anchor_to(&mut self, lessons: Lessons, cpu: &Device) -> Result<()> {
        match &mut self.actor {
            Acting::Expert(tuner) if !lessons.is_empty() => {
                tuner.anchor_to(&self.policy, (lessons, &self.config.ranks), [&self.device, cpu])
            }
            _ => Err(Error::Unsupported("an anchor needs a policy with a `head`, and a frame".to_owned())),
        }
    }

    fn reward_images(&mut self, rewards: Vec<ImageReward>, env: &dyn VecEnv) -> Result<()> {
        Jury::new(rewards, env, self.config.horizon).map(|jury| self.jury = Some(jury))
    }

    fn precision(&self) -> Precision {
        self.precision
    }

    fn iterations(&self) -> u64 {
        self.iterations
    }

    fn env_steps(&self) -> u64 {
        self.env_steps
    }

    fn policy(&self) -> (Policy, Snapshot) {
        let mut policy = self.policy.clone();
        let [group, _] = groups(&policy.contract);
        policy.contract.observations[group].normalizer = self.normalizers()[0].take();
        (policy, self.actor.weights())
    }

    fn iterate_before(&mut self, env: &mut dyn VecEnv, is_more: bool) -> Result<Iteration> {
        self.device.clone().keep_awake(|| {
            let (start, before) = (Instant::now(), self.config.ranks.traffic());
            let is_stale = self.ahead.as_ref().map(|ahead| ahead.is_behind);
            self.fill(env)?;
            let filled = Instant::now();
            let mut totals = self.estimate()?;
            let (collected, mut kept) = (Instant::now(), None);
            let minibatches = if let Some(groups) = &self.config.groups {
                let verdicts = groups.judge(&self.rollout.endings()?);
                totals = self.rollout.spread(&verdicts)?.shared(&self.config.ranks);
                let (minibatches, share) = self.arrange_steps(&verdicts)?;
                kept = Some(("groups_kept", share));
                minibatches
            } else {
                totals = totals.shared(&self.config.ranks);
                self.arrange_tiles(&totals)?
            };
            self.absorb(&totals)?;
            let (mut statistics, learned) = self
                .beside_collecting(env, is_more, |ppo| Ok((ppo.update(&minibatches)?, filled.elapsed())))?;
            self.iterations += 1;
            self.env_steps += self.config.steps_per_iteration();

            let tallies = &self.records.tallies;
            let (episodes, samples) = (totals.of(tallies.episodes)[0], totals.of(tallies.samples)[0]);
            statistics
                .extend(kept.into_iter().chain(is_stale.map(|is_stale| ("staleness", is_stale.into()))));
            statistics.extend([
                ("learning_rate", self.learning_rate),
                ("reward", (totals.of(tallies.reward)[0] - self.bonus) / samples.max(1.0)),
            ]);
            statistics.extend(self.curiosity.as_ref().map(|_| ("curiosity", self.bonus / samples.max(1.0))));
            statistics.extend(
                self.jury.as_ref().and_then(|_| Jury::statistic(self.rollout.judged, &self.config.ranks)),
            );
            let summary = totals
                .of(tallies.summary)
                .iter()
                .filter(|_| episodes > 0.0)
                .map(|sum| sum / episodes)
                .collect();
            let traffic = self.config.ranks.traffic().since(before);
            Ok(Iteration {
                episodes: episodes as u64,
                summary,
                statistics,
                times: [collected - start, collected.elapsed()],
                spent: Spent {
                    learning: learned.saturating_sub(traffic.time),
                    communication: traffic.time,
                    ..self.rollout.spent
                },
                traffic,
            })
        })
    }

    fn is_settled(&self) -> bool {
        self.ahead.as_ref().is_none_or(|ahead| !ahead.is_full)
    }

    fn join(&self, state: Snapshot) -> Option<Snapshot> {
        self.records.portion.join(&self.config.ranks, state, is_of_worlds)
    }

    fn cut(&self, state: Snapshot) -> Snapshot {
        self.records.portion.cut(state, is_of_worlds)
    }

    fn save(&self, env: &dyn VecEnv) -> Result<Snapshot> {
        assert!(self.is_settled(), "the worlds are an iteration ahead of the trainer");
        let mut state = Snapshot::default();
        state.nest("actor", self.actor.save());
        self.ahead
            .iter()
            .filter(|ahead| ahead.is_behind)
            .for_each(|ahead| state.nest(BEHIND, ahead.actor.save()));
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

    fn restore(&mut self, env: &mut dyn VecEnv, state: &Snapshot) -> Result<()> {
        self.actor.restore(&state.part("actor"))?;
        if let Some(ahead) = &mut self.ahead {
            let saved = state.part(BEHIND);
            (ahead.is_behind, ahead.is_full) = (saved.iter().next().is_some(), false);
            ahead.actor.restore(&if ahead.is_behind { saved } else { state.part("actor") })?;
        }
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

    fn set_learning_rate(&mut self, learning_rate: f64) {
        self.learning_rate = learning_rate;
    }
}

impl Ppo {
    /// The actor's weights within what [`save`](Self::save) gave.
    pub fn weights_in(state: &Snapshot) -> Snapshot {
        state.part("actor.network")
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

    /// For the iteration that is so many after the present one.
    fn brief(&self, later: u64) -> Brief {
        Brief {
            steps: self.env_steps + later * self.config.steps_per_iteration(),
            group: self.config.groups.map(|groups| groups.size),
            normalizers: self.normalizers(),
            noise: stream(self.seed, "actions", self.iterations + later),
        }
    }

    /// Gives the rollout this iteration's samples.
    fn fill(&mut self, env: &mut dyn VecEnv) -> Result<()> {
        let brief = self.brief(0);
        match &mut self.ahead {
            Some(ahead) if ahead.is_full => {
                std::mem::swap(&mut self.rollout, &mut ahead.rollout);
                ahead.is_full = false;
                Ok(())
            }
            Some(ahead) if ahead.is_behind => {
                self.rollout.collect(env, (&mut ahead.actor, self.jury.as_mut()), &brief)
            }
            _ => self.rollout.collect(env, (&mut self.actor, self.jury.as_mut()), &brief),
        }
    }

    /// Completes the samples with their bonuses and advantages. Returns this rank's totals.
    fn estimate(&mut self) -> Result<Totals> {
        self.write_return_scaling()?;
        if let Some(curiosity) = &mut self.curiosity {
            let Rollout { samples, table, .. } = &mut self.rollout;
            self.bonus = curiosity.reward(samples, table, self.env_steps, &self.config.ranks)?;
        }
        self.rollout.estimate(self.critic.as_mut().map(|critic| critic.network.as_mut()))
    }

    #[cfg(test)]
    fn collect(&mut self, env: &mut dyn VecEnv) -> Result<Totals> {
        self.fill(env).and_then(|()| self.estimate())
    }

    /// Does the update. With `train.overlap` the actor is first copied, and that copy collects if there `is_more`.
    fn beside_collecting<R: Send>(
        &mut self,
        env: &mut dyn VecEnv,
        is_more: bool,
        update: impl FnOnce(&mut Self) -> Result<R> + Send,
    ) -> Result<R> {
        let Some(mut ahead) = self.ahead.take() else { return update(self) };
        ahead.actor.follow(&mut self.actor);
        (ahead.is_behind, ahead.is_full) = (true, is_more);
        let updated = if is_more {
            let (brief, memories, Ahead { rollout, actor, cpu, .. }) =
                (self.brief(1), self.rollout.save_memories()?, &mut ahead);
            let mut jury = self.jury.take();
            let collect = || {
                rollout.restore_memories(&memories)?;
                rollout.collect(env, (actor, jury.as_mut()), &brief).map(|()| None)
            };
            let (updated, collected) = cpu.join(|| update(self).map(Some), collect);
            self.jury = jury;
            collected.and(updated).map(|updated| updated.expect("the update gives a result"))
        } else {
            update(self)
        };
        self.ahead = Some(ahead);
        updated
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
