//! Demonstrations: recording an expert into a dataset, and turning datasets into a policy's lessons.

mod chunks;
mod columns;
mod config;
mod record;
mod source;

use rollcage_contract::{Contract, Image, ObservationGroup};

pub(crate) use self::config::{CloneConfig, CollectConfig, CorrectConfig, DatasetConfig, Method, Padding};
pub(crate) use self::record::{Recorder, Take, add_frames, append, writer};
pub(crate) use self::source::Source;

/// The features of a recording: the `actor` group, the commands in their units, and what relative ones were added to.
const STATE: &str = "observation.state";
const ACTION: &str = "action";
const MEASURED: &str = "measured";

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
    format!("observation.images.{}", image.name.strip_suffix(".color").unwrap_or(&image.name))
}
