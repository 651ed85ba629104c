//! Proximal policy optimisation. `docs/training.md` describes the method.

mod carry;
mod collect;
mod config;
mod learner;
mod loss;
mod records;
mod rollout;
mod room;
#[cfg(test)]
mod tests;
#[cfg(all(test, feature = "torch"))]
mod torch_tests;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rollcage_contract::{Normalizer, Progress, Start, VecEnv};
use rollcage_kernels::{Device, Snapshot, Stage, Stream, TILE, Values, purpose};

pub use self::config::PpoConfig;
use self::learner::{Learner, Role};
use self::loss::{PolicyLoss, ValueLoss};
use self::records::Records;
use self::rollout::{Rollout, Totals};
use crate::engine::Placement;
use crate::normalizer::Moments;
use crate::policy::{ACTOR, CRITIC, VALUE, groups};
use crate::{Error, Policy, PolicyConfig, Precision, Result};

/// Stands for the episode count in the trainer's random keys, so that they are none of an environment's.
const TRAINER: i32 = -2;

/// Recurrent states are saved among the worlds' own, since both start again together.
const MEMORIES: &str = "env.policy_memory";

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

/// A PPO trainer for one environment.
pub struct Ppo {
    config: PpoConfig,
    policy: Policy,
    normalize_observations: bool,
    /// For the actor and the critic: the sets in its observation, and the size of their entities.
    sets: [Vec<(Range<usize>, usize)>; 2],
    precision: Precision,
    device: Device,
    seed: u64,
    records: Arc<Records>,
    rollout: Rollout,
    actor: Learner,
    critic: Learner,
    returns: Moments,
    learning_rate: f64,
    iterations: u64,
    env_steps: u64,
}

impl Ppo {
    /// A new policy, with the environment's first episodes begun. `cpu` runs the networks, unless
    /// they need libtorch and the environment is on CUDA.
    pub fn new(
        config: &PpoConfig,
        policy: &PolicyConfig,
        env: &mut dyn VecEnv,
        cpu: &Device,
        seed: u64,
    ) -> Result<Self> {
        let contract = env.contract().clone();
        let checked = policy.check(&contract).and(config.check(policy, contract.agents));
        checked.map_err(|fault| Error::Unsupported(fault.to_string()))?;
        policy.load_models()?;
        assert_eq!(config.worlds, env.worlds(), "the environment does not have `train.worlds` worlds");
        let placement = Placement::new(policy.needs_torch(&contract), env.device(), cpu)?
            .with(policy.engine, policy.precision);
        let device = &placement.device;
        device.check_room(Self::values_needed(config, policy, &contract, env.layout(), env.time_limit()))?;

        let (head, graphs) = (policy.head(&contract), policy.graphs(&contract));
        let records = Arc::new(Records::new(config, &graphs, &contract, env.layout(), env.time_limit()));
        let rollout = Rollout::new(&records, config, head, env, device)?;
        let [actor_graph, critic_graph] = graphs;

        // Small last weights make the first actions the neutral ones, whatever is observed.
        let mut weights = actor_graph.initial_weights_with(
            stream(seed, ACTOR, 0),
            0.01,
            policy.pretrained(&contract, false),
        );
        head.center(&mut weights, &contract.action.neutral.repeat(contract.action.chunk), policy.initial_std);
        let (clip, entropy) = (config.clip, config.entropy);
        let role = Role {
            series: &records.actor,
            outputs: 2 * head.size,
            ports: &|field| head.ports(field),
            statistics: PolicyLoss::STATISTICS.len(),
            loss: &|fields| {
                Stage::worlds(
                    "policy loss",
                    PolicyLoss { records: Arc::clone(&records), fields, head, clip, entropy },
                )
            },
        };
        let actor = Learner::new(
            placement.network(&actor_graph, &weights, records.sequence)?,
            &role,
            &records,
            &rollout,
        )?;

        let weights = critic_graph.initial_weights_with(
            stream(seed, CRITIC, 0),
            0.1,
            policy.pretrained(&contract, true),
        );
        let role = Role {
            series: &records.critic,
            outputs: 1,
            ports: &|field| vec![(VALUE, field)],
            statistics: ValueLoss::STATISTICS.len(),
            loss: &|fields| {
                Stage::worlds(
                    "value loss",
                    ValueLoss { records: Arc::clone(&records), fields, clip: config.value_clip },
                )
            },
        };
        let critic = Learner::new(
            placement.network(&critic_graph, &weights, records.sequence)?,
            &role,
            &records,
            &rollout,
        )?;

        let mut ppo = Self {
            config: config.clone(),
            sets: [false, true].map(|is_critic| policy.sets(&contract, is_critic)),
            precision: placement.precision(),
            policy: Policy { contract, network: actor_graph, head },
            normalize_observations: policy.normalize_observations,
            device: device.clone(),
            returns: Moments::new(1),
            learning_rate: config.learning_rate,
            iterations: 0,
            env_steps: 0,
            seed,
            records,
            rollout,
            actor,
            critic,
        };
        env.set_progress(Progress::Steps(0))?;
        ppo.rollout.exchange(|_, step| env.reset(&vec![Start::Next; config.worlds], step))?;
        Ok(ppo)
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
        policy.contract.observations[group].normalizer = self.normalizer(&self.actor.moments);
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
            let totals = self.collect(env)?;
            let collected = Instant::now();
            self.absorb(&totals)?;
            let mut statistics = self.update()?;
            self.iterations += 1;
            self.env_steps += self.config.steps_per_iteration();

            let tallies = &self.records.tallies;
            let (episodes, samples) = (totals.of(tallies.episodes)[0], totals.of(tallies.samples)[0]);
            statistics.extend([
                ("learning_rate", self.learning_rate),
                ("reward", totals.of(tallies.reward)[0] / samples.max(1.0)),
            ]);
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
        state.nest("critic", self.critic.save());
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
        self.critic.restore(&state.part("critic"))?;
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

    fn normalizer(&self, moments: &Moments) -> Option<Normalizer> {
        self.normalize_observations.then(|| moments.normalizer())
    }

    fn write_return_scaling(&mut self) -> Result<()> {
        let normalizer = self.config.normalize_returns.then(|| self.returns.normalizer());
        self.records.returns.write(&mut self.rollout.table, normalizer.as_ref())
    }

    fn collect(&mut self, env: &mut dyn VecEnv) -> Result<Totals> {
        // The environment observes again because a term may read a curriculum, and a resumed run must agree.
        env.set_progress(Progress::Steps(self.env_steps))?;
        self.rollout.exchange(|_, step| env.reset(&vec![Start::Keep; self.config.worlds], step))?;
        for (series, moments) in
            [(&self.records.actor, &self.actor.moments), (&self.records.critic, &self.critic.moments)]
        {
            let normalizer = self.normalizer(moments);
            series.scaling.write(&mut self.rollout.table, normalizer.as_ref())?;
        }
        self.write_return_scaling()?;
        let key = stream(self.seed, "actions", self.iterations).key.map(|word| word.value());
        self.rollout.table.write(self.records.noise, &key)?;
        self.rollout.collect(env, self.actor.network.as_mut(), self.critic.network.as_mut())
    }

    /// Moves the running statistics on, and sets the scales of the update.
    fn absorb(&mut self, totals: &Totals) -> Result<()> {
        let records = Arc::clone(&self.records);
        let (observed, samples) =
            (totals.of(records.tallies.observed)[0], totals.of(records.tallies.samples)[0]);
        let sums = totals.of(records.tallies.advantages);
        if !sums.iter().all(|sum| sum.is_finite()) {
            return Err(Error::Overflow("the variance of the advantages"));
        }
        if self.normalize_observations {
            self.actor.moments.absorb(observed, totals.of(records.actor.moments))?;
            self.critic.moments.absorb(observed, totals.of(records.critic.moments))?;
            for (learner, sets) in [&mut self.actor, &mut self.critic].into_iter().zip(&self.sets) {
                sets.iter().for_each(|(set, size)| learner.moments.pool(set.clone(), *size));
            }
        }
        if self.config.normalize_returns {
            self.returns.absorb(samples, totals.of(records.tallies.targets))?;
            self.write_return_scaling()?;
        }

        let mean = sums[0] / samples.max(1.0);
        let deviation = (sums[1] / samples.max(1.0) - mean * mean).max(0.0).sqrt() + 1e-8;
        records
            .advantages
            .write(&mut self.rollout.table, Some(&Normalizer::new(vec![mean], vec![deviation], 0.0)))?;
        let (minibatches, _) = self.records.minibatches;
        Ok(self.rollout.table.write(records.share, &[minibatches as f64 / samples.max(1.0)])?)
    }

    /// Puts the rollout's sequences of tiles in a new order. Worlds are independent, so a tile's samples are too.
    fn shuffle(&mut self) -> Result<()> {
        let (tiles, horizon) = (self.rollout.samples.worlds().div_ceil(TILE), self.config.horizon);
        let sequence = self.records.sequence;
        let mut order: Vec<Option<usize>> = (0..tiles * horizon).step_by(sequence).map(Some).collect();
        order.resize(self.records.order.len() / 2 / sequence, None);
        let stream = stream(self.seed, "order", self.iterations);
        let mut draws =
            (0..).flat_map(|pair| stream.bits(pair, 0)).map(|word| u64::from(word.value() as u32));
        for (last, draw) in (1..order.len()).rev().zip(&mut draws) {
            order.swap(last, ((draw * (last as u64 + 1)) >> 32) as usize);
        }
        let place = |at: usize| [(at / horizon * TILE) as i32, (at % horizon) as i32];
        let steps = |first: Option<usize>| {
            (0..sequence).flat_map(move |step| first.map_or([0, -1], |at| place(at + step)))
        };
        Ok(self
            .rollout
            .table
            .write(self.records.order, &order.into_iter().flat_map(steps).collect::<Vec<_>>())?)
    }

    /// Takes the iteration's gradient steps, and returns the means of their statistics.
    fn update(&mut self) -> Result<Vec<(&'static str, f64)>> {
        self.shuffle()?;
        let (minibatches, tiles) = self.records.minibatches;
        let names = PolicyLoss::STATISTICS.into_iter().chain(ValueLoss::STATISTICS);
        let (mut means, count): (Vec<_>, _) =
            (names.map(|name| (name, 0.0)).collect(), self.config.epochs * minibatches);
        let Self { config, actor, critic, rollout, learning_rate, .. } = self;
        // A gradient step is put off until the next minibatch, so that the two networks, which learn
        // side by side, wait for each other only once, to agree on the learning rate.
        let (mut due, longest) = (None, config.max_gradient_norm);
        for step in 0..count {
            rollout.table.write(self.records.cursor, &[(step % minibatches * tiles) as i32])?;
            let (samples, table) = (&rollout.samples, &rollout.table);
            let work = |learner: &mut Learner| {
                due.map_or(Ok(()), |rate| learner.descend(rate, longest))?;
                learner.differentiate(samples, table)
            };
            let (acting, judging) = self.device.join(|| work(actor), || work(critic));
            let statistics = [acting?, judging?].concat();
            *learning_rate = config.next_rate(*learning_rate, statistics[0], self.env_steps);
            due = Some(*learning_rate);
            means.iter_mut().zip(statistics).for_each(|(mean, statistic)| mean.1 += statistic / count as f64);
        }
        actor.descend(*learning_rate, longest)?;
        critic.descend(*learning_rate, longest)?;
        Ok(means)
    }
}

fn stream(seed: u64, name: &str, iteration: u64) -> Stream<f64> {
    Stream::of_seed(seed).derive(purpose(name), TRAINER).derive(iteration as i32, (iteration >> 32) as i32)
}
