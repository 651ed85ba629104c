//! Reading the tables that depend on the kind of robot.

use std::sync::Arc;

use rollcage_contract::settings::{self, Invalid};
use rollcage_driving::{Car, Roads};
use rollcage_kernels::{Layout, TableLayout};
use rollcage_sim::Clock;
use rollcage_sim::articulated::{Composed, Shelf};
use rollcage_sim::scene::model::SensorKind;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Map;

use super::car::OnRoad;
use super::{ArticulatedTables, QuadrotorTables, Robot};
use crate::TaskConfig;
use crate::course::Course;

/// The tables of a task that depend on its kind of robot, read and ready to make that robot.
#[derive(Clone)]
pub(crate) enum Blueprint {
    Quadrotor(Box<QuadrotorTables>),
    Articulated(Box<ArticulatedTables>, Arc<Composed>),
    Car(Box<Roads>),
}

impl Blueprint {
    /// Reads the tables and the files that they name, and puts the tables back with their defaults filled in.
    pub(crate) fn read(config: &mut TaskConfig, shelves: &[Shelf]) -> Result<Self, Invalid> {
        let has_file = config.robot.contains_key("file");
        let kind = match config.robot.get("kind").map(|kind| kind.as_str().unwrap_or_default()) {
            Some(kind @ ("quadrotor" | "car")) if has_file => {
                return Err(Invalid::new(
                    "robot.file",
                    format!("a robot of the kind \"{kind}\" has no file"),
                )
                .help("to replace an inherited robot, add `remove = [\"robot\"]`"));
            }
            Some("quadrotor") => Kind::Quadrotor,
            Some("articulated") => Kind::Articulated,
            Some("car") => Kind::Car,
            Some(other) => {
                return Err(Invalid::unknown(
                    "robot.kind",
                    "value",
                    other,
                    ["quadrotor", "articulated", "car"],
                ));
            }
            None if has_file || !config.robot.contains_key("mass") => Kind::Articulated,
            None => Kind::Quadrotor,
        };
        kind.check_tables(config)?;
        match kind {
            Kind::Quadrotor => resolve(config).map(Self::Quadrotor),
            Kind::Articulated => {
                let tables: Box<ArticulatedTables> = resolve(config)?;
                let scene = Composed::furnished(&tables.scene_config(), shelves, |scene| {
                    let terrain = config.terrain.iter().try_for_each(|terrain| terrain.furnish(scene));
                    terrain.map_err(|fault| fault.within("terrain"))?;
                    config
                        .tabletop
                        .as_ref()
                        .map_or(Ok(Vec::new()), |tabletop| tabletop.furnish(scene, shelves))
                })?;
                Ok(Self::Articulated(tables, scene.into()))
            }
            Kind::Car => Ok(Self::Car(Roads::new(resolve(config)?, shelves)?.into())),
        }
    }

    /// The same with one control step in a chunk.
    pub(crate) fn unchunked(&self) -> Self {
        let mut single = self.clone();
        match &mut single {
            Self::Quadrotor(_) => (),
            Self::Articulated(tables, _) => tables.action.chunk = None,
            Self::Car(roads) => roads.config.action.chunk = None,
        }
        single
    }

    /// Adds the robot's fields to `state`. Its physics will measure `sensors`.
    pub(crate) fn build(
        &self,
        config: &TaskConfig,
        sensors: &[SensorKind],
        clock: Clock,
        (state, settings): (&mut Layout, &mut TableLayout),
    ) -> Result<Box<dyn Robot>, Invalid> {
        let robot = match self {
            Self::Quadrotor(tables) => tables.build(config, clock, (state, settings)),
            Self::Articulated(tables, scene) => tables.build(scene, config, sensors, clock, state),
            Self::Car(roads) => {
                let car = Car::new(roads, &config.randomize, config.has_sensors(), (state, settings))?;
                Ok(Box::new(OnRoad { car: car.into(), clock }) as Box<dyn Robot>)
            }
        };
        Ok(Box::new(Course::new(robot?, config, clock, state)?))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Quadrotor,
    Articulated,
    Car,
}

impl Kind {
    /// Refuses the tables that are for other kinds.
    fn check_tables(self, config: &TaskConfig) -> Result<(), Invalid> {
        let of_scene = [
            ("scene", !config.scene.is_empty()),
            ("forces", !config.forces.is_empty()),
            ("mocap", !config.mocap.is_empty()),
            ("tabletop", config.tabletop.is_some()),
            ("feet", config.feet.is_some()),
            ("terrain", config.terrain.is_some()),
        ];
        let of_car = [
            ("map", !config.map.is_empty()),
            ("route", !config.route.is_empty()),
            ("traffic", !config.traffic.is_empty()),
            ("driver", !config.driver.is_empty()),
            ("perception", !config.perception.is_empty()),
            ("raster", !config.raster.is_empty()),
        ];
        let of_course = [
            ("commands", !config.commands.is_empty()),
            ("obstacles", !config.obstacles.is_empty()),
            ("gates", config.gates.is_some()),
            ("twist", config.twist.is_some()),
            ("replay", config.replay.is_some()),
            ("expert", config.expert.is_some()),
        ];
        let name = ["a quadrotor", "an articulated robot", "a car"][self as usize];
        for (tables, is_foreign, help) in [
            (&of_scene[..], self != Self::Articulated, "it is for a robot from a `file`"),
            (&of_car, self != Self::Car, "it is for a car, such as `robot.preset = \"sedan\"`"),
            (&[("swarm", config.swarm.is_some())], self != Self::Quadrotor, "it is for a quadrotor"),
            (&of_course, self == Self::Car, "a car has `route`, `traffic` and `driver`"),
        ] {
            if let Some((key, _)) = tables.iter().find(|(_, is_given)| is_foreign && *is_given) {
                return Err(Invalid::new(key, format!("would do nothing for {name}")).help(help));
            }
        }
        Ok(())
    }
}

fn resolve<T: DeserializeOwned + Serialize>(config: &mut TaskConfig) -> Result<T, Invalid> {
    let tables = [
        ("robot", &mut config.robot),
        ("scene", &mut config.scene),
        ("simulation", &mut config.simulation),
        ("action", &mut config.action),
        ("start", &mut config.start),
        ("forces", &mut config.forces),
        ("mocap", &mut config.mocap),
        ("map", &mut config.map),
        ("route", &mut config.route),
        ("traffic", &mut config.traffic),
        ("driver", &mut config.driver),
        ("perception", &mut config.perception),
        ("raster", &mut config.raster),
    ];
    let given = tables.iter().filter(|(key, table)| !table.is_empty() || *key == "robot");
    let typed: T = settings::read(&given.map(|(key, table)| (*key, Map::clone(table))).collect())?;
    let resolved = serde_json::to_value(&typed).map_err(|error| Invalid::new("robot", error))?;
    for (key, table) in tables {
        *table = resolved[key].as_object().cloned().unwrap_or_default();
    }
    Ok(typed)
}
