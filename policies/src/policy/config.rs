//! A policy's settings, and the networks that they describe.

use std::ops::Range;

use rollcage_contract::Contract;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::Snapshot;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attention::AttentionConfig;
use super::encoder::EncoderConfig;
use super::memory::MemoryConfig;
use super::vision::VisionConfig;
use super::{ACTOR, CRITIC, VALUE, critic_shares, groups};
use crate::distribution::Head;
use crate::{Activation, Distribution, Engine, Graph, Native, Node, Precision};

/// The networks.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct PolicyConfig {
    /// The sizes of the actor's hidden layers.
    pub actor: Vec<usize>,
    /// The sizes of the critic's hidden layers.
    pub critic: Vec<usize>,
    /// The function after each hidden layer.
    pub activation: Activation,
    /// The distribution from which actions are drawn in training. Evaluation takes its mean.
    pub distribution: Distribution,
    /// The standard deviation of a new policy's actions, whose range is −1 to 1.
    pub initial_std: f64,
    /// The least that the standard deviation can become.
    pub min_std: f64,
    /// Whether observations are shifted and scaled by their running mean and deviation.
    pub normalize_observations: bool,
    /// What runs the networks in training. If not given, the native engine runs those that it can.
    pub engine: Option<Engine>,
    /// The arithmetic of the networks that libtorch trains. It is `f32` if not given.
    pub precision: Option<Precision>,
    /// The convolutional encoder that each image has.
    pub vision: Option<VisionConfig>,
    /// Pretrained encoders. Their weights are read when training starts, and are then part of each checkpoint.
    pub encoder: Option<EncoderConfig>,
    /// Attention over sets of entities, or over the steps of a term's history.
    pub attention: Option<AttentionConfig>,
    /// A recurrent layer before the hidden ones. Its state is zero when an episode begins.
    pub memory: Option<MemoryConfig>,
}

impl Default for PolicyConfig {
    fn default() -> Self {
        Self {
            actor: vec![64, 64],
            critic: vec![64, 64],
            activation: Activation::Tanh,
            distribution: Distribution::Gaussian,
            initial_std: 0.5,
            min_std: 0.02,
            normalize_observations: true,
            engine: None,
            precision: None,
            vision: None,
            encoder: None,
            attention: None,
            memory: None,
        }
    }
}

impl PolicyConfig {
    /// Checks the settings, and that the networks can read what `contract` offers.
    pub fn check(&self, contract: &Contract) -> Result<(), Invalid> {
        for (key, sizes) in [("policy.actor", &self.actor), ("policy.critic", &self.critic)] {
            if !(1..=16).contains(&sizes.len()) || sizes.iter().any(|size| !(1..=8192).contains(size)) {
                return Err(Invalid::new(key, "a network has 1 to 16 hidden layers, each of size 1 to 8192"));
            }
        }
        // A Beta's density loses its digits in single precision when it is narrower than this.
        let (least, most) = if self.distribution == Distribution::Beta { (0.02, 0.57) } else { (1e-6, 10.0) };
        for (key, value) in [("policy.min_std", self.min_std), ("policy.initial_std", self.initial_std)] {
            let checked = Bound::Between(least, most).check(key, value);
            checked.map_err(|fault| {
                fault.help(format!("that is the range for the {:?} distribution", self.distribution))
            })?;
        }
        if self.initial_std <= self.min_std {
            return Err(Invalid::new(
                "policy.initial_std",
                format!("must be above `min_std`, which is {}", self.min_std),
            ));
        }

        if let Some(group) =
            contract.observations.iter().find(|group| group.name != ACTOR && group.name != CRITIC)
        {
            return Err(Invalid::unknown(
                &format!("observations.{}", group.name),
                "group",
                &group.name,
                [ACTOR, CRITIC],
            ));
        }
        if contract.group(ACTOR).is_none() {
            return Err(Invalid::new("observations", "the group `actor` is missing"));
        }
        if !contract.texts.is_empty() {
            return Err(Invalid::new("policy", "these networks cannot read text"));
        }
        let within = |table: &'static str| move |fault: Invalid| fault.within(table);
        self.vision.iter().try_for_each(|vision| vision.check(contract)).map_err(within("policy.vision"))?;
        let vision = self.vision.clone().unwrap_or_default();
        self.encoder.iter().try_for_each(|encoder| vision.check_with(encoder, contract))?;
        (self.attention.iter().try_for_each(|attention| attention.check(contract)))
            .map_err(within("policy.attention"))?;
        self.memory.iter().try_for_each(MemoryConfig::check).map_err(within("policy.memory"))?;

        if self.engine == Some(Engine::Native) && !self.are_perceptrons(contract) {
            return Err(Invalid::new(
                "policy.engine",
                "the native engine has no images, attention or memory",
            )
            .help("leave the key out, so that libtorch runs the networks that need it"));
        }
        if self.precision == Some(Precision::Bf16) && !self.needs_torch(contract) {
            return Err(Invalid::new(
                "policy.precision",
                "would do nothing, since the native engine has only f32",
            )
            .help("leave the key out, or set `policy.engine` to \"torch\""));
        }
        Ok(())
    }

    /// Whether training needs a build with the feature `torch`.
    pub fn needs_torch(&self, contract: &Contract) -> bool {
        self.engine == Some(Engine::Torch) || !self.are_perceptrons(contract)
    }

    fn are_perceptrons(&self, contract: &Contract) -> bool {
        self.encoder.is_none() && self.graphs(contract).iter().all(Native::runs)
    }

    /// Reads the pretrained models, downloading them if need be. The networks cannot be described before this.
    pub fn load_models(&self) -> crate::Result<()> {
        self.encoder.iter().try_for_each(EncoderConfig::load)
    }

    /// The tensors of the actor, or the critic, that start from a pretrained model's values.
    pub(crate) fn pretrained(&self, contract: &Contract, is_critic: bool) -> Snapshot {
        self.body(contract, is_critic).2
    }

    pub(crate) fn head(&self, contract: &Contract) -> Head {
        Head { distribution: self.distribution, min_std: self.min_std, size: contract.action.size() }
    }

    /// The actor's and the critic's network, for a contract that [`check`](Self::check) has passed.
    /// Panics if there are pretrained models that [`load_models`](Self::load_models) has not read.
    pub fn graphs(&self, contract: &Contract) -> [Graph; 2] {
        let ((actor, acting, _), (critic, judging, _)) =
            (self.body(contract, false), self.body(contract, true));
        [self.head(contract).attach(actor, acting), critic.with_linear(VALUE, judging, 1)]
    }

    /// A network up to its last hidden layer, that layer, and its pretrained tensors.
    fn body(&self, contract: &Contract, is_critic: bool) -> (Graph, usize, Snapshot) {
        let (name, hidden) = if is_critic { (CRITIC, &self.critic) } else { (ACTOR, &self.actor) };
        let group = &contract.observations[groups(contract)[usize::from(is_critic)]];
        let (mut graph, mut pretrained) = (Graph::default(), Snapshot::default());
        let input = graph.push(Node::Input { name: name.to_owned(), size: group.size() });
        let mut parts = match self.attention_of(contract, is_critic) {
            Some(attention) => attention.encode(&mut graph, input, group, self.activation),
            None => vec![input],
        };
        let vision = self.vision.clone().unwrap_or_default();
        for image in vision.seen(contract, is_critic) {
            parts.push(vision.encode(
                &mut graph,
                image,
                self.activation,
                self.encoder.as_ref(),
                &mut pretrained,
            ));
        }
        if let Some(memory) = &self.memory
            && (!is_critic || critic_shares(memory.critic, contract))
        {
            let present = join(&mut graph, parts);
            parts = vec![present, memory.recall(&mut graph, present)];
        }
        let features = join(&mut graph, parts);
        let last = graph.hidden(features, hidden, self.activation);
        (graph, last, pretrained)
    }

    fn attention_of(&self, contract: &Contract, is_critic: bool) -> Option<&AttentionConfig> {
        self.attention.as_ref().filter(|attention| !is_critic || critic_shares(attention.critic, contract))
    }

    /// Where each set is in a network's observation, and how many values an entity has.
    pub(crate) fn sets(&self, contract: &Contract, is_critic: bool) -> Vec<(Range<usize>, usize)> {
        let group = &contract.observations[groups(contract)[usize::from(is_critic)]];
        self.attention_of(contract, is_critic).map(|attention| attention.sets_in(group)).unwrap_or_default()
    }
}

/// The parts as one value.
pub(super) fn join(graph: &mut Graph, inputs: Vec<usize>) -> usize {
    if let [only] = inputs[..] { only } else { graph.push(Node::Concat { inputs }) }
}
