//! The settings of fine-tuning: groups, a flow's noise, and an anchor.

use rollcage_contract::Contract;
use rollcage_contract::settings::{Bound, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PpoConfig;
use super::config::Schedule;
use crate::PolicyConfig;
use crate::expert::{Exploration, Kind, Objective};
use crate::policy::{CRITIC, check_layers};
use crate::surrogate::Surrogate;

/// The widest clip range that goes with ReinFlow's ratio.
const WIDEST_REINFLOW_CLIP: f64 = 0.05;

/// Makes the method GRPO. The worlds of a group run one episode each from the same state, and an
/// episode's advantage is how far its outcome is from the group's mean. There is no critic.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GroupConfig {
    /// How many worlds a group has.
    pub size: usize,
    /// What an episode is judged by.
    pub outcome: Outcome,
    /// A group is learned from only if its rate of success is within this range. If not given, any
    /// group is whose outcomes differ.
    pub keep: Option<[f64; 2]>,
    /// Whether each episode weighs the same in the loss, and not each step.
    pub normalize_length: bool,
}

/// What an episode is judged by.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// 1 if it succeeded, and else 0. The rewards are not used.
    Success,
    /// The sum of its rewards.
    Return,
}

/// How a flow explores. Each method reads its own keys.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FlowConfig {
    /// What makes the denoising random, so that it has a probability.
    pub method: Method,
    /// For `sde`: the level of the noise, which is the deviation of the first step.
    pub level: f64,
    /// For `noise` and `reinflow`: the least and the greatest deviation of a step.
    pub range: [f64; 2],
    /// For `noise` and `reinflow`: the sizes of the hidden layers of the network that gives it.
    pub network: Vec<usize>,
}

/// What makes a flow's denoising random.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Flow-SDE: one step, chosen at random, follows the stochastic equation that has the flow's marginals.
    Sde,
    /// Flow-Noise: every step has noise of a learned deviation.
    Noise,
    /// ReinFlow: the same with each step clipped to ±1, and a ratio of mean log-densities, which needs a `clip` near 0.01.
    Reinflow,
}

/// What shares one probability ratio.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ratio {
    /// All the values of a chunk.
    Chunk,
    /// The values of one step of it.
    Step,
    /// Each value has its own.
    Value,
}

/// A pull back towards where fine-tuning began. Either weight may be given, or both.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AnchorConfig {
    /// The weight of the KL divergence from the starting policy, as a mean over the action's values.
    pub kl: Option<f64>,
    /// The weight of the cloning loss on the demonstrations.
    pub cloning: Option<f64>,
}

impl Default for GroupConfig {
    fn default() -> Self {
        Self { size: 8, outcome: Outcome::Success, keep: None, normalize_length: true }
    }
}

impl Default for FlowConfig {
    fn default() -> Self {
        Self { method: Method::Sde, level: 0.5, range: [0.08, 0.16], network: vec![64, 64] }
    }
}

fn refuse_any<const N: usize>(keys: [(&str, bool); N], reason: &str) -> Result<(), Invalid> {
    let given = keys.into_iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(key, _)| Err(Invalid::new(key, format!("would do nothing, since {reason}"))))
}

impl PpoConfig {
    pub(super) fn check_options(&self, policy: &PolicyConfig, agents: usize) -> Result<(), Invalid> {
        let (kind, anchor) = (policy.kind(), self.anchor.unwrap_or_default());
        [
            ("clip_high", Bound::Positive, self.clip_high),
            ("dual_clip", Bound::Between(1.0 + self.clip_high.unwrap_or(self.clip), 1e6), self.dual_clip),
            ("critic_learning_rate", Bound::Between(1e-12, 1.0), self.critic_learning_rate),
            ("temperature", Bound::Between(0.01, 100.0), self.temperature),
            ("anchor.kl", Bound::Positive, anchor.kl),
            ("anchor.cloning", Bound::Positive, anchor.cloning),
        ]
        .into_iter()
        .try_for_each(|(key, bound, value)| bound.check_all(&format!("train.{key}"), value.as_slice()))?;

        let is_plain = kind.is_none();
        let of_experts = [
            ("train.ratio", is_plain && self.ratio.is_some()),
            ("train.anchor", is_plain && self.anchor.is_some()),
            ("train.freeze_encoder", is_plain && self.freeze_encoder.is_some()),
        ];
        refuse_any(of_experts, "there is no `policy.head`")?;
        let is_idle = self.freeze_encoder.is_some() && policy.vla.is_some();
        refuse_any([("train.freeze_encoder", is_idle)], "`policy.vla.tune` says what learns")?;
        refuse_any(
            [("train.flow", self.flow.is_some() && !kind.is_some_and(Kind::is_flow))],
            "the policy is not a flow",
        )?;
        let is_idle = self.temperature.is_some() && kind != Some(Kind::Tokens);
        refuse_any([("train.temperature", is_idle)], "the policy has no action tokens")?;
        let is_idle = self.value_clip.is_some() && policy.value_bins.is_some();
        refuse_any([("train.value_clip", is_idle)], "the critic has `policy.value_bins`")?;
        if policy.vla.is_some() && self.flow.as_ref().is_some_and(|flow| flow.method == Method::Reinflow) {
            let message =
                "ReinFlow clips a flow to ±1, which for a pretrained VLA is only one deviation from the mean";
            return Err(Invalid::new("train.flow.method", message)
                .help("choose \"noise\", which is the same without that"));
        }
        self.flow.iter().try_for_each(|flow| self.check_flow(flow))?;
        self.groups.iter().try_for_each(|groups| self.check_groups(groups, policy, agents))
    }

    fn check_flow(&self, flow: &FlowConfig) -> Result<(), Invalid> {
        Bound::Between(1e-3, 1.4).check("train.flow.level", flow.level)?;
        Bound::Between(1e-3, 10.0).check_all("train.flow.range", &flow.range)?;
        if flow.range[0] > flow.range[1] {
            return Err(Invalid::new("train.flow.range", "must not fall"));
        }
        check_layers("train.flow.network", &flow.network)?;
        let reason = "ReinFlow's ratio is of mean log-densities, and stays close to 1";
        match flow.method {
            Method::Reinflow if self.clip > WIDEST_REINFLOW_CLIP => {
                Err(Invalid::new("train.clip", format!("is too wide: {reason}")).help("set it to about 0.01"))
            }
            Method::Reinflow if self.schedule == Schedule::Adaptive && self.target_kl.is_none() => {
                let help = "give a `train.target_kl` of about 1e-5, or choose \"constant\"";
                Err(Invalid::new("train.schedule", format!("would raise the rate without end: {reason}"))
                    .help(help))
            }
            _ => Ok(()),
        }
    }

    fn check_groups(
        &self,
        groups: &GroupConfig,
        policy: &PolicyConfig,
        agents: usize,
    ) -> Result<(), Invalid> {
        if groups.size < 2 {
            return Err(Invalid::new(
                "train.groups.size",
                "must be 2 or more, since a group's episodes are compared",
            ));
        }
        if !self.worlds.is_multiple_of(groups.size) {
            return Err(Invalid::new(
                "train.groups.size",
                format!("must divide `train.worlds`, which is {}", self.worlds),
            ));
        }
        Bound::Between(0.0, 1.0).check_all("train.groups.keep", groups.keep.as_slice().as_flattened())?;
        if groups.keep.is_some_and(|[low, high]| low > high) {
            return Err(Invalid::new("train.groups.keep", "must not fall"));
        }
        if agents > 1 || policy.memory.is_some() {
            return Err(Invalid::new(
                "train.groups",
                "needs one agent a world, and a policy without `memory`",
            ));
        }
        let of_critics = [
            ("train.value_clip", self.value_clip.is_some()),
            ("train.critic_learning_rate", self.critic_learning_rate.is_some()),
            ("train.critic_warmup", self.critic_warmup.is_some()),
            ("train.curiosity", self.curiosity.is_some()),
            ("policy.value_bins", policy.value_bins.is_some()),
        ];
        refuse_any(of_critics, "with `train.groups` there is no critic")
    }

    /// Checks what depends on the task, whose episodes last at most `time_limit` calls of the policy.
    pub fn check_task(
        &self,
        policy: &PolicyConfig,
        contract: &Contract,
        time_limit: usize,
    ) -> Result<(), Invalid> {
        if self.groups.is_some() && self.horizon != time_limit {
            let message =
                format!("must be {time_limit}, the length of an episode, since groups run whole episodes");
            return Err(Invalid::new("train.horizon", message));
        }
        let varies = contract.texts.iter().any(|text| text.sentences.len() > 1);
        if self.groups.is_none() && varies && contract.group(CRITIC).is_none() {
            let fault = Invalid::new(
                "observations",
                "the group `critic` is missing, and a critic cannot read the instruction",
            );
            return Err(fault.help("give it what the instruction names, or train with `train.groups`"));
        }
        self.off_policy.iter().try_for_each(|own| own.check_task(self, policy, contract, time_limit))?;
        self.symmetry.iter().try_for_each(|symmetry| symmetry.check(policy, contract))?;
        (self.curiosity.iter().try_for_each(|curiosity| curiosity.check(contract)))
            .map_err(|fault| fault.within("train.curiosity"))?;
        let is_idle =
            self.freeze_encoder.is_some() && contract.texts.is_empty() && policy.images(contract).is_empty();
        refuse_any([("train.freeze_encoder", is_idle)], "the policy has no images or text to encode")
    }

    /// Fails if the rewards that images earn could not be learned from.
    pub fn check_image_rewards(&self) -> Result<(), Invalid> {
        if self.groups.is_some_and(|groups| groups.outcome == Outcome::Success) {
            let fault =
                Invalid::new("image_rewards", "would do nothing, since groups are compared by their success");
            return Err(fault.help("set `train.groups.outcome` to \"return\""));
        }
        match self.off_policy.as_ref().and_then(|own| own.hindsight.as_ref()) {
            Some(_) => {
                Err(Invalid::new("image_rewards", "cannot be combined with `train.off_policy.hindsight`"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn surrogate(&self) -> Surrogate {
        Surrogate { clip: [self.clip, self.clip_high.unwrap_or(self.clip)], dual_clip: self.dual_clip }
    }

    pub(super) fn exploration(&self, kind: Kind) -> Exploration {
        match self.flow.clone().unwrap_or_default() {
            _ if !kind.is_flow() => Exploration::Direct { temperature: self.temperature.unwrap_or(1.0) },
            FlowConfig { method: Method::Sde, level, .. } => Exploration::Sde { level },
            FlowConfig { range, .. } => Exploration::Learned { range },
        }
    }

    pub(super) fn objective(&self, kind: Kind, contract: &Contract) -> Objective {
        let span = match self.ratio.unwrap_or(if kind == Kind::Tokens { Ratio::Value } else { Ratio::Chunk })
        {
            Ratio::Chunk => contract.action.size(),
            Ratio::Step => contract.action.names.len(),
            Ratio::Value => 1,
        };
        Objective {
            surrogate: self.surrogate(),
            span,
            entropy: self.entropy,
            anchor: self.anchor.unwrap_or_default().kl,
        }
    }
}
