//! The settings of the stages before fine-tuning.

use std::path::PathBuf;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::ColumnConfig;

/// The stage in which the scripted expert demonstrates the task, into a LeRobot dataset.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CollectConfig {
    /// How many successful episodes are recorded. The expert's failures are left out.
    pub(crate) episodes: usize,
    /// Whether colour images go into MP4 files, which needs ffmpeg, and not into the rows as PNG files.
    pub(crate) video: bool,
}

/// The stage in which the policy learns to do as the demonstrations do.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CloneConfig {
    /// Gradient steps.
    pub(crate) steps: u64,
    /// Frames for each.
    pub(crate) batch: usize,
    /// In how many passes a batch's gradient is added up, so that it takes less memory.
    pub(crate) accumulate: Option<usize>,
    /// Adam's learning rate. It rises over the first 3% of the steps, and falls to zero along a cosine.
    pub(crate) learning_rate: f64,
    /// What becomes of the steps of a chunk that lie beyond its episode's end.
    pub(crate) padding: Padding,
    /// LeRobot datasets to learn from, beside what `collect` records.
    pub(crate) datasets: IndexMap<String, DatasetConfig>,
}

/// Transitions that `train.off_policy` replays beside its own: those of `collect`, of `correct`, and of `datasets`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct DemonstrationsConfig {
    /// Their share of each minibatch.
    pub(crate) share: f64,
    /// The weight, in the actor's loss, of the squared distance from their actions.
    pub(crate) cloning: f64,
    /// LeRobot datasets that also have `next.reward` and `next.done`; and `observation.critic`, if the task has that group.
    pub(crate) datasets: IndexMap<String, DatasetConfig>,
}

/// What becomes of the steps of a chunk that lie beyond its episode's end.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Padding {
    /// They are left out of the loss.
    Mask,
    /// They repeat the last command, and count. So do the zeros with which a pretrained VLA pads each step.
    Hold,
}

/// A dataset, and how its numbers become the task's.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DatasetConfig {
    /// Its folder.
    pub(crate) path: PathBuf,
    /// Uses only its first so many episodes.
    pub(crate) episodes: Option<usize>,
    /// For an image of the task, the feature that holds it, if that is not `observation.images.CAMERA`.
    #[serde(default)]
    pub(crate) images: IndexMap<String, String>,
    /// Where a value of the `actor` group is, by the name `TERM` or `TERM.NUMBER`. `"*"` stands for all the others.
    #[serde(default)]
    pub(crate) state: IndexMap<String, ColumnConfig>,
    /// Where a value of the action is, by its name. The dataset has absolute commands. `"*"` stands for all the others.
    #[serde(default)]
    pub(crate) action: IndexMap<String, ColumnConfig>,
}

/// The stage in which the expert corrects the cloned policy's own episodes, and cloning goes on.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CorrectConfig {
    /// Where the expert takes over.
    pub(crate) method: Method,
    /// How many times the policy is run, corrected and cloned again.
    pub(crate) rounds: usize,
    /// The policy's episodes in a round.
    pub(crate) episodes: usize,
    /// Gradient steps in a round, on all demonstrations and corrections so far.
    pub(crate) steps: u64,
    /// For `rewind`: how long before a failed episode's end the expert takes over, in s. It is 2 if not given.
    pub(crate) back: Option<f64>,
}

/// Where the expert takes over.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Method {
    /// In every state in which the policy chose an action, for one chunk.
    Dagger,
    /// Some time before the end of each episode that failed, until it ends.
    Rewind,
}

impl Default for CollectConfig {
    fn default() -> Self {
        Self { episodes: 100, video: false }
    }
}

impl Default for CloneConfig {
    fn default() -> Self {
        Self {
            steps: 5000,
            batch: 256,
            accumulate: None,
            learning_rate: 1e-3,
            padding: Padding::Mask,
            datasets: IndexMap::new(),
        }
    }
}

impl Default for DemonstrationsConfig {
    fn default() -> Self {
        Self { share: 0.5, cloning: 0.0, datasets: IndexMap::new() }
    }
}

impl Default for CorrectConfig {
    fn default() -> Self {
        Self { method: Method::Dagger, rounds: 1, episodes: 100, steps: 2000, back: None }
    }
}

const MOST_EPISODES: f64 = 1e6;
const MOST_STEPS: f64 = 1e9;

impl CollectConfig {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(1.0, MOST_EPISODES).check("collect.episodes", self.episodes as f64)
    }
}

impl CloneConfig {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(1.0, MOST_STEPS).check("clone.steps", self.steps as f64)?;
        Bound::Between(1.0, 1e6).check("clone.batch", self.batch as f64)?;
        Bound::Between(1.0, self.batch as f64)
            .check("clone.accumulate", self.accumulate.unwrap_or(1) as f64)?;
        Bound::Between(1e-12, 1.0).check("clone.learning_rate", self.learning_rate)?;
        check_datasets("clone", &self.datasets)
    }
}

impl DemonstrationsConfig {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(0.01, 0.99).check("demonstrations.share", self.share)?;
        Bound::NonNegative.check("demonstrations.cloning", self.cloning)?;
        check_datasets("demonstrations", &self.datasets)
    }
}

fn check_datasets(owner: &str, datasets: &IndexMap<String, DatasetConfig>) -> Result<(), Invalid> {
    for (name, dataset) in datasets {
        let key = |key: &str| format!("{owner}.datasets.{name}.{key}");
        Bound::Positive.check_all(&key("episodes"), dataset.episodes.map(|count| count as f64).as_slice())?;
        for (table, columns) in [("state", &dataset.state), ("action", &dataset.action)] {
            for (value, column) in columns {
                column.check().map_err(|fault| fault.within(&key(&format!("{table}.{value}"))))?;
            }
        }
    }
    Ok(())
}

impl CorrectConfig {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(1.0, 100.0).check("correct.rounds", self.rounds as f64)?;
        Bound::Between(1.0, MOST_EPISODES).check("correct.episodes", self.episodes as f64)?;
        Bound::Between(1.0, MOST_STEPS).check("correct.steps", self.steps as f64)?;
        if self.back.is_some() && self.method != Method::Rewind {
            return Err(Invalid::new(
                "correct.back",
                "would do nothing, since `correct.method` is not \"rewind\"",
            ));
        }
        Bound::Positive.check_all("correct.back", self.back.as_slice())
    }

    /// How long before a failure's end the expert takes over, in s.
    pub(crate) fn back(&self) -> f64 {
        self.back.unwrap_or(2.0)
    }
}
