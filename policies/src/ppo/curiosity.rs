//! Random network distillation: a bonus for states where a network has not yet learned to copy a random one.

use std::sync::Arc;

use rollcage_contract::Contract;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{
    Bind, Buffer, Context, Layout, Program, Real, Reals, Snapshot, Stage, Sum, Table, Trace, Values,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::learner::Minibatch;
use super::records::{OUTPUTS, Records};
use super::rollout::Rollout;
use crate::adam::Adam;
use crate::engine::Placement;
use crate::normalizer::Moments;
use crate::policy::{check_layers, groups};
use crate::random::stream;
use crate::{Activation, Graph, Network, Ranks, Result};

/// Reads one row of a field.
type Read<'a> = dyn Fn(&Context<Trace>, Reals, usize) -> Real<Trace> + 'a;

const STATE: &str = "state";
const FEATURES: &str = "features";
/// The discount of the sum whose deviation scales the bonus.
const DISCOUNT: f64 = 0.99;

/// A bonus for new states, by random network distillation. It is added to the rewards that are learned from.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CuriosityConfig {
    /// The factor on the distance between the two networks' outputs, in the state after a step.
    pub weight: f64,
    /// The environment steps between which the weight moves evenly to `final_weight`. They may be equal.
    pub fade: Option<[u64; 2]>,
    /// The weight after `fade`.
    pub final_weight: f64,
    /// The terms that the networks read, of the critic's group. They read all if none is given.
    pub terms: Vec<String>,
    /// The sizes of both networks' hidden layers.
    pub network: Vec<usize>,
    /// How many outputs they have.
    pub outputs: usize,
    /// Adam's learning rate for the one that learns.
    pub learning_rate: f64,
    /// Whether the distance is divided by the running deviation of its discounted sum.
    pub normalize: bool,
}

impl Default for CuriosityConfig {
    fn default() -> Self {
        Self {
            weight: 1.0,
            fade: None,
            final_weight: 0.0,
            terms: Vec::new(),
            network: vec![64, 64],
            outputs: 16,
            learning_rate: 1e-3,
            normalize: true,
        }
    }
}

impl CuriosityConfig {
    pub(super) fn check(&self, contract: &Contract) -> std::result::Result<(), Invalid> {
        Bound::NonNegative.check("weight", self.weight)?;
        Bound::NonNegative.check("final_weight", self.final_weight)?;
        Bound::Between(1e-12, 1.0).check("learning_rate", self.learning_rate)?;
        Bound::Between(1.0, 8192.0).check("outputs", self.outputs as f64)?;
        check_layers("network", &self.network)?;
        match self.fade {
            Some([from, to]) if from > to => Err(Invalid::new("fade", "must not fall")),
            None if self.final_weight > 0.0 => {
                Err(Invalid::new("final_weight", "would do nothing without `fade`"))
            }
            _ => self.entries(contract).map(drop),
        }
    }

    /// The places in the critic's observation that the networks read.
    fn entries(&self, contract: &Contract) -> std::result::Result<Vec<usize>, Invalid> {
        let terms = &contract.observations[groups(contract)[1]].terms;
        let names = || terms.iter().map(|term| &term.name);
        if let Some(name) = self.terms.iter().find(|name| !names().any(|known| known == *name)) {
            return Err(Invalid::unknown("terms", "term", name, names()));
        }
        let owners =
            terms.iter().flat_map(|term| std::iter::repeat_n(&term.name, term.size * term.history.length));
        let wanted =
            owners.enumerate().filter(|(_, name)| self.terms.is_empty() || self.terms.contains(name));
        Ok(wanted.map(|(entry, _)| entry).collect())
    }

    fn weight_at(&self, steps: u64) -> f64 {
        match self.fade {
            Some([_, to]) if steps >= to => self.final_weight,
            Some([from, to]) if steps > from => {
                self.weight + (self.final_weight - self.weight) * (steps - from) as f64 / (to - from) as f64
            }
            _ => self.weight,
        }
    }
}

/// Where the two networks work on one size of batch.
struct Bench {
    /// The input, the loss's gradient for the outputs, and the squared distance.
    work: Buffer,
    outputs: Buffer,
    pick: Program,
    compare: Program,
}

pub(super) struct Curiosity {
    config: CuriosityConfig,
    records: Arc<Records>,
    /// The random one, and the one that learns.
    networks: [Box<dyn Network>; 2],
    adam: Adam,
    /// The fields of a bench's `work`, and of its `outputs`.
    work: [Reals; 3],
    outputs: [Reals; 2],
    of_rollout: Bench,
    of_minibatch: Bench,
    minibatch: Minibatch,
    sum: Sum,
    /// The sum of the squared errors since the last step.
    squares: f64,
    /// Each column's discounted sum of distances, and the moments of those.
    running: Vec<f64>,
    moments: Moments,
}

impl Curiosity {
    pub(super) fn new(
        (config, seed): (&CuriosityConfig, u64),
        contract: &Contract,
        (records, rollout): (&Arc<Records>, &Rollout),
        placement: &Placement,
    ) -> Result<Self> {
        let (entries, device) =
            (config.entries(contract).expect("the settings were checked"), &placement.device);
        let graph =
            Graph::mlp((STATE, entries.len()), &config.network, Activation::Elu, (FEATURES, config.outputs));
        let [target, predictor] = [0, 1].map(|number| {
            placement.network(&graph, &graph.initial_weights(stream(seed, "curiosity", number), 1.0), 1)
        });
        let (networks, critic) = ([target?, predictor?], &records.critic);

        let (mut near, mut far) = (Layout::new(1), Layout::new(OUTPUTS));
        let work = [(STATE, entries.len()), ("gradient", config.outputs), ("square", 1)]
            .map(|(name, size)| near.reals(name, size));
        let outputs = ["target", "prediction"].map(|name| far.reals(name, config.outputs));
        let bench = |columns: usize, read: &Read<'_>| -> Result<Bench> {
            let pick = Stage::recorded("pick", |k| {
                entries
                    .iter()
                    .enumerate()
                    .for_each(|(at, entry)| k.set(work[0], at, read(k, critic.observation, *entry)));
                k.set(work[2], 0, read(k, critic.weight, 0));
            });
            let compare = Stage::recorded("compare", |k| {
                let weight = k.get(work[2], 0);
                let errors = (0..config.outputs).map(|at| k.get(outputs[1], at) - k.get(outputs[0], at));
                let square = errors.enumerate().fold(Real::from(0.0), |square, (at, error)| {
                    k.set(
                        work[1],
                        at,
                        error * weight * (2.0 / (config.outputs * records.minibatches.whole) as f64),
                    );
                    error.mul_add(error, square)
                });
                k.set(work[2], 0, square * weight);
            });
            let (work, outputs) = (device.buffer(&near, columns)?, device.buffer(&far, columns)?);
            Ok(Bench {
                work,
                outputs,
                pick: device.program(vec![pick])?,
                compare: device.program(vec![compare])?,
            })
        };
        let (columns, size) = (rollout.samples.worlds(), records.minibatches.pass);
        // The record of a truncated episode's last state has no weight of its own.
        let recorded = |k: &Context<Trace>, field: Reals, entry: usize| match field == critic.weight {
            true => 1.0.into(),
            false => critic.get(k, k.lookup_index(records.cursor, 0), field, entry),
        };
        Ok(Self {
            of_rollout: bench(columns, &recorded)?,
            of_minibatch: bench(size, &|k, field, entry| k.get(field, entry))?,
            minibatch: Minibatch::new(critic, None, records, rollout)?,
            sum: Sum::new(device, work[2], size)?,
            adam: Adam::new(networks[1].as_ref())?,
            squares: 0.0,
            config: config.clone(),
            records: Arc::clone(records),
            running: vec![0.0; columns],
            moments: Moments::new(1),
            networks,
            work,
            outputs,
        })
    }

    /// Adds the bonus to a rollout's rewards, and returns its sum over all ranks. A terminal step has none.
    pub(super) fn reward(
        &mut self,
        samples: &mut Buffer,
        table: &mut Table,
        env_steps: u64,
        ranks: &Ranks,
    ) -> Result<f64> {
        let (records, mut squares) = (&*self.records, Vec::new());
        for time in 1..records.horizon + 1 + records.finals {
            table.write(records.cursor, &[time as i32])?;
            let source = [Bind::Nothing, Bind::Read(samples)];
            self.of_rollout.run(source, table, &mut self.networks, (self.work[0], self.outputs), false)?;
            squares.push(self.of_rollout.work.read(self.work[2])?);
        }
        let (successors, mut rewards) = (samples.read(records.successors)?, samples.read(records.rewards)?);
        let distance = |(at, next): (usize, &i32)| {
            if *next > 0 { squares[*next as usize - 1][at / records.horizon].sqrt() } else { 0.0 }
        };
        let distances: Vec<f64> = successors.iter().enumerate().map(distance).collect();

        let (mean, mut sums) = (self.moments.normalizer().mean[0], [0.0; 2]);
        for (running, distances) in self.running.iter_mut().zip(distances.chunks(records.horizon)) {
            for distance in distances {
                *running = DISCOUNT * *running + distance;
                sums = [sums[0] + *running - mean, sums[1] + (*running - mean).powi(2)];
            }
        }
        let mut sums = [sums[0], sums[1], distances.len() as f64, distances.iter().sum()];
        ranks.sum(&mut sums);
        self.moments.absorb(sums[2], &sums[..2])?;
        let deviation = if self.config.normalize { self.moments.normalizer().deviation[0] } else { 1.0 };
        let factor = self.config.weight_at(env_steps) / deviation;
        rewards.iter_mut().zip(&distances).for_each(|(reward, distance)| *reward += factor * distance);
        samples.write(records.rewards, &rewards)?;
        Ok(factor * sums[3])
    }

    /// Adds the gradient on the pass at the cursor.
    pub(super) fn differentiate(&mut self, samples: &Buffer, table: &Table) -> Result<()> {
        let (source, bench) =
            ([Bind::Read(self.minibatch.gather(samples, table)?), Bind::Nothing], &mut self.of_minibatch);
        bench.run(source, table, &mut self.networks, (self.work[0], self.outputs), true)?;
        self.networks[1].backward(
            (&bench.work, &[(STATE, self.work[0])]),
            (&bench.work, &[(FEATURES, self.work[1])]),
            None,
        )?;
        self.squares += self.sum.of(&bench.work)?[0];
        self.adam.accumulate(self.networks[1].as_ref())
    }

    /// Takes a step down all ranks' gradient. Returns the mean square error.
    pub(super) fn learn(&mut self, ranks: &Ranks) -> Result<f64> {
        let mut squares = [std::mem::take(&mut self.squares)];
        ranks.sum(&mut squares);
        self.adam.share(ranks)?;
        self.adam.step(self.networks[1].as_mut(), self.config.learning_rate, f64::MAX)?;
        Ok(squares[0] / (self.records.minibatches.whole * self.config.outputs) as f64)
    }

    pub(super) fn save(&self) -> Snapshot {
        let mut state = Snapshot::default();
        state.nest("network", self.networks[1].weights());
        state.nest("adam", self.adam.save(self.networks[1].as_ref()));
        state.nest("moments", self.moments.save());
        state.insert("running", &[self.running.len()], Values::F64(self.running.clone()));
        state
    }

    pub(super) fn restore(&mut self, state: &Snapshot) -> Result<()> {
        self.networks[1].load(&state.part("network"))?;
        self.adam = Adam::restore(self.networks[1].as_ref(), &state.part("adam"))?;
        self.running = state.reals("running", &[self.running.len()])?;
        self.moments.restore(&state.part("moments"))
    }
}

impl Bench {
    /// Runs both networks on a minibatch or on the rollout's record at the cursor, and compares them.
    fn run(
        &mut self,
        [minibatch, rollout]: [Bind<'_>; 2],
        table: &Table,
        networks: &mut [Box<dyn Network>; 2],
        (input, outputs): (Reals, [Reals; 2]),
        learns: bool,
    ) -> Result<()> {
        use Bind::{Nothing, Read, Write};
        let columns = self.work.worlds();
        self.pick.run(
            columns,
            [minibatch, Write(&mut self.work), rollout, Nothing, Nothing, Bind::Table(table)],
        )?;
        for ((network, output), remember) in networks.iter_mut().zip(outputs).zip([false, learns]) {
            network.forward(
                (&self.work, &[(STATE, input)]),
                (&mut self.outputs, &[(FEATURES, output)]),
                remember,
            )?;
        }
        Ok(self.compare.run(columns, [Nothing, Write(&mut self.work), Nothing, Read(&self.outputs)])?)
    }
}
