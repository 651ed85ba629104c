//! The settings of SAC and TD3.

use rollcage_contract::Contract;
use rollcage_contract::settings::{Bound, Invalid, differences};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Distribution, PolicyConfig, PpoConfig};

/// The least and the greatest weight of the entropy.
pub(super) const TEMPERATURES: [f64; 2] = [1e-9, 1e3];
/// The keys of `train` that off-policy learning has a use for.
const SHARED: [&str; 10] = [
    "steps",
    "worlds",
    "horizon",
    "minibatch",
    "learning_rate",
    "critic_learning_rate",
    "schedule",
    "gamma",
    "max_gradient_norm",
    "off_policy",
];

/// Learning from a replay buffer, with two critics of the action. Of the other keys of `train` it has `steps`, `worlds`,
/// `horizon`, `minibatch`, `learning_rate`, `critic_learning_rate`, `schedule`, `gamma` and `max_gradient_norm`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct OffPolicyConfig {
    /// The method.
    pub method: Algorithm,
    /// The critics' gradient steps in an iteration.
    pub updates: usize,
    /// The actor takes one step for this many of theirs.
    pub delay: usize,
    /// About how many of the latest steps are kept, over all worlds. Each checkpoint holds them.
    pub capacity: usize,
    /// The environment steps before the actor learns from the critics.
    pub warmup: u64,
    /// How many steps' rewards a critic's target adds up, before it takes the value of the rest.
    pub lookahead: usize,
    /// The share of the way that a target network moves to its own after a gradient step.
    pub tau: f64,
    /// The factor on the rewards that the critics learn from.
    pub reward_scale: f64,
    /// The deviation of the noise on TD3's actions, and on those of a starting policy in the warm-up.
    pub noise: f64,
    /// For TD3: the deviation of the noise on the action in a target, which is clipped to 2.5 times that. It is 0.2 if
    /// not given.
    pub target_noise: Option<f64>,
    /// For SAC: the entropy to aim at, for each value of the action. It is −1 if not given.
    pub target_entropy: Option<f64>,
    /// For SAC: the weight of the entropy at the start. It is 0.1 if not given.
    pub temperature: Option<f64>,
    /// Keeps the starting policy frozen, and learns what to add to its action: at most this much, where the range is
    /// from −1 to 1.
    pub residual: Option<f64>,
    /// Runs each episode again, with the place that it reached as its goal.
    pub hindsight: Option<HindsightConfig>,
}

/// A method of off-policy learning.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Algorithm {
    /// Soft actor-critic, which learns its noise and rewards it.
    Sac,
    /// Twin delayed deep deterministic policy gradient.
    Td3,
}

/// Hindsight goals. `train.horizon` must be the length of an episode.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HindsightConfig {
    /// The name of the goal, in `commands`.
    pub(super) command: String,
    /// An expression for the position that has been reached, such as `body.cube.position`.
    pub(super) achieved: String,
}

impl Default for OffPolicyConfig {
    fn default() -> Self {
        Self {
            method: Algorithm::Sac,
            updates: 32,
            delay: 2,
            capacity: 200_000,
            warmup: 5000,
            lookahead: 1,
            tau: 0.005,
            reward_scale: 1.0,
            noise: 0.1,
            target_noise: None,
            target_entropy: None,
            temperature: None,
            residual: None,
            hindsight: None,
        }
    }
}

impl OffPolicyConfig {
    pub(super) fn is_soft(&self) -> bool {
        self.method == Algorithm::Sac
    }

    pub(super) fn target_noise(&self) -> f64 {
        self.target_noise.unwrap_or(0.2)
    }

    pub(super) fn target_entropy(&self) -> f64 {
        self.target_entropy.unwrap_or(-1.0)
    }

    /// TD3 gives the entropy no weight.
    pub(super) fn first_temperature(&self) -> f64 {
        if self.is_soft() { self.temperature.unwrap_or(0.1) } else { 0.0 }
    }

    pub(crate) fn check(&self, train: &PpoConfig, policy: &PolicyConfig) -> Result<(), Invalid> {
        let key = |key: &str| format!("train.off_policy.{key}");
        [
            ("updates", Bound::Between(1.0, 1e6), Some(self.updates as f64)),
            ("delay", Bound::Between(1.0, self.updates.max(1) as f64), Some(self.delay as f64)),
            ("capacity", Bound::Between(1.0, 1e9), Some(self.capacity as f64)),
            ("lookahead", Bound::Between(1.0, 100.0), Some(self.lookahead as f64)),
            ("tau", Bound::Between(1e-6, 1.0), Some(self.tau)),
            ("reward_scale", Bound::Positive, Some(self.reward_scale)),
            ("noise", Bound::Between(0.0, 2.0), Some(self.noise)),
            ("target_noise", Bound::Between(0.0, 2.0), self.target_noise),
            ("target_entropy", Bound::Between(-10.0, 0.69), self.target_entropy),
            ("temperature", Bound::Between(TEMPERATURES[0], TEMPERATURES[1]), self.temperature),
            ("residual", Bound::Between(1e-6, 2.0), self.residual),
        ]
        .into_iter()
        .try_for_each(|(name, bound, value)| bound.check_all(&key(name), value.as_slice()))?;
        Bound::Between(1.0, 1e6).check("train.minibatch", train.minibatch as f64)?;
        if self.capacity / train.worlds < train.horizon + self.lookahead {
            let least = train.worlds * (train.horizon + self.lookahead);
            return Err(Invalid::new(
                &key("capacity"),
                format!("must be at least {least}, to hold an iteration"),
            ));
        }

        let of_others = [
            ("target_noise", self.is_soft() && self.target_noise.is_some()),
            ("target_entropy", !self.is_soft() && self.target_entropy.is_some()),
            ("temperature", !self.is_soft() && self.temperature.is_some()),
        ];
        if let Some((name, _)) = of_others.into_iter().find(|(_, is_idle)| *is_idle) {
            return Err(Invalid::new(&key(name), "would do nothing for this `method`"));
        }
        let changes = differences(&json!(PpoConfig::default()), &json!(train)).into_iter();
        let mut idle = changes.filter_map(|(name, _)| {
            name.split('.').next().filter(|name| !SHARED.contains(name)).map(|name| format!("train.{name}"))
        });
        let of_policy = [
            ("policy.distribution", policy.distribution != Distribution::Gaussian),
            ("policy.value_bins", policy.value_bins.is_some()),
        ];
        if let Some(name) =
            idle.next().or(of_policy.into_iter().find(|entry| entry.1).map(|entry| entry.0.to_owned()))
        {
            let fault = Invalid::new(&name, "would do nothing with `train.off_policy`");
            return Err(
                fault.help(format!("leave it out, or if it is inherited, write remove = [\"{name}\"]"))
            );
        }
        if train.schedule == PpoConfig::default().schedule {
            let fault = Invalid::new("train.schedule", "cannot be \"adaptive\" with `train.off_policy`");
            return Err(fault.help("choose \"constant\" or \"linear\""));
        }
        Ok(())
    }

    pub(crate) fn check_task(
        &self,
        train: &PpoConfig,
        policy: &PolicyConfig,
        contract: &Contract,
        time_limit: usize,
    ) -> Result<(), Invalid> {
        if self.residual.is_none() && !(policy.images(contract).is_empty() && contract.texts.is_empty()) {
            let fault = Invalid::new(
                "train.off_policy",
                "learns from numbers alone, and the policy has images or text",
            );
            return Err(fault.help(
                "clone a policy that reads them, and give a `residual`; or set `policy.vision.actor` to []",
            ));
        }
        if self.hindsight.is_some() && contract.agents > 1 {
            return Err(Invalid::new("train.off_policy.hindsight", "needs one agent a world"));
        }
        if self.hindsight.is_some() && train.horizon != time_limit {
            let message = format!(
                "must be {time_limit}, the length of an episode, since hindsight runs whole episodes again"
            );
            return Err(Invalid::new("train.horizon", message));
        }
        Ok(())
    }
}
