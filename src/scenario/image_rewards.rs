//! The settings of rewards that are worked out from camera images.

use std::path::PathBuf;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, Image, ImageKind};
use rollcage_policies::Precision;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A [score of a camera's image](image-rewards.md) that training adds to the reward. Give `goal` or `classifier`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ImageRewardConfig {
    /// The camera. It must have the output `color`.
    camera: String,
    /// What the image should show. The score is its cosine with the image, by SigLIP.
    pub(crate) goal: Option<String>,
    /// What it should not show. The score is then the goal's probability, of the two.
    pub(crate) contrast: Option<String>,
    /// A SigLIP on Hugging Face, or a folder, from this file's. It is `"google/siglip-base-patch16-224"` if not given.
    pub(crate) model: Option<String>,
    /// SigLIP's arithmetic. It is `f32` if not given.
    pub(crate) precision: Option<Precision>,
    /// Makes the score the probability of success, by a network that first learns from a dataset.
    pub(crate) classifier: Option<ClassifierConfig>,
    /// The factor on the score.
    #[serde(default = "one")]
    pub(crate) weight: f64,
    /// Also scores the image after every so many calls of the policy, and not only that at an episode's time limit.
    pub(crate) every: Option<u64>,
}

/// A LeRobot dataset that shows success and failure.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClassifierConfig {
    /// Its folder.
    pub(crate) path: PathBuf,
    /// The feature that holds the images, if that is not `observation.images.CAMERA`.
    pub(crate) feature: Option<String>,
    /// The feature that is above 0.5 where a frame shows success. It is `next.reward` if not given.
    pub(crate) label: Option<String>,
    /// In place of `label`: so many frames at the end of each episode show success, and no others.
    pub(crate) last: Option<usize>,
    /// Gradient steps, of 64 frames each.
    #[serde(default = "usual_steps")]
    pub(crate) steps: u64,
}

fn one() -> f64 {
    1.0
}

fn usual_steps() -> u64 {
    500
}

impl ImageRewardConfig {
    pub(crate) fn image<'a>(&self, contract: &'a Contract) -> Result<&'a Image, Invalid> {
        let colours = || contract.images.iter().filter(|image| image.kind == Some(ImageKind::Color));
        let camera = |image: &'a Image| image.name.trim_end_matches(".color");
        let unknown = || Invalid::unknown("camera", "colour camera", &self.camera, colours().map(camera));
        colours().find(|image| camera(image) == self.camera).ok_or_else(unknown)
    }

    pub(super) fn check(&self, contract: &Contract) -> Result<(), Invalid> {
        self.image(contract)?;
        Bound::Any.check("weight", self.weight)?;
        Bound::Between(1.0, 1e9).check("every", self.every.unwrap_or(1) as f64)?;
        if self.goal.is_some() == self.classifier.is_some() {
            return Err(Invalid::new("", "needs a `goal` or a `classifier`, and not both"));
        }
        let Some(classifier) = &self.classifier else {
            let is_empty =
                |sentence: &Option<String>| sentence.as_ref().is_some_and(|text| text.trim().is_empty());
            let faults = [
                ("goal", is_empty(&self.goal), "is empty"),
                ("contrast", is_empty(&self.contrast), "is empty"),
                ("contrast", self.contrast == self.goal, "is the same as the goal"),
            ];
            return faults
                .into_iter()
                .find(|fault| fault.1)
                .map_or(Ok(()), |(key, _, why)| Err(Invalid::new(key, why)));
        };
        let idle = [
            ("contrast", self.contrast.is_some(), "`classifier`"),
            ("model", self.model.is_some(), "`classifier`"),
            ("precision", self.precision.is_some(), "`classifier`"),
            ("classifier.label", classifier.label.is_some() && classifier.last.is_some(), "`last`"),
        ];
        if let Some((key, _, other)) = idle.into_iter().find(|entry| entry.1) {
            return Err(Invalid::new(key, format!("would do nothing beside {other}")));
        }
        Bound::Positive.check("classifier.last", classifier.last.unwrap_or(1) as f64)?;
        Bound::Between(1.0, 1e9).check("classifier.steps", classifier.steps as f64)
    }
}
