//! A policy: its settings, what is stored of a trained one, and running it.

mod actor;
mod attention;
mod config;
mod encoder;
mod memory;
#[cfg(test)]
mod tests;
mod vision;

use rollcage_contract::Contract;
use serde::{Deserialize, Serialize};

pub use self::actor::Actor;
pub use self::config::PolicyConfig;
pub(crate) use self::memory::{MEMORY, NEXT_MEMORY, memory_size};
use crate::Graph;
use crate::distribution::Head;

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
}

/// Whether the critic has a part of the actor's network: as `asked`, or else unless it has a group of its own.
fn critic_shares(asked: Option<bool>, contract: &Contract) -> bool {
    asked.unwrap_or(contract.group(CRITIC).is_none())
}
