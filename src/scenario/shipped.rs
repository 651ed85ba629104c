//! The scenarios, robots and models that are built into the program.

use rollcage_sim::articulated;
use rollcage_sim::scene::Source;

macro_rules! embed {
    ($folder:literal, $extension:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../examples/", $folder, $name, $extension)))),*]
    };
}

/// Each with its name and its text.
pub(crate) type Shelf = &'static [(&'static str, &'static str)];

pub(crate) const SCENARIOS: Shelf = embed!("", ".toml": "quadrotor-hover", "quadrotor-hover-td3", "quadrotor-figure8", "quadrotor-rates", "quadrotor-robust", "quadrotor-swarm", "quadruped-stand", "quadruped-walk", "quadruped-terrain", "arm-reach", "arm-reach-hindsight", "arm-pick", "arm-pick-demos", "arm-find", "arm-push", "arm-stack", "flow-reinflow", "put-in", "vla-flow-ppo", "vla-flow-grpo", "vla-token-grpo", "so101-put", "so101-smolvla", "lidar-nav", "quadrotor-gates", "drive-town", "drive-selfplay", "drive-bev", "drive-flow-grpo", "race");
pub(super) const ROBOTS: Shelf = embed!("robots/", ".toml": "crazyflie", "quad-500", "sedan", "f1tenth");
/// Each by its folder and its name.
const MODELS: Shelf = embed!("", ".xml": "robots/quadruped", "robots/arm", "robots/rover", "robots/so101", "scenes/quadruped-floor", "scenes/arm-cubes", "scenes/arena");

/// What stands for the folder of the shipped files, in a path.
pub(crate) const FOLDER: &str = "rollcage:";

/// Each model's name and its path.
pub(crate) fn models() -> impl Iterator<Item = (&'static str, String)> {
    names(MODELS).map(|path| (path.rsplit('/').next().unwrap_or(path), format!("{FOLDER}/{path}.xml")))
}

/// The path of the model of this name.
pub(crate) fn model(name: &str) -> Option<String> {
    models().find(|model| model.0 == name).map(|model| model.1)
}

/// Where those paths lead.
pub(crate) fn shelf() -> articulated::Shelf {
    Source::memory(models().zip(MODELS).map(|((_, path), (_, text))| (path, text.as_bytes()))).into()
}

pub(crate) fn find(shelf: Shelf, name: &str) -> Option<&'static str> {
    shelf.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

pub(crate) fn names(shelf: Shelf) -> impl Iterator<Item = &'static str> {
    shelf.iter().map(|entry| entry.0)
}
