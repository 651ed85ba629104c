//! The settings of a pretrained VLA.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, Image};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Description, Learning};
use crate::expert::Kind;
use crate::policy::is_color;
use crate::{Result, pretrained};

const DEFAULT_RANK: usize = 16;

/// A [pretrained VLA](smolvla.md) as LeRobot saves it, in place of `policy.head`. Its weights are read when training
/// starts, and are then part of each checkpoint.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct VlaConfig {
    /// A name on Hugging Face, such as `"lerobot/smolvla_base"`, or a folder, from this file's.
    pub model: String,
    /// What learns.
    #[serde(default)]
    pub tune: Tune,
    /// What learns in cloning, if that is not `tune`.
    pub tune_in_cloning: Option<Tune>,
    /// For `lora`: the rank of the adapters. It is 16 if not given.
    pub rank: Option<usize>,
    /// The denoising steps, if not the checkpoint's.
    pub steps: Option<usize>,
    /// Where the means and deviations of the state and the action come from.
    #[serde(default)]
    pub statistics: Statistics,
    /// For an image of the task, the checkpoint's feature, if that is not `observation.images.CAMERA`.
    #[serde(default)]
    pub images: IndexMap<String, String>,
    /// The checkpoint's image features that the task has no camera for. They are masked.
    #[serde(default)]
    pub without: Vec<String>,
    /// Gives each patch the position of the one above and to the left of it, as transformers 4.57 does in `f32`.
    #[serde(default)]
    pub shifted_patches: bool,
    /// For each value of the state and of the action: the task's is the first number × the checkpoint's + the second.
    /// They are equal where this is empty. It is no key of a scenario.
    #[serde(skip)]
    pub lines: [Vec<[f64; 2]>; 2],
    #[serde(skip)]
    loaded: Arc<OnceLock<Description>>,
}

/// What learns in a pretrained VLA. The small layers of the state and the action always do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tune {
    /// The action expert.
    #[default]
    Expert,
    /// Low-rank adapters on the attention of the language model and of the expert.
    Lora,
    /// All of it, the image encoder too.
    All,
}

/// Where the means and deviations of the state and the action come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Statistics {
    /// The checkpoint, which must have been trained on this robot.
    #[default]
    Checkpoint,
    /// The frames of `clone`.
    Demonstrations,
}

impl VlaConfig {
    /// Whether it takes its statistics from demonstrations.
    pub fn needs_lessons(&self) -> bool {
        self.statistics == Statistics::Demonstrations
    }

    /// Reads no model, so that a trained policy's scenario opens without it. `seen` are the actor's images.
    pub(crate) fn check(&self, seen: &[&Image], contract: &Contract) -> std::result::Result<(), Invalid> {
        self.steps.iter().try_for_each(|steps| Kind::Flow.check_steps("steps", *steps))?;
        Bound::Between(1.0, 1024.0).check("rank", self.rank.unwrap_or(DEFAULT_RANK) as f64)?;
        if self.rank.is_some() && self.tune != Tune::Lora && self.tune_in_cloning != Some(Tune::Lora) {
            return Err(Invalid::new("rank", "would do nothing, since `tune` is not \"lora\""));
        }
        if contract.texts.is_empty() {
            let fault = Invalid::new("", "reads an instruction, and the task has none");
            return Err(fault.help("add `instruction = \"…\"` at the top of the scenario"));
        }
        if seen.is_empty() {
            return Err(Invalid::new("", "needs a camera, and the actor sees none")
                .help("add a table `cameras.NAME`"));
        }
        if let Some(image) = seen.iter().find(|image| !is_color(image)) {
            let fault =
                Invalid::new("", format!("reads only colour images, and the actor sees `{}`", image.name));
            return Err(fault.help("leave that out of `policy.vision.actor`"));
        }
        let names = || seen.iter().map(|image| &image.name);
        let unknown = self.images.keys().find(|key| names().all(|name| name != *key));
        unknown.map_or(Ok(()), |key| {
            Err(Invalid::unknown(&format!("images.{key}"), "image of the policy", key, names()))
        })
    }

    pub(crate) fn load(&self) -> Result<()> {
        if self.loaded.get().is_none() {
            let description = pretrained::vla::describe(&self.model, self.shifted_patches)?;
            self.loaded.get_or_init(|| description);
        }
        Ok(())
    }

    pub(super) fn description(&self) -> &Description {
        self.loaded.get().expect("`PolicyConfig::load_models` comes before the networks")
    }

    pub(crate) fn learning(&self, is_cloning: bool) -> Learning {
        let tune = self.tune_in_cloning.filter(|_| is_cloning).unwrap_or(self.tune);
        Learning { tune, rank: self.rank.unwrap_or(DEFAULT_RANK) }
    }
}
