//! The networks that a policy's settings describe.

use std::ops::Range;

use rollcage_contract::{Contract, Image};
use rollcage_kernels::{Snapshot, Stream, Values};

use super::attention::AttentionConfig;
use super::encoder::EncoderConfig;
use super::{ACTOR, CRITIC, Policy, PolicyConfig, VALUE, Vocabulary, critic_shares, groups};
use crate::distribution::Head;
use crate::expert::{FEATURES, Kind, OUTPUT, SPREAD, TIME_VALUES};
use crate::vla::VlaConfig;
use crate::{Engine, Error, Graph, Lessons, Native, Node, Result};

impl PolicyConfig {
    /// Whether training needs a build with the feature `torch`.
    pub fn needs_torch(&self, contract: &Contract) -> bool {
        self.engine == Some(Engine::Torch) || !self.is_native(contract)
    }

    /// Whether the actor is a perceptron on numbers, and no action expert.
    pub fn is_perceptron(&self, contract: &Contract) -> bool {
        self.head.is_none() && self.is_native(contract)
    }

    pub(super) fn is_native(&self, contract: &Contract) -> bool {
        self.encoder.is_none()
            && self.vla.is_none()
            && !self.policy(contract).needs_torch()
            && Native::runs(&self.critic_graph(contract).0)
    }

    /// Reads the pretrained models, downloading them if need be. The networks cannot be described before this.
    pub fn load_models(&self) -> Result<()> {
        self.encoder.iter().try_for_each(EncoderConfig::load)?;
        self.vla.iter().try_for_each(VlaConfig::load)
    }

    /// The policy of `policy.vla`, if there is that table, with its published weights. Statistics that come from
    /// demonstrations are those of `lessons`; without any, the policy only shows that the model fits.
    pub fn pretrained(
        &self,
        contract: &Contract,
        lessons: Option<&Lessons>,
    ) -> Result<Option<(Policy, Snapshot)>> {
        let Some(vla) = &self.vla else { return Ok(None) };
        self.load_models()?;
        vla.check_match(&self.images(contract), contract)?;
        let mut policy = self.policy(contract);
        contract.texts.iter().try_for_each(|text| policy.words(&text.sentences).map(drop))?;
        vla.complete(&mut policy, lessons).map(|weights| Some((policy, weights)))
    }

    /// How many numbers the actor, with its encoder, and the critic learn. Like [`graphs`](Self::graphs), it needs the models.
    pub fn parameter_counts(&self, contract: &Contract) -> [usize; 2] {
        [
            self.policy(contract).graphs().map(Graph::parameter_count).sum(),
            self.critic_graph(contract).0.parameter_count(),
        ]
    }

    /// The names of the images that the actor sees, in the order in which a [`Lesson`](crate::Lesson) has them.
    pub fn image_names(&self, contract: &Contract) -> Vec<String> {
        self.images(contract).into_iter().map(|image| image.name.clone()).collect()
    }

    /// Fails unless a policy that is trained on one contract can run on the other.
    pub fn check_same_task(&self, trained: &Contract, other: &Contract) -> Result<()> {
        self.load_models()?;
        let policy = self.policy(trained);
        policy.check_fit(other)?;
        other.texts.iter().try_for_each(|text| policy.words(&text.sentences).map(drop))
    }

    /// The images that the actor sees.
    pub(crate) fn images<'a>(&self, contract: &'a Contract) -> Vec<&'a Image> {
        self.vision.clone().unwrap_or_default().seen(contract, false)
    }

    fn distribution(&self, contract: &Contract) -> Head {
        Head { distribution: self.distribution, min_std: self.min_std, size: contract.action.size() }
    }

    /// The actor's and the critic's network, for a contract that [`check`](Self::check) has passed.
    /// Panics if there are pretrained models that [`load_models`](Self::load_models) has not read.
    pub fn graphs(&self, contract: &Contract) -> [Graph; 2] {
        [self.policy(contract).network, self.critic_graph(contract).0]
    }

    /// The critic's network, and its pretrained tensors.
    pub(crate) fn critic_graph(&self, contract: &Contract) -> (Graph, Snapshot) {
        let (critic, judging, pretrained) = self.body(contract, true);
        (critic.with_linear(VALUE, judging, self.value_bins.map_or(1, |bins| bins.count)), pretrained)
    }

    /// A new policy, but for its weights.
    pub(crate) fn policy(&self, contract: &Contract) -> Policy {
        let (head, contract) = (self.distribution(contract), contract.clone());
        if let Some(vla) = &self.vla {
            return vla.policy(contract.clone(), &self.images(&contract), head);
        }
        let Some(config) = &self.head else {
            let (actor, acting, _) = self.body(&contract, false);
            return Policy {
                network: head.attach(actor, acting),
                contract,
                head,
                expert: None,
                residual: None,
            };
        };
        let mut expert = config.expert();
        let model = self.encoder.as_ref().and_then(EncoderConfig::text);
        expert.vocabulary = contract.texts.first().map(|text| Vocabulary::of(&text.sentences, model));
        expert.encoder = self.encoder_graph(&contract, expert.vocabulary.as_ref()).map(|encoder| encoder.0);
        let context = contract.observations[groups(&contract)[0]].size()
            + expert.encoder.as_ref().map_or(0, |graph| graph.size(graph.outputs[0].1))
            + if expert.kind.is_flow() { TIME_VALUES } else { 0 };
        let network = config.network(&contract, context, (&self.actor, self.activation));
        Policy { contract, network, head, expert: Some(expert), residual: None }
    }

    /// An action expert's encoder and its pretrained tensors, if there is anything to encode.
    fn encoder_graph(
        &self,
        contract: &Contract,
        vocabulary: Option<&Vocabulary>,
    ) -> Option<(Graph, Snapshot)> {
        let (vision, language) =
            (self.vision.clone().unwrap_or_default(), self.language.clone().unwrap_or_default());
        let (mut graph, mut pretrained) = (Graph::default(), (self.encoder.as_ref(), Snapshot::default()));
        let sentence = vocabulary.map(|vocabulary| language.read(&mut graph, vocabulary, &mut pretrained));
        let encode = |image: &Image| match sentence {
            Some(sentence) => {
                language.look(&mut graph, (&vision, image), sentence, self.activation, &mut pretrained)
            }
            None => vision.encode(&mut graph, image, self.activation, &mut pretrained),
        };
        let parts: Vec<usize> = self.images(contract).into_iter().map(encode).chain(sentence).collect();
        let features = (!parts.is_empty()).then(|| join(&mut graph, parts))?;
        graph.outputs.push((FEATURES.to_owned(), features));
        Some((graph, pretrained.1))
    }

    /// Small last weights make a new policy's actions the neutral ones, whatever is observed.
    pub(crate) fn initial_weights(&self, policy: &Policy, stream: Stream<f64>) -> Result<Snapshot> {
        let (contract, action) = (&policy.contract, &policy.contract.action);
        let pretrained =
            if policy.expert.is_none() { self.body(contract, false).2 } else { Snapshot::default() };
        let mut weights = policy.network.initial_weights_with(stream, 0.01, pretrained);
        let neutral = action.neutral.repeat(action.chunk);
        match &policy.expert {
            None => policy.head.center(&mut weights, &neutral, self.initial_std),
            Some(expert) if expert.kind == Kind::Gaussian => {
                let bias = format!("{OUTPUT}.bias");
                // A transformer's last layer gives one step of the chunk.
                let size =
                    weights.iter().find(|tensor| tensor.0 == bias).map_or(0, |tensor| tensor.1.shape[0]);
                let spread = vec![(self.initial_std - self.min_std).ln() as f32; action.size()];
                weights.insert(
                    &bias,
                    &[size],
                    Values::F32(neutral[..size].iter().map(|mean| *mean as f32).collect()),
                );
                weights.insert(SPREAD, &[action.size()], Values::F32(spread));
            }
            Some(_) => {}
        }
        if let Some((graph, pretrained)) =
            policy.expert.as_ref().and_then(|expert| self.encoder_graph(contract, expert.vocabulary.as_ref()))
        {
            weights.merge(&graph.initial_weights_with(stream, 1.0, pretrained));
        }
        Ok(weights)
    }

    /// `start` as a policy for `contract`. Fails unless it fits that, and has the networks of these settings.
    pub fn continuing(&self, start: &Policy, contract: &Contract) -> Result<Policy> {
        start.check_fit(contract)?;
        self.load_models()?;
        let mut policy = self.policy(&start.own_form_of(contract));
        let is_same = match (policy.vla_mut(), start.vla()) {
            (Some(own), Some(old)) => own.continues(old),
            (own, old) => own.is_none() && old.is_none(),
        };
        let kind = |policy: &Policy| policy.expert.as_ref().map(|expert| (expert.kind, expert.predicts));
        if is_same && policy.graphs().eq(start.graphs()) && kind(&policy) == kind(start) {
            return Ok(policy);
        }
        let message = "the policy to start from has other networks than `policy` describes; copy that table from its run's scenario.toml";
        Err(Error::Unsupported(message.to_owned()))
    }

    /// A network up to its last hidden layer, that layer, and its pretrained tensors.
    fn body(&self, contract: &Contract, is_critic: bool) -> (Graph, usize, Snapshot) {
        let (name, hidden) = if is_critic { (CRITIC, &self.critic) } else { (ACTOR, &self.actor) };
        let group = &contract.observations[groups(contract)[usize::from(is_critic)]];
        let (mut graph, mut pretrained) = (Graph::default(), (self.encoder.as_ref(), Snapshot::default()));
        let input = graph.push(Node::Input { name: name.to_owned(), size: group.size() });
        let mut parts = match self.attention_of(contract, is_critic) {
            Some(attention) => attention.encode(&mut graph, input, group, self.activation),
            None => vec![input],
        };
        let vision = self.vision.clone().unwrap_or_default();
        for image in vision.seen(contract, is_critic) {
            parts.push(vision.encode(&mut graph, image, self.activation, &mut pretrained));
        }
        if let Some(memory) = &self.memory
            && (!is_critic || critic_shares(memory.critic, contract))
        {
            let present = join(&mut graph, parts);
            parts = vec![present, memory.recall(&mut graph, present)];
        }
        let features = join(&mut graph, parts);
        let last = graph.hidden(features, hidden, self.activation);
        (graph, last, pretrained.1)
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
