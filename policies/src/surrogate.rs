//! PPO's clipped surrogate, with a range of its own above 1 and a second clip for negative advantages.

use rollcage_kernels::{Lanes, Real, kernel};

/// No sample's ratio counts as more than e to this power, so that one outlier cannot overflow a gradient.
const LARGEST_LOG_RATIO: f64 = 20.0;

#[derive(Clone, Copy)]
pub(crate) struct Surrogate {
    /// How far the ratio may fall below 1, and rise above it.
    pub(crate) clip: [f64; 2],
    /// The ratio above which a negative advantage has no more effect.
    pub(crate) dual_clip: Option<f64>,
}

pub(crate) struct Verdict<L> {
    pub(crate) loss: Real<L>,
    /// The loss's slope against the ratio's logarithm.
    pub(crate) slope: Real<L>,
    /// 1 if the ratio is outside the clip range.
    pub(crate) is_clipped: Real<L>,
}

#[kernel]
impl Surrogate {
    pub(crate) fn of<L: Lanes>(&self, log_ratio: Real<L>, advantage: Real<L>) -> Verdict<L> {
        let (ratio, [low, high]) = (log_ratio.min(LARGEST_LOG_RATIO).exp(), self.clip);
        let (plain, clipped) = (-advantage * ratio, -advantage * ratio.clamp(1.0 - low, 1.0 + high));
        let (mut loss, mut slope) = (plain.max(clipped), plain.ge(clipped).select(plain, 0.0));
        if let Some(most) = self.dual_clip {
            let is_held = advantage.lt(0.0) & ratio.gt(most);
            (loss, slope) = (is_held.select(-advantage * most, loss), is_held.select(0.0, slope));
        }
        Verdict { loss, slope, is_clipped: ((ratio - 1.0).gt(high) | (1.0 - ratio).gt(low)).to_real() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_objective_has_the_published_values_and_no_slope_where_it_is_clipped() {
        let dual = Surrogate { clip: [0.2, 0.2], dual_clip: Some(3.0) };
        let higher = Surrogate { clip: [0.2, 0.28], dual_clip: None };
        for (surrogate, advantage, ratio, objective, slope) in [
            (dual, -1.0, 5.0, -3.0, 0.0),
            (dual, -1.0, 2.0, -2.0, 2.0),
            (dual, -1.0, 0.5, -0.8, 0.0),
            (dual, 1.0, 2.0, 1.2, 0.0),
            (higher, 1.0, 1.25, 1.25, -1.25),
            (higher, 1.0, 2.0, 1.28, 0.0),
            (higher, -1.0, 5.0, -5.0, 5.0_f64),
        ] {
            let verdict = surrogate.of::<f64>(f64::ln(ratio).into(), Real::from(advantage));
            assert!((verdict.loss.value() + objective).abs() < 1e-9, "{advantage} {ratio}");
            assert!((verdict.slope.value() - slope).abs() < 1e-9, "{advantage} {ratio}");
        }
    }
}
