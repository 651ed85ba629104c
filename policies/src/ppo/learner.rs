//! One network, with all that it needs to learn from minibatches.

use std::sync::Arc;

use rollcage_kernels::{Bind, Buffer, Layout, Program, Reals, Snapshot, Stage, Sum};

use super::loss::{Gather, GatherImages, LossFields};
use super::records::{OUTPUTS, Records, Series};
use super::rollout::Rollout;
use super::symmetry::Reflection;
use crate::adam::Adam;
use crate::ranks::Sums;
use crate::{Network, Ranks, Result};

/// What sets the actor's learner apart from the critic's.
pub(super) struct Role<'a> {
    pub(super) series: &'a Series,
    pub(super) outputs: usize,
    pub(super) ports: &'a dyn Fn(Reals) -> Vec<(&'static str, Reals)>,
    /// The names of the loss's statistics.
    pub(super) statistics: &'a [&'static str],
    pub(super) reflection: Option<Reflection<'a>>,
    pub(super) loss: &'a dyn Fn(LossFields) -> Stage,
}

/// One network's records of some samples.
pub(super) struct Minibatch {
    buffer: Buffer,
    gather: Program,
}

impl Minibatch {
    pub(super) fn new(
        series: &Series,
        reflection: Option<Reflection<'_>>,
        records: &Arc<Records>,
        rollout: &Rollout,
    ) -> Result<Self> {
        let (device, columns) = (rollout.samples.device(), rollout.samples.worlds());
        let gather = Gather { records: Arc::clone(records), series: series.clone(), columns };
        let images =
            (!series.images.is_empty()).then(|| Stage::worlds("gather images", GatherImages(gather.clone())));
        let mirror = reflection.map(|reflection| reflection.mirror(records, series));
        Ok(Self {
            buffer: device.buffer(&series.minibatch, records.minibatches.pass * (1 + mirror.iter().len()))?,
            gather: device.program(
                [Stage::worlds("gather", gather)].into_iter().chain(images).chain(mirror).collect(),
            )?,
        })
    }

    /// The minibatch at the rollout's cursor.
    pub(super) fn gather(&mut self, samples: &Buffer, table: &rollcage_kernels::Table) -> Result<&Buffer> {
        use Bind::{Nothing, Read, Table, Write};
        let size = self.buffer.worlds();
        self.gather
            .run(size, [Write(&mut self.buffer), Nothing, Read(samples), Nothing, Nothing, Table(table)])?;
        Ok(&self.buffer)
    }
}

pub(super) struct Learner {
    pub(super) network: Box<dyn Network>,
    adam: Adam,
    series: Series,
    minibatch: Minibatch,
    outputs: (Buffer, Vec<(&'static str, Reals)>),
    gradients: (Buffer, Vec<(&'static str, Reals)>),
    loss: Program,
    sum: Sum,
    sums: Sums,
    statistics: Vec<&'static str>,
}

impl Learner {
    /// A learner from minibatches of the rollout's samples.
    pub(super) fn new(
        network: Box<dyn Network>,
        role: &Role<'_>,
        records: &Arc<Records>,
        rollout: &Rollout,
    ) -> Result<Self> {
        let minibatch = Minibatch::new(role.series, role.reflection, records, rollout)?;
        let mirror_loss = role.reflection.and_then(|reflection| reflection.action).map(|_| "mirror_loss");
        let statistics: Vec<_> = role.statistics.iter().copied().chain(mirror_loss).collect();
        let size = minibatch.buffer.worlds();
        let (device, mut outputs, mut gradients) =
            (rollout.samples.device(), Layout::new(OUTPUTS), Layout::new(1));
        let fields = LossFields {
            outputs: outputs.reals("outputs", role.outputs),
            gradients: gradients.reals("gradients", role.outputs),
            statistics: gradients.reals("statistics", 1 + statistics.len()),
        };
        let weigh = role.reflection.map(|reflection| reflection.weigh(records, role.series, fields));
        Ok(Self {
            adam: Adam::new(network.as_ref())?,
            sums: Sums::default(),
            series: role.series.clone(),
            minibatch,
            statistics,
            outputs: (device.buffer(&outputs, size)?, (role.ports)(fields.outputs)),
            gradients: (device.buffer(&gradients, size)?, (role.ports)(fields.gradients)),
            loss: device.program([(role.loss)(fields)].into_iter().chain(weigh).collect())?,
            sum: Sum::new(device, fields.statistics, size)?,
            network,
        })
    }

    /// Adds the gradient on the pass at the rollout's cursor.
    pub(super) fn differentiate(&mut self, samples: &Buffer, table: &rollcage_kernels::Table) -> Result<()> {
        use Bind::{Nothing, Read, Table, Write};
        let Self { network, series, minibatch, outputs, gradients, .. } = self;
        let minibatch = minibatch.gather(samples, table)?;
        let (size, input) = (minibatch.worlds(), &series.inputs());
        network.forward((minibatch, input), (&mut outputs.0, &outputs.1), true)?;
        self.loss.run(
            size,
            [Read(minibatch), Write(&mut gradients.0), Nothing, Read(&outputs.0), Nothing, Table(table)],
        )?;
        network.backward((minibatch, input), (&gradients.0, &gradients.1), None)?;
        self.sums.add(&self.sum.of(&gradients.0)?);
        self.adam.accumulate(network.as_ref())
    }

    /// Completes a minibatch's gradient with the other ranks'. Returns the means of the loss's statistics.
    pub(super) fn share(&mut self, ranks: &Ranks) -> Result<Vec<(&'static str, f64)>> {
        self.adam.share(ranks)?;
        Ok(self.statistics.iter().copied().zip(self.sums.take_means(ranks)).collect())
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
        state
    }

    pub(super) fn restore(&mut self, state: &Snapshot) -> Result<()> {
        self.network.load(&state.part("network"))?;
        self.adam = Adam::restore(self.network.as_ref(), &state.part("adam"))?;
        Ok(())
    }
}
