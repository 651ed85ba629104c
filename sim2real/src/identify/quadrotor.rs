//! A quadrotor's thrust curve, motor lag and inertia, from its IMU and its motor commands.

use rayon::prelude::*;
use rollcage_sim::quadrotor::Quadrotor;

use super::flight::{Flight, Window};
use super::regression::{deviation, mean, median, minimize, regress, rms};
use super::{Estimate, Fit, GROUPS, Log, Miss, Plot, SHORTEST, STRETCH, group, number, numbers};
use crate::Result;
use crate::error::refuse;

/// The time constants that are searched, in s.
const LAGS: [f64; 2] = [0.004, 0.6];
/// A signal is excited if the fit explains this share of its variance in what was held back.
const EXPLAINED: f64 = 0.3;
/// A thrust curve with another term must cut the error to this share.
const WORTH_A_TERM: f64 = 0.95;
const SIGNALS: [(&str, &str); 4] = [
    ("thrust over mass", "m/s²"),
    ("roll acceleration", "rad/s²"),
    ("pitch acceleration", "rad/s²"),
    ("yaw acceleration", "rad/s²"),
];

/// What predicts a window.
#[derive(Clone, Copy)]
struct Vehicle {
    lag: f64,
    curve: [f64; 3],
    /// One over the mass, and over each moment of inertia.
    ease: [f64; 4],
    /// The angular acceleration about each axis for a unit of the other two rates' product.
    coupling: [f64; 3],
}

/// A window, the log that it is from, and its group.
struct Sample {
    window: Window,
    log: usize,
    group: Option<usize>,
}

struct Problem<'a> {
    robot: &'a Quadrotor,
    flights: Vec<Flight>,
    given: Vehicle,
}

impl Vehicle {
    fn given(robot: &Quadrotor) -> Self {
        let (parameters, inertia) = (&robot.parameters, robot.parameters.inertia.nominal());
        Self {
            lag: parameters.motor_time_constant.nominal()[0],
            curve: [0, 1, 2].map(|term| parameters.thrust_curve.nominal()[term]),
            ease: [parameters.mass.nominal()[0], inertia[0], inertia[1], inertia[2]].map(f64::recip),
            coupling: [0, 1, 2]
                .map(|axis| (inertia[(axis + 1) % 3] - inertia[(axis + 2) % 3]) / inertia[axis]),
        }
    }

    fn thrust(&self, speed: f64) -> f64 {
        self.curve[0] + (self.curve[1] + self.curve[2] * speed) * speed
    }

    fn wrench(&self, window: &Window, signal: usize) -> f64 {
        (0..3).map(|term| self.curve[term] * window.wrenches[term][signal]).sum()
    }

    /// What it predicts of a signal. A centre of mass that is a little off gives each log a steady torque, which is
    /// taken from the stretches that are not held back.
    fn predict(&self, samples: &[Sample], signal: usize) -> Vec<f64> {
        let plain = |sample: &Sample| {
            let gyroscopic = signal
                .checked_sub(1)
                .map_or(0.0, |axis| self.coupling[axis] * sample.window.gyroscopic[axis]);
            self.wrench(&sample.window, signal) * self.ease[signal] + gyroscopic
        };
        let of_log = |own: &[Sample]| {
            let gaps = own
                .iter()
                .filter(|sample| sample.group.is_some())
                .map(|sample| sample.window.felt[signal] - plain(sample));
            let offset =
                Some(median(gaps.collect())).filter(|offset| signal > 0 && offset.is_finite()).unwrap_or(0.0);
            own.iter().map(|sample| plain(sample) + offset).collect::<Vec<_>>()
        };
        samples.chunk_by(|first, second| first.log == second.log).flat_map(of_log).collect()
    }

    /// What is felt less what it predicts, in the samples that are held back or in the others.
    fn misses(&self, samples: &[Sample], signal: usize, held_back: bool) -> Vec<f64> {
        let all = samples
            .iter()
            .zip(self.predict(samples, signal))
            .filter(|(sample, _)| sample.group.is_none() == held_back);
        all.map(|(sample, predicted)| sample.window.felt[signal] - predicted).collect()
    }

    fn cost(&self, samples: &[Sample], signal: usize) -> f64 {
        mean(&self.misses(samples, signal, false).into_iter().map(f64::abs).collect::<Vec<_>>())
    }
}

impl Problem<'_> {
    /// All but those of the group that is `left_out`.
    fn samples(&self, lag: f64, left_out: Option<usize>) -> Vec<Sample> {
        let (mut samples, mut elapsed) = (Vec::new(), 0.0);
        for (log, flight) in self.flights.iter().enumerate() {
            for window in flight.windows_with(self.robot, lag) {
                samples.push(Sample { window, log, group: group((elapsed / STRETCH) as usize) });
                elapsed += flight.duration / flight.windows.len() as f64;
            }
        }
        samples.retain(|sample| left_out.is_none() || sample.group != left_out);
        samples
    }

    /// The simplest of three curves that is nearly as good as the others: the scenario's with a factor, that with a
    /// constant too, and any parabola.
    fn fit_curve(&self, samples: &[Sample], lag: f64) -> Vehicle {
        let (given, range) = (self.given, self.robot.parameters.rotor_speed_range.nominal());
        let units = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let fit = |shapes: &[[f64; 3]]| {
            let row = |Sample { window, .. }: &Sample| {
                let parts = shapes
                    .iter()
                    .map(|curve| Vehicle { curve: *curve, ..given }.wrench(window, 0) * given.ease[0]);
                parts.chain([window.felt[0]]).collect()
            };
            let factors =
                regress(&samples.iter().filter(|sample| sample.group.is_some()).map(row).collect::<Vec<_>>());
            Vehicle {
                lag,
                curve: [0, 1, 2].map(|term| {
                    shapes.iter().zip(&factors).map(|(shape, factor)| shape[term] * factor).sum()
                }),
                ..given
            }
        };
        let is_sound = |vehicle: &Vehicle| {
            let [low, middle, high] =
                [0.0, 0.25, 1.0].map(|share| vehicle.thrust(range[0] + share * (range[1] - range[0])));
            low.abs() < 0.3 * high
                && low < middle
                && middle < high
                && vehicle.curve[1] + 2.0 * vehicle.curve[2] * range[1] > 0.0
        };
        let richer = [fit(&[given.curve, units[0]]), fit(&units)].into_iter().filter(is_sound);
        richer.fold(fit(&[given.curve]), |best, other| {
            if other.cost(samples, 0) < WORTH_A_TERM * best.cost(samples, 0) { other } else { best }
        })
    }

    fn fit_with(&self, samples: &[Sample], lag: f64) -> Vehicle {
        let mut vehicle = self.fit_curve(samples, lag);
        for axis in 0..3 {
            let row = |Sample { window, log, .. }: &Sample| {
                let offsets = (0..self.flights.len()).map(|other| f64::from(other == *log));
                [vehicle.wrench(window, 1 + axis), window.gyroscopic[axis]]
                    .into_iter()
                    .chain(offsets)
                    .chain([window.felt[1 + axis]])
                    .collect()
            };
            let factors =
                regress(&samples.iter().filter(|sample| sample.group.is_some()).map(row).collect::<Vec<_>>());
            (vehicle.ease[1 + axis], vehicle.coupling[axis]) = (factors[0], factors[1]);
        }
        vehicle
    }

    /// The lag is the one at which thrust, roll and pitch are best explained together.
    fn fit(&self, left_out: Option<usize>) -> Vehicle {
        let lag = minimize(LAGS, |lag| {
            let samples = self.samples(lag, left_out);
            let vehicle = self.fit_with(&samples, lag);
            (0..3).map(|signal| (vehicle.cost(&samples, signal) + 1e-9).ln()).sum()
        });
        self.fit_with(&self.samples(lag, left_out), lag)
    }

    /// The vehicle as a scenario can have it: its moments, and its torque ratio. Only their quotient shows in yaw, so
    /// the third moment keeps its share of the other two.
    fn body(&self, vehicle: &Vehicle, excited: [bool; 4]) -> [f64; 4] {
        let (given, found) = (self.given.ease.map(f64::recip), vehicle.ease.map(f64::recip));
        let factor = |signal: usize| {
            [signal, 3 - signal].into_iter().find(|at| excited[*at]).map_or(1.0, |at| found[at] / given[at])
        };
        let [roll, pitch] = [1, 2].map(|signal| given[signal] * factor(signal));
        let yaw = given[3] * (roll + pitch) / (given[1] + given[2]);
        [
            roll,
            pitch,
            yaw,
            self.robot.parameters.torque_ratio.nominal()[0] * if excited[3] { yaw / found[3] } else { 1.0 },
        ]
    }
}

/// `robot` gives the mass and where the rotors are, and is what the fit is compared with.
pub fn quadrotor(logs: &[Log], robot: &Quadrotor) -> Result<Fit> {
    let flights = logs.iter().map(|log| Flight::new(log, robot)).collect::<Result<Vec<_>>>()?;
    let seconds: f64 = flights.iter().map(|flight| flight.duration).sum();
    if seconds < SHORTEST {
        return refuse(format!("there are {seconds:.1} s of flight, and a fit needs {SHORTEST} s"));
    }
    let problem = Problem { robot, flights, given: Vehicle::given(robot) };
    let fits: Vec<Vehicle> =
        (0..=GROUPS).into_par_iter().map(|run| problem.fit(run.checked_sub(1))).collect();
    let (found, samples) = (fits[0], problem.samples(fits[0].lag, None));
    let excited = [0, 1, 2, 3].map(|signal| {
        let felt: Vec<f64> = samples
            .iter()
            .filter(|sample| sample.group.is_none())
            .map(|sample| sample.window.felt[signal])
            .collect();
        let (left, whole) = (rms(found.misses(&samples, signal, true)), deviation(&felt));
        whole > 1e-6 && left * left < (1.0 - EXPLAINED) * whole * whole
    });
    if excited[..3] == [false; 3] {
        return refuse(
            "the flight has no excitation: its commands explain little of what the IMU felt; fly with brisk changes of thrust, roll and pitch",
        );
    }
    if let Some(signal) = (0..4).find(|signal| excited[*signal] && found.ease[*signal] <= 0.0) {
        return refuse(format!(
            "the {} is the opposite of what the commands ask for; do the motors' order and spins match the scenario's?",
            SIGNALS[signal].0
        ));
    }
    if !(1.05 * LAGS[0]..0.95 * LAGS[1]).contains(&found.lag) {
        return refuse(format!(
            "the flight shows no motor lag from {} to {} s; are the motor columns commands, and not measured speeds?",
            LAGS[0], LAGS[1]
        ));
    }
    Ok(problem.report(&fits, excited))
}

impl Problem<'_> {
    /// The first of `fits` is to all the groups.
    fn report(&self, fits: &[Vehicle], excited: [bool; 4]) -> Fit {
        let (mut fit, body) = (Fit::default(), self.body(&fits[0], excited));
        let estimate = |name: &str, unit, value: &dyn Fn(&Vehicle) -> f64| {
            Estimate::new(name, unit, value(&fits[0]), fits[1..].iter().map(value))
        };
        let commands = self
            .flights
            .iter()
            .flat_map(|flight| flight.windows.iter().map(|window| flight.commands[0][window.start]));
        let usual = median(commands.collect());
        let mut estimates = vec![
            (
                "rotor_efficiencies",
                estimate(&format!("thrust at {usual:.0} rad/s"), "N", &|vehicle| vehicle.thrust(usual)),
            ),
            ("motor_time_constant", estimate("motor_time_constant", "s", &|vehicle| vehicle.lag)),
        ];
        fit.set(&["robot", "thrust_curve"], numbers(fits[0].curve));
        fit.set(&["robot", "motor_time_constant"], number(fits[0].lag));
        if excited[1] || excited[2] {
            fit.set(&["robot", "inertia"], numbers(body[..3].iter().copied()));
            let moment = |(axis, name)| {
                ("inertia", estimate(name, "kg·m²", &|vehicle| self.body(vehicle, excited)[axis]))
            };
            estimates.extend(["inertia.x", "inertia.y", "inertia.z"].into_iter().enumerate().map(moment));
        }
        if excited[3] {
            fit.set(&["robot", "torque_ratio"], number(body[3]));
            estimates.push((
                "torque_ratio",
                estimate("torque_ratio", "m", &|vehicle| self.body(vehicle, excited)[3]),
            ));
        }
        for (key, _) in &estimates {
            let own = estimates.iter().filter(|other| other.0 == *key).map(|other| other.1.factors());
            fit.set(
                &["randomize", key, "scale"],
                numbers(own.reduce(|a, b| if a[1] < b[1] { b } else { a }).unwrap_or([1.0; 2])),
            );
            fit.set(&["randomize", key, "together"], true);
        }
        fit.parameters = estimates.into_iter().map(|estimate| estimate.1).collect();
        let lacks = [
            "the curve's shape is uncertain",
            "its moment follows the other's, or the scenario's",
            "its moment follows the other's, or the scenario's",
            "`torque_ratio` stays as it was",
        ];
        let unexcited = (0..4).filter(|signal| !excited[*signal]);
        fit.warnings = unexcited
            .map(|signal| {
                format!("the commands explain little of the {}, so {}", SIGNALS[signal].0, lacks[signal])
            })
            .collect();

        // What is judged is the vehicle that is written.
        let turning = body[3] / self.robot.parameters.torque_ratio.nominal()[0].max(f64::MIN_POSITIVE);
        let written = Vehicle {
            ease: [self.given.ease[0], 1.0 / body[0], 1.0 / body[1], turning / body[2]],
            coupling: [0, 1, 2].map(|axis| (body[(axis + 1) % 3] - body[(axis + 2) % 3]) / body[axis]),
            ..fits[0]
        };
        let both = [written, self.given].map(|vehicle| (vehicle, self.samples(vehicle.lag, None)));
        for (signal, (name, unit)) in SIGNALS.into_iter().enumerate() {
            let [fitted, before] =
                both.each_ref().map(|(vehicle, samples)| rms(vehicle.misses(samples, signal, true)));
            fit.errors.push(Miss { name: name.to_owned(), unit, fitted, before });
            fit.plots.push(plot(&both, signal));
        }
        fit
    }
}

/// The liveliest stretch that was held back.
fn plot(both: &[(Vehicle, Vec<Sample>); 2], signal: usize) -> Plot {
    let samples = &both[0].1;
    let (places, felt): (Vec<usize>, Vec<f64>) =
        samples.iter().map(|sample| sample.window.felt[signal]).enumerate().unzip();
    let follows =
        |a: &Sample, b: &Sample| (a.group, a.log) == (b.group, b.log) && b.window.time - a.window.time < 0.5;
    let stretches = places.chunk_by(|a, b| follows(&samples[*a], &samples[*b]));
    let liveliness =
        |stretch: &[usize]| stretch.len() as f64 * deviation(&felt[stretch[0]..][..stretch.len()]);
    let held_back = stretches.filter(|stretch| samples[stretch[0]].group.is_none());
    let stretch = held_back.max_by(|a, b| liveliness(a).total_cmp(&liveliness(b))).unwrap_or_default();
    let curve = |values: &[f64]| stretch.iter().map(|at| (samples[*at].window.time, values[*at])).collect();
    let [fitted, given] = both.each_ref().map(|(vehicle, samples)| curve(&vehicle.predict(samples, signal)));
    Plot {
        title: format!("{} ({})", SIGNALS[signal].0, SIGNALS[signal].1),
        curves: vec![("measured", curve(&felt)), ("fitted", fitted), ("scenario", given)],
    }
}
