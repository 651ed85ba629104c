//! A policy's settings.

use rollcage_contract::Contract;
use rollcage_contract::settings::{Bound, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attention::AttentionConfig;
use super::bins::ValueBins;
use super::encoder::EncoderConfig;
use super::head::HeadConfig;
use super::language::LanguageConfig;
use super::memory::MemoryConfig;
use super::vision::VisionConfig;
use super::{ACTOR, CRITIC};
use crate::expert::Kind;
use crate::vla::VlaConfig;
use crate::{Activation, Distribution, Engine, Precision};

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
    /// Makes the actor an action expert, which can be cloned from demonstrations and can read an instruction.
    pub head: Option<HeadConfig>,
    /// Makes the actor a pretrained vision-language-action model.
    pub vla: Option<VlaConfig>,
    /// The encoder of the instruction.
    pub language: Option<LanguageConfig>,
    /// Has the critic classify the return among bins, with the HL-Gauss loss.
    pub value_bins: Option<ValueBins>,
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
            head: None,
            vla: None,
            language: None,
            value_bins: None,
        }
    }
}

impl PolicyConfig {
    /// Checks the settings, and that the networks can read what `contract` offers.
    pub fn check(&self, contract: &Contract) -> Result<(), Invalid> {
        check_layers("policy.actor", &self.actor)?;
        check_layers("policy.critic", &self.critic)?;
        if self.distribution == Distribution::Squashed {
            return Err(Invalid::unknown(
                "policy.distribution",
                "distribution",
                "squashed",
                ["gaussian", "beta"],
            ));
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
        self.check_head(contract)?;
        let within = |table: &'static str| move |fault: Invalid| fault.within(table);
        self.vision.iter().try_for_each(|vision| vision.check(contract)).map_err(within("policy.vision"))?;
        let vision = self.vision.clone().unwrap_or_default();
        self.encoder.iter().try_for_each(|encoder| vision.check_with(encoder, contract))?;
        (self.attention.iter().try_for_each(|attention| attention.check(contract)))
            .map_err(within("policy.attention"))?;
        self.memory.iter().try_for_each(MemoryConfig::check).map_err(within("policy.memory"))?;
        (self.vla.iter().try_for_each(|vla| vla.check(&self.images(contract), contract)))
            .map_err(within("policy.vla"))?;
        self.head.iter().try_for_each(HeadConfig::check).map_err(within("policy.head"))?;
        (self.language.iter().try_for_each(|language| language.check(contract)))
            .map_err(within("policy.language"))?;
        self.value_bins.iter().try_for_each(ValueBins::check).map_err(within("policy.value_bins"))?;

        if self.engine == Some(Engine::Native) && !self.is_native(contract) {
            return Err(Invalid::new(
                "policy.engine",
                "the native engine has no images, text, attention or memory",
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

    fn check_head(&self, contract: &Contract) -> Result<(), Invalid> {
        if contract.texts.len() > 1 {
            return Err(Invalid::new(
                "policy",
                "a policy reads one instruction, and the task has several texts",
            ));
        }
        if self.kind().is_none() {
            let fault =
                Invalid::new("policy", "the task has an instruction, which only an action expert can read");
            let help = "add a table `policy.head` with a `kind`, such as \"flow\"";
            return if contract.texts.is_empty() { Ok(()) } else { Err(fault.help(help)) };
        }
        let others = [
            ("policy.memory", self.memory.is_some()),
            ("policy.attention", self.attention.is_some()),
            ("policy.distribution", self.distribution != Distribution::Gaussian),
        ];
        let of_own = [
            ("policy.head", self.head.is_some()),
            ("policy.language", self.language.is_some()),
            ("policy.encoder", self.encoder.is_some()),
        ];
        let table = if self.vla.is_some() { "policy.vla" } else { "policy.head" };
        let mut others = others.into_iter().chain(of_own.into_iter().filter(|_| self.vla.is_some()));
        others.find(|(_, is_given)| *is_given).map_or(Ok(()), |(key, _)| {
            let fault = Invalid::new(key, format!("cannot be combined with `{table}`"));
            Err(fault.help(format!("leave it out, or if it is inherited, write remove = [\"{key}\"]")))
        })
    }

    /// How its action expert gives an action, if it has one.
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.head.as_ref().map(|head| head.kind).or(self.vla.as_ref().map(|_| Kind::Flow))
    }

    /// Fails unless a policy with these settings can be evaluated with so many denoising steps.
    pub fn check_denoising_steps(&self, steps: usize) -> Result<(), Invalid> {
        self.kind().unwrap_or(Kind::Gaussian).check_steps("eval.denoising_steps", steps)
    }

    /// Fails unless a policy with these settings can be cloned.
    pub fn check_cloning(&self) -> Result<(), Invalid> {
        let fault = Invalid::new("policy", "only an action expert can be cloned");
        let help =
            "add a table `policy.head` with a `kind`: \"flow\", \"shortcut\", \"tokens\" or \"gaussian\"";
        if self.kind().is_some() { Ok(()) } else { Err(fault.help(help)) }
    }
}

/// Checks the sizes of a perceptron's hidden layers.
pub(crate) fn check_layers(key: &str, sizes: &[usize]) -> Result<(), Invalid> {
    if !(1..=16).contains(&sizes.len()) || sizes.iter().any(|size| !(1..=8192).contains(size)) {
        return Err(Invalid::new(key, "a network has 1 to 16 hidden layers, each of size 1 to 8192"));
    }
    Ok(())
}
