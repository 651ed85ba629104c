//! The normal distribution. The environment clips its samples; their densities are those of the unclipped ones.

use std::f64::consts::TAU;

use rollcage_kernels::{Context, Int, Lanes, Real, Stream, kernel};

use super::{Pair, Sloped};

/// The deviation is `min_std` + exp(output), so it can never reach zero.
#[derive(Clone, Copy)]
pub(crate) struct Gaussian<L> {
    mean: Real<L>,
    deviation: Real<L>,
    /// The slope of the deviation's logarithm against its output.
    slope: Real<L>,
}

#[kernel]
impl<L: Lanes> Gaussian<L> {
    pub(crate) fn new([mean, log_excess]: Pair<L>, min_std: f64) -> Self {
        let excess = log_excess.exp();
        Self { mean, deviation: excess + min_std, slope: excess / (excess + min_std) }
    }

    /// From a deviation that is set another way, and the slope of its logarithm.
    pub(crate) fn of(mean: Real<L>, deviation: Real<L>, slope: Real<L>) -> Self {
        Self { mean, deviation, slope }
    }

    pub(crate) fn mean(self) -> Real<L> {
        self.mean
    }

    pub(crate) fn deviation(self) -> Real<L> {
        self.deviation
    }

    pub(crate) fn sample(self, _: &Context<L>, stream: Stream<L>, counter: [Int<L>; 2]) -> Real<L> {
        stream.normal_pair(counter[0], counter[1])[0].mul_add(self.deviation, self.mean)
    }

    pub(crate) fn log_density(self, action: Real<L>) -> Sloped<L> {
        let score = (action - self.mean) / self.deviation;
        let value = -0.5 * score.square() - self.deviation.ln() - 0.5 * TAU.ln();
        (value, [score / self.deviation, (score.square() - 1.0) * self.slope])
    }

    pub(crate) fn entropy(self) -> Sloped<L> {
        (self.deviation.ln() + 0.5 * (1.0 + TAU.ln()), [0.0.into(), self.slope])
    }

    pub(crate) fn divergence(self, new: Self) -> Real<L> {
        let (ratio, shift) = (self.deviation / new.deviation, (self.mean - new.mean) / new.deviation);
        0.5 * (ratio.square() + shift.square() - 1.0) - ratio.ln()
    }
}
