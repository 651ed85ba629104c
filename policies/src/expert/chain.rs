//! The steps of a flow. Noise is at time 1 and the action at time 0, and the velocity is noise less action.

use std::f64::consts::TAU;

use rollcage_kernels::{Lanes, Real};

use super::{Form, Kind, Prediction};
use crate::distribution::Gaussian;

/// The periods of the sines and cosines that tell a flow the time. The step's size follows them.
const PERIODS: [f64; 4] = [0.5, 1.0, 2.0, 4.0];
pub(crate) const TIME_VALUES: usize = 2 * PERIODS.len() + 1;
/// A shortcut flow counts steps this small, or smaller, as having no size.
pub(crate) const FINEST_STEPS: usize = 16;

/// How actions are drawn in training.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exploration {
    /// Flow-SDE: one step, chosen at random, follows the stochastic equation with this level of noise.
    Sde { level: f64 },
    /// Flow-Noise and ReinFlow: every step has noise, of a learned deviation within this range.
    Learned { range: [f64; 2] },
    /// Tokens are drawn at this temperature. A Gaussian is drawn as it is.
    Direct { temperature: f64 },
}

/// The distribution of one value after a random step.
pub(super) struct Transition<L> {
    pub(super) normal: Gaussian<L>,
    /// The slope of its mean against the expert's output.
    pub(super) slope: Real<L>,
}

/// What a flow is told of the time, and of the size of the step from it.
pub(super) fn time_values<L: Lanes>(time: Real<L>, stride: Real<L>) -> Vec<Real<L>> {
    let waves = PERIODS.iter().flat_map(|period| <[_; 2]>::from((time * (TAU / period)).sin_cos()));
    waves.chain([2.0 * stride.sqrt()]).collect()
}

impl Form {
    /// The time before the step of this number, and the size that the expert is told the step has.
    pub(super) fn clock<L: Lanes>(&self, step: Real<L>) -> (Real<L>, Real<L>) {
        let (stride, is_told) =
            (1.0 / self.steps as f64, self.kind == Kind::Shortcut && self.steps < FINEST_STEPS);
        (1.0 - step * stride, Real::from(if is_told { stride } else { 0.0 }))
    }

    /// The velocity that the expert's output means at a point and a time, and its slope against that output.
    pub(super) fn velocity<L: Lanes>(&self, output: Real<L>, point: Real<L>, time: Real<L>) -> [Real<L>; 2] {
        match self.predicts {
            Prediction::Velocity => [output, 1.0.into()],
            Prediction::Action => [(point - output) / time, -1.0 / time],
        }
    }

    /// The output that means this velocity.
    pub(super) fn output<L: Lanes>(&self, velocity: Real<L>, point: Real<L>, time: Real<L>) -> Real<L> {
        match self.predicts {
            Prediction::Velocity => velocity,
            Prediction::Action => point - time * velocity,
        }
    }

    /// The point after a step without noise.
    pub(super) fn euler<L: Lanes>(&self, point: Real<L>, velocity: Real<L>) -> Real<L> {
        let next = velocity.mul_add(-1.0 / self.steps as f64, point);
        if self.bounded { next.clamp(-1.0, 1.0) } else { next }
    }

    /// Where a random step leads from `point`, given the expert's output and the one that sets the deviation.
    pub(super) fn transition<L: Lanes>(
        &self,
        step: Real<L>,
        point: Real<L>,
        [output, spread]: [Real<L>; 2],
    ) -> Transition<L> {
        let (stride, time) = (1.0 / self.steps as f64, self.clock(step).0);
        let [velocity, gain] = self.velocity(output, point, time);
        match self.exploration {
            Some(Exploration::Sde { level }) => {
                // At time 1 the next time of the grid stands in the divisor.
                let half_rate = 0.5 * level * level / (1.0 - time).max(stride);
                let mean = point - stride * (velocity + half_rate * (1.0 - time).mul_add(velocity, point));
                let deviation = (2.0 * stride * half_rate * time).sqrt();
                let slope = -stride * gain * half_rate.mul_add(1.0 - time, 1.0);
                Transition { normal: Gaussian::of(mean, deviation, 0.0.into()), slope }
            }
            Some(Exploration::Learned { range }) => {
                let (mean, [low, high], place) =
                    (self.euler(point, velocity), range.map(f64::ln), spread.tanh());
                let deviation = (place + 1.0).mul_add(0.5 * (high - low), low).exp();
                let normal = Gaussian::of(mean, deviation, 0.5 * (high - low) * (1.0 - place.square()));
                let slope = -stride * gain;
                let slope = if self.bounded { mean.abs().lt(1.0).select(slope, 0.0) } else { slope };
                Transition { normal, slope }
            }
            _ => Transition { normal: Gaussian::new([output, spread], self.min_std), slope: 1.0.into() },
        }
    }

    /// The value that a token stands for.
    pub(super) fn centre<L: Lanes>(&self, token: Real<L>) -> Real<L> {
        (token + 0.5).mul_add(2.0 / self.bins as f64, -1.0)
    }

    /// The token whose bin holds a value.
    pub(super) fn token<L: Lanes>(&self, value: Real<L>) -> Real<L> {
        ((value + 1.0) * (0.5 * self.bins as f64)).floor().clamp(0.0, self.bins as f64 - 1.0)
    }

    pub(super) fn temperature(&self) -> f64 {
        if let Some(Exploration::Direct { temperature }) = self.exploration { temperature } else { 1.0 }
    }
}
