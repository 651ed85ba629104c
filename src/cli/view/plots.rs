//! What is plotted of a task: each reward, action and observation.

use miette::{IntoDiagnostic, Result};
use rollcage_contract::{ObservationTerm, VecEnv};
use rollcage_envs::TaskModel;
use serde::Serialize;

use super::worlds::Worlds;

/// A plot has this many of its values at most.
pub(super) const MOST_LINES: usize = 128;

/// Some values of a row, which follow those of the plot before.
#[derive(Serialize)]
pub(super) struct Plot {
    group: &'static str,
    name: String,
    unit: String,
    size: usize,
}

impl Plot {
    pub(super) fn new(group: &'static str, name: &str, unit: &str, size: usize) -> Self {
        let name = if size > MOST_LINES { format!("{name} (first {MOST_LINES})") } else { name.to_owned() };
        Self { group, name, unit: if unit == "1" { "" } else { unit }.to_owned(), size: size.min(MOST_LINES) }
    }
}

pub(super) fn of_task(model: &TaskModel) -> Vec<Plot> {
    let (contract, names) = (model.contract(), &model.step_layout().summary_names);
    let rewards = ["total"].into_iter().chain(names.iter().filter_map(|name| name.strip_prefix("rewards/")));
    let mut plots: Vec<Plot> = rewards.map(|name| Plot::new("Rewards", name, "", 1)).collect();
    let actions = contract.action.names.iter().zip(&contract.action.units);
    plots.extend(actions.map(|(name, unit)| Plot::new("Actions", name, unit, 1)));
    for group in &contract.observations {
        plots.extend(group.terms.iter().map(|term| {
            let unit = term.unit.as_deref().filter(|_| term.scale == 1.0).unwrap_or_default();
            Plot::new("Observations", &format!("{}.{}", group.name, term.name), unit, term.size)
        }));
    }
    plots
}

/// The first agent's present observation, with the action and the rewards that led to it.
pub(super) fn row(worlds: &Worlds) -> Result<Vec<f32>> {
    let (contract, mut row) = (worlds.task.contract(), vec![worlds.rewards.iter().sum::<f64>()]);
    row.extend(&worlds.rewards);
    let ranges = contract.action.low.iter().zip(&contract.action.high);
    row.extend(
        worlds
            .outputs
            .iter()
            .zip(ranges)
            .map(|(output, (low, high))| low + 0.5 * (output + 1.0) * (high - low)),
    );
    for (group, field) in contract.observations.iter().zip(&worlds.task.layout().observations) {
        let (values, mut end) = (worlds.step.values.read(*field).into_diagnostic()?, 0);
        for ObservationTerm { size, history, .. } in &group.terms {
            end += size * history.length;
            row.extend(values[end - size..end].iter().take(MOST_LINES));
        }
    }
    Ok(row.into_iter().map(|value| value as f32).collect())
}
