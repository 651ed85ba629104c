//! SigLIP's transformer, which is also the eye of SmolVLM.

use serde::Deserialize;
use serde_json::{Value, json};
use tch::Tensor;

use super::Caused;
use super::config::{check_sizes, filled, require, settings};
use super::layers::{Entry, Weights, attend, split};
use crate::Result;

#[derive(Clone, Deserialize)]
pub(super) struct Tower {
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    pub(super) layer_norm_eps: f64,
    pub(super) image_size: usize,
    patch_size: usize,
}

impl Tower {
    /// `defaults` are its family's width, heads and patch size.
    pub(super) fn new(config: &Value, [width, heads, patch]: [usize; 3]) -> Caused<Self> {
        require(config, "hidden_act", json!("gelu_pytorch_tanh"))?;
        require(config, "num_channels", json!(3))?;
        let defaults = json!({
            "hidden_size": width, "num_attention_heads": heads, "patch_size": patch, "intermediate_size": 3072,
            "num_hidden_layers": 12, "layer_norm_eps": 1e-6, "image_size": 224,
        });
        let tower: Self = settings(&filled(config, defaults))?;
        let Self { hidden_size, intermediate_size, num_attention_heads, image_size, patch_size, .. } = tower;
        let lengths = [hidden_size, intermediate_size, num_attention_heads, image_size, patch_size];
        check_sizes(tower.num_hidden_layers, &lengths)?;
        if hidden_size % num_attention_heads != 0 || image_size % patch_size != 0 {
            return Err("its heads do not divide its width, or its patches do not tile its image".to_owned());
        }
        Ok(tower)
    }

    /// The patches along a side of the image.
    pub(super) fn side(&self) -> usize {
        self.image_size / self.patch_size
    }

    pub(super) fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    /// About how many values the pass over an image works out.
    pub(super) fn values(&self) -> usize {
        self.side().pow(2) * self.num_hidden_layers * (10 * self.hidden_size + 2 * self.intermediate_size)
    }

    pub(super) fn perceptron_entries(&self, name: &str) -> Vec<Entry> {
        let (width, inner) = (self.hidden_size, self.intermediate_size);
        let layer = |part: &str, shape| Entry::linear(&format!("{name}.{part}"), shape, true);
        [layer("fc1", [inner, width]), layer("fc2", [width, inner])].concat()
    }

    pub(super) fn perceptron(&self, weights: &Weights, name: &str, input: &Tensor) -> Result<Tensor> {
        let inner = weights.linear(&format!("{name}.fc1"), input)?.f_gelu("tanh")?;
        weights.linear(&format!("{name}.fc2"), &inner)
    }

    pub(super) fn encoder_entries(&self, model: &str) -> Vec<Entry> {
        let layer = |number: usize| {
            let (name, width) =
                (|part: &str| format!("{model}.encoder.layers.{number}.{part}"), self.hidden_size);
            let projections = ["q", "k", "v", "out"]
                .map(|part| Entry::linear(&name(&format!("self_attn.{part}_proj")), [width; 2], true));
            let norms = ["layer_norm1", "layer_norm2"].map(|part| Entry::layer_norm(&name(part), width));
            [projections.concat(), norms.concat(), self.perceptron_entries(&name("mlp"))].concat()
        };
        (0..self.num_hidden_layers).flat_map(layer).collect()
    }

    pub(super) fn encode(&self, weights: &Weights, model: &str, mut tokens: Tensor) -> Result<Tensor> {
        for number in 0..self.num_hidden_layers {
            let name = |part: &str| format!("{model}.encoder.layers.{number}.{part}");
            let normal = weights.layer_norm(&name("layer_norm1"), &tokens, self.layer_norm_eps)?;
            let heads = |part: &str| {
                split(&weights.linear(&name(&format!("self_attn.{part}_proj")), &normal)?, self.head_size())
            };
            let attended = attend(&heads("q")?, [&heads("k")?, &heads("v")?], None)?;
            tokens = tokens.f_add(&weights.linear(&name("self_attn.out_proj"), &attended)?)?;
            let normal = weights.layer_norm(&name("layer_norm2"), &tokens, self.layer_norm_eps)?;
            tokens = tokens.f_add(&self.perceptron(weights, &name("mlp"), &normal)?)?;
        }
        Ok(tokens)
    }

    pub(super) fn vision_entries(&self, model: &str) -> Vec<Entry> {
        let (width, patch) = (self.hidden_size, self.patch_size);
        let own = |part: &str, shape: &[usize]| Entry::fine(format!("{model}.embeddings.{part}"), shape);
        let embeddings = vec![
            own("patch_embedding.weight", &[width, 3, patch, patch]),
            own("patch_embedding.bias", &[width]),
            own("position_embedding.weight", &[self.side().pow(2), width]),
        ];
        let norm = Entry::layer_norm(&format!("{model}.post_layernorm"), width);
        [embeddings, self.encoder_entries(model), norm].concat()
    }

    /// A token for each patch of `pixels`, `[batch, 3, side, side]`. `places` numbers the patches' position
    /// embeddings, if they are not in order.
    pub(super) fn see(
        &self,
        weights: &Weights,
        model: &str,
        pixels: &Tensor,
        places: Option<&[i64]>,
    ) -> Result<Tensor> {
        let (side, patch) = (self.side() as i64, self.patch_size as i64);
        let own = |layer: &str, part: &str| weights.get(&format!("{model}.embeddings.{layer}"), part);
        let squares = pixels.f_reshape([-1, 3, side, patch, side, patch])?.f_permute([0, 2, 4, 1, 3, 5])?;
        let squares = squares.f_reshape([-1, side * side, 3 * patch * patch])?;
        let filters = own("patch_embedding", "weight").f_flatten(1, -1)?;
        let tokens = weights.affine(&squares, &filters, Some(own("patch_embedding", "bias")))?;
        let table = own("position_embedding", "weight");
        let tokens = match places {
            Some(places) => tokens.f_add(
                &table.f_index_select(0, &Tensor::f_from_slice(places)?.f_to_device(table.device())?)?,
            )?,
            None => tokens.f_add(table)?,
        };
        let encoded = self.encode(weights, model, tokens)?;
        weights.layer_norm(&format!("{model}.post_layernorm"), &encoded, self.layer_norm_eps)
    }
}
