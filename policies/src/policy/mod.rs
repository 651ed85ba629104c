//! A policy: its settings, what is stored of a trained one, and running it.

mod actor;
mod attention;
mod bins;
mod build;
mod config;
mod encoder;
mod head;
mod language;
mod memory;
mod portable;
mod residual;
#[cfg(test)]
mod tests;
mod vision;
mod vocabulary;

use rollcage_contract::{Contract, Normalizer};
use serde::{Deserialize, Serialize};

pub use self::actor::Actor;
pub(crate) use self::actor::Steps;
pub(crate) use self::bins::ValueBins;
pub use self::config::PolicyConfig;
pub(crate) use self::config::check_layers;
pub(crate) use self::encoder::is_color;
pub(crate) use self::memory::{MEMORY, NEXT_MEMORY, memory_size};
pub use self::portable::Given;
pub(crate) use self::residual::Residual;
pub(crate) use self::vocabulary::Vocabulary;
use crate::distribution::Head;
use crate::expert::{Expert, Pieces};
use crate::vla::Vla;
use crate::{Engine, Error, Graph, Native, Result, engine, pretrained};

pub(crate) const ACTOR: &str = "actor";
pub(crate) const CRITIC: &str = "critic";
pub(crate) const VALUE: &str = "value";

/// The positions of the groups that the actor and the critic see.
pub(crate) fn groups(contract: &Contract) -> [usize; 2] {
    let actor = contract.group(ACTOR).expect("the policy was checked against the contract");
    [actor, contract.group(CRITIC).unwrap_or(actor)]
}

/// All but the weights of a trained policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// What it reads and commands, with its normaliser.
    pub contract: Contract,
    /// The actor's network.
    pub network: Graph,
    pub(crate) head: Head,
    /// Where `network` is an action expert's: its kind, and what encodes images and text for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expert: Option<Expert>,
    /// What is added to the action that the rest gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) residual: Option<Residual>,
}

impl Policy {
    /// Whether running it needs a build with the feature `torch`.
    pub fn needs_torch(&self) -> bool {
        self.is_pretrained() || !self.graphs().all(Native::runs)
    }

    /// Whether it is a pretrained VLA, whose layers no graph describes. `network` is then empty.
    pub fn is_pretrained(&self) -> bool {
        self.vla().is_some()
    }

    pub(crate) fn vla(&self) -> Option<&Vla> {
        self.expert.as_ref()?.vla.as_deref()
    }

    pub(crate) fn vla_mut(&mut self) -> Option<&mut Vla> {
        self.expert.as_mut()?.vla.as_deref_mut()
    }

    /// The same policy where it only acts, which a pretrained one does in less memory.
    pub(crate) fn at_rest(&self) -> Self {
        let mut policy = self.clone();
        policy.vla_mut().into_iter().for_each(|vla| vla.learning = None);
        policy
    }

    /// The part of an action expert's encoder that learns, as far as it says which inputs that reads.
    pub(crate) fn learning_encoder(&self) -> Option<Graph> {
        match self.vla() {
            Some(vla) => self.encoder().filter(|_| vla.vision_learns()).cloned(),
            None => self.encoder().map(|encoder| Pieces::of(encoder).rest),
        }
    }

    /// Has a flow denoise in another number of steps than it was trained with.
    pub fn set_denoising_steps(&mut self, steps: usize) -> Result<()> {
        let expert =
            self.expert.as_mut().ok_or_else(|| Error::Unsupported("the policy is not a flow".to_owned()))?;
        expert
            .kind
            .check_steps("eval.denoising_steps", steps)
            .map_err(|fault| Error::Unsupported(fault.to_string()))?;
        expert.steps = steps;
        Ok(())
    }

    pub(crate) fn encoder(&self) -> Option<&Graph> {
        self.expert.as_ref()?.encoder.as_ref()
    }

    pub(crate) fn graphs(&self) -> impl Iterator<Item = &Graph> {
        self.encoder()
            .into_iter()
            .chain([&self.network])
            .chain(self.residual.iter().map(|residual| &residual.network))
    }

    pub(crate) fn normalizer(&self) -> Option<&Normalizer> {
        self.contract.observations[groups(&self.contract)[0]].normalizer.as_ref()
    }

    /// About how many numbers its networks hold while they learn from batches of `columns`.
    pub(crate) fn values_needed(&self, engine: Option<Engine>, columns: usize) -> u64 {
        if let Some(vla) = self.vla() {
            return pretrained::vla::values_needed(vla, self.contract.action.chunk, columns);
        }
        self.graphs().map(|graph| engine::values_needed(graph, engine, columns)).fold(0, u64::saturating_add)
    }

    /// A contract that it fits, with its own normaliser and the words that it knows.
    pub(crate) fn own_form_of(&self, contract: &Contract) -> Contract {
        let (mut contract, [group, _]) = (contract.clone(), groups(contract));
        contract.texts.clone_from(&self.contract.texts);
        contract.observations[group].normalizer = self.normalizer().cloned();
        contract
    }

    /// The part of a contract that the actor depends on. It can read sentences that it was not trained on, and
    /// run among any number of agents.
    fn part_of(&self, contract: &Contract) -> Contract {
        let mut contract = contract.without_sentences();
        contract.agents = 1;
        contract.observations.retain(|group| group.name == ACTOR);
        contract.images.retain(|image| self.graphs().flat_map(Graph::images).any(|name| name == image.name));
        contract.images.sort_by(|first, second| first.name.cmp(&second.name));
        contract
    }

    /// What keeps its training from going on in `contract`, a line each.
    pub fn differences(&self, contract: &Contract) -> Vec<String> {
        self.contract.without_sentences().differences(&contract.without_sentences())
    }

    /// Fails, with the differences, unless `contract` has what the actor was trained for.
    pub fn check_fit(&self, contract: &Contract) -> Result<()> {
        let differences = self.part_of(&self.contract).differences(&self.part_of(contract));
        if differences.is_empty() {
            return Ok(());
        }
        let lines = differences.join("\n  ");
        Err(Error::Unsupported(format!(
            "the task is not the one that the policy was trained for:\n  {lines}"
        )))
    }
}

/// Whether the critic has a part of the actor's network: as `asked`, or else unless it has a group of its own.
fn critic_shares(asked: Option<bool>, contract: &Contract) -> bool {
    asked.unwrap_or(contract.group(CRITIC).is_none())
}
