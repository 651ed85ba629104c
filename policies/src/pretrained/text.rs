//! Pretrained encoders of sentences.

use std::fmt;

use rollcage_kernels::{Snapshot, Values};
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::{require, settings};
use super::layers::Entry;
use super::modules::Modules;
use super::source::Source;
use super::tensors::Tensors;
use super::{Caused, hand_over, load, shape_to_read, tokens};
use crate::{Error, Graph, Node, Result};

/// What a [`Node::LayerNorm`] adds to the variance.
const NODE_EPSILON: f64 = 1e-5;
/// A head that sentence-transformers leaves out, and counters that older versions saved.
const SPARE: [&str; 3] = ["pooler", "position_ids", "token_type_ids"];
const WORDS: &str = "embeddings.word_embeddings";
const POSITIONS: &str = "embeddings.positions";
const MOST_LAYERS: usize = 1000;

/// A BERT of sentence-transformers, which makes one vector of a sentence.
pub struct TextModel {
    bert: Bert,
    modules: Modules,
    tokenizer: String,
    weights: Snapshot,
    /// For each place in a sentence, its embedding plus that of the first token type.
    positions: Vec<f32>,
}

#[derive(Deserialize)]
struct Bert {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f64,
}

impl fmt::Debug for TextModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TextModel").field("width", &self.bert.hidden_size).finish_non_exhaustive()
    }
}

impl TextModel {
    /// Reads a folder, or else a model on Hugging Face, such as `sentence-transformers/all-MiniLM-L6-v2`.
    pub fn load(name_or_folder: &str) -> Result<Self> {
        load(name_or_folder, |source| {
            let (bert, modules) = (Bert::describe(source)?, Modules::describe(source)?);
            let tokenizer = tokens::read(source, bert.vocab_size, modules.lowers)?;
            let (weights, positions) = Tensors::read(source, "bert.", &SPARE, |tensors| bert.take(tensors))?;
            Ok(Self { bert, modules, tokenizer, weights, positions })
        })
    }

    /// Its tokenizer as JSON, for [`tokenize`](super::tokenize). Store it beside the weights.
    pub fn tokenizer(&self) -> &str {
        &self.tokenizer
    }

    /// How long a sentence can be.
    pub(crate) fn most_tokens(&self) -> usize {
        self.bert.max_position_embeddings.min(self.modules.most_tokens)
    }

    /// Adds the model to `graph`, and its tensors, under `prefix`, to `weights`.
    ///
    /// `ids` is a vector of token numbers, padded at its end with −1. Returns the sentence's vector, which the
    /// padding does not change. To freeze the model, pass that through a [`Node::Detach`].
    pub fn add(&self, graph: &mut Graph, weights: &mut Snapshot, prefix: &str, ids: usize) -> Result<usize> {
        let (bert, shape) = (&self.bert, shape_to_read(graph, prefix, ids)?);
        let (width, most) = (bert.hidden_size, self.most_tokens());
        let length = match shape[..] {
            [length] if (1..=most).contains(&length) => length,
            _ => {
                return Err(Error::Unsupported(format!(
                    "the text model reads 1 to {most} tokens, and not the shape {shape:?}"
                )));
            }
        };
        let name = |part: &str| format!("{prefix}.{part}");
        // Scaling a norm's input by k has the effect of dividing its ε by k².
        let scale = vec![(NODE_EPSILON / bert.layer_norm_eps).sqrt()];
        let add_and_normalize = |graph: &mut Graph, inputs: [usize; 2], part: &str| {
            let input = graph.push(Node::Add { inputs });
            let input = graph.push(Node::Affine { input, scale: scale.clone(), shift: vec![0.0] });
            graph.push(Node::LayerNorm { name: name(&format!("{part}.LayerNorm")), input })
        };

        let words = graph.push(Node::Embedding {
            name: name(WORDS),
            input: ids,
            count: bert.vocab_size,
            size: width,
        });
        let input = graph.push(Node::Parameter { name: name(POSITIONS), size: length * width });
        let positions = graph.push(Node::Reshape { input, shape: vec![length, width] });
        let mut tokens = add_and_normalize(graph, [words, positions], "embeddings");
        for layer in 0..bert.num_hidden_layers {
            let part = |part: &str| format!("encoder.layer.{layer}.{part}");
            let [query, key, value] = ["query", "key", "value"]
                .map(|role| graph.linear(&name(&part(&format!("attention.self.{role}"))), tokens, width));
            let input = graph.push(Node::MaskedAttention {
                query,
                key,
                value,
                heads: bert.num_attention_heads,
                mask: ids,
            });
            let mixed = graph.linear(&name(&part("attention.output.dense")), input, width);
            tokens = add_and_normalize(graph, [mixed, tokens], &part("attention.output"));

            let input = graph.linear(&name(&part("intermediate.dense")), tokens, bert.intermediate_size);
            let wide = graph.push(Node::Gelu { input });
            let narrow = graph.linear(&name(&part("output.dense")), wide, width);
            tokens = add_and_normalize(graph, [narrow, tokens], &part("output"));
        }

        let mut pooled = graph.push(Node::Slice { input: tokens, start: 0, size: 1 });
        if self.modules.takes_mean {
            // A query of zeros attends alike to all but the padding.
            let query = graph.push(Node::Affine { input: pooled, scale: vec![0.0], shift: vec![0.0] });
            pooled =
                graph.push(Node::MaskedAttention { query, key: tokens, value: tokens, heads: 1, mask: ids });
        }
        let input = graph.push(Node::Reshape { input: pooled, shape: vec![width] });
        hand_over(&self.weights, graph, weights, prefix);
        weights.insert(
            &name(POSITIONS),
            &[length * width],
            Values::F32(self.positions[..length * width].to_vec()),
        );
        Ok(if self.modules.normalizes { graph.push(Node::UnitLength { input }) } else { input })
    }
}

impl Bert {
    fn describe(source: &Source) -> Caused<Self> {
        let config: Value = source.json("config.json")?;
        if config["model_type"] != "bert" {
            let kind =
                config["model_type"].as_str().or(config["architecture"].as_str()).unwrap_or("not given");
            return Err(format!(
                "its architecture is `{kind}`; a text model is a `bert` of sentence-transformers"
            ));
        }
        require(&config, "hidden_act", json!("gelu"))?;
        require(&config, "position_embedding_type", json!("absolute"))?;
        require(&config, "is_decoder", json!(false))?;
        let bert: Self = settings(&config)?;
        let faults = [
            (
                bert.hidden_size == 0 || !bert.hidden_size.is_multiple_of(bert.num_attention_heads),
                "num_attention_heads",
            ),
            (!(1e-24..=1.0).contains(&bert.layer_norm_eps), "layer_norm_eps"),
            (bert.num_hidden_layers > MOST_LAYERS, "num_hidden_layers"),
            (bert.type_vocab_size == 0, "type_vocab_size"),
            (bert.max_position_embeddings == 0, "max_position_embeddings"),
        ];
        match faults.iter().find(|fault| fault.0) {
            Some((_, key)) => Err(format!("its `{key}` cannot be {}", config[key])),
            None => Ok(bert),
        }
    }

    /// The weights, and the embeddings of the places.
    fn take(&self, tensors: &mut Tensors<'_>) -> Caused<(Snapshot, Vec<f32>)> {
        let (width, wide) = (self.hidden_size, self.intermediate_size);
        let mut entries = vec![Entry::fine(format!("{WORDS}.weight"), &[self.vocab_size, width])];
        entries.extend(Entry::layer_norm("embeddings.LayerNorm", width));
        for layer in 0..self.num_hidden_layers {
            let name = |part: &str| format!("encoder.layer.{layer}.{part}");
            let linear = |part: &str, shape| Entry::linear(&name(part), shape, true);
            let parts = [
                linear("attention.self.query", [width, width]),
                linear("attention.self.key", [width, width]),
                linear("attention.self.value", [width, width]),
                linear("attention.output.dense", [width, width]),
                Entry::layer_norm(&name("attention.output.LayerNorm"), width),
                linear("intermediate.dense", [wide, width]),
                linear("output.dense", [width, wide]),
                Entry::layer_norm(&name("output.LayerNorm"), width),
            ];
            entries.extend(parts.concat());
        }
        let weights = tensors.take_all(&entries)?;
        let mut positions =
            tensors.take("embeddings.position_embeddings.weight", &[self.max_position_embeddings, width])?;
        let types =
            tensors.take("embeddings.token_type_embeddings.weight", &[self.type_vocab_size, width])?;
        positions.iter_mut().zip(types.iter().take(width).cycle()).for_each(|(value, first)| *value += first);
        Ok((weights, positions))
    }
}
