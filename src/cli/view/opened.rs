//! A model or a scenario, as the viewer has read it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use miette::Result;
use rollcage_envs::{TaskModel, Terms};
use serde_json::{Map, Value};

use super::protocol::is_numeric;
use crate::Scenario;
use crate::advice::refusal;
use crate::scenario::{Subject, leaves};

/// The tables whose numbers the page offers to change.
const PHYSICAL: [&str; 7] = ["robot", "simulation", "randomize", "scene", "forces", "start", "traffic"];

#[derive(Clone)]
pub(super) struct Opened {
    pub(super) name: String,
    /// A model has none.
    pub(super) scenario: Option<Arc<Scenario>>,
    /// It is hands-on.
    pub(super) model: Arc<TaskModel>,
    /// All that it was read from.
    pub(super) files: Vec<PathBuf>,
}

impl Opened {
    pub(super) fn read(path: &Path, overrides: &[String], terms: &Terms) -> Result<Self> {
        let subject = Subject::load(path, &overrides.iter().map(String::as_str).collect::<Vec<_>>(), terms)?;
        let files = [&subject.files(), subject.written_in()].concat();
        let (name, model, scenario) = match subject {
            Subject::Model(setup) => {
                (setup.name.clone(), setup.idle_task(terms).map_err(refusal)?.hands_on(), None)
            }
            Subject::Scenario(scenario) => {
                (scenario.name().to_owned(), scenario.model().hands_on(), Some(scenario.into()))
            }
        };
        Ok(Self { name, scenario, model: model.into(), files })
    }

    /// The physical settings that are numbers, by their keys.
    pub(super) fn parameters(&self) -> Map<String, Value> {
        let config = serde_json::json!(self.model.config());
        let all = PHYSICAL.into_iter().flat_map(|table| leaves(table.to_owned(), &config[table]));
        all.filter(|(key, value)| is_numeric(value) && is_plain_key(key)).collect()
    }
}

/// Whether it needs no quotes, and so can be nothing but a key.
pub(super) fn is_plain_key(key: &str) -> bool {
    key.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}
