//! Cars, maps and traffic as a scenario describes them.

mod check;

use rollcage_sim::Patterns;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The bits that number a car or a pedestrian, which bound how many a world can have.
pub(crate) const ACTOR_BITS: u32 = 10;
/// How far drivers look, in units: metres, or less on a map whose lanes are narrower than real ones.
pub(crate) const SIGHT: f64 = 150.0;

/// A car. The shipped robots `sedan` and `f1tenth` give every number.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CarConfig {
    /// What the robot is.
    kind: Kind,
    /// The equations that it moves by.
    #[serde(default)]
    pub(crate) model: Model,
    /// Its box, about its centre of mass: length, width and height, in m.
    pub(crate) size: [f64; 3],
    /// From the centre of mass to the front axle, and to the rear one, in m.
    pub(crate) axles: [f64; 2],
    /// In kg.
    pub(crate) mass: f64,
    /// About the vertical, in kg·m².
    pub(crate) inertia: f64,
    /// The height of the centre of mass, in m.
    pub(crate) mass_height: f64,
    /// The coefficient between the tyres and the road.
    pub(crate) friction: f64,
    /// For the front and the rear tyres: the share of their grip that each rad of slip gives.
    pub(crate) cornering_stiffness: [f64; 2],
    /// The front wheels' greatest angle, in rad.
    pub(crate) max_steering: f64,
    /// In rad/s.
    pub(crate) max_steering_rate: f64,
    /// In m/s.
    pub(crate) max_speed: f64,
    /// Forwards and in braking, in m/s².
    pub(crate) max_acceleration: f64,
    /// Above this speed the engine's power limits the acceleration, in m/s.
    pub(crate) switching_speed: f64,
    /// How many such cars a world has. All follow the policy.
    #[serde(default = "one")]
    pub(crate) count: usize,
    /// What becomes of one whose episode ends before those of the others.
    #[serde(default)]
    pub(crate) when_done: Done,
    /// The limits of comfort.
    #[serde(default)]
    pub(crate) comfort: Comfort,
}

fn one() -> usize {
    1
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// A car on a map.
    Car,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Model {
    /// The wheels never slip.
    #[default]
    Kinematic,
    /// The tyres slip, and saturate at the limit of friction.
    Dynamic,
    /// The tyres slip, and never saturate.
    Linear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Done {
    /// It is gone: nobody sees it or hits it.
    #[default]
    Leave,
    /// It stands where it is.
    Stay,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Comfort {
    /// The least and the greatest acceleration along the car, in m/s².
    pub(crate) acceleration: [f64; 2],
    /// In m/s².
    pub(crate) lateral_acceleration: f64,
    /// In m/s³.
    pub(crate) jerk: f64,
    /// The part of it along the car, in m/s³.
    pub(crate) longitudinal_jerk: f64,
    /// In rad/s.
    pub(crate) yaw_rate: f64,
    /// In rad/s².
    pub(crate) yaw_acceleration: f64,
}

impl Default for Comfort {
    /// CaRL's, for CARLA.
    fn default() -> Self {
        Self {
            acceleration: [-20.0, 10.0],
            lateral_acceleration: 9.0,
            jerk: 30.0,
            longitudinal_jerk: 30.0,
            yaw_rate: 1.0,
            yaw_acceleration: 3.0,
        }
    }
}

/// How time is stepped.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SimulationConfig {
    /// Actions a second, in Hz, from 5 to 200. Traffic moves at this rate.
    pub(crate) control_rate: f64,
    /// Runge–Kutta steps a second, in Hz: a whole multiple of `control_rate`. If not given it is the same for a
    /// kinematic car, and at least 100 for the others.
    pub(crate) physics_rate: Option<f64>,
}

impl Default for SimulationConfig {
    fn default() -> Self {
        Self { control_rate: 10.0, physics_rate: None }
    }
}

/// The policy gives a steering angle, and a pedal that drives where it is positive and brakes where it is negative.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ActionConfig {
    /// The angle that an output of 1 asks for, in rad, if not `robot.max_steering`.
    pub(crate) steering: Option<f64>,
    /// The acceleration that a pedal of 1 asks for, in m/s², if not `robot.max_acceleration`.
    pub(crate) throttle: Option<f64>,
    /// The deceleration that a pedal of −1 asks for, likewise.
    pub(crate) brake: Option<f64>,
    /// The control steps that one call of the policy commands, if more than one.
    pub chunk: Option<usize>,
}

/// Each car starts in the middle of a lane, clear of the others.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct StartConfig {
    /// Its speed is drawn up to this share of what traffic drives there.
    pub(crate) speed: f64,
    /// The other cars of `robot.count` start within this distance of the first, in m, or within twice that if they
    /// find no room. One that still finds none sits the episode out.
    pub(crate) radius: f64,
}

impl Default for StartConfig {
    fn default() -> Self {
        Self { speed: 0.0, radius: 100.0 }
    }
}

/// The [maps](maps.md). Each episode starts at a random place on one of them.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MapConfig {
    /// OpenDRIVE files, track CSV files, or generators with their seeds, such as `"town:0-7"`: one, or an array.
    pub(crate) source: Patterns,
    /// A factor on every length, such as 0.1 for a model car.
    #[serde(default = "unchanged")]
    pub(crate) scale: f64,
    /// Mirrors the maps, so that traffic keeps to the other side.
    #[serde(default)]
    pub(crate) mirror: bool,
    /// The limit where a map gives none, in m/s.
    #[serde(default = "town_limit")]
    pub(crate) speed_limit: f64,
    /// The height of walls along the road's edges, in m, if there are to be any. Sensors see them, and they push nothing.
    pub(crate) walls: Option<f64>,
}

impl MapConfig {
    /// One source, as it is.
    pub fn of(source: &str) -> Self {
        let source = Patterns::One(source.to_owned());
        Self { source, scale: unchanged(), mirror: false, speed_limit: town_limit(), walls: None }
    }
}

fn unchanged() -> f64 {
    1.0
}

fn town_limit() -> f64 {
    13.9
}

/// Each car's route follows the lanes from its start, and takes a random way at each fork.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RouteConfig {
    /// Its length is drawn between these two, in m. It is shorter where the road ends. Give this or `laps`.
    pub(crate) length: Option<[f64; 2]>,
    /// Its length, in laps of a closed track.
    pub(crate) laps: Option<f64>,
}

/// The other road users.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct TrafficConfig {
    /// The most cars in a world, beside those of the policy. There are fewer while some find no room.
    pub cars: usize,
    /// The most pedestrians.
    pub pedestrians: usize,
    /// They are kept within this distance of the policy's cars, in m. One that is left behind appears again
    /// at 60% of it or more.
    pub(crate) radius: f64,
    /// A car's length, width and height, in m. Lengths differ by up to 10%.
    pub(crate) size: [f64; 3],
    /// Each driver keeps to a share of the speed limit, which is drawn between these two.
    pub(crate) speed: [f64; 2],
    /// The most that they take a bend with, in m/s².
    pub(crate) lateral_acceleration: f64,
    /// IDM's greatest acceleration, in m/s².
    pub(crate) acceleration: f64,
    /// IDM's comfortable deceleration, in m/s².
    pub(crate) deceleration: f64,
    /// IDM's time gap, in s.
    pub(crate) headway: f64,
    /// IDM's gap at rest, between bumpers, in m.
    pub(crate) gap: f64,
    /// MOBIL's weight on what a lane change does to others.
    pub(crate) politeness: f64,
    /// MOBIL's least gain for a lane change, in m/s².
    pub(crate) threshold: f64,
    /// The most that a lane change may make another driver brake, in m/s².
    pub(crate) safe_deceleration: f64,
    /// How long a light is green, how long yellow, and how long all are red after that, in s.
    pub(crate) lights: [f64; 3],
}

impl Default for TrafficConfig {
    fn default() -> Self {
        Self {
            cars: 0,
            pedestrians: 0,
            radius: 100.0,
            size: [4.5, 1.8, 1.45],
            speed: [0.75, 1.0],
            lateral_acceleration: 2.5,
            acceleration: 2.0,
            deceleration: 2.5,
            headway: 1.3,
            gap: 2.0,
            politeness: 0.3,
            threshold: 0.2,
            safe_deceleration: 2.0,
            lights: [10.0, 3.0, 1.0],
        }
    }
}

/// The rule-based driver, which is a car's expert. It steers by pure pursuit, and keeps to the rules of traffic.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DriverConfig {
    /// It aims at the route this far beyond its rear axle, in wheelbases.
    pub(crate) look_ahead: f64,
    /// It looks further by what it covers in this time, in s.
    pub(crate) look_ahead_time: f64,
    /// The most that it takes a bend with, in m/s².
    pub(crate) lateral_acceleration: f64,
    /// How it gathers speed on a straight road, in m/s².
    pub(crate) acceleration: f64,
    /// How it brakes for a bend or a lower limit, in m/s².
    pub(crate) deceleration: f64,
}

impl Default for DriverConfig {
    fn default() -> Self {
        Self {
            look_ahead: 1.2,
            look_ahead_time: 0.35,
            lateral_acceleration: 2.5,
            acceleration: 2.5,
            deceleration: 2.0,
        }
    }
}

/// What the quantities of a car's surroundings hold.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PerceptionConfig {
    /// How many cars and pedestrians `agents.nearest` lists.
    pub(crate) agents: usize,
    /// How many points of the road's edge `road.points` lists.
    pub(crate) road_points: usize,
    /// Neither lists what is further away than this, in m.
    pub(crate) range: f64,
    /// The distances along the route at which `route.points` and its like are, in m, in rising order.
    pub(crate) route: Vec<f64>,
}

impl Default for PerceptionConfig {
    fn default() -> Self {
        Self { agents: 8, road_points: 0, range: 50.0, route: vec![3.0, 6.0, 10.0, 15.0, 22.0, 32.0, 45.0] }
    }
}

/// The image `raster`: the ground around a car from above, with its heading up.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RasterConfig {
    /// Its width, which is a multiple of 4, and its height, in pixels.
    pub(crate) resolution: [usize; 2],
    /// The side of a pixel, in m.
    pub(crate) pixel: f64,
    /// From the car back to the bottom edge, in m.
    pub(crate) behind: f64,
    /// A pixel has a byte for each.
    #[serde(default = "all_layers")]
    pub(crate) layers: Vec<Layer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layer {
    /// 255 wherever a car may be.
    Road,
    /// 255 on the route, within junctions only.
    Route,
    /// 255 on solid lines, and 127 on broken ones.
    Markings,
    /// Other cars, from 127 at rest to 255 at 20 m/s.
    Vehicles,
    /// Pedestrians, from 127 at rest to 255 at 2 m/s.
    Pedestrians,
    /// The line of the route's next light: 80 if that is green, 171 if yellow and 255 if red.
    Lights,
    /// 255 on the line of its next stop sign, until the car has stopped there.
    StopSigns,
    /// 255 on road that is no lane.
    Shoulder,
}

impl RasterConfig {
    /// No pixel is further from the car, in m.
    pub(crate) fn reach(&self) -> f64 {
        let [width, height] = self.resolution.map(|pixels| pixels as f64 * self.pixel);
        self.behind.max(height - self.behind).hypot(0.5 * width)
    }
}

fn all_layers() -> Vec<Layer> {
    use Layer::*;
    vec![Road, Route, Markings, Vehicles, Pedestrians, Lights, StopSigns, Shoulder]
}

/// All the tables of a driving scenario.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "the scenario reference shows the text of each table's own type")]
pub struct Config {
    pub robot: CarConfig,
    #[serde(default)]
    pub simulation: SimulationConfig,
    #[serde(default)]
    pub action: ActionConfig,
    #[serde(default)]
    pub start: StartConfig,
    pub map: MapConfig,
    pub route: RouteConfig,
    #[serde(default)]
    pub traffic: TrafficConfig,
    #[serde(default)]
    pub driver: DriverConfig,
    #[serde(default)]
    pub perception: PerceptionConfig,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "RasterConfig")]
    pub raster: Option<RasterConfig>,
}
