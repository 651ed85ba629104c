//! PPO's settings.

use std::ops::Range;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::TILE;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::curiosity::CuriosityConfig;
use super::options::{AnchorConfig, FlowConfig, GroupConfig, Ratio};
use super::symmetry::SymmetryConfig;
use crate::off_policy::OffPolicyConfig;
use crate::policy::memory_size;
use crate::ranks::Portion;
use crate::{Graph, PolicyConfig, Ranks};

/// The limits of an adaptive learning rate, and the factor of one change.
const RATE_RANGE: [f64; 2] = [1e-5, 1e-2];
const RATE_FACTOR: f64 = 1.5;
const DEFAULT_TARGET_KL: f64 = 0.01;

/// Reinforcement learning: proximal policy optimisation, unless `groups` or `off_policy` is given.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct PpoConfig {
    /// Environment steps in all, over all worlds. It is rounded up to whole iterations. With 0, a cloned
    /// policy is not fine-tuned.
    pub steps: u64,
    /// Worlds that run side by side.
    pub worlds: usize,
    /// Steps that each world takes in an iteration.
    pub horizon: usize,
    /// Passes over an iteration's samples.
    pub epochs: usize,
    /// Samples for each gradient step. The samples are shared evenly among minibatches of about this size.
    pub minibatch: usize,
    /// In how many passes a minibatch's gradient is added up, so that it takes less memory. A pass has at least 16
    /// samples.
    pub accumulate: Option<usize>,
    /// With `policy.memory`: the steps that stay together in a minibatch, and that a gradient goes back
    /// through. It divides `horizon`, and is all of it if not given. A minibatch has at least 16 of them.
    pub sequence: Option<usize>,
    /// Adam's learning rate at the start.
    pub learning_rate: f64,
    /// How the learning rate changes.
    pub schedule: Schedule,
    /// For `adaptive`: the KL divergence from the rollout's policy to aim at. It is 0.01 if not given.
    pub target_kl: Option<f64>,
    /// The discount for each step.
    pub gamma: f64,
    /// The λ of generalised advantage estimation.
    pub lambda: f64,
    /// How far the probability ratio may move from 1 and still be rewarded for it.
    pub clip: f64,
    /// How far a value may move from the rollout's, in the critic's units. There is no limit if not given.
    pub value_clip: Option<f64>,
    /// The weight of the entropy bonus.
    pub entropy: f64,
    /// The limit on a gradient's length, for the actor and the critic apart.
    pub max_gradient_norm: f64,
    /// Whether the critic learns returns that are shifted and scaled by their running mean and deviation.
    pub normalize_returns: bool,
    /// How far the ratio may rise above 1 and still be rewarded for it, if that is not `clip`.
    pub clip_high: Option<f64>,
    /// The ratio above which a negative advantage has no more effect. There is none if not given.
    pub dual_clip: Option<f64>,
    /// A constant learning rate for the critic. It has the actor's if this is not given.
    pub critic_learning_rate: Option<f64>,
    /// The first iterations, in which only the critic learns.
    pub critic_warmup: Option<u64>,
    /// Makes the method GRPO, which compares episodes from the same state and has no critic.
    pub groups: Option<GroupConfig>,
    /// How a flow explores.
    pub flow: Option<FlowConfig>,
    /// What the logits of action tokens are divided by in training. It is 1 if not given.
    pub temperature: Option<f64>,
    /// With `policy.head`: what shares a probability ratio. If not given, `value` for tokens and else `chunk`.
    pub ratio: Option<Ratio>,
    /// With `policy.head`: a pull back towards where fine-tuning began.
    pub anchor: Option<AnchorConfig>,
    /// With `policy.head`: whether the encoder stays as it is, so that it runs once a frame and no image is kept.
    pub freeze_encoder: Option<bool>,
    /// Learning from mirror images.
    pub symmetry: Option<SymmetryConfig>,
    /// A bonus for new states.
    pub curiosity: Option<CuriosityConfig>,
    /// Whether the next iteration's samples are collected while this one's are learned from. They then come from
    /// weights that are one update old.
    pub overlap: Option<bool>,
    /// Makes the method SAC or TD3, which learn from a replay buffer.
    pub off_policy: Option<OffPolicyConfig>,
    /// The processes that share the worlds. It is no key of a scenario.
    #[serde(skip)]
    pub ranks: Ranks,
    /// In distillation: the error at which the loss turns linear.
    #[serde(skip)]
    pub(crate) imitation: Option<f64>,
}

/// The parts of an epoch.
#[derive(Clone, Copy)]
pub(super) struct Minibatches {
    pub(super) count: usize,
    /// The samples that one has room for over all ranks, and that this rank's networks take at a time.
    pub(super) whole: usize,
    pub(super) pass: usize,
    /// How many such passes a rank's part has room for.
    pub(super) passes: usize,
}

/// How the learning rate changes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Schedule {
    /// Before each gradient step it falls or rises by a factor of 1.5, within 1e-5 to 1e-2, if the KL
    /// divergence is over twice or under half of `target_kl`.
    Adaptive,
    /// It stays as it is.
    Constant,
    /// It falls evenly to zero at `steps`.
    Linear,
}

impl Default for PpoConfig {
    fn default() -> Self {
        Self {
            steps: 5_000_000,
            worlds: 1024,
            horizon: 32,
            epochs: 2,
            minibatch: 2048,
            accumulate: None,
            sequence: None,
            learning_rate: 1e-3,
            schedule: Schedule::Adaptive,
            target_kl: None,
            gamma: 0.99,
            lambda: 0.95,
            clip: 0.2,
            value_clip: None,
            entropy: 0.0,
            max_gradient_norm: 1.0,
            normalize_returns: true,
            clip_high: None,
            dual_clip: None,
            critic_learning_rate: None,
            critic_warmup: None,
            groups: None,
            flow: None,
            temperature: None,
            ratio: None,
            anchor: None,
            freeze_encoder: None,
            symmetry: None,
            curiosity: None,
            overlap: None,
            off_policy: None,
            ranks: Ranks::default(),
            imitation: None,
        }
    }
}

impl PpoConfig {
    /// Checks the settings, for `policy` in worlds of `agents` agents.
    pub fn check(&self, policy: &PolicyConfig, agents: usize) -> Result<(), Invalid> {
        let samples = self.worlds as f64 * self.horizon as f64 * agents as f64;
        [
            ("steps", Bound::Between(0.0, 1e15), Some(self.steps as f64)),
            ("worlds", Bound::Between(1.0, 1e9), Some(self.worlds as f64)),
            ("horizon", Bound::Between(1.0, 10_000.0), Some(self.horizon as f64)),
            ("epochs", Bound::Between(1.0, 1000.0), Some(self.epochs as f64)),
            ("minibatch", Bound::Positive, Some(self.minibatch as f64)),
            ("accumulate", Bound::Between(1.0, 1e6), self.accumulate.map(|passes| passes as f64)),
            ("learning_rate", Bound::Between(1e-12, 1.0), Some(self.learning_rate)),
            ("target_kl", Bound::Positive, self.target_kl),
            ("gamma", Bound::Between(0.0, 1.0), Some(self.gamma)),
            ("lambda", Bound::Between(0.0, 1.0), Some(self.lambda)),
            ("clip", Bound::Positive, Some(self.clip)),
            ("value_clip", Bound::Positive, self.value_clip),
            ("entropy", Bound::NonNegative, Some(self.entropy)),
            ("max_gradient_norm", Bound::Positive, Some(self.max_gradient_norm)),
        ]
        .into_iter()
        .try_for_each(|(key, bound, value)| bound.check_all(&format!("train.{key}"), value.as_slice()))?;
        self.check_options(policy, agents)?;
        self.check_ranks(agents)?;
        if let Some(own) = &self.off_policy {
            return own.check(self, policy);
        }

        if self.minibatch as f64 > samples {
            return Err(Invalid::new(
                "train.minibatch",
                format!("is more than the {samples} samples of an iteration"),
            )
            .help("lower it, or raise `train.worlds` or `train.horizon`"));
        }
        if self.sequence.is_some() && policy.memory.is_none() {
            return Err(Invalid::new("train.sequence", "would do nothing without `policy.memory`"));
        }
        if self.sequence.is_some_and(|steps| !self.horizon.is_multiple_of(steps)) {
            return Err(Invalid::new(
                "train.sequence",
                format!("must divide `train.horizon`, which is {}", self.horizon),
            ));
        }
        if self.schedule == Schedule::Adaptive {
            let rate =
                Bound::Between(RATE_RANGE[0], RATE_RANGE[1]).check("train.learning_rate", self.learning_rate);
            rate.map_err(|fault| {
                fault.help("that is the range of the adaptive schedule; see `train.schedule`")
            })
        } else if self.target_kl.is_some() {
            Err(Invalid::new(
                "train.target_kl",
                "would do nothing, since `train.schedule` is not \"adaptive\"",
            ))
        } else {
            Ok(())
        }
    }

    fn check_ranks(&self, agents: usize) -> Result<(), Invalid> {
        let (ranks, unit) = (self.ranks.count(), self.unit());
        if self.worlds.div_ceil(unit) < ranks {
            return Err(Invalid::new(
                "train.worlds",
                format!("is too few for {ranks} ranks, which take them {unit} at a time"),
            )
            .help(format!("it counts all ranks' worlds together, so make it at least {}", ranks * unit)));
        }
        if ranks > 1 && agents > 1 && !self.worlds.is_multiple_of(unit) {
            return Err(Invalid::new(
                "train.worlds",
                format!("must be a multiple of {unit} for ranks to share worlds of several agents"),
            ));
        }
        Ok(())
    }

    /// How many worlds stay together on a rank: a group, or else for PPO a tile.
    fn unit(&self) -> usize {
        self.groups.map_or(if self.off_policy.is_some() { 1 } else { TILE }, |groups| groups.size.max(1))
    }

    /// The numbers of this rank's worlds.
    pub fn own_worlds(&self) -> Range<usize> {
        self.ranks.part(self.worlds, self.unit())
    }

    pub(crate) fn portion(&self, agents: usize) -> Portion {
        let own = self.own_worlds();
        Portion { first: own.start, own: own.len(), all: self.worlds, agents }
    }

    pub(super) fn overlaps(&self) -> bool {
        self.overlap == Some(true)
    }

    pub(super) fn has_critic(&self) -> bool {
        self.groups.is_none() && self.imitation.is_none()
    }

    /// Environment steps in an iteration.
    pub fn steps_per_iteration(&self) -> u64 {
        (self.worlds * self.horizon) as u64
    }

    /// How many steps of a tile stay together in a minibatch for these networks.
    pub(super) fn sequence_for(&self, graphs: &[Graph]) -> usize {
        if graphs.iter().any(|graph| memory_size(graph) > 0) {
            self.sequence.unwrap_or(self.horizon)
        } else {
            1
        }
    }

    /// How an iteration's samples are parted, in whole sequences.
    pub(super) fn minibatches(&self, agents: usize, sequence: usize) -> Minibatches {
        let sequences = |worlds: usize| (worlds * agents).div_ceil(TILE) * self.horizon / sequence;
        let asked = ((self.worlds * agents * self.horizon) as f64 / self.minibatch as f64).round().max(1.0);
        let each = sequences(self.worlds).div_ceil(asked as usize);
        let count = sequences(self.worlds).div_ceil(each);
        let own = sequences(self.own_worlds().len()).div_ceil(count);
        // Ranks keep uneven numbers of groups. With a quarter to spare, a rank's part mostly takes one pass.
        let part = if self.groups.is_some() { (own + own.div_ceil(4)).min(each) } else { own };
        let pass = part.div_ceil(self.accumulate.unwrap_or(1));
        Minibatches {
            count,
            whole: each * sequence * TILE,
            pass: pass * sequence * TILE,
            passes: part.div_ceil(pass.max(1)),
        }
    }

    /// The learning rate for the next gradient step, after `steps` environment steps.
    pub(crate) fn next_rate(&self, rate: f64, divergence: f64, steps: u64) -> f64 {
        let target = self.target_kl.unwrap_or(DEFAULT_TARGET_KL);
        match self.schedule {
            Schedule::Adaptive if divergence > 2.0 * target => (rate / RATE_FACTOR).max(RATE_RANGE[0]),
            // On an iteration's first minibatch the divergence is zero but for rounding, and says nothing.
            Schedule::Adaptive if divergence > 1e-9 && divergence < 0.5 * target => {
                (rate * RATE_FACTOR).min(RATE_RANGE[1])
            }
            Schedule::Adaptive => rate,
            Schedule::Constant => self.learning_rate,
            Schedule::Linear => self.learning_rate * (1.0 - steps as f64 / self.steps as f64).max(0.0),
        }
    }
}
