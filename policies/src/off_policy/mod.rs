//! SAC and TD3, with demonstrations, hindsight goals, a warm start or a residual. `docs/off-policy.md` describes them.

mod build;
mod collect;
mod config;
mod desk;
mod rules;
mod tapes;
#[cfg(test)]
mod tests;
mod update;

use std::time::Instant;

use rollcage_contract::{Normalizer, Step, VecEnv};
use rollcage_kernels::{Buffer, Device, Snapshot, Table, Values};

pub(crate) use self::config::OffPolicyConfig;
use self::desk::{Desk, Pupil};
use self::rules::Rules;
pub use self::tapes::{Demonstrations, Transition};
use self::tapes::{Shape, Tapes};
use crate::clock::Clock;
use crate::jury::Jury;
use crate::normalizer::Moments;
use crate::policy::groups;
use crate::ranks::Portion;
use crate::trainer::{MEMORIES, OBSERVATIONS};
use crate::{Actor, Error, ImageReward, Iteration, Policy, PpoConfig, Precision, Result, Spent, Trainer};

const CRITICS: [&str; 2] = ["critic.first", "critic.second"];

fn is_of_worlds(name: &str) -> bool {
    name.starts_with("env.") || name.starts_with("buffer.")
}

/// An off-policy trainer for one environment.
pub struct OffPolicy {
    config: PpoConfig,
    own: OffPolicyConfig,
    policy: Policy,
    /// The policy that it starts from, and that one's weights if it stays beneath a residual.
    start: Option<Actor>,
    frozen: Option<Snapshot>,
    actor: Pupil,
    critics: [Pupil; 2],
    /// The weight of the entropy.
    temperature: f64,
    initial_std: f64,
    normalize_observations: bool,
    /// Of the actor's and the critics' observations.
    moments: [Moments; 2],
    shape: Shape,
    tapes: Tapes,
    demonstrations: Option<Demonstrations>,
    jury: Option<Jury>,
    portion: Portion,
    rules: Rules,
    table: Table,
    /// With a column for each of the environment's, and for each of this rank's samples.
    acting: Desk,
    learning: Desk,
    actions: Buffer,
    step: Step,
    device: Device,
    precision: Precision,
    clock: Clock,
    seed: u64,
    iterations: u64,
    env_steps: u64,
}

impl OffPolicy {
    fn is_warming(&self) -> bool {
        self.env_steps < self.own.warmup
    }

    /// The weights in the actor's loss: of the critics, of the starting policy's action, and of a demonstration's.
    fn pulls(&self) -> [f64; 3] {
        let follows = self.is_warming() && self.start.is_some() && self.frozen.is_none();
        [
            (!self.is_warming()).into(),
            follows.into(),
            self.demonstrations.as_ref().map_or(0.0, |shown| shown.cloning),
        ]
    }

    /// The actor's and the critics'. A residual shares the frozen policy's.
    fn normalizers(&self) -> [Option<Normalizer>; 2] {
        let [actor, critic] =
            self.moments.each_ref().map(|moments| self.normalize_observations.then(|| moments.normalizer()));
        [if self.frozen.is_some() { self.policy.normalizer().cloned() } else { actor }, critic]
    }

    fn set_dials(&mut self) -> Result<()> {
        let (dials, pulls) = (self.rules.dials, self.pulls());
        for (scaling, normalizer) in dials.scalings.iter().zip(self.normalizers()) {
            scaling.write(&mut self.table, normalizer.as_ref())?;
        }
        // An actor that has nothing to go by explores widely.
        let is_blind = pulls == [0.0; 3] && self.frozen.is_none();
        self.table.write(dials.noise, &[if is_blind { self.initial_std } else { self.own.noise }])?;
        Ok(self.table.write(dials.pulls, &pulls)?)
    }
}

impl Trainer for OffPolicy {
    fn iterate_before(&mut self, env: &mut dyn VecEnv, _: bool) -> Result<Iteration> {
        self.device.clone().keep_awake(|| {
            let (start, ranks) = (Instant::now(), self.config.ranks.clone());
            let before = ranks.traffic();
            self.clock.start(env);
            self.set_dials()?;
            let (mut harvest, mut sums) = self.collect(env)?;
            let (spent, collected) = (self.clock.stop(env), Instant::now());

            let mut counts = [harvest.samples, harvest.reward, harvest.episodes];
            [&mut counts[..], &mut harvest.summary]
                .into_iter()
                .chain(sums.iter_mut().map(|sums| &mut sums[..]))
                .for_each(|sums| ranks.sum(sums));
            let [samples, reward, episodes] = counts;
            self.moments
                .iter_mut()
                .zip(&sums)
                .try_for_each(|(moments, sums)| moments.absorb(samples, sums))?;
            self.set_dials()?;
            let mut statistics = self.update()?;
            statistics.push(("reward", reward / samples.max(1.0)));
            statistics.extend(self.jury.as_ref().and_then(|jury| Jury::statistic(jury.tally(), &ranks)));
            self.iterations += 1;
            self.env_steps += self.config.steps_per_iteration();

            let (traffic, learned) = (ranks.traffic().since(before), collected.elapsed());
            Ok(Iteration {
                episodes: episodes as u64,
                summary: harvest
                    .summary
                    .iter()
                    .filter(|_| episodes > 0.0)
                    .map(|sum| sum / episodes)
                    .collect(),
                statistics,
                times: [collected - start, learned],
                spent: Spent {
                    learning: learned.saturating_sub(traffic.time),
                    communication: traffic.time,
                    ..spent
                },
                traffic,
            })
        })
    }

    fn iterations(&self) -> u64 {
        self.iterations
    }

    fn env_steps(&self) -> u64 {
        self.env_steps
    }

    fn precision(&self) -> Precision {
        self.precision
    }

    fn policy(&self) -> (Policy, Snapshot) {
        let (mut policy, mut weights) = (self.policy.clone(), self.actor.network.weights());
        let [group, _] = groups(&policy.contract);
        policy.contract.observations[group].normalizer = self.normalizers()[0].take();
        self.frozen.iter().for_each(|frozen| weights.merge(frozen));
        (policy, weights)
    }

    fn save(&self, env: &dyn VecEnv) -> Result<Snapshot> {
        let mut state = Snapshot::default();
        state.nest("actor", self.actor.save());
        state.nest("actor.network", self.policy().1);
        CRITICS.into_iter().zip(&self.critics).for_each(|(name, critic)| state.nest(name, critic.save()));
        OBSERVATIONS
            .into_iter()
            .zip(&self.moments)
            .for_each(|(name, moments)| state.nest(name, moments.save()));
        let rows = self.config.ranks.numbers(self.tapes.fullest() as f64).into_iter().fold(0.0, f64::max);
        state.nest("buffer", self.tapes.save(rows as usize));
        state.nest("env", env.save()?);
        if let Some(memory) =
            self.start.as_ref().map(Actor::memory).transpose()?.filter(|memory| !memory.is_empty())
        {
            state.insert(MEMORIES, &[env.columns(), memory.len() / env.columns()], Values::F64(memory));
        }
        let numbers = [
            ("temperature", self.temperature),
            ("iterations", self.iterations as f64),
            ("env_steps", self.env_steps as f64),
        ];
        numbers.into_iter().for_each(|(name, number)| state.insert(name, &[], Values::F64(vec![number])));
        Ok(state)
    }

    fn restore(&mut self, env: &mut dyn VecEnv, state: &Snapshot) -> Result<()> {
        self.actor.restore(&state.part("actor"))?;
        CRITICS
            .into_iter()
            .zip(&mut self.critics)
            .try_for_each(|(name, critic)| critic.restore(&state.part(name)))?;
        OBSERVATIONS
            .into_iter()
            .zip(&mut self.moments)
            .try_for_each(|(name, moments)| moments.restore(&state.part(name)))?;
        self.tapes.restore(&state.part("buffer"))?;
        if let Some(start) = &mut self.start
            && let size @ 1.. = start.memory()?.len() / env.columns()
        {
            start.recall(&state.reals(MEMORIES, &[env.columns(), size])?)?;
        }
        self.temperature = state.reals("temperature", &[])?[0];
        self.iterations = state.reals("iterations", &[])?[0] as u64;
        self.env_steps = state.reals("env_steps", &[])?[0] as u64;
        Ok(env.restore(&state.part("env"), &mut self.step)?)
    }

    fn join(&self, state: Snapshot) -> Option<Snapshot> {
        self.portion.join(&self.config.ranks, state, is_of_worlds)
    }

    fn cut(&self, state: Snapshot) -> Snapshot {
        self.portion.cut(state, is_of_worlds)
    }

    fn reward_images(&mut self, rewards: Vec<ImageReward>, env: &dyn VecEnv) -> Result<()> {
        Jury::new(rewards, env, self.config.horizon).map(|jury| self.jury = Some(jury))
    }

    fn replay(&mut self, demonstrations: Demonstrations) -> Result<()> {
        if demonstrations.usable() == 0 || self.frozen.is_some() {
            return Err(Error::Unsupported(
                "demonstrations need an episode of two frames, and no `residual`".to_owned(),
            ));
        }
        for row in demonstrations.rows() {
            let mut groups = self.moments.iter_mut().zip(self.shape.groups());
            groups.try_for_each(|(moments, group)| moments.absorb_one(&row[group]))?;
        }
        self.demonstrations = Some(demonstrations);
        Ok(())
    }
}
