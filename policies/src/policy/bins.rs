//! A critic that classifies the return among bins, and the HL-Gauss targets that it learns from.

use std::f64::consts::SQRT_2;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Index, Lanes, Real, Reals, Trace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::distribution::{Softmax, real};

/// The critic's bins. A return is spread over them as a normal distribution, and the value is their mean.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ValueBins {
    /// How many there are.
    pub count: usize,
    /// The centres of the first and the last, in the critic's units: deviations from the mean return,
    /// or with `train.normalize_returns = false` the reward's. A return beyond them counts as the nearer.
    pub range: [f64; 2],
    /// The deviation of that distribution, in bins.
    pub smoothing: f64,
}

impl Default for ValueBins {
    fn default() -> Self {
        Self { count: 41, range: [-5.0, 5.0], smoothing: 0.75 }
    }
}

/// The standard normal distribution's cumulative probability, within 1e-7 (Abramowitz and Stegun, 7.1.26).
fn cumulative<L: Lanes>(score: Real<L>) -> Real<L> {
    const TERMS: [f64; 5] = [1.061_405_429, -1.453_152_027, 1.421_413_741, -0.284_496_736, 0.254_829_592];
    let distance = score.abs() / SQRT_2;
    let fraction = 1.0 / distance.mul_add(0.327_591_1, 1.0);
    let series = TERMS.iter().fold(Real::from(0.0), |sum, term| (sum + *term) * fraction);
    let tail = 0.5 * series * (-distance.square()).exp();
    score.lt(0.0).select(tail, 1.0 - tail)
}

impl ValueBins {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(2.0, 1024.0).check("count", self.count as f64)?;
        Bound::Between(0.05, 100.0).check("smoothing", self.smoothing)?;
        Bound::Any.check_all("range", &self.range)?;
        if self.range[0] < self.range[1] { Ok(()) } else { Err(Invalid::new("range", "must rise")) }
    }

    fn width(&self) -> f64 {
        (self.range[1] - self.range[0]) / (self.count - 1) as f64
    }

    /// The share of a return that falls in one bin.
    fn share<L: Lanes>(&self, target: Real<L>, bin: Real<L>) -> Real<L> {
        let place = ((target - self.range[0]) / self.width()).clamp(0.0, self.count as f64 - 1.0);
        let below = |edge: Real<L>| cumulative((edge - place) / self.smoothing);
        (below(bin + 0.5) - below(bin - 0.5))
            / (below((self.count as f64 - 0.5).into()) - below((-0.5).into()))
    }

    fn choice<'k>(&self, k: &'k Context<Trace>, logits: Reals) -> Softmax<'k> {
        Softmax::new(k, logits, (Index::from(0), self.count), 1.0)
    }

    pub(crate) fn value(&self, k: &Context<Trace>, logits: Reals) -> Real<Trace> {
        let choice = self.choice(k, logits);
        choice.sum(|bin| choice.probability(bin) * real(bin)).mul_add(self.width(), self.range[0])
    }

    /// The cross-entropy from a return's shares. Its slope against each logit goes to `slope`.
    pub(crate) fn loss(
        &self,
        k: &Context<Trace>,
        (logits, target): (Reals, Real<Trace>),
        slope: impl Fn(Index<Trace>, Real<Trace>),
    ) -> Real<Trace> {
        let choice = self.choice(k, logits);
        -choice.sum(|bin| {
            let share = self.share(target, real(bin));
            slope(bin, choice.probability(bin) - share);
            share * choice.log_probability(bin)
        })
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn a_return_is_spread_as_a_normal_distribution_and_never_lost() {
        let bins = ValueBins { count: 41, range: [-10.0, 30.0], smoothing: 0.75 };
        let shares = |target: f64| {
            (0..41).map(move |bin| bins.share::<f64>(target.into(), f64::from(bin).into()).value())
        };
        let normal = Normal::new(3.3, 0.75).unwrap();
        for (centre, share) in (-10..).map(f64::from).zip(shares(3.3)) {
            assert!((share - (normal.cdf(centre + 0.5) - normal.cdf(centre - 0.5))).abs() < 1e-6, "{centre}");
        }
        for target in [-1e9, -10.0, 29.6, 1e9] {
            assert!((shares(target).sum::<f64>() - 1.0).abs() < 1e-9, "{target}");
        }
    }
}
