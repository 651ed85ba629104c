//! One network, with all that it needs to learn from minibatches.

use std::sync::Arc;

use rollcage_kernels::{Bind, Buffer, Layout, Program, Reals, Snapshot, Stage, Sum, TILE};

use super::loss::{Gather, LossFields};
use super::records::{OUTPUTS, Records, Series};
use super::rollout::Rollout;
use crate::adam::Adam;
use crate::normalizer::Moments;
use crate::{Network, Result};

/// What sets the actor's learner apart from the critic's.
pub(super) struct Role<'a> {
    pub(super) series: &'a Series,
    pub(super) outputs: usize,
    pub(super) ports: &'a dyn Fn(Reals) -> Vec<(&'static str, Reals)>,
    pub(super) statistics: usize,
    pub(super) loss: &'a dyn Fn(LossFields) -> Stage,
}

pub(super) struct Learner {
    pub(super) network: Box<dyn Network>,
    /// Of the network's observations.
    pub(super) moments: Moments,
    adam: Adam,
    series: Series,
    minibatch: Buffer,
    outputs: (Buffer, Vec<(&'static str, Reals)>),
    gradients: (Buffer, Vec<(&'static str, Reals)>),
    gather: Program,
    loss: Program,
    sum: Sum,
}

impl Learner {
    /// A learner from minibatches of the rollout's samples.
    pub(super) fn new(
        network: Box<dyn Network>,
        role: &Role<'_>,
        records: &Arc<Records>,
        rollout: &Rollout,
    ) -> Result<Self> {
        let size = records.minibatches.1 * TILE;
        let (device, mut outputs, mut gradients) =
            (rollout.samples.device(), Layout::new(OUTPUTS), Layout::new(1));
        let fields = LossFields {
            outputs: outputs.reals("outputs", role.outputs),
            gradients: gradients.reals("gradients", role.outputs),
            statistics: gradients.reals("statistics", 1 + role.statistics),
        };
        let gather = Gather {
            records: Arc::clone(records),
            series: role.series.clone(),
            columns: rollout.samples.worlds(),
        };
        Ok(Self {
            moments: Moments::new(role.series.raw.len()),
            adam: Adam::new(network.as_ref()),
            series: role.series.clone(),
            minibatch: device.buffer(&role.series.minibatch, size)?,
            outputs: (device.buffer(&outputs, size)?, (role.ports)(fields.outputs)),
            gradients: (device.buffer(&gradients, size)?, (role.ports)(fields.gradients)),
            gather: device.program(vec![Stage::worlds("gather", gather)])?,
            loss: device.program(vec![(role.loss)(fields)])?,
            sum: Sum::new(device, fields.statistics, size)?,
            network,
        })
    }

    /// Finds the gradient on the minibatch at the rollout's cursor. Returns the means of the loss's statistics.
    pub(super) fn differentiate(
        &mut self,
        samples: &Buffer,
        table: &rollcage_kernels::Table,
    ) -> Result<Vec<f64>> {
        use Bind::{Nothing, Read, Table, Write};
        let Self { network, series, minibatch, outputs, gradients, .. } = self;
        let (size, input) = (minibatch.worlds(), &series.inputs());
        self.gather.run(size, [Write(minibatch), Nothing, Read(samples), Nothing, Nothing, Table(table)])?;
        network.forward((minibatch, input), (&mut outputs.0, &outputs.1), true)?;
        self.loss.run(
            size,
            [Read(minibatch), Write(&mut gradients.0), Nothing, Read(&outputs.0), Nothing, Table(table)],
        )?;
        network.backward((minibatch, input), (&gradients.0, &gradients.1), None)?;
        let sums = self.sum.of(&gradients.0)?;
        Ok(sums[1..].iter().map(|sum| sum / sums[0].max(1.0)).collect())
    }

    pub(super) fn descend(&mut self, learning_rate: f64, longest: f64) -> Result<()> {
        self.adam.step(self.network.as_mut(), learning_rate, longest)
    }

    pub(super) fn weights(&self) -> Snapshot {
        self.network.weights()
    }

    pub(super) fn save(&self) -> Snapshot {
        let mut state = Snapshot::default();
        state.nest("network", self.weights());
        state.nest("adam", self.adam.save(self.network.as_ref()));
        state.nest("observations", self.moments.save());
        state
    }

    pub(super) fn restore(&mut self, state: &Snapshot) -> Result<()> {
        self.network.load(&state.part("network"))?;
        self.adam = Adam::restore(self.network.as_ref(), &state.part("adam"))?;
        self.moments.restore(&state.part("observations"))
    }
}
