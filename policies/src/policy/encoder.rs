//! Pretrained encoders in a policy.

use std::sync::{Arc, OnceLock};

use rollcage_contract::settings::Invalid;
use rollcage_contract::{Image, ImageKind};
use rollcage_kernels::Snapshot;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[cfg(feature = "torch")]
use crate::ImageModel;
use crate::{Error, Graph, Node, Result};

/// Pretrained encoders. Their weights are read when training starts, and are then part of each checkpoint.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct EncoderConfig {
    /// A ResNet that replaces `vision.layers` for colour images: a name on Hugging Face, such as
    /// `"timm/resnet18.a1_in1k"`, or a folder, from this file's.
    pub image_model: Option<String>,
    /// How many of the image model's stages are used. All are if this is not given.
    pub stages: Option<usize>,
    /// Whether training leaves the pretrained weights as they are.
    pub frozen: bool,
    #[serde(skip)]
    loaded: Arc<OnceLock<ImageModel>>,
}

impl Default for EncoderConfig {
    fn default() -> Self {
        Self { image_model: None, stages: None, frozen: true, loaded: Arc::default() }
    }
}

pub(super) fn is_color(image: &Image) -> bool {
    image.shape[2] == 3 && image.kind.is_none_or(|kind| kind == ImageKind::Color)
}

impl EncoderConfig {
    /// Reads no model, so that a trained policy's scenario opens without it.
    pub(super) fn check(&self, seen: &[&Image]) -> std::result::Result<(), Invalid> {
        if self.image_model.is_none() {
            return Err(Invalid::new("", "names no model").help("set `image_model`, or remove this table"));
        }
        if !seen.iter().any(|image| is_color(image)) {
            return Err(Invalid::new(
                "image_model",
                "would do nothing, since the networks see no colour image",
            )
            .help("add \"color\" to a camera's `outputs`, or remove this table"));
        }
        Ok(())
    }

    /// Reads the model, unless that has been done.
    pub(super) fn load(&self) -> Result<()> {
        let (Some(name), None) = (&self.image_model, self.loaded.get()) else { return Ok(()) };
        let model = ImageModel::load(name)?;
        if let Some(stages) = self.stages.filter(|stages| !(1..=model.stages()).contains(stages)) {
            let message =
                format!("`policy.encoder.stages` is {stages}, and {name} has 1 to {}", model.stages());
            return Err(Error::Unsupported(message));
        }
        self.loaded.get_or_init(|| model);
        Ok(())
    }

    /// Adds the image model over a colour image, and returns its map.
    pub(super) fn encode(
        &self,
        graph: &mut Graph,
        weights: &mut Snapshot,
        prefix: &str,
        image: usize,
    ) -> usize {
        let model = self.loaded.get().expect("`PolicyConfig::load_models` comes before the networks");
        let map = model.add(graph, weights, prefix, image, self.stages.unwrap_or(model.stages()));
        let input = map.expect("the image and the stages were checked");
        if self.frozen { graph.push(Node::Detach { input }) } else { input }
    }
}

/// A build without libtorch can have none.
#[cfg(not(feature = "torch"))]
#[derive(Debug)]
enum ImageModel {}

#[cfg(not(feature = "torch"))]
impl ImageModel {
    fn load(name: &str) -> Result<Self> {
        Err(Error::Unsupported(format!("{name} needs a build with the feature `torch`")))
    }

    fn stages(&self) -> usize {
        match *self {}
    }

    fn add(&self, _: &mut Graph, _: &mut Snapshot, _: &str, _: usize, _: usize) -> Result<usize> {
        match *self {}
    }
}
