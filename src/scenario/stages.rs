//! Checking that a scenario's stages fit together, and making its splits.

use miette::Result;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_envs::{TaskModel, Terms};
use serde_json::{Map, Value};

use super::layers::merge;
use super::{Scenario, Settings};
use crate::advice::refusal;

/// The keys of what comes before fine-tuning.
pub(crate) const STAGES: [&str; 7] =
    ["start_from", "collect", "clone", "correct", "teacher", "distill", "demonstrations"];
/// The other keys that act only in training.
const OF_TRAINING: [&str; 5] = ["seed", "policy", "image_rewards", "train", "checkpoints"];
/// Why an expert is not recorded.
pub(crate) const ONE_AGENT: &str = "needs `robot.count = 1`, since a dataset's episode has one robot";

/// Whether a top-level key would do nothing for a trained policy.
pub(crate) fn acts_in_training(key: &str) -> bool {
    STAGES.contains(&key) || OF_TRAINING.contains(&key)
}

impl Settings {
    /// Whether fine-tuning starts from a policy that it is given, and not from a new one.
    pub(crate) fn has_start(&self) -> bool {
        self.start_from.is_some()
            || self.clone.is_some()
            || self.distill.is_some()
            || self.policy.vla.is_some()
    }

    /// Whether anything comes before reinforcement learning.
    pub(crate) fn has_stages(&self) -> bool {
        self.has_start() || self.demonstrations.is_some()
    }

    /// `terms` is the table `rewards`.
    pub(super) fn check_rewards(&self, model: &TaskModel, terms: Option<&Value>) -> Result<(), Invalid> {
        let images = || self.image_rewards.iter().flatten();
        if images().count() == 0 {
            let has_terms = terms.and_then(Value::as_object).is_some_and(|terms| !terms.is_empty());
            return if has_terms {
                Ok(())
            } else {
                Err(Invalid::new("rewards", "a task needs at least one reward"))
            };
        }
        for (name, reward) in images() {
            reward.check(model.contract()).map_err(|fault| fault.within(&format!("image_rewards.{name}")))?;
        }
        if self.demonstrations.is_some() {
            return Err(Invalid::new(
                "image_rewards",
                "cannot be combined with `demonstrations`, whose frames would earn none",
            ));
        }
        self.train.check_image_rewards()
    }

    fn check_off_policy(&self, model: &TaskModel) -> Result<(), Invalid> {
        let (own, shown) = (self.train.off_policy.as_ref(), self.demonstrations.as_ref());
        let is_residual = own.is_some_and(|own| own.residual.is_some());
        let needs_start = "needs a policy to start from: `clone` or `start_from`";
        let faults = [
            (is_residual && !self.has_start(), "train.off_policy.residual", needs_start),
            (
                own.is_some()
                    && self.clone.is_none()
                    && self.distill.is_none()
                    && !is_residual
                    && !self.policy.is_perceptron(model.contract()),
                "policy",
                "an off-policy actor is a perceptron; a `head`, `memory` or `attention` can only be of a policy that is cloned or distilled first",
            ),
            (
                shown.is_some() && own.is_none(),
                "demonstrations",
                "would do nothing without `train.off_policy`",
            ),
            (
                shown.is_some() && is_residual,
                "demonstrations",
                "cannot be combined with `train.off_policy.residual`",
            ),
            (
                shown.is_some() && model.contract().action.chunk > 1,
                "demonstrations",
                "needs `action.chunk = 1`",
            ),
            (
                shown.is_some_and(|shown| shown.datasets.is_empty())
                    && self.collect.is_none()
                    && self.correct.is_none(),
                "demonstrations",
                "has nothing to replay: add a table `collect`, or one in `demonstrations.datasets`",
            ),
        ];
        if let Some((_, key, message)) = faults.into_iter().find(|fault| fault.0) {
            return Err(Invalid::new(key, message));
        }
        shown.map_or(Ok(()), |shown| shown.check())
    }

    pub(super) fn check_stages(&self, model: &TaskModel) -> Result<(), Invalid> {
        let cloning = self.train.anchor.and_then(|anchor| anchor.cloning);
        let teachers =
            self.distill.as_ref().map(|distill| distill.from.iter().len() + self.teacher.iter().len());
        let faults = [
            (
                self.teacher.is_some() && teachers.is_none(),
                "teacher",
                "would do nothing without a table `distill`",
            ),
            (
                teachers.is_some_and(|count| count != 1),
                "distill",
                "needs one teacher: a table `teacher`, or `distill.from`",
            ),
            (
                self.policy.vla.as_ref().is_some_and(|vla| vla.needs_lessons())
                    && self.clone.is_none()
                    && self.start_from.is_none(),
                "policy.vla.statistics",
                "needs the demonstrations of a table `clone`",
            ),
            (self.collect.is_some() && !model.has_expert(), "collect", "needs a table `expert`"),
            (self.correct.is_some() && !model.has_expert(), "correct", "needs a table `expert`"),
            (self.collect.is_some() && model.contract().agents > 1, "collect", ONE_AGENT),
            (self.correct.is_some() && model.contract().agents > 1, "correct", ONE_AGENT),
            (self.correct.is_some() && self.clone.is_none(), "correct", "needs a table `clone`"),
            (
                self.clone.as_ref().is_some_and(|clone| clone.datasets.is_empty()) && self.collect.is_none(),
                "clone",
                "has nothing to learn from: add a table `collect`, or one in `clone.datasets`",
            ),
            (
                cloning.is_some() && self.clone.is_none(),
                "train.anchor.cloning",
                "needs the demonstrations of a table `clone`",
            ),
            (
                self.train.anchor.is_some() && !self.has_start(),
                "train.anchor",
                "needs a policy to start from: `clone` or `start_from`",
            ),
        ];
        if let Some((_, key, message)) = faults.into_iter().find(|fault| fault.0) {
            return Err(Invalid::new(key, message));
        }
        Bound::Between(f64::from(!self.has_start()), 1e15).check("train.steps", self.train.steps as f64)?;
        self.check_off_policy(model)?;
        self.distill.iter().try_for_each(|distill| distill.check(&self.policy, model.contract()))?;
        self.collect.iter().try_for_each(|collect| collect.check())?;
        self.clone.iter().try_for_each(|clone| self.policy.check_cloning().and(clone.check()))?;
        self.correct.iter().try_for_each(|correct| correct.check())?;
        self.eval.denoising_steps.iter().try_for_each(|steps| self.policy.check_denoising_steps(*steps))?;
        for (name, split) in self.splits.iter().flatten() {
            if let Some(key) = split.keys().find(|key| acts_in_training(key) || *key == "splits") {
                return Err(Invalid::new(
                    &format!("splits.{name}.{key}"),
                    "would do nothing for a trained policy",
                ));
            }
        }
        Ok(())
    }
}

impl Scenario {
    /// The scenario with the settings of one of its splits laid over it.
    pub(crate) fn split(&self, name: &str, terms: &Terms) -> Result<Self> {
        let made = || {
            let splits = self.settings.splits.clone().unwrap_or_default();
            let changes =
                splits.get(name).ok_or_else(|| Invalid::unknown("splits", "split", name, splits.keys()))?;
            let mut all: Map<String, Value> = self.source.clone();
            merge(&mut all, changes.clone());
            let mut split = Self::of_task(self.name.clone(), all, terms)
                .map_err(|fault| fault.within(&format!("splits.{name}")))?;
            split.settings.seed = self.settings.seed;
            Ok(split)
        };
        made().map_err(refusal)
    }
}
