//! Pretrained encoders in a policy.

use std::sync::{Arc, OnceLock};

use rollcage_contract::settings::Invalid;
use rollcage_contract::{Contract, Image, ImageKind};
use rollcage_kernels::Snapshot;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pretrained::{ImageModel, TextModel};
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
    /// A model of sentence-transformers that reads the instruction, such as
    /// `"sentence-transformers/all-MiniLM-L6-v2"`, or a folder.
    pub text_model: Option<String>,
    /// Whether training leaves the pretrained weights as they are.
    pub frozen: bool,
    #[serde(skip)]
    loaded: Arc<OnceLock<Models>>,
}

#[derive(Debug)]
struct Models {
    image: Option<ImageModel>,
    text: Option<TextModel>,
}

impl Default for EncoderConfig {
    fn default() -> Self {
        Self { image_model: None, stages: None, text_model: None, frozen: true, loaded: Arc::default() }
    }
}

pub(crate) fn is_color(image: &Image) -> bool {
    image.shape[2] == 3 && image.kind.is_none_or(|kind| kind == ImageKind::Color)
}

impl EncoderConfig {
    /// Reads no model, so that a trained policy's scenario opens without it.
    pub(super) fn check(&self, seen: &[&Image], contract: &Contract) -> std::result::Result<(), Invalid> {
        let idle = |key: &str, reason: &str| Invalid::new(key, format!("would do nothing, since {reason}"));
        if self.image_model.is_none() && self.text_model.is_none() {
            return Err(Invalid::new("", "names no model")
                .help("set `image_model` or `text_model`, or remove this table"));
        }
        if self.image_model.is_some() && !seen.iter().any(|image| is_color(image)) {
            return Err(idle("image_model", "the networks see no colour image")
                .help("add \"color\" to a camera's `outputs`, or remove this key"));
        }
        if self.stages.is_some() && self.image_model.is_none() {
            return Err(idle("stages", "there is no `image_model`"));
        }
        if self.text_model.is_some() && contract.texts.is_empty() {
            return Err(idle("text_model", "the task has no instruction"));
        }
        Ok(())
    }

    /// Reads the models, unless that has been done.
    pub(super) fn load(&self) -> Result<()> {
        if self.loaded.get().is_none() {
            let image = self.image_model.as_deref().map(|name| self.load_image_model(name)).transpose()?;
            let text = self.text_model.as_deref().map(TextModel::load).transpose()?;
            self.loaded.get_or_init(|| Models { image, text });
        }
        Ok(())
    }

    fn load_image_model(&self, name: &str) -> Result<ImageModel> {
        let model = ImageModel::load(name)?;
        if let Some(stages) = self.stages.filter(|stages| !(1..=model.stages()).contains(stages)) {
            let message =
                format!("`policy.encoder.stages` is {stages}, and {name} has 1 to {}", model.stages());
            return Err(Error::Unsupported(message));
        }
        Ok(model)
    }

    fn models(&self) -> &Models {
        self.loaded.get().expect("`PolicyConfig::load_models` comes before the networks")
    }

    pub(super) fn text(&self) -> Option<&TextModel> {
        self.models().text.as_ref()
    }

    /// Adds the image model, if there is one, over a colour image. Returns its map.
    pub(super) fn view(
        &self,
        graph: &mut Graph,
        weights: &mut Snapshot,
        prefix: &str,
        image: usize,
    ) -> Option<usize> {
        let model = self.models().image.as_ref()?;
        let map = model.add(graph, weights, prefix, image, self.stages.unwrap_or(model.stages()));
        Some(self.held(graph, map.expect("the image and the stages were checked")))
    }

    /// Adds the text model, if there is one, over a sentence's tokens. Returns its vector.
    pub(super) fn read(
        &self,
        graph: &mut Graph,
        weights: &mut Snapshot,
        prefix: &str,
        tokens: usize,
    ) -> Option<usize> {
        let vector = self.text()?.add(graph, weights, prefix, tokens);
        Some(self.held(graph, vector.expect("the model has room for the vocabulary's length")))
    }

    fn held(&self, graph: &mut Graph, input: usize) -> usize {
        if self.frozen { graph.push(Node::Detach { input }) } else { input }
    }
}
