//! Published vision-language-action models. `docs/smolvla.md` describes their use.
//!
//! A [`Family`] is all that differs between architectures. The rest reads and writes LeRobot's folders, and runs a
//! family as an action expert's networks.

mod export;
mod import;
mod networks;
mod smolvla;
mod store;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tch::Tensor;

pub(crate) use self::import::{describe, weights};
pub(crate) use self::networks::{networks, values_needed};
use super::Caused;
use super::layers::{Entry, Weights};
use crate::Result;
use crate::vla::{Published, Sizes};

/// The part of a model that a tensor is in.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// What makes tokens of an image.
    Vision,
    /// What reads those, the instruction and the state.
    Language,
    Expert,
    /// It is saved with the model, and no action depends on it.
    Unused,
}

/// How a tensor learns when not all of the model does.
#[derive(Clone, Copy, PartialEq)]
enum Duty {
    /// With its part.
    Plain,
    /// The same, or through low-rank adapters.
    Adaptable,
    /// Always, since it is a small layer between the robot's numbers and the model.
    Link,
}

/// An architecture. Every tensor's first axis is the batch.
trait Family: Send + Sync {
    fn sizes(&self) -> Sizes;

    /// Every tensor of `model.safetensors`.
    fn entries(&self) -> Vec<(Entry, Part, Duty)>;

    /// About how many values are worked out for an image, for the context of so many images, and for a chunk's step.
    fn values(&self, images: usize) -> [usize; 3];

    /// The tokens of colour images, which are bytes in `[height, width, 3]`.
    fn see(&self, weights: &Weights, images: &Tensor) -> Result<Tensor>;

    /// All that [`velocity`](Self::velocity) needs to know of each camera's tokens, of the words, which are padded
    /// with −1, and of the normalised state.
    fn read(&self, weights: &Weights, seen: &[Tensor], words: &Tensor, state: &Tensor)
    -> Result<Vec<Tensor>>;

    /// The velocity of the first steps of a noisy chunk, `[steps, values]`. It does not depend on the later ones.
    fn velocity(
        &self,
        weights: &Weights,
        context: &[Tensor],
        noisy: &Tensor,
        time: &Tensor,
    ) -> Result<Tensor>;
}

/// The key of `config.json` that names the model whose own `config.json` gives the layers' sizes.
fn backbone_key(config: &serde_json::Value) -> Caused<&'static str> {
    match config["type"].as_str() {
        Some("smolvla") => Ok("vlm_model_name"),
        Some(other) => Err(format!("it is a policy of the type `{other}`, and only `smolvla` is supported")),
        None => Err("its `config.json` has no `type`, so LeRobot did not save it as a policy".to_owned()),
    }
}

fn family(model: &Published) -> Caused<Arc<dyn Family>> {
    backbone_key(&model.config)?;
    Ok(Arc::new(smolvla::SmolVla::new(model)?))
}
