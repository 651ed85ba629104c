//! Demonstrations: recording an expert into a dataset, and turning datasets into a policy's lessons.

mod chunks;
mod columns;
mod config;
mod lerobot;
mod record;
mod source;

use rollcage_contract::{Contract, Image, ObservationGroup};

pub(crate) use self::config::{
    CloneConfig, CollectConfig, CorrectConfig, DatasetConfig, DemonstrationsConfig, Method, Padding,
};
pub(crate) use self::lerobot::LeRobotConfig;
pub(crate) use self::record::{Recorder, Take, add_frames, append, writer};
pub(crate) use self::source::Source;

/// The features of a recording: the `actor` group, the commands in their units, and what relative ones were added to.
const STATE: &str = "observation.state";
const ACTION: &str = "action";
const MEASURED: &str = "measured";
/// What off-policy learning also needs: the `critic` group, and each step's reward and whether it was terminal.
const PRIVILEGED: &str = "observation.critic";
const REWARD: &str = "next.reward";
const DONE: &str = "next.done";

/// Those of them that a task has, each with its size.
fn outcome_features(contract: &Contract) -> Vec<(&'static str, usize)> {
    let critic = contract.group("critic").map(|group| (PRIVILEGED, contract.observations[group].size()));
    critic.into_iter().chain([(REWARD, 1), (DONE, 1)]).collect()
}

fn actor_group(contract: &Contract) -> (usize, &ObservationGroup) {
    let group = contract.group("actor").expect("a scenario's policy has been checked against its contract");
    (group, &contract.observations[group])
}

/// A name for each value of the `actor` group: its term's, and its number where the term has several.
fn state_names(contract: &Contract) -> Vec<String> {
    let terms = actor_group(contract).1.terms.iter();
    let names = terms.flat_map(|term| {
        let size = term.size * term.history.length;
        (0..size).map(move |at| if size == 1 { term.name.clone() } else { format!("{}.{at}", term.name) })
    });
    names.collect()
}

/// The feature that holds an image, unless a scenario names another.
fn image_feature(image: &Image) -> String {
    rollcage_policies::camera_feature(&image.name)
}
