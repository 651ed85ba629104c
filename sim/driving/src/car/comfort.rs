//! How long ago a car last broke each limit of comfort.

use nalgebra::{Matrix3, SMatrix};
use rollcage_kernels::{Layout, Reals};

use crate::config::Comfort;
use crate::plane::{Flat, NEVER, Number, Recorder};

/// The steps that a signal is smoothed over.
const WINDOW: usize = 15;

pub(super) struct Ride {
    limits: Comfort,
    dt: f64,
    /// The two accelerations and the yaw rate, each oldest first.
    history: Reals,
    /// In the order of [`Comfort`]'s fields, in s.
    pub(super) since: Reals,
}

/// Savitzky and Golay's weights for the value and the slope, at the last step, of the parabola that fits best.
fn weights(dt: f64) -> [[f64; WINDOW]; 2] {
    let powers = SMatrix::<f64, WINDOW, 3>::from_fn(|step, power| {
        (step as f64 + 1.0 - WINDOW as f64).powi(power as i32)
    });
    let normal: Matrix3<f64> = powers.transpose() * powers;
    let fit = normal.try_inverse().expect("the steps differ") * powers.transpose();
    [0, 1].map(|order| std::array::from_fn(|step| fit[(order, step)] / dt.powi(order as i32)))
}

impl Ride {
    pub(super) fn new(limits: Comfort, dt: f64, state: &mut Layout) -> Self {
        Self {
            limits,
            dt,
            history: state.reals("comfort.history", 3 * WINDOW),
            since: state.reals("comfort.since", 6),
        }
    }

    pub(super) fn reset(&self, k: &Recorder) {
        k.repeat(self.history.len(), |row| k.set(self.history, row, 0.0));
        k.repeat(self.since.len(), |row| k.set(self.since, row, NEVER));
    }

    /// Adds a step.
    pub(super) fn note(&self, k: &Recorder, acceleration: Flat, yaw_rate: Number) {
        let smooth = |signal: usize, newest: Number| {
            let field = self.history.slice(signal * WINDOW, WINDOW);
            let values: Vec<Number> = (1..WINDOW).map(|row| k.get(field, row)).chain([newest]).collect();
            values.iter().enumerate().for_each(|(row, value)| k.set(field, row, *value));
            weights(self.dt).map(|weights| {
                values
                    .iter()
                    .zip(weights)
                    .fold(Number::from(0.0), |sum, (value, weight)| value.mul_add(weight, sum))
            })
        };
        let ([along, along_jerk], [across, across_jerk]) =
            (smooth(0, acceleration.x), smooth(1, acceleration.y));
        let ([turn, turn_change], limits) = (smooth(2, yaw_rate), self.limits);
        let broken = [
            along.lt(limits.acceleration[0]) | along.gt(limits.acceleration[1]),
            across.abs().gt(limits.lateral_acceleration),
            Flat::new(along_jerk, across_jerk).length().gt(limits.jerk),
            along_jerk.abs().gt(limits.longitudinal_jerk),
            turn.abs().gt(limits.yaw_rate),
            turn_change.abs().gt(limits.yaw_acceleration),
        ];
        for (row, is_broken) in broken.into_iter().enumerate() {
            k.set(self.since, row, is_broken.select(0.0, k.get(self.since, row) + self.dt));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smoothing_keeps_a_parabola_and_its_slope() {
        let parabola = |step: usize| 2.0 - 0.3 * step as f64 + 0.05 * (step * step) as f64;
        let [value, slope] =
            weights(0.1).map(|weights| (0..WINDOW).map(|step| weights[step] * parabola(step)).sum::<f64>());
        assert!((value - parabola(14)).abs() < 1e-9 && (slope - 11.0).abs() < 1e-9, "{value} {slope}");
    }
}
