//! Scenario files: a task, its networks and how they are trained.

mod error;
mod image_rewards;
mod layers;
mod paths;
#[cfg(test)]
mod reference;
mod setup;
pub(crate) mod shipped;
mod stages;
mod teacher;
mod traffic;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::settings::{self, Bound, Invalid};
use rollcage_envs::{TaskConfig, TaskModel, Terms};
use rollcage_policies::{DistillConfig, PolicyConfig, PpoConfig};
use rollcage_sim::articulated::Shelf;
use rollcage_sim::scene::Source;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub use self::error::ScenarioError;
#[cfg(feature = "torch")]
pub(crate) use self::image_rewards::ClassifierConfig;
pub(crate) use self::image_rewards::ImageRewardConfig;
use self::layers::Layers;
use self::paths::COPIES;
pub(crate) use self::setup::{Setup, Subject};
pub(crate) use self::stages::{ONE_AGENT, STAGES, acts_in_training};
pub(crate) use self::traffic::open_road;
use crate::demonstrations::{CloneConfig, CollectConfig, CorrectConfig, DemonstrationsConfig, LeRobotConfig};

/// The version of the scenario format.
pub(crate) const FORMAT: u32 = 1;

/// The keys that are used up while files are laid over one another.
const DIRECTIVES: [&str; 3] = ["format", "extends", "remove"];

/// The keys of a scenario that are not its task's.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Settings {
    /// The seed of training. `--seed` replaces it.
    pub(crate) seed: u64,
    /// A run, a stage's folder in one, or a checkpoint, whose policy training starts from.
    pub(crate) start_from: Option<PathBuf>,
    pub(crate) policy: PolicyConfig,
    pub(crate) lerobot: Option<LeRobotConfig>,
    pub(crate) collect: Option<CollectConfig>,
    pub(crate) clone: Option<CloneConfig>,
    pub(crate) correct: Option<CorrectConfig>,
    /// The keys that differ for the [teacher](training.md#distillation) of `distill`, which is trained first. It has
    /// a `policy` and a `train` of its own, and its `actor` is the group `critic`.
    pub(crate) teacher: Option<Map<String, Value>>,
    pub(crate) distill: Option<DistillConfig>,
    pub(crate) demonstrations: Option<DemonstrationsConfig>,
    /// [Scores of cameras' images](image-rewards.md) that training adds to the reward. Give each a `goal` or a `classifier`.
    pub(crate) image_rewards: Option<IndexMap<String, ImageRewardConfig>>,
    pub(crate) train: PpoConfig,
    pub(crate) eval: EvalConfig,
    /// Variations of the task on which the policy is also evaluated. Each is a table of the keys that it changes.
    pub(crate) splits: Option<IndexMap<String, Map<String, Value>>>,
    pub(crate) checkpoints: CheckpointConfig,
    /// Written in a run's `scenario.toml`: for each file of the scene, by its path, a copy that is read instead.
    #[serde(skip_serializing)]
    #[schemars(!skip_serializing)]
    copies: IndexMap<String, PathBuf>,
}

/// The evaluation after training, and the default for `rollcage eval`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct EvalConfig {
    /// How many episodes are run.
    pub(crate) episodes: usize,
    /// The seed of their start states, which are never those of training.
    pub(crate) seed: u64,
    /// The steps in which a flow denoises, if not those that it was trained with.
    pub(crate) denoising_steps: Option<usize>,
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
        Self { episodes: 1000, seed: 0, denoising_steps: None }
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
    model: Arc<TaskModel>,
    pub(crate) settings: Settings,
    /// The keys that it was made from.
    source: Map<String, Value>,
    /// The files that they were written in.
    written_in: Vec<PathBuf>,
    /// What its table `teacher` describes. A split has none.
    teacher: Option<Box<Self>>,
}

impl Scenario {
    /// Reads a file or a shipped scenario, and then applies `overrides`, each written `key=value`.
    /// `terms` are those that it may name.
    pub fn load(path: impl AsRef<Path>, overrides: &[&str], terms: &Terms) -> Result<Self, ScenarioError> {
        if setup::is_model(path.as_ref()) {
            let help = "write a scenario that names it as `robot.file`; `rollcage init arm-reach` gives one to start from";
            return Err(ScenarioError::new(
                format!("{} is a model, and has no task", path.as_ref().display()),
                Some(help.to_owned()),
            ));
        }
        let mut layers = Layers::default();
        layers.add_scenario(path.as_ref())?;
        overrides.iter().try_for_each(|assignment| layers.add_override(assignment))?;
        Self::from_layers(path.as_ref(), &layers, terms)
    }

    fn from_layers(path: &Path, layers: &Layers, terms: &Terms) -> Result<Self, ScenarioError> {
        let scenario = Self::from_settings(stem(path), layers.settings.clone(), terms);
        Ok(Self { written_in: layers.chain.clone(), ..scenario.map_err(|fault| layers.locate(&fault))? })
    }

    fn from_settings(name: String, all: Map<String, Value>, terms: &Terms) -> Result<Self, Invalid> {
        let scenario = Self::of_task(name, all, terms)?;
        let (settings, model) = (&scenario.settings, &scenario.model);
        settings.train.check_task(&settings.policy, model.contract(), model.chunk_limit())?;
        if settings.train.symmetry.is_some() {
            model.mirrors()?;
        }
        if settings.train.groups.is_some() && scenario.source.contains_key("replay") {
            return Err(Invalid::new(
                "replay",
                "would do nothing, since with `train.groups` every episode begins anew",
            ));
        }
        Ok(Self { teacher: scenario.make_teacher(terms)?.map(Box::new), ..scenario })
    }

    /// A scenario that can be evaluated, whether or not it can be trained.
    fn of_task(name: String, all: Map<String, Value>, terms: &Terms) -> Result<Self, Invalid> {
        let (task_keys, own_keys) = (keys::<TaskConfig>(), keys::<Settings>());
        if let Some(key) = all.keys().find(|key| !task_keys.contains(key) && !own_keys.contains(key)) {
            let known = task_keys.iter().chain(&own_keys).map(String::as_str).chain(DIRECTIVES);
            return Err(Invalid::unknown(key, "key", key, known));
        }
        let (task, own): (Map<_, _>, Map<_, _>) =
            all.clone().into_iter().partition(|(key, _)| task_keys.contains(key));
        let (task, mut settings): (TaskConfig, Settings) =
            (settings::read(&task.into())?, settings::read(&own.into())?);

        let read = |(path, copy): (&String, &PathBuf)| {
            let content = Source::default().read(copy).map(|content| (path.into(), content.into_owned()));
            content.map_err(|error| Invalid::new(path, error).within(COPIES))
        };
        let copies = Shelf::of_copies(settings.copies.iter().map(read).collect::<Result<_, _>>()?);
        let model = TaskModel::with_shelves(&task, terms, &[copies, shipped::shelf()])?;
        if model.contract().action.names.is_empty() {
            return Err(Invalid::new("action.actuators", "leaves the robot with nothing to command"));
        }
        settings.policy.check(model.contract())?;
        if let Some(lerobot) = &settings.lerobot {
            let lines = lerobot.check(model.contract()).map_err(|fault| fault.within("lerobot"))?;
            settings.policy.vla.iter_mut().for_each(|vla| vla.lines.clone_from(&lines));
        }
        settings.train.check(&settings.policy, model.contract().agents)?;
        settings.check_rewards(&model, all.get("rewards"))?;
        settings.check_stages(&model)?;
        Bound::Between(1.0, 1e7).check("eval.episodes", settings.eval.episodes as f64)?;
        Bound::NonNegative.check("checkpoints.every", settings.checkpoints.every)?;
        Bound::Positive.check("checkpoints.keep", settings.checkpoints.keep as f64)?;
        Ok(Self {
            name,
            model: Arc::new(model),
            settings,
            source: all,
            written_in: Vec::new(),
            teacher: None,
        })
    }

    /// Makes its scene anew from copies of its files, as a run will when it is next opened.
    pub(crate) fn rebuild(&mut self, copies: Shelf, terms: &Terms) -> Result<(), Invalid> {
        if self.model.scene().is_some() || self.model.other_files().next().is_some() {
            self.model = Arc::new(TaskModel::with_shelves(self.model.config(), terms, &[copies])?);
        }
        Ok(())
    }

    /// The file's name, without its folder and extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The task, from which [`Task::new`](rollcage_envs::Task::new) makes worlds.
    pub fn model(&self) -> &Arc<TaskModel> {
        &self.model
    }

    /// Every setting, defaults included, with no reference to another scenario.
    pub(crate) fn resolved(&self) -> Value {
        let parts = [json!({ "format": FORMAT }), json!(self.model.config()), json!(self.settings)];
        let entries = parts
            .into_iter()
            .filter_map(|part| if let Value::Object(entries) = part { Some(entries) } else { None });
        without_nulls(Value::Object(entries.flatten().collect()))
    }

    /// [`resolved`](Self::resolved) as a scenario file.
    pub(crate) fn to_toml(&self) -> String {
        self.to_toml_with(&json!(self.settings.copies))
    }

    /// The same, with its files read from these copies.
    pub(crate) fn to_toml_with(&self, copies: &Value) -> String {
        let mut all = self.resolved();
        if copies.as_object().is_some_and(|copies| !copies.is_empty()) {
            all[COPIES] = copies.clone();
        }
        toml::to_string(&all).expect("what was read from TOML can be written as TOML")
    }
}

/// A file's name, without its folder and extension.
pub(crate) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// All that is not a table in the setting `key`, by its dotted key.
pub(crate) fn leaves(key: String, value: &Value) -> Vec<(String, Value)> {
    match value {
        Value::Object(table) => {
            table.iter().flat_map(|(name, inner)| leaves(format!("{key}.{name}"), inner)).collect()
        }
        _ => vec![(key, value.clone())],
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_both_a_tasks_and_the_trainers() {
        let task = keys::<TaskConfig>();
        assert_eq!(keys::<Settings>().iter().find(|key| task.contains(key)), None);
    }
}
