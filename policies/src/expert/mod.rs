//! Action experts: flows, action tokens and Gaussians behind an encoder. `docs/vla.md` describes the methods.
//!
//! Drawing an action, cloning and fine-tuning each have a batch of their own, and work on it at a [`Desk`].

mod chain;
mod desk;
mod frozen;
mod imitation;
mod networks;
mod portable;
mod sampler;
mod study;
#[cfg(test)]
mod tests;
mod tuning;

use rollcage_kernels::Reals;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::chain::{Exploration, FINEST_STEPS, TIME_VALUES};
use self::desk::Desk;
pub(crate) use self::frozen::Pieces;
pub(crate) use self::imitation::Imitation;
pub(crate) use self::networks::{Foreign, Networks};
pub(crate) use self::sampler::Sampler;
pub(crate) use self::tuning::{Batch, Objective, Tuning};
use crate::policy::{Vocabulary, groups};
use crate::ranks::Portion;
use crate::vla::Vla;
use crate::{Graph, Policy};

/// The expert's input: the observation, the features and, for a flow, the time and the noisy action.
pub(crate) const INPUT: &str = "input";
/// Its output: a velocity, a mean, or the logits of each value's bins.
pub(crate) const OUTPUT: &str = "output";
/// What sets the deviation of each value, where that is learned.
pub(crate) const SPREAD: &str = "log_std";
/// The encoder's input beside the images, and its output.
pub(crate) const WORDS: &str = "words";
pub(crate) const FEATURES: &str = "features";
/// What the frozen part of an encoder makes of the images, as the rest of the encoder reads it.
pub(crate) const MAPS: &str = "maps";

/// How an action expert gives an action.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Flow matching: it carries noise to an action in Euler steps.
    Flow,
    /// A flow that is told the step's size, and so can take as few as one.
    Shortcut,
    /// A choice among bins for each value.
    Tokens,
    /// A mean, with a learned deviation that does not depend on the observation.
    Gaussian,
}

impl Kind {
    pub(crate) fn is_flow(self) -> bool {
        matches!(self, Self::Flow | Self::Shortcut)
    }
}

/// What a flow's network gives.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prediction {
    /// The velocity, as in pi0.
    Velocity,
    /// The action that the velocity leads to at time 0. A small network learns that sooner, and more exactly.
    Action,
}

/// What is stored of an action expert, beside its network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Expert {
    pub(crate) kind: Kind,
    pub(crate) predicts: Prediction,
    /// Denoising steps, and each value's bins. Each is 1 where there are none.
    pub(crate) steps: usize,
    pub(crate) bins: usize,
    /// Whether each denoising step is clipped to ±1, as after fine-tuning in ReinFlow's form.
    pub(crate) bounded: bool,
    /// From the images and the words to the features.
    pub(crate) encoder: Option<Graph>,
    pub(crate) vocabulary: Option<Vocabulary>,
    /// A pretrained model in the place of both networks. `encoder` then only lists its images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) vla: Option<Box<Vla>>,
}

/// An expert's sizes and rules, as kernels need them.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    kind: Kind,
    predicts: Prediction,
    steps: usize,
    bins: usize,
    bounded: bool,
    min_std: f64,
    /// How many values there are in the observation, the features, the words, the maps and the action.
    observation: usize,
    features: usize,
    words: usize,
    maps: usize,
    size: usize,
    /// How many of the action's first values are the task's. The others are a pretrained model's padding, which has no
    /// noise of exploration and no part in a probability.
    acted: usize,
    /// How many values tell a flow the time. A pretrained model is told just that number.
    time: usize,
    /// Whether a draw keeps its maps, for an encoder that learns from them.
    pub(crate) keeps_maps: bool,
    /// Which of the job's columns a draw is for.
    pub(crate) portion: Portion,
    /// How actions are drawn in training. Without it they are those of evaluation.
    exploration: Option<Exploration>,
}

/// What is kept of a draw, so that its probability can be worked out again.
#[derive(Clone, Copy)]
struct Kept {
    features: Reals,
    words: Reals,
    maps: Reals,
    /// The action or its tokens; for a flow, the points before and after each random step.
    points: Reals,
    /// For Flow-SDE, the number of its one random step.
    moment: Reals,
    /// Each value's log-density, summed over the random steps.
    densities: Reals,
}

impl Form {
    pub(crate) fn new(policy: &Policy, exploration: Option<Exploration>) -> Self {
        let (contract, expert) =
            (&policy.contract, policy.expert.as_ref().expect("the policy has an expert"));
        let Expert { kind, predicts, steps, bins, bounded, .. } = *expert;
        let [features, words, maps, time] = match &expert.vla {
            Some(vla) => {
                let maps = if vla.vision_learns() { 0 } else { vla.cameras.len() * vla.sizes.image };
                [0, policy.given_sizes()[1], maps, 1]
            }
            None => {
                let rest = policy.learning_encoder().unwrap_or_default();
                let features = expert.encoder.as_ref().map_or(0, |graph| graph.size(graph.outputs[0].1));
                [
                    features,
                    rest.input_size(WORDS),
                    rest.input_size(MAPS),
                    usize::from(kind.is_flow()) * TIME_VALUES,
                ]
            }
        };
        Self {
            min_std: policy.head.min_std,
            observation: contract.observations[groups(contract)[0]].size(),
            features,
            words,
            maps,
            time,
            keeps_maps: false,
            portion: Portion::default(),
            size: policy.flow_size(),
            acted: contract.action.size(),
            kind,
            predicts,
            steps,
            bins,
            bounded,
            exploration,
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    /// How many passes of the expert a draw's probability takes.
    fn passes(&self) -> usize {
        if matches!(self.exploration, Some(Exploration::Learned { .. })) { self.steps } else { 1 }
    }

    /// How many of the expert's inputs come before the noisy action.
    fn context(&self) -> usize {
        self.observation + self.features + self.time
    }

    /// How many of the expert's inputs the network reads that gives a flow's noise, if there is one.
    fn noise_inputs(&self) -> Option<usize> {
        let Some(Exploration::Learned { .. }) = self.exploration else { return None };
        Some(self.context() + if self.bounded { 0 } else { self.size })
    }

    fn kept_sizes(&self) -> [usize; 6] {
        let points = if self.kind.is_flow() { self.passes() + 1 } else { 1 };
        [
            self.features,
            self.words,
            self.maps * usize::from(self.keeps_maps),
            points * self.size,
            1,
            self.size,
        ]
    }

    /// How many values are kept of a draw.
    pub(crate) fn kept_size(&self) -> usize {
        self.kept_sizes().iter().sum()
    }

    /// The parts of a field of that size.
    fn kept(&self, field: Reals) -> Kept {
        let mut end = 0;
        let [features, words, maps, points, moment, densities] = self.kept_sizes().map(|size| {
            end += size;
            field.slice(end - size, size)
        });
        Kept { features, words, maps, points, moment, densities }
    }
}
