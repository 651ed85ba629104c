//! The quadrotor and its quantities.

use std::sync::Arc;

use rollcage_contract::settings::Invalid;
use rollcage_contract::{Action, Contract};
use rollcage_kernels::{Context, Device, Layout, Real, Reals, Stage, TableLayout, Trace, Vec3};
use rollcage_render::{Frame, World};
use rollcage_sim::articulated::Carry;
use rollcage_sim::quadrotor::{ActionConfig, Quadrotor, QuadrotorConfig, Sensor, StartConfig};
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::Pose;
use rollcage_sim::{Clock, Simulation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Order, OrderKind, Robot, drone, mount_on_base};
use crate::command::CommandConfig;
use crate::quantity::Quantities;
use crate::scope::Vocabulary;
use crate::swarm::Swarm;
use crate::{Quantity, Scope, TaskConfig, Value};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct QuadrotorTables {
    robot: QuadrotorConfig,
    #[serde(default)]
    simulation: Simulation,
    #[serde(default)]
    action: ActionConfig,
    #[serde(default)]
    start: StartConfig,
}

impl QuadrotorTables {
    pub(super) fn build(
        &self,
        config: &TaskConfig,
        clock: Clock,
        (state, settings): (&mut Layout, &mut TableLayout),
    ) -> Result<Box<dyn Robot>, Invalid> {
        let robot =
            Quadrotor::new(&self.robot, &self.action, &self.simulation, &config.randomize, clock, state)?;
        self.start.check()?;
        let start = self.start.clone();
        let lowest = config
            .commands
            .values()
            .map(CommandConfig::lowest)
            .fold(start.position[2] - start.position_range[2], f64::min);
        let ground = if lowest > 0.0 || config.swarm.is_some() { 0.0 } else { lowest - 1.0 };
        let apart = [
            ("start.position", start.position != [0.0; 3]),
            ("start.position_range", start.position_range != [0.0; 3]),
            ("cameras", !config.cameras.is_empty()),
            ("lidars", !config.lidars.is_empty()),
            ("height_scans", !config.height_scans.is_empty()),
            ("obstacles", !config.obstacles.is_empty()),
            ("gates", config.gates.is_some()),
        ];
        if let Some((key, _)) = apart.iter().find(|(_, is_given)| *is_given && config.swarm.is_some()) {
            return Err(Invalid::new(key, "cannot be combined with `swarm`"));
        }
        let swarm = config.swarm.as_ref().map(|swarm| Swarm::new(swarm, &robot, clock, (state, settings)));
        let swarm = swarm.transpose().map_err(|fault| fault.within("swarm"))?;
        Ok(Box::new(InFlight { robot, swarm, start, clock, rate: self.simulation.control_rate, ground }))
    }
}

struct InFlight {
    robot: Quadrotor,
    swarm: Option<Swarm>,
    start: StartConfig,
    clock: Clock,
    rate: f64,
    /// The height at which the ground is drawn, in m: zero, unless a start or a goal can be as low as that.
    ground: f64,
}

impl InFlight {
    /// Half the width of each output's range, and its middle.
    fn lines(&self) -> impl Iterator<Item = [f64; 2]> {
        let Action { low, high, .. } = self.action();
        low.into_iter().zip(high).map(|(low, high)| [0.5 * (high - low), 0.5 * (high + low)])
    }
}

impl Robot for InFlight {
    fn pace(&self) -> (f64, usize) {
        (self.rate, self.robot.substeps())
    }

    fn action(&self) -> Action {
        self.robot.action()
    }

    fn name_quantities(&self, vocabulary: &mut Vocabulary) {
        vocabulary.quantities.extend(quantities(&self.robot));
        self.swarm.iter().for_each(|swarm| swarm.add_quantities(&mut vocabulary.quantities));
    }

    fn moving_parts(&self) -> Vec<(&'static str, Reals)> {
        let state = self.robot.state;
        vec![
            ("base.position", state.position),
            ("base.orientation", state.orientation),
            ("base.velocity", state.velocity),
            ("base.angular_velocity", state.angular_velocity),
            ("rotors.speed", state.rotor_speeds),
        ]
    }

    fn circumstances(&self) -> Vec<(String, Reals)> {
        let parameters = self.robot.parameters.all().into_iter();
        parameters
            .filter_map(|parameter| Some((format!("robot.{}", parameter.name()), parameter.field()?)))
            .collect()
    }

    fn start_strength(&self) -> Option<&str> {
        self.start.strength.as_deref()
    }

    fn warnings(&self) -> Vec<String> {
        self.robot.warnings().to_vec()
    }

    fn reset(&self, k: &Context<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) -> Vec<f64> {
        for parameter in self.robot.parameters.all() {
            parameter.draw(k, self.clock.stream(k), strength(&format!("randomize.{}", parameter.name())));
        }
        let action = self.robot.reset(k, &self.start, strength("start"));
        self.swarm.iter().for_each(|swarm| swarm.reset(k));
        action
    }

    fn command(&self, k: &Context<Trace>, action: &[Real<Trace>], _carry: Option<Carry>) {
        self.robot.command(k, action);
    }

    fn orders(&self) -> Vec<Order> {
        let action = self.action();
        let kind = if action.units[0] == "N" { OrderKind::Rates } else { OrderKind::Rotor };
        (0..action.names.len()).map(|at| Order::of_value(&action, at, kind)).collect()
    }

    fn translate(&self, _: &Context<Trace>, action: &[Real<Trace>], _: Option<Carry>) -> Vec<Real<Trace>> {
        action.iter().zip(self.lines()).map(|(value, [half, middle])| value.mul_add(half, middle)).collect()
    }

    fn obey(&self, k: &Context<Trace>, orders: &[Real<Trace>]) {
        let action = orders.iter().zip(self.lines()).map(|(order, [half, middle])| (*order - middle) / half);
        self.robot.command(k, &action.map(|value| value.clamp(-1.0, 1.0)).collect::<Vec<_>>());
    }

    fn quadrotor(&self) -> Option<&Quadrotor> {
        Some(&self.robot)
    }

    fn swarm(&self) -> Option<&Swarm> {
        self.swarm.as_ref()
    }

    fn describe(&self, contract: &mut Contract) {
        contract.agents = self.swarm.as_ref().map_or(1, Swarm::count);
    }

    fn stage(&self, _: &Device) -> Stage {
        self.robot.stage()
    }

    fn scenery(&self) -> Result<Scenery, Invalid> {
        let mut scenery = drone::scenery(&self.robot.parameters, self.start.position, self.ground);
        self.swarm.iter().for_each(|swarm| swarm.draw(&mut scenery));
        Ok(scenery)
    }

    fn pose(&self, scope: &Scope<'_>, _: &Scenery, world: &mut World) {
        let (k, state) = (scope.context(), self.robot.state);
        world.frames[drone::FRAME] =
            Frame { position: k.get_vec3(state.position), rotation: k.get_quat(state.orientation) };
        self.swarm.iter().for_each(|swarm| swarm.pose(k, world));
    }

    fn mount(&self, name: &str) -> Result<(usize, Pose), Invalid> {
        mount_on_base(name, drone::FRAME)
    }

    fn owns(&self, frame: usize) -> bool {
        frame == drone::FRAME
    }
}

fn quantities(robot: &Quadrotor) -> Quantities {
    let (state, shared) = (robot.state, Arc::new(robot.clone()));
    let in_body = move |k: &Context<Trace>, vector: Vec3<Trace>| -> Value {
        (k.get_quat(state.orientation).to_matrix().transpose() * vector).into()
    };
    let air = Arc::clone(&shared);
    let truths = [
        ("base.position", Quantity::stored("The centre of mass.", "m", state.position).in_frame("world")),
        ("base.orientation", Quantity::stored("From body to world: w, x, y, z.", "1", state.orientation)),
        (
            "base.rotation",
            Quantity::new("The same as a matrix, row by row.", "1", move |k| {
                k.get_quat(state.orientation).to_matrix().rows.into_iter().flat_map(Vec3::to_array).collect()
            }),
        ),
        (
            "base.velocity",
            Quantity::stored("Of the centre of mass.", "m/s", state.velocity).in_frame("world"),
        ),
        (
            "base.body_velocity",
            Quantity::new("Of the centre of mass.", "m/s", move |k| in_body(k, k.get_vec3(state.velocity)))
                .in_frame("body"),
        ),
        (
            "base.angular_velocity",
            Quantity::stored("The body rates.", "rad/s", state.angular_velocity).in_frame("body"),
        ),
        (
            "base.down",
            Quantity::new("The direction of gravity.", "1", move |k| in_body(k, Vec3::new(0.0, 0.0, -1.0)))
                .in_frame("body"),
        ),
        ("rotors.speed", Quantity::stored("Each rotor's speed.", "rad/s", state.rotor_speeds)),
        (
            "air.velocity",
            Quantity::new("The wind, gusts included.", "m/s", move |k| air.wind(k).into()).in_frame("world"),
        ),
    ];
    let mut quantities: Quantities =
        truths.into_iter().map(|(name, truth)| (name.to_owned(), truth.privileged())).collect();

    for (name, sensor, meaning, unit, frame) in [
        (
            "position",
            Sensor::Position,
            "The estimated position: `base.position` with jumps and noise.",
            "m",
            Some("world"),
        ),
        (
            "rotation",
            Sensor::Rotation,
            "The estimated rotation from body to world, row by row: `base.rotation` with bias and noise.",
            "1",
            None,
        ),
        (
            "velocity",
            Sensor::Velocity,
            "The estimated velocity: `base.velocity` with noise.",
            "m/s",
            Some("world"),
        ),
        (
            "gyro",
            Sensor::Gyro,
            "The body rates: `base.angular_velocity` with bias and noise.",
            "rad/s",
            Some("body"),
        ),
        (
            "accelerometer",
            Sensor::Accelerometer,
            "Specific force, with bias and noise.",
            "m/s²",
            Some("body"),
        ),
    ] {
        let robot = Arc::clone(&shared);
        let quantity = Quantity::new(meaning, unit, move |k| robot.sense(k, sensor).into_iter().collect());
        quantities.insert(format!("sensor.{name}"), Quantity { frame, ..quantity });
    }

    for parameter in robot.parameters.all() {
        let (name, unit) = (format!("robot.{}", parameter.name()), parameter.unit());
        let parameter = parameter.clone();
        let quantity = Quantity::new("This world's value of the parameter.", unit, move |k| {
            (0..parameter.nominal().len()).map(|component| parameter.get(k, component)).collect()
        });
        quantities.insert(name, quantity.privileged());
    }
    quantities
}
