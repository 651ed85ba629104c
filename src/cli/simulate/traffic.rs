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
    mut table: Table<'_>,
) -> Result<Value> {
    if let Some(flag) = arguments.drive.given().or(arguments.drive.expert.then_some("--expert")) {
        bail!("{flag} would do nothing for a map");
    }
    let (worlds, steps) = (arguments.worlds as usize, arguments.steps.unwrap_or(STEPS));
    let traffic = road.fill(*actors, device, worlds, seed).into_diagnostic();
    let mut traffic = traffic.wrap_err_with(|| format!("cannot run {worlds} worlds"))?;
    table.header(&["x", "y", "heading", "speed"].map(|name| (name, Some(actors[0] + actors[1]))))?;
    for step in 1..=steps {
        traffic.step().into_diagnostic()?;
        if table.file.is_some() {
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

/// The report as lines of text.
pub(super) fn describe(report: &Value) -> String {
    let figures = report.as_object().into_iter().flatten();
    figures
        .map(|(name, value)| format!("\n  {name:<24} {}", figure(value.as_f64().unwrap_or_default())))
        .collect()
}
