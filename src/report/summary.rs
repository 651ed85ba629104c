//! An evaluation's result, and numbers as people read them.

use indexmap::IndexMap;
use rollcage_contract::StepLayout;
use rollcage_policies::Evaluation;
use serde::Serialize;

/// Every figure is a mean over the episodes. The metrics leave out those that diverged.
#[derive(Serialize)]
pub(crate) struct Summary {
    pub(crate) episodes: usize,
    pub(crate) seed: u64,
    pub(crate) success_rate: f64,
    pub(crate) success_interval: [f64; 2],
    pub(crate) mean_return: f64,
    pub(crate) mean_length: f64,
    pub(crate) metrics: IndexMap<String, f64>,
    pub(crate) rewards: IndexMap<String, f64>,
    pub(crate) ends: IndexMap<String, f64>,
}

impl Summary {
    pub(crate) fn new(evaluation: &Evaluation, seed: u64) -> Self {
        let group = |evaluation: &Evaluation, prefix: &str| {
            let figures = evaluation.names.iter().zip(evaluation.means());
            figures.filter_map(|(name, mean)| Some((name.strip_prefix(prefix)?.to_owned(), mean))).collect()
        };
        let (means, mut sound) = (evaluation.means(), evaluation.clone());
        if let Some(diverged) = evaluation.names.iter().position(|name| name == "ends/diverged") {
            sound.episodes.retain(|figures| figures[diverged] == 0.0);
        }
        Self {
            episodes: evaluation.episodes.len(),
            seed,
            success_rate: means[StepLayout::SUCCESS],
            success_interval: evaluation.success_interval(),
            mean_return: means[StepLayout::RETURN],
            mean_length: means[StepLayout::LENGTH],
            metrics: group(&sound, "metrics/"),
            rewards: group(evaluation, "rewards/"),
            ends: group(evaluation, "ends/"),
        }
    }

    /// The rate of success, with its interval.
    pub(crate) fn success(&self) -> String {
        let [low, high] = self.success_interval.map(|bound| 100.0 * bound);
        format!("{:.1}% ({low:.1}% to {high:.1}%)", 100.0 * self.success_rate)
    }
}

/// A number to about four digits.
pub(crate) fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-3..1e6 => {
            let decimals = (3.0 - value.abs().log10().floor()).max(0.0) as usize;
            let text = format!("{value:.decimals$}");
            if decimals > 0 { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
        }
        _ => format!("{value:.1e}"),
    }
}

/// A large number to three digits, with a prefix.
pub(crate) fn count(value: f64) -> String {
    let (scale, prefix) = [(1e9, " G"), (1e6, " M"), (1e3, " k")]
        .into_iter()
        .find(|(scale, _)| value >= *scale)
        .unwrap_or((1.0, ""));
    let decimals = if prefix.is_empty() { 0 } else { 2 - ((value / scale).log10() as usize).min(2) };
    format!("{:.decimals$}{prefix}", value / scale)
}
