//! A model as the commands take it: a file or a shipped name, or a scenario that has only a scene.

use std::path::{Path, PathBuf};

use rollcage_contract::settings::{self, Invalid};
use rollcage_envs::{TaskModel, Terms};
use rollcage_sim::articulated::{Bare, Composed, SceneConfig, is_mesh};
use serde_json::{Map, Value, json};

use super::layers::{Layers, merge};
use super::paths::anchor_model;
use super::{Scenario, ScenarioError, keys, shipped, stem};
use crate::files::{extension, read_text};

const EXTENSIONS: [&str; 4] = ["xml", "mjcf", "urdf", "xacro"];

/// What a command was given.
pub(crate) enum Subject {
    Model(Box<Setup>),
    Scenario(Box<Scenario>),
}

/// A scene with no task.
pub(crate) struct Setup {
    pub(crate) name: String,
    pub(crate) scene: Composed,
    pub(crate) bare: Bare,
    /// The cap on the solver's iterations.
    pub(crate) iterations: usize,
    /// The keys that it was made from, and the files that they were written in.
    source: (Map<String, Value>, Vec<PathBuf>),
}

fn files_of(scene: &Composed) -> impl Iterator<Item = PathBuf> {
    scene.files.keys().cloned().chain(scene.look_files())
}

impl Scenario {
    /// Every file that its scene is made or drawn from.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let others = self.model().other_files().map(|(path, _)| path.clone());
        self.model().scene().into_iter().flat_map(files_of).chain(others).collect()
    }
}

impl Subject {
    pub(crate) fn load(path: &Path, overrides: &[&str], terms: &Terms) -> Result<Self, ScenarioError> {
        let (mut layers, is_model) = (Layers::default(), is_model(path));
        if is_model {
            layers.settings.insert("robot".to_owned(), json!({ "file": anchor_model(Path::new(""), path) }));
        } else {
            layers.add_scenario(path)?;
        }
        overrides.iter().try_for_each(|assignment| layers.add_override(assignment))?;

        let (settings, scene_keys) = (&layers.settings, keys::<SceneConfig>());
        let has_file = settings.get("robot").is_some_and(|robot| robot.get("file").is_some());
        let other = settings.keys().find(|key| !scene_keys.contains(key));
        let setup = match other {
            Some(key) if is_model => {
                let help = format!("a model takes only the keys of {}", scene_keys.join(", "));
                Err(Invalid::new(key, "would do nothing without a task").help(help))
            }
            None if has_file => Setup::new(stem(path), &layers),
            _ => {
                return Scenario::from_layers(path, &layers, terms)
                    .map(|scenario| Self::Scenario(scenario.into()));
            }
        };
        setup.map(|setup| Self::Model(setup.into())).map_err(|fault| match fault.key.as_str() {
            "robot.file" if is_model => ScenarioError::new(fault.message, fault.help),
            _ => layers.locate(&fault),
        })
    }

    /// The shipped scenario or model of this name, whatever files the working folder has.
    pub(crate) fn shipped(name: &str) -> Result<Self, ScenarioError> {
        let path = shipped::model(name).unwrap_or(format!("{}/{name}", shipped::FOLDER));
        Self::load(Path::new(&path), &[], &Terms::default())
    }

    /// Its scene, if its robot is articulated.
    pub(crate) fn scene(&self) -> Option<&Composed> {
        match self {
            Self::Model(setup) => Some(&setup.scene),
            Self::Scenario(scenario) => scenario.model().scene(),
        }
    }

    /// Every file that its scene is made or drawn from.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Model(setup) => files_of(&setup.scene).collect(),
            Self::Scenario(scenario) => scenario.files(),
        }
    }

    /// The scenario files that it was read from.
    pub(crate) fn written_in(&self) -> &[PathBuf] {
        match self {
            Self::Model(setup) => &setup.source.1,
            Self::Scenario(scenario) => &scenario.written_in,
        }
    }

    /// What is odd about it, though it can run.
    pub(crate) fn warnings(&self) -> Vec<String> {
        match self {
            Self::Model(setup) => setup.scene.model.warnings.clone(),
            Self::Scenario(scenario) => scenario.model().warnings(),
        }
    }
}

impl Setup {
    fn new(name: String, layers: &Layers) -> Result<Self, Invalid> {
        let config: SceneConfig = settings::read(&layers.settings.clone().into())?;
        let paces = [
            ("control_rate", config.simulation.control_rate.is_some()),
            ("substeps", config.simulation.substeps.is_some()),
        ];
        if let Some((key, _)) = paces.into_iter().find(|(_, given)| *given) {
            return Err(Invalid::new(key, "would do nothing without a task").within("simulation"));
        }
        if config.robot.action_delay.is_some() {
            return Err(Invalid::new("robot.action_delay", "would do nothing without a task"));
        }
        let (scene, settings) = (Composed::new(&config, &[shipped::shelf()])?, config.simulation.settings());
        let bare = Bare::new(&scene.model, &settings).map_err(|error| Invalid::new("robot.file", error))?;
        Ok(Self {
            name,
            scene,
            bare,
            iterations: settings.iterations,
            source: (layers.settings.clone(), layers.chain.clone()),
        })
    }

    /// A task with no purpose, in which the model's own actuators are commanded about 50 times a second. It
    /// starts from the first keyframe.
    pub(crate) fn idle_task(&self, terms: &Terms) -> Result<TaskModel, Invalid> {
        let (model, timestep) = (&self.scene.model, self.scene.model.options.timestep);
        let substeps = (0.02 / timestep).round().max(1.0);
        let mut task = json!({
            "simulation": { "substeps": substeps as usize },
            "episode": { "duration": 100_000.0 * substeps * timestep },
            "observations": { "actor": { "base": { "expr": "base.position", "unit": "m" } } },
            "rewards": { "none": { "expr": "0" } },
        });
        if !(0..model.actuators.len()).any(|at| self.scene.owns_actuator(at)) {
            task["action"] = json!({ "actuators": [] });
        }
        if let Some(keyframe) = model.keyframes.first().filter(|keyframe| !keyframe.name.is_empty()) {
            task["start"] = json!({ "keyframe": keyframe.name });
        }
        for part in ["position", "velocity"].into_iter().filter(|_| !self.scene.joints().is_empty()) {
            task["observations"]["actor"][format!("joint_{part}")] =
                json!({ "expr": format!("joints.{part}") });
        }
        let mut all = self.source.0.clone();
        merge(&mut all, task.as_object().cloned().unwrap_or_default());
        TaskModel::with_shelves(&settings::read(&all.into())?, terms, &[shipped::shelf()])
    }
}

/// Goes by the extension, and without a known one by whether the file begins as XML does.
pub(super) fn is_model(path: &Path) -> bool {
    let extension = extension(path);
    match path.is_file() {
        _ if is_mesh(path) || EXTENSIONS.contains(&extension.as_str()) => true,
        true => {
            extension != "toml"
                && read_text(path, 1 << 28).is_ok_and(|text| text.trim_start().starts_with('<'))
        }
        false => shipped::model(&path.to_string_lossy()).is_some(),
    }
}
