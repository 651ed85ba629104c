//! A flight log as short windows, in each of which the rotors' work can be compared with what the IMU felt.

use std::f64::consts::PI;
use std::ops::Range;

use nalgebra::Vector3;
use rollcage_sim::quadrotor::Quadrotor;

use super::log::{Channel, Log, period};
use super::regression::median;
use crate::Result;

const STANDARD_GRAVITY: f64 = 9.80665;
const ACCELERATIONS: [(&str, f64); 4] =
    [("g", STANDARD_GRAVITY), ("m/s2", 1.0), ("m/s^2", 1.0), ("m/s²", 1.0)];
const RATES: [(&str, f64); 3] = [("rad/s", 1.0), ("deg/s", PI / 180.0), ("°/s", PI / 180.0)];
/// A window lasts this many seconds, and at least this many samples.
const WINDOW: f64 = 0.06;
const LEAST_SAMPLES: f64 = 6.0;
/// The seconds after the motors start and before they stop, in which it may be on the ground.
const GROUNDED: f64 = 2.0;
/// The longest that they can be off in the air.
const FALLING: f64 = 1.0;
/// Those at a log's start, in which the rotors' speeds are not yet known.
const SETTLING: f64 = 0.5;
/// The longest time between samples, in s.
const SLOWEST: f64 = 0.021;

pub(super) struct Flight {
    times: Vec<f64>,
    /// The specific force along z, and the body rates.
    lift: Vec<f64>,
    rates: Vec<Vector3<f64>>,
    /// Each rotor's commands, as speeds in rad/s.
    pub(super) commands: Vec<Vec<f64>>,
    pub(super) windows: Vec<Range<usize>>,
    /// The seconds that they cover.
    pub(super) duration: f64,
}

/// Means over a window, with a bell-shaped weight that keeps the gyro's noise out of its derivative.
pub(super) struct Window {
    pub(super) time: f64,
    /// The specific force along z, and the angular acceleration about x, y and z.
    pub(super) felt: [f64; 4],
    /// For each axis, the product of the other two rates.
    pub(super) gyroscopic: Vector3<f64>,
    /// For each term of the thrust curve, the force along z and the three torques that a unit of it gives.
    pub(super) wrenches: [[f64; 4]; 3],
}

impl Flight {
    pub(super) fn new(log: &Log, robot: &Quadrotor) -> Result<Self> {
        // The Crazyflie's own names come with its units.
        let is_crazyflie = ["motor.m1", "acc.z", "gyro.x"].iter().any(|name| log.find(name).is_some());
        let (mark, motor, units) = if is_crazyflie {
            (".", "motor.m", [STANDARD_GRAVITY, PI / 180.0, 1.0 / 65535.0])
        } else {
            ("_", "motor_", [1.0; 3])
        };
        let sensors = [("acc", "z"), ("gyro", "x"), ("gyro", "y"), ("gyro", "z")]
            .map(|(sensor, axis)| format!("{sensor}{mark}{axis}"));
        let motors: Vec<String> =
            (1..=robot.wrenches().len()).map(|number| format!("{motor}{number}")).collect();
        log.require(&[&sensors[..], &motors].concat())?;
        if log.find(&format!("{motor}{}", motors.len() + 1)).is_some() {
            return Err(log.fault(&format!(
                "it has more motors than the scenario's robot, which has {}",
                motors.len()
            )));
        }

        let Channel { times, values: lift, .. } = log.converted(&sensors[0], &ACCELERATIONS, units[0])?;
        let gyros = sensors[1..]
            .iter()
            .map(|name| log.converted(name, &RATES, units[1]))
            .collect::<Result<Vec<_>>>()?;
        let (delay, range) =
            (robot.parameters.action_delay.nominal()[0], robot.parameters.rotor_speed_range.nominal());
        let mut shares = Vec::new();
        for name in &motors {
            let channel = log.converted(name, &[("1", 1.0), ("%", 0.01)], units[2])?;
            if let Some(share) = channel.values.iter().find(|share| !(0.0..=1.0 + 1e-6).contains(*share)) {
                return Err(
                    log.fault(&format!("{name} is {share} of full command, and should be from 0 to 1"))
                );
            }
            shares.push(times.iter().map(|time| channel.held(time - delay)).collect::<Vec<_>>());
        }
        let windows = windows(&times, &shares).map_err(|reason| log.fault(&reason))?;
        let usual = median(windows.iter().map(|window| lift[window.start]).collect());
        if !(0.3..3.0).contains(&(usual / STANDARD_GRAVITY)) {
            return Err(log.fault(&format!(
                "{} is about {usual:.2} m/s² in flight, and should be near 9.8; is its unit right, and z up?",
                sensors[0]
            )));
        }
        Ok(Self {
            rates: times.iter().map(|time| Vector3::from_fn(|axis, _| gyros[axis].held(*time))).collect(),
            commands: shares
                .into_iter()
                .map(|own| own.into_iter().map(|share| range[0] + share * (range[1] - range[0])).collect())
                .collect(),
            duration: windows.iter().map(|window| times[window.end] - times[window.start]).sum(),
            times,
            lift,
            windows,
        })
    }

    /// Its windows, if the motors have this time constant.
    pub(super) fn windows_with(&self, robot: &Quadrotor, lag: f64) -> Vec<Window> {
        let (slowing, arms) = (robot.parameters.motor_slowing_factor.nominal()[0], robot.wrenches());
        let follow = |commands: &Vec<f64>| {
            let later = self.times.windows(2).zip(commands).scan(commands[0], |speed, (pair, command)| {
                *speed += (*speed - command)
                    * (-(pair[1] - pair[0]) / if *command < *speed { lag * slowing } else { lag }).exp_m1();
                Some(*speed)
            });
            std::iter::once(commands[0]).chain(later).collect::<Vec<f64>>()
        };
        let speeds: Vec<_> = self.commands.iter().map(follow).collect();
        let window = |range: &Range<usize>| {
            let (start, length) = (self.times[range.start], self.times[range.end] - self.times[range.start]);
            let mut window = Window {
                time: start + 0.5 * length,
                felt: [0.0; 4],
                gyroscopic: Vector3::zeros(),
                wrenches: [[0.0; 4]; 3],
            };
            let bell = |at: usize| {
                let share = (f64::midpoint(self.times[at], self.times[at + 1]) - start) / length;
                share * (1.0 - share)
            };
            let total: f64 = range.clone().map(|at| bell(at) * (self.times[at + 1] - self.times[at])).sum();
            for at in range.clone() {
                let (height, rates) = (bell(at) / total, 0.5 * (self.rates[at] + self.rates[at + 1]));
                let weight = height * (self.times[at + 1] - self.times[at]);
                window.felt[0] += weight * f64::midpoint(self.lift[at], self.lift[at + 1]);
                (0..3).for_each(|axis| {
                    window.felt[1 + axis] += height * (self.rates[at + 1][axis] - self.rates[at][axis])
                });
                window.gyroscopic += weight * rates.yzx().component_mul(&rates.zxy());
                for (speeds, arm) in speeds.iter().zip(arms) {
                    let speed = f64::midpoint(speeds[at], speeds[at + 1]);
                    for (sums, power) in window.wrenches.iter_mut().zip([1.0, speed, speed * speed]) {
                        sums.iter_mut().zip(arm).for_each(|(sum, arm)| *sum += weight * power * arm);
                    }
                }
            }
            window
        };
        self.windows.iter().map(window).collect()
    }
}

/// Each window's first and last sample, in the stretches where it flies.
fn windows(times: &[f64], shares: &[Vec<f64>]) -> std::result::Result<Vec<Range<usize>>, String> {
    let step = period(times);
    if !(1e-5..=SLOWEST).contains(&step) {
        return Err(format!(
            "its samples are {step:.2e} s apart, and a fit needs from 50 to 100,000 a second; is the time's unit right?"
        ));
    }
    let (length, mut windows) = (WINDOW.max(LEAST_SAMPLES * step), Vec::new());
    let powered: Vec<usize> = (0..times.len()).filter(|at| shares.iter().any(|own| own[*at] > 0.0)).collect();
    for run in powered.chunk_by(|first, second| times[*second] - times[*first] < FALLING) {
        let (first, last) = (run[0], run[run.len() - 1]);
        let mut start = times[first] + if first == 0 { SETTLING } else { GROUNDED };
        let end = times[last] - if last + 1 == times.len() { 0.0 } else { GROUNDED };
        loop {
            let from = times.partition_point(|time| *time < start);
            let Some(begins) = times.get(from).filter(|begins| **begins + length <= end) else { break };
            let to =
                times.partition_point(|time| *time < begins + length - 0.1 * step).max(from + 1).min(last);
            if to > from && times[from..=to].windows(2).all(|pair| pair[1] - pair[0] < 0.4 * length) {
                windows.push(from..to);
            }
            start = times[to].max(begins + 0.5 * length);
        }
    }
    if windows.is_empty() { Err("the motors never run for long enough".to_owned()) } else { Ok(windows) }
}
