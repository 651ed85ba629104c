//! Networks and learning algorithms. They know an environment only as a
//! [`VecEnv`](rollcage_contract::VecEnv).

mod adam;
mod distribution;
mod error;
mod evaluation;
mod graph;
mod native;
mod network;
mod normalizer;
mod policy;
mod ppo;
#[cfg(test)]
mod toy;

pub use distribution::Distribution;
pub use error::{Error, Result};
pub use evaluation::{Evaluation, evaluate};
pub use graph::{Activation, Graph, Node};
pub use native::Native;
pub use network::{Network, Ports};
pub use policy::{Actor, Policy, PolicyConfig};
pub use ppo::{Iteration, Ppo, PpoConfig};
