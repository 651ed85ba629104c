//! Networks and learning algorithms. They know an environment only as a
//! [`VecEnv`](rollcage_contract::VecEnv).

mod adam;
mod clock;
mod cloning;
mod distribution;
mod engine;
mod error;
mod evaluation;
mod expert;
mod flat;
mod graph;
mod images;
mod jury;
mod native;
mod network;
mod normalizer;
mod off_policy;
mod plan;
mod policy;
mod ppo;
#[cfg_attr(not(feature = "torch"), path = "pretrained/absent.rs")]
mod pretrained;
mod random;
mod ranks;
mod surrogate;
#[cfg(feature = "torch")]
mod torch;
#[cfg(test)]
mod toy;
mod trainer;
#[cfg_attr(not(feature = "torch"), allow(dead_code, reason = "only libtorch reads a checkpoint"))]
mod vla;

pub use clock::Spent;
pub use cloning::{Cloner, Course, Lesson, Lessons};
pub use distribution::Distribution;
pub use engine::{Engine, Precision};
pub use error::{Error, Result};
pub use evaluation::{Evaluation, evaluate, evaluate_some};
pub use flat::Flat;
pub use graph::{Activation, Cell, Graph, Node};
#[cfg(feature = "torch")]
pub use jury::{Classifier, Examples};
pub use jury::{ImageReward, Scorer};
pub use native::{Native, NativeOnGpu};
pub use network::{Network, Ports};
pub use off_policy::{Demonstrations, OffPolicy, Transition};
pub use plan::{Move, Numbers, Plan};
pub use policy::{Actor, Given, Policy, PolicyConfig};
pub use ppo::{DistillConfig, Ppo, PpoConfig};
#[cfg(feature = "torch")]
pub use pretrained::{ImageModel, Siglip, TextModel, tokenize};
#[cfg(feature = "mpi")]
pub use ranks::Mpi;
pub use ranks::{Ranks, Traffic, part};
#[cfg(feature = "torch")]
pub use torch::Torch;
pub use trainer::{Iteration, Trainer};
pub use vla::Chunker;
#[doc(hidden)]
pub use vla::camera_feature;
