//! Running means and variances, and their use in kernels.
//!
//! The statistics stand still during a rollout and its update, so that the probability ratio starts
//! at exactly 1, and they move on between iterations.

use std::ops::Range;

use rollcage_contract::Normalizer;
use rollcage_kernels::{Context, Index, Lanes, Real, Shared, Snapshot, Table, TableLayout, Values, kernel};

use crate::{Error, Result};

/// Added to each deviation, so that a value that was constant in training cannot blow up later.
const LEAST_DEVIATION: f64 = 0.01;
const CLIP: f64 = 10.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Moments {
    count: f64,
    mean: Vec<f64>,
    variance: Vec<f64>,
}

impl Moments {
    pub(crate) fn new(size: usize) -> Self {
        Self { count: 0.0, mean: vec![0.0; size], variance: vec![1.0; size] }
    }

    /// Takes in `count` samples. `sums` has the sums of their distances from the present mean, and
    /// then of the squares of those: centred, so that single precision is enough for them.
    pub(crate) fn absorb(&mut self, count: f64, sums: &[f64]) -> Result<()> {
        if !sums.iter().all(|sum| sum.is_finite()) {
            return Err(Error::Overflow("the variance of an observation or of the return"));
        }
        if count > 0.0 {
            let (total, (distances, squares)) = (self.count + count, sums.split_at(self.mean.len()));
            for (entry, (mean, variance)) in self.mean.iter_mut().zip(&mut self.variance).enumerate() {
                let shift = distances[entry] / total;
                *variance = ((self.count * *variance + squares[entry]) / total - shift * shift).max(0.0);
                *mean += shift;
            }
            self.count = total;
        }
        Ok(())
    }

    pub(crate) fn absorb_one(&mut self, sample: &[f32]) -> Result<()> {
        let mut sums = vec![0.0; 2 * sample.len()];
        self.tally(sample, &mut sums);
        self.absorb(1.0, &sums)
    }

    /// Adds a sample to the sums that [`absorb`](Self::absorb) takes.
    pub(crate) fn tally(&self, sample: &[f32], sums: &mut [f64]) {
        for (entry, (value, mean)) in sample.iter().zip(&self.mean).enumerate() {
            let distance = f64::from(*value) - mean;
            sums[entry] += distance;
            sums[entry + sample.len()] += distance * distance;
        }
    }

    /// Gives all the entities of a set, each of `size` values, the statistics of them all together.
    pub(crate) fn pool(&mut self, set: Range<usize>, size: usize) {
        for first in set.start..set.start + size {
            let entries = || (first..set.end).step_by(size);
            let count = entries().len() as f64;
            let mean = entries().map(|entry| self.mean[entry]).sum::<f64>() / count;
            let spread = |entry: usize| self.variance[entry] + (self.mean[entry] - mean).powi(2);
            let variance = entries().map(spread).sum::<f64>() / count;
            entries().for_each(|entry| (self.mean[entry], self.variance[entry]) = (mean, variance));
        }
    }

    pub(crate) fn normalizer(&self) -> Normalizer {
        Normalizer::new(
            self.mean.clone(),
            self.variance.iter().map(|variance| variance.sqrt() + LEAST_DEVIATION).collect(),
            CLIP,
        )
    }

    pub(crate) fn save(&self) -> Snapshot {
        let mut state = Snapshot::default();
        state.insert("count", &[], Values::F64(vec![self.count]));
        state.insert("mean", &[self.mean.len()], Values::F64(self.mean.clone()));
        state.insert("variance", &[self.mean.len()], Values::F64(self.variance.clone()));
        state
    }

    pub(crate) fn restore(&mut self, state: &Snapshot) -> Result<()> {
        let shape = [self.mean.len()];
        *self = Self {
            count: state.reals("count", &[])?[0],
            mean: state.reals("mean", &shape)?,
            variance: state.reals("variance", &shape)?,
        };
        Ok(())
    }
}

/// A normaliser in a table.
#[derive(Clone, Copy)]
pub(crate) struct Scaling {
    mean: Shared<f64>,
    inverse_deviation: Shared<f64>,
    clip: Shared<f64>,
}

impl Scaling {
    pub(crate) fn new(table: &mut TableLayout, size: usize) -> Self {
        Self { mean: table.reals(size), inverse_deviation: table.reals(size), clip: table.reals(1) }
    }

    /// Sets the statistics. With none, values pass unchanged.
    pub(crate) fn write(&self, table: &mut Table, normalizer: Option<&Normalizer>) -> Result<()> {
        let size = self.mean.len();
        let identity = Normalizer::new(vec![0.0; size], vec![1.0; size], f32::MAX.into());
        let normalizer = normalizer.unwrap_or(&identity);
        if normalizer.mean.len() != size || normalizer.deviation.len() != size {
            return Err(Error::Unsupported(format!(
                "the normaliser does not have the observation's {size} values"
            )));
        }
        table.write(self.mean, &normalizer.mean)?;
        table.write(
            self.inverse_deviation,
            &normalizer.deviation.iter().map(|deviation| deviation.recip()).collect::<Vec<_>>(),
        )?;
        Ok(table.write(self.clip, &[normalizer.clip])?)
    }
}

#[kernel]
impl Scaling {
    pub(crate) fn centered<L: Lanes>(&self, k: &Context<L>, entry: Index<L>, value: Real<L>) -> Real<L> {
        value - k.lookup(self.mean, entry)
    }

    pub(crate) fn unclipped<L: Lanes>(&self, k: &Context<L>, entry: Index<L>, value: Real<L>) -> Real<L> {
        self.centered(k, entry, value) * k.lookup(self.inverse_deviation, entry)
    }

    pub(crate) fn apply<L: Lanes>(&self, k: &Context<L>, entry: Index<L>, value: Real<L>) -> Real<L> {
        let clip = k.lookup(self.clip, 0);
        self.unclipped(k, entry, value).clamp(-clip, clip)
    }

    pub(crate) fn undo<L: Lanes>(&self, k: &Context<L>, entry: Index<L>, value: Real<L>) -> Real<L> {
        value / k.lookup(self.inverse_deviation, entry) + k.lookup(self.mean, entry)
    }
}
