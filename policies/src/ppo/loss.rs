//! The kernels of an update: gather a minibatch, and find each loss's gradient for a network's outputs.

use std::sync::Arc;

use rollcage_kernels::{Context, Index, Int, Kernel, Lanes, Real, Reals, Stage, TILE, kernel};

use super::records::{Records, Series};
use crate::distribution::Head;
use crate::policy::ValueBins;
use crate::surrogate::Surrogate;

/// Copies the records of the minibatch at the cursor.
#[derive(Clone)]
pub(super) struct Gather {
    pub(super) records: Arc<Records>,
    pub(super) series: Series,
    pub(super) columns: usize,
}

#[kernel]
impl Gather {
    /// The place of this column's sample in the order, and the lane that it has in the tile there.
    fn entry<L: Lanes>(&self, k: &Context<L>) -> (Int<L>, Int<L>) {
        // A minibatch with mirror images has every sample twice.
        let size = self.records.minibatches.pass as i32;
        let sample = k.world().ge(size).select_int(k.world() - size, k.world());
        let first = k.lookup(self.records.cursor, 0);
        if self.records.episode.is_some() {
            ((sample + first * TILE as i32) * 2, Int::from(0))
        } else {
            (((sample >> TILE.ilog2()) + first) * 2, sample & (TILE as i32 - 1))
        }
    }

    /// The rollout's column and step that the order has there.
    fn sample<L: Lanes>(&self, k: &Context<L>, (entry, lane): (Int<L>, Int<L>)) -> (Int<L>, Int<L>) {
        (k.lookup(self.records.order, entry) + lane, k.lookup(self.records.order, entry + 1))
    }
}

#[kernel]
impl Kernel for Gather {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (series, (entry, lane)) = (&self.series, self.entry(k));
        let (record, (column, time)): (Reals, _) = (series.record.all(), self.sample(k, (entry, lane)));
        let source = k.window(series.all, column, time * record.len() as i32, record.len());
        // The records are far from the cache and in no order, so those of two tiles on are asked for meanwhile.
        let (later, then) = self.sample(k, (entry + 4, lane));
        let coming = k.window(series.all, later, then * record.len() as i32, record.len());
        k.repeat(record.len(), |row| {
            coming.prefetch(row);
            k.set(record, row, source.get(row));
        });
        k.when(time.lt(0) | column.ge(self.columns as i32), || k.set(series.weight, 0, 0.0));
    }
}

/// Copies the images that go with those records.
pub(super) struct GatherImages(pub(super) Gather);

#[kernel]
impl Kernel for GatherImages {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (column, time) = self.0.sample(k, self.0.entry(k));
        for (film, image) in &self.0.series.images {
            let source = k.window(film.frames, column, time * image.len() as i32, image.len());
            k.repeat_parallel(image.len(), |word| k.set(*image, word, source.get(word)));
        }
    }
}

/// Where a loss reads a network's outputs, and writes their gradients and its statistics.
#[derive(Clone, Copy)]
pub(super) struct LossFields {
    pub(super) outputs: Reals,
    pub(super) gradients: Reals,
    /// Each sample's weight, and then each statistic times that weight.
    pub(super) statistics: Reals,
}

#[kernel]
impl LossFields {
    pub(super) fn report<L: Lanes, const N: usize>(
        &self,
        k: &Context<L>,
        weight: Real<L>,
        statistics: [Real<L>; N],
    ) {
        k.set(self.statistics, 0, weight);
        for (row, statistic) in statistics.into_iter().enumerate() {
            k.set(self.statistics, 1 + row, statistic * weight);
        }
    }
}

/// The clipped surrogate, less the entropy bonus.
pub(super) struct PolicyLoss {
    pub(super) records: Arc<Records>,
    pub(super) fields: LossFields,
    pub(super) head: Head,
    pub(super) surrogate: Surrogate,
    pub(super) entropy: f64,
}

impl PolicyLoss {
    pub(super) const STATISTICS: [&str; 5] = ["kl", "policy_loss", "entropy", "clip_fraction", "action_std"];
}

#[kernel]
impl Kernel for PolicyLoss {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (Records { actor, acted, advantages, share, .. }, head) = (&*self.records, self.head);
        let LossFields { outputs, gradients, .. } = self.fields;
        let (log_density, divergence, deviation) = (k.cell(0.0), k.cell(0.0), k.cell(0.0));
        k.repeat(head.size, |value| {
            let now = head.outputs(k, outputs, value);
            let (density, slopes) = head.log_density(now, k.get(acted.action, value));
            k.set(gradients, value, slopes[0]);
            k.set(gradients, value + head.size, slopes[1]);
            log_density.set(log_density.get() + density);
            divergence.set(divergence.get() + head.divergence(head.outputs(k, acted.outputs, value), now));
            deviation.set(deviation.get() + head.deviation(now));
        });

        let advantage = advantages.unclipped(k, Index::from(0), k.get(acted.advantage, 0));
        let verdict = self.surrogate.of(log_density.get() - k.get(acted.log_density, 0), advantage);
        let weight = k.get(actor.weight, 0);
        let scale = weight * k.lookup(*share, 0);
        let (pull, bonus, entropy) = (verdict.slope * scale, scale * -self.entropy, k.cell(0.0));
        k.repeat(head.size, |value| {
            let (own, slopes) = head.entropy(head.outputs(k, outputs, value));
            for (row, slope) in [(value, slopes[0]), (value + head.size, slopes[1])] {
                k.set(gradients, row, k.get(gradients, row).mul_add(pull, slope * bonus));
            }
            entropy.set(entropy.get() + own);
        });

        let statistics = [
            divergence.get(),
            verdict.loss,
            entropy.get(),
            verdict.is_clipped,
            deviation.get() / head.size as f64,
        ];
        self.fields.report(k, weight, statistics);
    }
}

/// The squared error of the value, or the larger of that and the error of a clipped value.
pub(super) struct ValueLoss {
    pub(super) records: Arc<Records>,
    pub(super) fields: LossFields,
    pub(super) clip: Option<f64>,
}

#[kernel]
impl Kernel for ValueLoss {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (Records { critic, judged, returns, share, .. }, only) = (&*self.records, Index::from(0));
        let (value, target) =
            (k.get(self.fields.outputs, 0), returns.unclipped(k, only, k.get(judged.target, 0)));
        let (mut loss, mut slope) = ((value - target).square(), 2.0 * (value - target));
        if let Some(clip) = self.clip {
            let old = returns.unclipped(k, only, k.get(judged.value, 0));
            let held = (value.clamp(old - clip, old + clip) - target).square();
            (loss, slope) = (loss.max(held), held.gt(loss).select(0.0, slope));
        }
        let weight = k.get(critic.weight, 0);
        k.set(self.fields.gradients, 0, slope * weight * k.lookup(*share, 0));
        self.fields.report(k, weight, [loss]);
    }
}

/// The HL-Gauss loss of a critic with bins.
pub(super) fn binned_value_loss(records: &Records, fields: LossFields, bins: ValueBins) -> Stage {
    let Records { critic, judged, returns, share, .. } = records;
    Stage::recorded("value loss", |k| {
        let (target, weight) =
            (returns.unclipped(k, Index::from(0), k.get(judged.target, 0)), k.get(critic.weight, 0));
        let scale = weight * k.lookup(*share, 0);
        let loss =
            bins.loss(k, (fields.outputs, target), |bin, slope| k.set(fields.gradients, bin, slope * scale));
        fields.report(k, weight, [loss]);
    })
}
