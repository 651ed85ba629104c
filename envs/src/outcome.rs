//! Judging a step: whether the episode ends, what the step earns, and the episode's figures.

use rollcage_contract::StepLayout;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Int, Layout, Mask, Real, Reals, Trace};

use crate::config::Reduction;
use crate::quantity::check_name;
use crate::term::Formula;
use crate::{Scope, TaskConfig, Terms};

/// The ends that every task has, after its own terminations.
const OTHER_ENDS: [&str; 2] = ["time_limit", "diverged"];

/// A term with a running figure in the state.
struct Tallied {
    key: String,
    formula: Formula,
    tally: Reals,
}

pub(crate) struct Judge {
    rewards: Vec<(Tallied, Formula)>,
    metrics: Vec<(Tallied, Reduction)>,
    /// Each with its name, and whether it is a success.
    terminations: Vec<(String, Formula, bool)>,
    success: Option<Formula>,
    time_limit: usize,
}

/// What a step came to, in each world.
pub(crate) struct Verdict {
    pub(crate) reward: Real<Trace>,
    pub(crate) terminated: Mask<Trace>,
    pub(crate) truncated: Mask<Trace>,
    /// What must be finite of each reward and metric, in the order of [`Judge::keys`].
    pub(crate) terms: Vec<Real<Trace>>,
    succeeded: Mask<Trace>,
    /// Whether each termination, and then each of `OTHER_ENDS`, has come about.
    ends: Vec<Mask<Trace>>,
}

impl Judge {
    pub(crate) fn new(
        config: &TaskConfig,
        terms: &Terms,
        time_limit: usize,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let mut tallied = |table: &str, name: &str, recipe| -> Result<Tallied, Invalid> {
            check_name(table, name)?;
            let key = format!("{table}.{name}");
            Ok(Tallied { formula: terms.build(&key, recipe)?, tally: state.reals(&key, 1), key })
        };
        let success = config
            .episode
            .success
            .as_ref()
            .map(|text| Formula::expression("episode.success", text))
            .transpose()?;
        let mut judge =
            Self { rewards: Vec::new(), metrics: Vec::new(), terminations: Vec::new(), success, time_limit };
        for (name, reward) in &config.rewards {
            let weight = reward.weight.formula(&format!("rewards.{name}.weight"))?;
            judge.rewards.push((tallied("rewards", name, reward.recipe())?, weight));
        }
        for (name, metric) in &config.metrics {
            judge.metrics.push((tallied("metrics", name, metric.recipe())?, metric.reduce));
        }
        for (name, termination) in &config.terminations {
            check_name("terminations", name)?;
            let key = format!("terminations.{name}");
            if OTHER_ENDS.contains(&name.as_str()) {
                return Err(Invalid::new(&key, "every task has an end of this name already"));
            }
            judge.terminations.push((
                name.clone(),
                terms.build(&key, termination.recipe())?,
                termination.success,
            ));
        }
        Ok(judge)
    }

    fn tallied(&self) -> impl Iterator<Item = &Tallied> {
        self.rewards.iter().map(|reward| &reward.0).chain(self.metrics.iter().map(|metric| &metric.0))
    }

    /// Where each reward's sum over the episode is.
    pub(crate) fn reward_tallies(&self) -> impl Iterator<Item = Reals> {
        self.rewards.iter().map(|reward| reward.0.tally)
    }

    /// The scenario's key of each reward and metric.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.tallied().map(|term| term.key.as_str())
    }

    /// The names of an episode's figures, after the three that every environment has.
    pub(crate) fn figure_names(&self) -> Vec<String> {
        let ends = self.terminations.iter().map(|termination| termination.0.as_str()).chain(OTHER_ENDS);
        self.keys()
            .map(|key| key.replacen('.', "/", 1))
            .chain(ends.map(|name| format!("ends/{name}")))
            .collect()
    }

    pub(crate) fn reset(&self, k: &Context<Trace>) {
        self.rewards.iter().for_each(|(reward, _)| k.set(reward.tally, 0, 0.0));
        for (metric, reduction) in &self.metrics {
            let start = match reduction {
                Reduction::Min => f32::MAX,
                Reduction::Max => f32::MIN,
                _ => 0.0,
            };
            k.set(metric.tally, 0, f64::from(start));
        }
    }

    /// Judges the step that has just been taken. A world that has `diverged` earns and tallies nothing.
    pub(crate) fn judge(
        &self,
        scope: &Scope<'_>,
        steps: Int<Trace>,
        diverged: Mask<Trace>,
    ) -> Result<Verdict, Invalid> {
        let k = scope.context();
        let (mut ends, mut failed, mut reached) = (Vec::new(), diverged, Mask::from(false));
        for (_, formula, is_success) in &self.terminations {
            let ended = formula.condition(scope)? & !diverged;
            *(if *is_success { &mut reached } else { &mut failed }) |= ended;
            ends.push(ended);
        }
        let terminated = failed | reached;
        let truncated = steps.ge(self.time_limit as i32) & !terminated;
        let held = self.success.as_ref().map_or(Ok(false.into()), |success| success.condition(scope))?;
        let succeeded = (reached & !failed) | (truncated & held);
        ends.extend([truncated, diverged]);
        scope.provide("failed", failed.into());
        scope.provide("succeeded", succeeded.into());

        let (mut terms, mut reward) = (Vec::new(), Real::from(0.0));
        for (term, weight) in &self.rewards {
            let earned = diverged.select(0.0, term.formula.number(scope)? * weight.number(scope)?);
            k.add(term.tally, 0, earned);
            reward += earned;
            terms.push(earned);
        }
        for (metric, reduction) in &self.metrics {
            let (value, tally) = (metric.formula.number(scope)?, k.get(metric.tally, 0));
            let next = match reduction {
                Reduction::Mean | Reduction::Sum => tally + value,
                Reduction::Rms => value.mul_add(value, tally),
                Reduction::Min => tally.min(value),
                Reduction::Max => tally.max(value),
                Reduction::Last => value,
            };
            k.set(metric.tally, 0, diverged.select(steps.gt(1).select(tally, 0.0), next));
            terms.push(diverged.select(0.0, value.is_finite().select(next, value)));
        }
        Ok(Verdict { reward, terminated, truncated, terms, succeeded, ends })
    }

    /// Writes the figures of an episode that has ended after `steps`.
    pub(crate) fn summarise(
        &self,
        k: &Context<Trace>,
        verdict: &Verdict,
        steps: Real<Trace>,
        summary: Reals,
    ) {
        let rewards: Vec<Real<Trace>> =
            self.rewards.iter().map(|(reward, _)| k.get(reward.tally, 0)).collect();
        k.set(summary, StepLayout::RETURN, rewards.iter().fold(Real::from(0.0), |sum, reward| sum + *reward));
        k.set(summary, StepLayout::LENGTH, steps);
        k.set(summary, StepLayout::SUCCESS, verdict.succeeded.to_real());
        let metrics =
            self.metrics.iter().map(|(metric, reduction)| match (reduction, k.get(metric.tally, 0)) {
                (Reduction::Mean, tally) => tally / steps,
                (Reduction::Rms, tally) => (tally / steps).sqrt(),
                (_, tally) => tally,
            });
        let figures =
            rewards.into_iter().chain(metrics).chain(verdict.ends.iter().map(|ended| ended.to_real()));
        figures.enumerate().for_each(|(row, figure)| k.set(summary, StepLayout::SUCCESS + 1 + row, figure));
    }
}
