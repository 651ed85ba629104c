//! The kinds of robot, behind the one interface that the rest of a task uses.

mod articulated;
mod drone;
mod forces;
mod parts;
mod quadrotor;
mod sensors;
mod whole;

use std::sync::Arc;

use rollcage_contract::settings::{self, Invalid};
use rollcage_contract::{Action, Contract};
use rollcage_kernels::{Context, Device, Ints, Layout, Real, Reals, Stage, Trace};
use rollcage_render::World;
use rollcage_sim::Clock;
use rollcage_sim::articulated::{Articulated, Carry, Composed, Shelf};
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Pose, SensorKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Map;

pub(crate) use self::articulated::ArticulatedTables;
pub(crate) use self::parts::Parts;
pub(crate) use self::quadrotor::QuadrotorTables;
use crate::course::Course;
use crate::scope::Vocabulary;
use crate::{Scope, TaskConfig};

/// What a task's stages need of its robot.
pub(crate) trait Robot: Send + Sync {
    /// Actions a second, and the physics steps that each lasts.
    fn pace(&self) -> (f64, usize);

    /// What the policy commands.
    fn action(&self) -> Action;

    /// Adds its quantities.
    fn name_quantities(&self, vocabulary: &mut Vocabulary);

    /// The fields that physics advances, by the names of their quantities.
    fn moving_parts(&self) -> Vec<(&'static str, Reals)>;

    /// The other fields that a step depends on and that differ between worlds.
    fn circumstances(&self) -> Vec<(String, Reals)>;

    /// The expression `strength` of its start, if there is one.
    fn start_strength(&self) -> Option<&str>;

    /// What is odd about it, though it can be simulated.
    fn warnings(&self) -> Vec<String>;

    /// Draws its parameters and its start, after the clock has restarted. `strength` gives that of a table,
    /// by its key. Returns the action that counts as the last one.
    fn reset(&self, k: &Context<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) -> Vec<f64>;

    /// Hands over the next action, whose values are from −1 to 1.
    fn command(&self, k: &Context<Trace>, action: &[Real<Trace>], carry: Option<Carry>);

    /// The stage that takes one control step.
    fn stage(&self, device: &Device) -> Stage;

    /// How it and all around it look. This reads meshes and textures, so call it once.
    fn scenery(&self) -> Result<Scenery, Invalid>;

    /// Puts the frames and visuals of its `scenery` as they are in this world.
    fn pose(&self, scope: &Scope<'_>, scenery: &Scenery, world: &mut World);

    /// The frame of the scenery that carries a body, link or site, and where it is in that frame. Every robot
    /// has `base`.
    fn mount(&self, name: &str) -> Result<(usize, Pose), Invalid>;

    /// Whether a frame of the scenery is a part of the robot.
    fn owns(&self, frame: usize) -> bool;

    /// Works out what the scenario's expressions do to it, before a step or when an episode `begins`.
    fn disturb(&self, _scope: &Scope<'_>, _begins: bool) -> Result<(), Invalid> {
        Ok(())
    }

    /// Adds to the contract what only it knows.
    fn describe(&self, _contract: &mut Contract) {}

    /// The values that each world needs on a device during a step, beyond its state.
    fn scratch_values(&self, _device: &Device) -> usize {
        0
    }

    /// Where physics notes the contacts that it had no room for, and how many it has room for.
    fn overflow(&self) -> Option<(Ints, usize)> {
        None
    }

    /// Its model, if it is articulated.
    fn articulated(&self) -> Option<&Articulated> {
        None
    }

    /// The scene, likewise.
    fn scene(&self) -> Option<&Composed> {
        self.articulated().map(|robot| &robot.scene)
    }
}

/// The tables of a task that depend on its kind of robot, read and ready to make that robot.
#[derive(Clone)]
pub(crate) enum Blueprint {
    Quadrotor(Box<QuadrotorTables>),
    Articulated(Box<ArticulatedTables>, Arc<Composed>),
}

impl Blueprint {
    /// Reads the tables and the files that they name, and puts the tables back with their defaults filled in.
    pub(crate) fn read(config: &mut TaskConfig, shelves: &[Shelf]) -> Result<Self, Invalid> {
        let has_file = config.robot.contains_key("file");
        let is_articulated = match config.robot.get("kind").map(|kind| kind.as_str().unwrap_or_default()) {
            Some("quadrotor") if has_file => {
                return Err(Invalid::new("robot.file", "a robot of the kind \"quadrotor\" has no file")
                    .help("to replace an inherited robot, add `remove = [\"robot\"]`"));
            }
            Some("quadrotor") => false,
            Some("articulated") => true,
            Some(other) => {
                return Err(Invalid::unknown("robot.kind", "value", other, ["quadrotor", "articulated"]));
            }
            None => has_file || !config.robot.contains_key("mass"),
        };
        if is_articulated {
            let tables: Box<ArticulatedTables> = resolve(config)?;
            let scene = Composed::furnished(&tables.scene_config(), shelves, |scene| {
                config.tabletop.iter().try_for_each(|tabletop| tabletop.furnish(scene))
            })?;
            return Ok(Self::Articulated(tables, scene.into()));
        }
        let others = [("scene", &config.scene), ("forces", &config.forces), ("mocap", &config.mocap)];
        let misplaced = others.into_iter().find_map(|(key, table)| (!table.is_empty()).then_some(key));
        match misplaced.or(config.tabletop.as_ref().map(|_| "tabletop")) {
            Some(key) => {
                Err(Invalid::new(key, "would do nothing for a quadrotor")
                    .help("it is for a robot from a `file`"))
            }
            None => resolve(config).map(Self::Quadrotor),
        }
    }

    /// The same with one control step in a chunk.
    pub(crate) fn unchunked(&self) -> Self {
        let mut single = self.clone();
        if let Self::Articulated(tables, _) = &mut single {
            tables.action.chunk = None;
        }
        single
    }

    /// Adds the robot's fields to `state`. Its physics will measure `sensors`.
    pub(crate) fn build(
        &self,
        config: &TaskConfig,
        sensors: &[SensorKind],
        clock: Clock,
        state: &mut Layout,
    ) -> Result<Box<dyn Robot>, Invalid> {
        let robot = match self {
            Self::Quadrotor(tables) => tables.build(config, clock, state),
            Self::Articulated(tables, scene) => tables.build(scene, config, sensors, clock, state),
        };
        Ok(Box::new(Course::new(robot?, config, clock, state)?))
    }
}

fn resolve<T: DeserializeOwned + Serialize>(config: &mut TaskConfig) -> Result<T, Invalid> {
    let TaskConfig { robot, scene, simulation, action, start, forces, mocap, .. } = config;
    let tables = [
        ("robot", robot),
        ("scene", scene),
        ("simulation", simulation),
        ("action", action),
        ("start", start),
        ("forces", forces),
        ("mocap", mocap),
    ];
    let given = tables.iter().filter(|(key, table)| !table.is_empty() || *key == "robot");
    let typed: T = settings::read(&given.map(|(key, table)| (*key, Map::clone(table))).collect())?;
    let resolved = serde_json::to_value(&typed).map_err(|error| Invalid::new("robot", error))?;
    for (key, table) in tables {
        *table = resolved[key].as_object().cloned().unwrap_or_default();
    }
    Ok(typed)
}
