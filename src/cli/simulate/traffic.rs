//! `rollcage simulate MAP`.

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rollcage_driving::{OpenRoad, Traffic};
use rollcage_kernels::Device;
use serde_json::{Value, json};

use super::{Arguments, Table};
use crate::report::figure;

/// Ten minutes.
const STEPS: u64 = 6000;

pub(super) fn run(
    (road, actors): &(OpenRoad, [usize; 2]),
    arguments: &Arguments,
    device: &Device,
    seed: u64,
    mut table: Table<'_, '_>,
) -> Result<Value> {
    if let Some(flag) = arguments.drive.given().or(arguments.drive.expert.then_some("--expert")) {
        bail!("{flag} would do nothing for a map");
    }
    let (worlds, steps) = (table.worlds.len(), arguments.steps.unwrap_or(STEPS));
    let traffic = road.fill(*actors, device, table.worlds.clone(), seed).into_diagnostic();
    let mut traffic = traffic.wrap_err_with(|| format!("cannot run {worlds} worlds"))?;
    table.header(&["x", "y", "heading", "speed"].map(|name| (name, Some(actors[0] + actors[1]))))?;
    for step in 1..=steps {
        traffic.step().into_diagnostic()?;
        if table.rows.is_some() {
            let actors = traffic.actors().into_diagnostic()?;
            let column =
                |at: usize| actors.iter().map(|actor| actor.map_or(f64::NAN, |values| values[at])).collect();
            table.rows(step as f64 / Traffic::RATE, &[0, 1, 2, 3].map(column))?;
        }
    }
    Ok(
        json!({ "steps": steps, "time": steps as f64 / Traffic::RATE, "traffic": traffic.report().into_diagnostic()? }),
    )
}

/// The report of several shards, from each one's number of worlds and its result.
pub(super) fn merge<'a>(shards: impl Iterator<Item = (usize, &'a Value)> + Clone) -> Value {
    let each = |name: &str| -> Vec<f64> {
        shards.clone().map(|(_, result)| result["traffic"][name].as_f64().unwrap_or_default()).collect()
    };
    let mean = |values: &[f64], weights: &[f64]| {
        values.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f64>()
            / weights.iter().sum::<f64>().max(f64::MIN_POSITIVE)
    };
    let worlds: Vec<f64> = shards.clone().map(|(worlds, _)| worlds as f64).collect();
    let cars: Vec<f64> = each("cars").iter().zip(&worlds).map(|(cars, worlds)| cars * worlds).collect();
    let names = shards
        .clone()
        .take(1)
        .flat_map(|(_, result)| result["traffic"].as_object())
        .flat_map(|report| report.keys());
    let merged = |name: &String| match name.as_str() {
        "cars" => mean(&each(name), &worlds),
        "mean_speed" => mean(&each(name), &cars),
        "longest_wait_s" => each(name).into_iter().fold(0.0, f64::max),
        _ => each(name).iter().sum(),
    };
    names.map(|name| (name.clone(), merged(name))).collect()
}

/// The report as lines of text.
pub(super) fn describe(report: &Value) -> String {
    let figures = report.as_object().into_iter().flatten();
    figures
        .map(|(name, value)| format!("\n  {name:<24} {}", figure(value.as_f64().unwrap_or_default())))
        .collect()
}
