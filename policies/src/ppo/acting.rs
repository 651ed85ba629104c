//! The actor's side of the trainer: one network, or an action expert.

use std::sync::Arc;

use rollcage_contract::VecEnv;
use rollcage_kernels::{
    Bind, Buffer, Context, Device, Index, Program, Snapshot, Stage, Stream, Table, Trace,
};

use super::PpoConfig;
use super::learner::{Learner, Minibatch};
use super::records::Records;
use super::rollout::Rollout;
use crate::engine::Placement;
use crate::expert::{Batch, Form, Imitation, Networks, Sampler, Tuning};
use crate::random::stream;
use crate::ranks::Sums;
use crate::{Lessons, Network, Policy, Ranks, Result};

/// A cloning anchor's batch is a minibatch's size divided by this.
const ANCHOR_DIVISOR: usize = 4;

pub(super) enum Acting {
    Plain(Box<Learner>),
    Expert(Box<Tuner>),
}

/// An action expert, with all that it needs to act and to learn.
pub(super) struct Tuner {
    form: Form,
    pub(super) networks: Networks,
    pub(super) sampler: Sampler,
    /// Copies what the sampler kept to the record at the cursor.
    store: Program,
    minibatch: Minibatch,
    records: Arc<Records>,
    tuning: Tuning,
    sums: Sums,
    /// The starting policy, for a KL anchor.
    reference: Option<Networks>,
    /// For a cloning anchor: its weight, and its lessons once they are given.
    cloning: Option<f64>,
    lessons: Option<(Imitation, Lessons)>,
}

impl Tuner {
    pub(super) fn new(
        (config, seed): (&PpoConfig, u64),
        (policy, weights, form): (&Policy, &Snapshot, Form),
        (records, rollout): (&Arc<Records>, &Rollout),
        env: &dyn VecEnv,
        placement: &Placement,
    ) -> Result<Self> {
        let (device, Records { actor, acted, .. }) = (&placement.device, &**records);
        let (mut networks, sampler) = (
            Networks::new(policy, weights, placement)?,
            Sampler::new(policy, &form, (env.contract(), env.layout(), env.columns()), device)?,
        );
        let hidden = config.flow.clone().unwrap_or_default().network;
        networks.add_noise(&form, &hidden, stream(seed, "noise", 0), placement)?;
        if config.freeze_encoder == Some(true) {
            networks.freeze_encoder();
        }
        let store = Stage::recorded("store", |k| {
            let time = k.lookup_index(records.cursor, 0);
            k.repeat(sampler.kept.len(), |row| {
                actor.set(k, time, acted.outputs, row, k.get(sampler.kept, row))
            });
        });
        let batch = Batch {
            observation: actor.observation,
            kept: acted.outputs,
            weight: actor.weight,
            advantage: &|k: &Context<Trace>| {
                records.advantages.unclipped(k, Index::from(0), k.get(acted.advantage, 0))
            },
            share: &|k: &Context<Trace>| k.lookup(records.share, 0),
        };
        let (objective, columns) =
            (config.objective(form.kind(), &policy.contract), records.minibatches.pass);
        Ok(Self {
            tuning: Tuning::new((&form, objective), &batch, networks.encoder_learns(), (device, columns))?,
            reference: objective.anchor.map(|_| Networks::new(policy, weights, placement)).transpose()?,
            store: device.program(vec![store])?,
            minibatch: Minibatch::new(actor, None, records, rollout)?,
            records: Arc::clone(records),
            cloning: config.anchor.unwrap_or_default().cloning,
            lessons: None,
            sums: Sums::default(),
            form,
            networks,
            sampler,
        })
    }

    pub(super) fn anchor_to(
        &mut self,
        policy: &Policy,
        (lessons, ranks): (Lessons, &Ranks),
        devices: [&Device; 2],
    ) -> Result<()> {
        let columns = self.records.minibatches.whole.div_ceil(ANCHOR_DIVISOR).max(ranks.count());
        self.lessons = Some((
            Imitation::new(policy, &lessons, (columns, self.records.minibatches.passes, ranks), devices)?,
            lessons,
        ));
        Ok(())
    }

    /// Stores the last draw in the record at the cursor.
    pub(super) fn store(&mut self, samples: &mut Buffer, table: &Table) -> Result<()> {
        use Bind::{Nothing, Read, Write};
        let (columns, batch) = (samples.worlds(), &self.sampler.batch);
        Ok(self
            .store
            .run(columns, [Read(batch), Nothing, Write(samples), Nothing, Nothing, Bind::Table(table)])?)
    }

    fn differentiate(&mut self, samples: &Buffer, table: &Table) -> Result<()> {
        let (Records { actor, acted, .. }, networks) = (&*self.records, &mut self.networks);
        let ports = [actor.inputs(), Tuning::ports(&self.form, acted.outputs)].concat();
        let batch = (self.minibatch.gather(samples, table)?, &ports[..]);
        self.sums.add(&self.tuning.differentiate(networks, self.reference.as_mut(), batch, table)?);
        Ok(())
    }

    fn share(&mut self, ranks: &Ranks, draws: Stream<f64>) -> Result<Vec<(&'static str, f64)>> {
        let networks = &mut self.networks;
        let mut statistics: Vec<_> =
            Tuning::STATISTICS.into_iter().zip(self.sums.take_means(ranks)).collect();
        if let Some(weight) = self.cloning {
            let missing =
                || crate::Error::Unsupported("`train.anchor.cloning` has no demonstrations".to_owned());
            let (imitation, lessons) = self.lessons.as_mut().ok_or_else(missing)?;
            statistics.push(("anchor_cloning", imitation.differentiate(networks, lessons, draws, weight)?));
        }
        networks.share(ranks)?;
        Ok(statistics)
    }
}

impl Acting {
    /// Adds the gradient on the pass at the cursor.
    pub(super) fn differentiate(&mut self, samples: &Buffer, table: &Table) -> Result<()> {
        match self {
            Self::Plain(learner) => learner.differentiate(samples, table),
            Self::Expert(tuner) => tuner.differentiate(samples, table),
        }
    }

    /// Completes a minibatch's gradient: with an anchor's, on frames that `draws` picks, and with the other ranks'.
    /// Returns the loss's statistics, the KL divergence first.
    pub(super) fn share(&mut self, ranks: &Ranks, draws: Stream<f64>) -> Result<Vec<(&'static str, f64)>> {
        match self {
            Self::Plain(learner) => learner.share(ranks),
            Self::Expert(tuner) => tuner.share(ranks, draws),
        }
    }

    /// Takes on another's parameters.
    pub(super) fn follow(&mut self, other: &mut Self) {
        for (own, other) in self.networks().into_iter().zip(other.networks()) {
            own.set_parameters(other.parameters());
        }
    }

    fn networks(&mut self) -> Vec<&mut Box<dyn Network>> {
        match self {
            Self::Plain(learner) => vec![&mut learner.network],
            Self::Expert(tuner) => tuner.networks.learners().collect(),
        }
    }

    pub(super) fn descend(&mut self, learning_rate: f64, longest: f64) -> Result<()> {
        match self {
            Self::Plain(learner) => learner.descend(learning_rate, longest),
            Self::Expert(tuner) => tuner.networks.descend(learning_rate, longest),
        }
    }

    pub(super) fn weights(&self) -> Snapshot {
        match self {
            Self::Plain(learner) => learner.weights(),
            Self::Expert(tuner) => tuner.networks.weights(),
        }
    }

    pub(super) fn save(&self) -> Snapshot {
        match self {
            Self::Plain(learner) => learner.save(),
            Self::Expert(tuner) => tuner.networks.save(),
        }
    }

    pub(super) fn restore(&mut self, state: &Snapshot) -> Result<()> {
        match self {
            Self::Plain(learner) => learner.restore(state),
            Self::Expert(tuner) => tuner.networks.restore(state),
        }
    }
}
