//! A position servo with dry friction and a delay, and the one that moves most as a log does.

use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::storage::Owned;
use nalgebra::{DVector, Dyn, OMatrix, U6, Vector6};

use super::log::Channel;
use super::regression::{mean, rms};
use super::{STRETCH, group};

/// The step of its simulation, in s.
const STEP: f64 = 5e-4;
/// The seconds at a log's start that are left out, since the velocity there is not known.
const SETTLING: f64 = 0.3;
/// The natural frequencies in rad/s, the damping ratios and the delays in s from which a fit may start.
const STARTS: ([f64; 6], [f64; 3], [f64; 3]) =
    ([4.0, 9.0, 20.0, 45.0, 100.0, 220.0], [0.15, 0.6, 2.0], [0.004, 0.025, 0.08]);
const NUDGE: f64 = 1e-5;

/// All but the delay are over the inertia.
#[derive(Clone, Copy)]
pub(super) struct Servo {
    pub(super) stiffness: f64,
    pub(super) damping: f64,
    pub(super) friction: f64,
    pub(super) delay: f64,
    /// Gravity's pull, and how it changes with the position.
    load: [f64; 2],
}

/// One joint in one log.
pub(super) struct Trial {
    pub(super) command: Channel,
    pub(super) position: Channel,
    pub(super) effort: Option<Channel>,
    /// The seconds of earlier logs.
    pub(super) earlier: f64,
}

impl Trial {
    /// The stretch that a time is in, unless it is too early.
    pub(super) fn stretch(&self, time: f64) -> Option<usize> {
        let elapsed = time - self.position.times[0];
        (elapsed >= SETTLING).then_some(((self.earlier + elapsed) / STRETCH) as usize)
    }

    /// Whether a time counts in a fit without the group that is `left_out`.
    pub(super) fn counts(&self, time: f64, left_out: Option<usize>) -> bool {
        self.stretch(time).and_then(group).is_some_and(|group| Some(group) != left_out)
    }
}

impl Servo {
    /// The numbers that are searched are of like size, and keep the servo stable. The `middle` is that of the positions.
    fn of(numbers: &Vector6<f64>, middle: f64) -> Self {
        let stiffness = numbers[0].exp().min(1.0 / (STEP * STEP));
        let slope = stiffness * 0.9 * numbers[5].tanh();
        Self {
            stiffness,
            damping: numbers[1].exp(),
            friction: stiffness * 0.01 * numbers[2].abs(),
            delay: 0.01 * numbers[3].abs(),
            load: [stiffness * 0.01 * numbers[4] - slope * middle, slope],
        }
    }

    /// The position and the velocity at each of these times, by leapfrog from the log's first position.
    pub(super) fn follow(&self, trial: &Trial, times: &[f64]) -> Vec<[f64; 2]> {
        let (Channel { times: given, values: commands, .. }, start) =
            (&trial.command, trial.position.times[0]);
        let (mut position, mut velocity, mut steps, mut next) = (trial.position.values[0], 0.0, 0.0, 1);
        let at = |time: &f64| {
            while start + steps * STEP < *time {
                // The command's mean over the step, so that the result changes smoothly with the delay.
                let end = start + (steps + 0.5) * STEP - self.delay;
                let mut command = commands[next - 1];
                while let Some(change) = given.get(next).filter(|change| **change < end) {
                    command += (commands[next] - commands[next - 1]) * ((end - change) / STEP).min(1.0);
                    next += 1;
                }
                let pull = self.stiffness * (command - position) + self.load[0] + self.load[1] * position;
                let (drag, grip) = (0.5 * STEP * self.damping, STEP * self.friction);
                let free = velocity * (1.0 - drag) + STEP * pull;
                velocity = (free - free.clamp(-grip, grip)) / (1.0 + drag);
                (position, steps) = (position + STEP * velocity, steps + 1.0);
            }
            [position - velocity * (start + steps * STEP - time), velocity]
        };
        times.iter().map(at).collect()
    }
}

/// The search for a servo.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    trials: &'a [Trial],
    left_out: Option<usize>,
    middle: f64,
    numbers: Vector6<f64>,
}

impl<'a> Search<'a> {
    /// Goes on from the best few starts, and keeps the best end.
    pub(super) fn run(trials: &'a [Trial]) -> Self {
        let (middle, mut starts) = (mean(&trials[0].position.values), Vec::new());
        for (frequency, ratio) in
            STARTS.0.into_iter().flat_map(|frequency| STARTS.1.map(|ratio| (frequency, ratio)))
        {
            let numbers = |delay: f64| {
                Vector6::new(
                    2.0 * frequency.ln(),
                    (2.0 * ratio * frequency).ln(),
                    0.3,
                    100.0 * delay,
                    0.0,
                    0.0,
                )
            };
            starts.extend(
                STARTS
                    .2
                    .map(|delay| Self { trials, left_out: None, middle, numbers: numbers(delay) }.scored()),
            );
        }
        starts.sort_by(|first, second| first.0.total_cmp(&second.0));
        let ends = starts.iter().take(3).map(|start| start.1.without(None).scored());
        ends.min_by(|first, second| first.0.total_cmp(&second.0)).expect("there are starts").1
    }

    /// Goes on from here without a group.
    pub(super) fn without(self, left_out: Option<usize>) -> Self {
        LevenbergMarquardt::new().with_patience(12).with_ftol(1e-7).minimize(Self { left_out, ..self }).0
    }

    pub(super) fn servo(&self) -> Servo {
        Servo::of(&self.numbers, self.middle)
    }

    /// Twice the standard error of the stiffness, as a share of it. It is large where the other numbers could make
    /// up for any change in it, though the fit then has no reason to move when a group is left out.
    pub(super) fn doubt(&self) -> f64 {
        let Some(slopes) = self.jacobian().filter(|slopes| slopes.iter().all(|slope| slope.is_finite()))
        else {
            return f64::INFINITY;
        };
        let (own, others) = (slopes.column(0), slopes.columns(1, 5));
        let shares = others.svd(true, true).solve(&own, 1e-9 * others.norm());
        shares.map_or(f64::INFINITY, |shares| 2.0 * self.scored().0 / (own - others * shares).norm())
    }

    fn scored(self) -> (f64, Self) {
        (rms(self.misses().iter().copied()), self)
    }

    fn misses(&self) -> DVector<f64> {
        let of_trial = |trial: &'a Trial| {
            let Channel { times, values, .. } = &trial.position;
            let all = self.servo().follow(trial, times).into_iter().zip(times.iter().zip(values));
            all.filter(|(_, (time, _))| trial.counts(**time, self.left_out))
                .map(|([found, _], (_, logged))| found - logged)
        };
        DVector::from_vec(self.trials.iter().flat_map(of_trial).collect())
    }
}

impl LeastSquaresProblem<f64, Dyn, U6> for Search<'_> {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, U6>;
    type ParameterStorage = Owned<f64, U6>;

    fn set_params(&mut self, numbers: &Vector6<f64>) {
        self.numbers = *numbers;
    }

    fn params(&self) -> Vector6<f64> {
        self.numbers
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some(self.misses())
    }

    fn jacobian(&self) -> Option<OMatrix<f64, Dyn, U6>> {
        let here = self.misses();
        let slope = |at: usize| {
            (Self { numbers: self.numbers + Vector6::ith(at, NUDGE), ..*self }.misses() - &here) / NUDGE
        };
        Some(OMatrix::<f64, Dyn, U6>::from_columns(&[0, 1, 2, 3, 4, 5].map(slope)))
    }
}
