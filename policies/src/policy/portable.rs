//! A trained policy as exporters see it.

use serde_json::{Value, json};

use super::{ACTOR, MEMORY, NEXT_MEMORY, Policy, memory_size};
use crate::expert::{Form, Kind};
use crate::{Distribution, Graph, Plan, Result};

/// The values of a [`Plan`] that a policy reads. Those that it has no use for have no numbers.
pub struct Given {
    /// The actor's group, before its normaliser.
    pub observation: usize,
    /// A recurrent network's state.
    pub memory: usize,
    /// The numbers of an instruction's words.
    pub words: usize,
    /// Standard normal draws, from which a flow starts.
    pub noise: usize,
    /// Each image's name, and its bytes.
    pub images: Vec<(String, usize)>,
}

impl Policy {
    /// The sizes of its memory, its words and its noise.
    pub fn given_sizes(&self) -> [usize; 3] {
        let vocabulary = self.expert.as_ref().and_then(|expert| expert.vocabulary.as_ref());
        let flows = self.expert.as_ref().is_some_and(|expert| expert.kind.is_flow());
        [
            memory_size(&self.network),
            vocabulary.map_or(0, |known| known.length),
            if flows { self.flow_size() } else { 0 },
        ]
    }

    /// How many values an action expert gives. A pretrained one pads each step of the chunk.
    pub(crate) fn flow_size(&self) -> usize {
        self.vla().map_or(self.head.size, |vla| vla.sizes.action * self.contract.action.chunk)
    }

    /// Whether it picks each value from bins, so that rounding can change one by a whole bin.
    pub fn picks_tokens(&self) -> bool {
        self.expert.as_ref().is_some_and(|expert| expert.kind == Kind::Tokens)
    }

    /// The names of the images that it reads.
    pub fn image_names(&self) -> Vec<&str> {
        self.graphs().flat_map(Graph::images).collect()
    }

    /// How it numbers the words of an instruction: `length`, and `words` or a `tokenizer`.
    pub fn vocabulary(&self) -> Value {
        json!(self.expert.as_ref().map(|expert| &expert.vocabulary))
    }

    /// The numbers of each sentence's words, one sentence after another. Empty if it reads none.
    pub fn words(&self, sentences: &[String]) -> Result<Vec<f64>> {
        let vocabulary = self.expert.as_ref().and_then(|expert| expert.vocabulary.as_ref());
        vocabulary.map_or(Ok(Vec::new()), |vocabulary| vocabulary.numbers(sentences))
    }

    /// Adds what an [`Actor`](super::Actor) does to a plan. Returns the action, and the next memory.
    pub fn act_in(&self, plan: &mut Plan, given: &Given) -> [usize; 2] {
        self.act_beside(plan, given, None)
    }

    /// The same where the value `chunk` has been worked out elsewhere, by a [`Chunker`](crate::Chunker). A
    /// [pretrained](Self::is_pretrained) policy needs that.
    pub fn act_beside(&self, plan: &mut Plan, given: &Given, chunk: Option<usize>) -> [usize; 2] {
        let normalize = |plan: &mut Plan| {
            let normalizer = self.normalizer()?;
            Some(plan.compute(&[given.observation], |raw| {
                let entries = raw[0].iter().zip(normalizer.mean.iter().zip(&normalizer.deviation));
                let scaled = entries.map(|(value, (mean, deviation))| (*value - *mean) * deviation.recip());
                [scaled.map(|value| value.clamp(-normalizer.clip, normalizer.clip)).collect()]
            }))
        };
        let [observation] = normalize(plan).unwrap_or([given.observation]);
        let [action, memory] =
            chunk.map_or_else(|| self.base_in(plan, observation, given), |chunk| [chunk, given.memory]);
        [self.residual.as_ref().map_or(action, |residual| residual.act_in(plan, observation, action)), memory]
    }

    /// The same without a residual, from the normalised `observation`.
    fn base_in(&self, plan: &mut Plan, observation: usize, given: &Given) -> [usize; 2] {
        assert!(!self.is_pretrained(), "no plan has a pretrained VLA's layers");
        if self.expert.is_some() {
            return [Form::new(self, None).act_in(plan, self, observation, given), given.memory];
        }
        let images = given.images.iter().map(|(name, value)| (name.as_str(), *value));
        let inputs: Vec<_> =
            [(ACTOR, observation), (MEMORY, given.memory)].into_iter().chain(images).collect();
        let (head, name) = (self.head, &self.network.outputs.iter().find(|output| output.0 != NEXT_MEMORY));
        let [output, memory] =
            plan.network(&self.network, &inputs, [name.map_or("", |name| &name.0), NEXT_MEMORY]);
        if head.distribution == Distribution::Gaussian {
            return [output, memory];
        }
        let [action] = plan.compute(&[output], |all| {
            [(0..head.size).map(|value| head.mean([all[0][value], all[0][value + head.size]])).collect()]
        });
        [action, memory]
    }
}
