//! The settings and the network of an action expert, which turns an encoded observation into a chunk.

use rollcage_contract::Contract;
use rollcage_contract::settings::{Bound, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attention::AttentionConfig;
use crate::expert::{Expert, FINEST_STEPS, INPUT, Kind, OUTPUT, Prediction, SPREAD};
use crate::{Activation, Graph, Node};

const DEFAULT_STEPS: usize = 4;
/// An odd number, so that one bin is centred on zero.
const DEFAULT_BINS: usize = 33;

/// An action expert. Images and text are encoded once a step, and it turns them and the `actor` group into an action.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeadConfig {
    /// How it gives an action.
    pub kind: Kind,
    /// For `flow` and `shortcut`: the denoising steps. There are 4 if not given.
    pub steps: Option<usize>,
    /// For `flow` and `shortcut`: what the network gives. It is the velocity if this is not given.
    pub predicts: Option<Prediction>,
    /// For `tokens`: how many equal bins each value's range has. There are 33 if not given.
    pub bins: Option<usize>,
    /// Makes it a transformer with a token for each step of a chunk, and not the perceptron `policy.actor`.
    pub transformer: Option<TransformerConfig>,
}

/// The size of a transformer.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct TransformerConfig {
    /// How many values a token has.
    pub width: usize,
    /// How many heads share that width.
    pub heads: usize,
    /// How many layers of attention there are, each followed by a perceptron twice as wide.
    pub layers: usize,
}

impl Default for TransformerConfig {
    fn default() -> Self {
        Self { width: 128, heads: 4, layers: 2 }
    }
}

impl TransformerConfig {
    fn layers(self) -> AttentionConfig {
        let Self { width, heads, layers } = self;
        AttentionConfig { width, heads, layers, ..AttentionConfig::default() }
    }
}

impl Kind {
    /// Fails unless a policy of this kind can denoise in `steps` steps.
    pub(crate) fn check_steps(self, key: &str, steps: usize) -> Result<(), Invalid> {
        if !self.is_flow() {
            return Err(Invalid::new(key, "would do nothing, since only a flow has denoising steps"));
        }
        Bound::Between(1.0, 32.0).check(key, steps as f64)?;
        if self == Self::Shortcut && steps < FINEST_STEPS && !steps.is_power_of_two() {
            return Err(Invalid::new(key, "a shortcut flow takes 1, 2, 4 or 8 steps, or 16 and more"));
        }
        Ok(())
    }
}

impl HeadConfig {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        self.steps.iter().try_for_each(|steps| self.kind.check_steps("steps", *steps))?;
        if self.predicts.is_some() && !self.kind.is_flow() {
            return Err(Invalid::new("predicts", "would do nothing, since the policy is not a flow"));
        }
        if let Some(bins) = self.bins {
            if self.kind != Kind::Tokens {
                return Err(Invalid::new("bins", "would do nothing, since `kind` is not \"tokens\""));
            }
            Bound::Between(2.0, 1024.0).check("bins", bins as f64)?;
        }
        let sizes = self.transformer.map(|transformer| transformer.layers().check_sizes());
        sizes.transpose().map(drop).map_err(|fault| fault.within("transformer"))
    }

    /// The expert, with no encoder yet.
    pub(super) fn expert(&self) -> Expert {
        Expert {
            kind: self.kind,
            steps: if self.kind.is_flow() { self.steps.unwrap_or(DEFAULT_STEPS) } else { 1 },
            bins: if self.kind == Kind::Tokens { self.bins.unwrap_or(DEFAULT_BINS) } else { 1 },
            predicts: self.predicts.unwrap_or(Prediction::Velocity),
            bounded: false,
            encoder: None,
            vocabulary: None,
            vla: None,
        }
    }

    /// The network from `context` values and, for a flow, the noisy action after them.
    pub(super) fn network(
        &self,
        contract: &Contract,
        context: usize,
        (hidden, function): (&[usize], Activation),
    ) -> Graph {
        let (size, outputs) = (contract.action.size(), contract.action.size() * self.expert().bins);
        let inputs = context + if self.kind.is_flow() { size } else { 0 };
        let graph = match self.transformer {
            None => Graph::mlp((INPUT, inputs), hidden, function, (OUTPUT, outputs)),
            Some(sizes) => {
                transformer(sizes.layers(), [context, inputs, outputs], contract.action.chunk, function)
            }
        };
        if self.kind == Kind::Gaussian { graph.with_parameter(SPREAD, size) } else { graph }
    }
}

/// One token holds the context, and one for each step of the chunk holds its place and its noisy action.
fn transformer(
    layers: AttentionConfig,
    [context, inputs, outputs]: [usize; 3],
    chunk: usize,
    function: Activation,
) -> Graph {
    let mut graph = Graph::default();
    let input = graph.push(Node::Input { name: INPUT.to_owned(), size: inputs });
    let seen = graph.push(Node::Slice { input, start: 0, size: context });
    let seen = graph.linear("expert.widen", seen, 2 * layers.width);
    let seen = graph.push(Node::Activation { function, input: seen });
    let seen = layers.embed(&mut graph, "expert.context", seen, 2 * layers.width);

    let places = graph.push(Node::Parameter { name: "expert.places".to_owned(), size: chunk * layers.width });
    let mut steps = graph.push(Node::Reshape { input: places, shape: vec![chunk, layers.width] });
    if inputs > context {
        let noisy = graph.push(Node::Slice { input, start: context, size: inputs - context });
        let noisy = layers.embed(&mut graph, "expert.noisy", noisy, (inputs - context) / chunk);
        steps = graph.push(Node::Add { inputs: [steps, noisy] });
    }
    let tokens = graph.push(Node::Concat { inputs: vec![seen, steps] });
    let tokens =
        (0..layers.layers).fold(tokens, |tokens, layer| layers.layer(&mut graph, layer, tokens, function));
    let input = graph.push(Node::Slice { input: tokens, start: 1, size: chunk });
    let normal = graph.push(Node::LayerNorm { name: "expert.norm".to_owned(), input });
    graph.with_linear(OUTPUT, normal, outputs / chunk)
}
