//! Scenario files: a task, its networks and how they are trained.

mod error;
mod layers;
#[cfg(test)]
mod reference;
pub(crate) mod shipped;

use std::path::Path;
use std::sync::Arc;

use rollcage_contract::settings::{self, Bound, Invalid};
use rollcage_envs::{TaskConfig, TaskModel, Terms};
use rollcage_policies::{PolicyConfig, PpoConfig};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::error::ScenarioError;
use self::layers::Layers;

/// The version of the scenario format.
const FORMAT: u32 = 1;

/// The keys that are used up while files are laid over one another.
const DIRECTIVES: [&str; 3] = ["format", "extends", "remove"];

/// The keys of a scenario that are not its task's.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Settings {
    /// The seed of training. `--seed` replaces it.
    pub(crate) seed: u64,
    pub(crate) policy: PolicyConfig,
    pub(crate) train: PpoConfig,
    pub(crate) eval: EvalConfig,
    pub(crate) checkpoints: CheckpointConfig,
}

/// The evaluation after training, and the default for `rollcage eval`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct EvalConfig {
    /// How many episodes are run.
    pub(crate) episodes: usize,
    /// The seed of their start states, which are never those of training.
    pub(crate) seed: u64,
}

/// When training is saved. It is always saved at its end, and on Ctrl-C or SIGTERM.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CheckpointConfig {
    /// The time between checkpoints, in s. With 0 every iteration is saved.
    pub(crate) every: f64,
    /// How many of the newest are kept.
    pub(crate) keep: usize,
}

impl Default for EvalConfig {
    fn default() -> Self {
        Self { episodes: 1000, seed: 0 }
    }
}

impl Default for CheckpointConfig {
    fn default() -> Self {
        Self { every: 30.0, keep: 3 }
    }
}

/// A scenario that has been read and checked.
pub struct Scenario {
    name: String,
    task: TaskConfig,
    model: Arc<TaskModel>,
    pub(crate) settings: Settings,
}

impl Scenario {
    /// Reads a file or a shipped scenario, and then applies `overrides`, each written `key=value`.
    /// `terms` are those that it may name.
    pub fn load(path: impl AsRef<Path>, overrides: &[&str], terms: &Terms) -> Result<Self, ScenarioError> {
        let mut layers = Layers::default();
        layers.add_scenario(path.as_ref())?;
        overrides.iter().try_for_each(|assignment| layers.add_override(assignment))?;
        let name = path.as_ref().file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self::from_settings(name, layers.settings.clone(), terms).map_err(|fault| layers.locate(&fault))
    }

    fn from_settings(name: String, all: Map<String, Value>, terms: &Terms) -> Result<Self, Invalid> {
        let (task_keys, own_keys) = (keys::<TaskConfig>(), keys::<Settings>());
        if let Some(key) = all.keys().find(|key| !task_keys.contains(key) && !own_keys.contains(key)) {
            let known = task_keys.iter().chain(&own_keys).map(String::as_str).chain(DIRECTIVES);
            return Err(Invalid::unknown(key, "key", key, known));
        }
        let (task, own): (Map<_, _>, Map<_, _>) =
            all.into_iter().partition(|(key, _)| task_keys.contains(key));
        let (task, settings): (TaskConfig, Settings) =
            (settings::read(&task.into())?, settings::read(&own.into())?);

        let model = TaskModel::new(&task, terms)?;
        settings.policy.check(model.contract())?;
        settings.train.check(model.contract().agents)?;
        Bound::Between(1.0, 1e7).check("eval.episodes", settings.eval.episodes as f64)?;
        Bound::NonNegative.check("checkpoints.every", settings.checkpoints.every)?;
        Bound::Positive.check("checkpoints.keep", settings.checkpoints.keep as f64)?;
        Ok(Self { name, task, model: Arc::new(model), settings })
    }

    /// The file's name, without its folder and extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The task, from which [`Task::new`](rollcage_envs::Task::new) makes worlds.
    pub fn model(&self) -> &Arc<TaskModel> {
        &self.model
    }

    /// Every setting, defaults included, with no reference to another file.
    pub(crate) fn resolved(&self) -> Value {
        let parts = [json!({ "format": FORMAT }), json!(self.task), json!(self.settings)];
        let entries = parts
            .into_iter()
            .filter_map(|part| if let Value::Object(entries) = part { Some(entries) } else { None });
        without_nulls(Value::Object(entries.flatten().collect()))
    }

    /// [`resolved`](Self::resolved) as a scenario file.
    pub(crate) fn to_toml(&self) -> String {
        toml::to_string(&self.resolved()).expect("what was read from TOML can be written as TOML")
    }
}

fn keys<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned().collect()
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(table) = value else { return value };
    table
        .into_iter()
        .filter(|entry| !entry.1.is_null())
        .map(|(key, value)| (key, without_nulls(value)))
        .collect()
}
