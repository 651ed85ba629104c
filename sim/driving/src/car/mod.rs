//! A car that a policy drives.

mod comfort;
mod driver;
mod motion;
mod raster;
mod readings;
mod roads;
mod scenery;
mod seat;
mod state;
mod survey;

use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::Action;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Layout, Mask, Real, Reals, Result, Shared, Table, TableLayout, Trace};
use rollcage_sim::Randomization;

use self::comfort::Ride;
use self::motion::Parameters;
pub use self::readings::{Reading, Readout};
pub use self::roads::Roads;
pub use self::scenery::Placed;
use self::state::{Source, State, store};
use crate::chart::Chart;
use crate::config::Config;
use crate::plane::{Body, Flat};
use crate::street::{Entrants, Street};

/// The car of each column of a task, and the street of each of its worlds.
pub struct Car {
    /// What it was made from.
    pub roads: Roads,
    chart: Arc<Chart>,
    street: Street,
    state: State,
    parameters: Parameters,
    ride: Ride,
    /// A copy of the street's bodies, for sensors, whose kernels have no slot left for the street.
    mirror: Option<Reals>,
    /// How many worlds there are, and the raster's bitmap.
    worlds: Shared<i32>,
    paint: Option<Shared<i32>>,
    dt: f64,
    substeps: usize,
}

impl Car {
    /// Adds its fields to `state`, and the maps to `settings`. `is_sensed` says whether rays are cast in its steps.
    pub fn new(
        roads: &Roads,
        randomize: &IndexMap<String, Randomization>,
        is_sensed: bool,
        (state, settings): (&mut Layout, &mut TableLayout),
    ) -> std::result::Result<Self, Invalid> {
        let Config { robot, simulation, start, route, traffic, perception, .. } = &roads.config;
        let (chart, dt) = (
            Arc::new(Chart::new(Arc::clone(&roads.network), traffic.lights, settings)),
            1.0 / simulation.control_rate,
        );
        let entrants = Entrants {
            count: robot.count,
            half: [0.5 * robot.size[0], 0.5 * robot.size[1]],
            start: start.clone(),
            route: route.clone(),
            nearest: perception.agents,
            range: perception.range,
        };
        let street = Street::new(Arc::clone(&chart), traffic, Some(entrants), dt);
        Ok(Self {
            state: State::new(&roads.config, state),
            parameters: Parameters::new(robot, randomize, state)?,
            ride: Ride::new(robot.comfort, dt, state),
            mirror: is_sensed.then(|| state.reals("car.mirror", Body::SIZE * street.of.x.len())),
            worlds: settings.ints(1),
            paint: roads.paint.as_ref().map(|paint| settings.ints(paint.words.len())),
            substeps: roads.config.substeps()?,
            roads: roads.clone(),
            chart,
            street,
            dt,
        })
    }

    /// Writes its part of the settings of a task with this many worlds.
    pub fn fill(&self, settings: &mut Table, worlds: usize) -> Result<()> {
        if let Some((array, paint)) = self.paint.zip(self.roads.paint.as_ref()) {
            settings.write(array, &paint.words)?;
        }
        settings.write(self.worlds, &[worlds as i32])?;
        self.chart.fill(settings)
    }

    /// How many of them a world has.
    pub fn count(&self) -> usize {
        self.roads.config.robot.count
    }

    /// Actions a second, and the physics steps that each lasts.
    pub fn pace(&self) -> (f64, usize) {
        (self.roads.config.simulation.control_rate, self.substeps)
    }

    /// The layout of the streets' buffer.
    pub fn street_layout(&self) -> &Layout {
        &self.street.layout
    }

    /// What outputs of 1 ask for: a steering angle, an acceleration and a deceleration.
    pub fn reach(&self) -> [f64; 3] {
        let Config { robot, action, .. } = &self.roads.config;
        let [throttle, brake] =
            [action.throttle, action.brake].map(|most| most.unwrap_or(robot.max_acceleration));
        [action.steering.unwrap_or(robot.max_steering), throttle, brake]
    }

    /// What the policy commands.
    pub fn action(&self) -> Action {
        let (mut action, [steering, ..]) = (Action::default(), self.reach());
        action.chunk = self.roads.config.action.chunk.unwrap_or(1);
        action.push("steering", "rad", [-steering, steering], 0.0);
        action.push("pedal", "1", [-1.0, 1.0], 0.0);
        action
    }

    /// The steering angle and the acceleration for an action whose values are from −1 to 1.
    pub fn translate(&self, action: &[Real<Trace>]) -> [Real<Trace>; 2] {
        let ([steering, throttle, brake], pedal) = (self.reach(), action[1]);
        [action[0] * steering, pedal * pedal.gt(0.0).select(throttle, brake)]
    }

    /// Hands those over. It does no more than an action could ask for.
    pub fn obey(&self, k: &Context<Trace>, orders: &[Real<Trace>]) {
        let [steering, throttle, brake] = self.reach();
        store(
            k,
            self.state.controls,
            0,
            [orders[0].clamp(-steering, steering), orders[1].clamp(-brake, throttle)],
        );
    }

    /// The fields that physics advances, by the names of their quantities.
    pub fn moving_parts(&self) -> Vec<(&'static str, Reals)> {
        let state = &self.state;
        vec![
            ("base.position", state.position),
            ("car.heading", state.heading),
            ("car.speed", state.speed),
            ("car.steering", state.steering),
            ("car.yaw_rate", state.yaw_rate),
            ("car.slip", state.slip),
        ]
    }

    /// Whether its episode has ended, or it found no room to start. It then waits for its world's next episode.
    pub fn is_done(&self, k: &Context<Trace>) -> Mask<Trace> {
        k.is(self.state.done)
    }

    /// Notes that its episode has ended.
    pub fn finish(&self, k: &Context<Trace>) {
        k.set(self.state.done, 0, 1.0);
    }

    fn body(&self, from: &impl Source) -> Body {
        let (state, [length, width, _]) = (&self.state, self.roads.config.robot.size);
        Body {
            center: from.flat(state.position),
            height: from.real(state.position, 2),
            ahead: Flat::heading(from.real(state.heading, 0)),
            speed: from.real(state.speed, 0),
            half: Flat::new(0.5 * length, 0.5 * width),
        }
    }
}
