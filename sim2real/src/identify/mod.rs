//! System identification: a robot's parameters from its logs. `docs/identify.md` has the methods.

mod bag;
mod crazyflie;
mod flight;
mod joint;
mod log;
mod quadrotor;
mod regression;
mod servo;
mod table;

use serde::Serialize;
use toml::{Table, Value};

pub use self::joint::{JointOptions, joints};
pub use self::log::Log;
pub use self::quadrotor::quadrotor;

/// A log is cut into stretches of this many seconds, and every fourth is held back from the fit.
const STRETCH: f64 = 2.0;
/// The others are dealt into this many groups, each of which is left out once to see how much the fit moves.
const GROUPS: usize = 5;
/// The seconds of log that give each group a stretch, and hold one back.
const SHORTEST: f64 = 12.0;
/// A randomisation range is at least and at most this share of its value to each side.
const WIDTHS: [f64; 2] = [0.1, 0.9];

/// What was found.
#[derive(Default, Serialize)]
pub struct Fit {
    /// The values.
    pub parameters: Vec<Estimate>,
    /// How well they predict what was held back.
    pub errors: Vec<Miss>,
    /// What could not be found, a sentence each.
    pub warnings: Vec<String>,
    /// The keys of a scenario.
    #[serde(skip)]
    pub fragment: Table,
    /// What to plot.
    #[serde(skip)]
    pub plots: Vec<Plot>,
}

/// One parameter.
#[derive(Serialize)]
pub struct Estimate {
    /// What it is.
    pub name: String,
    /// Its SI unit.
    pub unit: &'static str,
    /// Its value.
    pub value: f64,
    /// Twice its standard error.
    pub uncertainty: f64,
}

/// The root mean square error of a prediction, on the stretches that were held back.
#[derive(Serialize)]
pub struct Miss {
    /// What is predicted.
    pub name: String,
    /// Its unit.
    pub unit: &'static str,
    /// With the values that were found.
    pub fitted: f64,
    /// With the scenario's values; or for a joint, if it were always where it is told to be.
    pub before: f64,
}

/// Curves over time.
pub struct Plot {
    /// What they show, with its unit.
    pub title: String,
    /// Each one's name and points.
    pub curves: Vec<(&'static str, Vec<(f64, f64)>)>,
}

/// The group of the stretch of this number, unless it is held back.
fn group(stretch: usize) -> Option<usize> {
    (stretch % 4 != 3).then_some((stretch - stretch / 4) % GROUPS)
}

impl Estimate {
    /// `without` is what the fit gave with each group left out: the jackknife.
    fn new(name: &str, unit: &'static str, value: f64, without: impl Iterator<Item = f64>) -> Self {
        let without: Vec<f64> = without.collect();
        let uncertainty = 2.0 * regression::deviation(&without) * ((without.len() - 1) as f64).sqrt();
        Self { name: name.to_owned(), unit, value, uncertainty }
    }

    /// The factors that it is randomised by.
    fn factors(&self) -> [f64; 2] {
        let width = (self.uncertainty / self.value).abs().clamp(WIDTHS[0], WIDTHS[1]);
        if width.is_nan() { [1.0; 2] } else { [1.0 - width, 1.0 + width] }
    }
}

/// A number to four digits.
fn number(value: f64) -> Value {
    Value::Float(format!("{value:.3e}").parse().unwrap_or(value))
}

fn numbers(values: impl IntoIterator<Item = f64>) -> Value {
    Value::Array(values.into_iter().map(number).collect())
}

impl Fit {
    fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let (last, tables) = path.split_last().expect("a key has a name");
        let table = tables.iter().fold(&mut self.fragment, |table, name| {
            table.entry(*name).or_insert(Table::new().into()).as_table_mut().expect("only tables have keys")
        });
        table.insert((*last).to_owned(), value.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_log_fills_every_group_and_holds_a_stretch_back() {
        let groups: Vec<_> = (0..(SHORTEST / STRETCH) as usize).map(group).collect();
        assert_eq!(groups, [Some(0), Some(1), Some(2), None, Some(3), Some(4)]);
    }
}
