//! A control step of the car's physics, and of its place on its route.

use std::f64::consts::TAU;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Layout, Real, Reals, Stage, Stream, Trace};
use rollcage_sim::{Randomization, Variable};

use super::Car;
use super::state::{Source, store};
use crate::bicycle::{Bicycle, Motion};
use crate::config::{CarConfig, Model};
use crate::plane::{Flat, Number, Recorder};

/// The place on the route moves at most this many times as far as the car, as on the inside of a bend.
const SHORTCUT: f64 = 3.0;

/// The keys of `robot` that can be randomised: each one's name, unit and values, and what draws them.
pub(super) struct Parameters(pub(super) Vec<(&'static str, &'static str, Vec<f64>, Option<Variable>)>);

impl Parameters {
    pub(super) fn new(
        robot: &CarConfig,
        randomize: &IndexMap<String, Randomization>,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let mut all = vec![
            ("max_steering_rate", "rad/s", vec![robot.max_steering_rate], None),
            ("max_acceleration", "m/s²", vec![robot.max_acceleration], None),
            ("mass", "kg", vec![robot.mass], None),
            ("inertia", "kg·m²", vec![robot.inertia], None),
            ("friction", "1", vec![robot.friction], None),
            ("cornering_stiffness", "1/rad", robot.cornering_stiffness.to_vec(), None),
        ];
        for (name, how) in randomize {
            let key = format!("randomize.{name}");
            let Some(at) = all.iter().position(|parameter| parameter.0 == name) else {
                return Err(Invalid::unknown(
                    &key,
                    "parameter",
                    name,
                    all.iter().map(|parameter| parameter.0),
                ));
            };
            if at >= 2 && robot.model == Model::Kinematic {
                return Err(Invalid::new(&key, "would do nothing for a kinematic car")
                    .help("set `robot.model = \"dynamic\"`"));
            }
            if let Some(other) =
                how.parameter.as_ref().map(|_| "parameter").or(how.names.as_ref().map(|_| "names"))
            {
                return Err(Invalid::new(other, "would do nothing for a car").within(&key));
            }
            let variable = Variable::new(&key, how, (&all[at].2, Bound::Positive), state);
            all[at].3 = Some(variable.map_err(|fault| fault.within(&key))?);
        }
        Ok(Self(all))
    }

    pub(super) fn get(&self, k: &Recorder, number: usize) -> Vec<Number> {
        let (_, _, nominal, variable) = &self.0[number];
        let value =
            |row: usize| variable.as_ref().map_or(nominal[row].into(), |variable| k.get(variable.field, row));
        (0..nominal.len()).map(value).collect()
    }
}

impl Car {
    /// Draws an episode's parameters. `strength` gives that of a table, by its key.
    pub fn draw(&self, k: &Context<Trace>, stream: Stream<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) {
        for variable in self.parameters.0.iter().filter_map(|parameter| parameter.3.as_ref()) {
            variable.draw(k, stream, strength(&variable.key));
        }
    }

    /// The fields of the parameters that are drawn, by the names of their quantities.
    pub fn drawn(&self) -> Vec<(String, Reals)> {
        let all = self.parameters.0.iter();
        all.filter_map(|(name, _, _, variable)| Some((format!("robot.{name}"), variable.as_ref()?.field)))
            .collect()
    }

    fn bicycle(&self, k: &Recorder) -> Bicycle<Trace> {
        let CarConfig { model, axles, mass_height, max_speed, switching_speed, .. } = self.roads.config.robot;
        let [max_steering_rate, max_acceleration, mass, inertia, friction] =
            std::array::from_fn(|number| self.parameters.get(k, number)[0]);
        let stiffness = [0, 1].map(|axle| self.parameters.get(k, 5)[axle]);
        Bicycle {
            model,
            axles,
            mass_height,
            max_speed,
            switching_speed,
            mass,
            inertia,
            friction,
            stiffness,
            max_steering_rate,
            max_acceleration,
        }
    }

    /// The stage that takes one control step.
    pub fn stage(&self) -> Stage {
        Stage::recorded("car: move", |k| {
            k.when(!self.is_done(k), || {
                let moved = self.roll(k);
                self.follow_route(k, moved);
            });
        })
    }

    /// Integrates the motion, and gives how far the car has gone.
    fn roll(&self, k: &Recorder) -> Number {
        let (state, bicycle, controls) = (&self.state, self.bicycle(k), k.flat(self.state.controls));
        let fields = [state.heading, state.speed, state.steering, state.yaw_rate, state.slip];
        // The step starts from zero, so that no rounding of a large position adds up.
        let before = Motion::from_fn(|row| if row < 2 { 0.0.into() } else { k.get(fields[row - 2], 0) });
        let cells = before.values().map(|value| k.cell(value));
        k.repeat(self.substeps, |_| {
            let now = Motion::from_fn(|row| cells[row].get());
            let next = bicycle.step(now, [controls.x, controls.y], self.dt / self.substeps as f64);
            cells.iter().zip(next.values()).for_each(|(cell, value)| cell.set(value));
        });
        let mut after = Motion::from_fn(|row| cells[row].get());

        let velocity = |motion: Motion<Trace>| Flat::heading(motion.yaw + motion.slip) * motion.speed;
        let change =
            (velocity(after) - velocity(before)).seen_along(Flat::heading((before.yaw + after.yaw) * 0.5));
        store(k, state.acceleration, 0, (change * (1.0 / self.dt)).values());
        after.yaw -= (after.yaw * (1.0 / TAU)).round() * TAU;
        fields.into_iter().zip(&after.values()[2..]).for_each(|(field, value)| k.set(field, 0, *value));
        let moved = Flat::new(after.x, after.y);
        store(k, state.position, 0, (k.flat(state.position) + moved).values());
        moved.length()
    }

    fn follow_route(&self, k: &Recorder, moved: Number) {
        let (state, way) = (&self.state, self.state.way(k));
        let spot = self.chart.spot(k, way);
        let step = (k.flat(state.position) - spot.place).dot(spot.ahead).clamp(0.0, moved * SHORTCUT);
        let (way, covered) = (self.chart.advance(k, way, step), k.get(state.covered, 0));
        let now = (covered + step).min(k.get(state.route_length, 0));
        state.set_way(k, way);
        k.set(state.position, 2, self.chart.spot(k, way).height);
        k.set(state.progress, 0, now - covered);
        k.set(state.covered, 0, now);
    }
}
