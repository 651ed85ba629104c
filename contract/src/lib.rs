//! What a policy and its environment agree on: the [`Contract`] that names every observation and
//! action, the [`VecEnv`] that steps many worlds, and how both sides report a bad setting.

mod action;
mod contract;
mod env;
mod image;
mod mirror;
pub mod settings;
mod step;

pub use action::{Action, Drive, DriveKind, Relative, Wheel};
pub use contract::{
    Contract, History, HistoryFill, HistoryOrder, Joint, Normalizer, ObservationGroup, ObservationTerm,
    Source, Text,
};
pub use env::{EnvError, Progress, Start, VecEnv};
pub use image::{Encoding, Image, ImageKind, Intrinsics, Mount};
pub use mirror::Mirror;
pub use step::{Step, StepLayout};
