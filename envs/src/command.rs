//! Goals: where the robot is asked to be.

use std::f64::consts::TAU;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Layout, Real, Reals, Trace, Vec3, purpose};
use rollcage_sim::Clock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::Quantities;
use crate::scope::Vocabulary;
use crate::{Quantity, TaskConfig};

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CommandConfig {
    /// Where the goal is, or the middle of its path, in the world frame, in m.
    position: [f64; 3],
    /// Each episode moves `position` by a uniform draw of this half-width on each axis, in m.
    position_range: [f64; 3],
    /// Makes the goal fly a level figure eight, starting from its middle.
    figure_eight: Option<FigureEight>,
    /// The radius of the ball at the goal, which is seen only where group 4 is, in m. It is 0.02 if not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    marker_radius: Option<f64>,
}

impl CommandConfig {
    /// The least height that the goal can have, in m.
    pub(crate) fn lowest(&self) -> f64 {
        self.position[2] - self.position_range[2]
    }

    /// Where its marker is drawn outside an episode, and its radius, in m.
    pub(crate) fn marker(&self) -> ([f64; 3], f64) {
        (self.position, self.marker_radius.unwrap_or(0.02))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FigureEight {
    /// The time of one lap, in s.
    period: f64,
    /// How far the path reaches along x, in m. Along y it reaches half as far.
    size: f64,
    /// The time over which the pace rises from rest, in s.
    #[serde(default)]
    ramp: f64,
}

#[derive(Clone)]
pub(crate) struct Command {
    name: String,
    config: CommandConfig,
    /// This episode's move of the middle. Empty if it never moves.
    pub(crate) shift: Reals,
    clock: Clock,
    dt: f64,
}

impl Command {
    fn new(
        name: &str,
        (config, is_movable): (&CommandConfig, bool),
        clock: Clock,
        dt: f64,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        Bound::Any.check_all("position", &config.position)?;
        Bound::NonNegative.check_all("position_range", &config.position_range)?;
        Bound::Positive.check_all("marker_radius", config.marker_radius.as_slice())?;
        if let Some(path) = config.figure_eight {
            Bound::Positive.check("figure_eight.period", path.period)?;
            Bound::Positive.check("figure_eight.size", path.size)?;
            Bound::NonNegative.check("figure_eight.ramp", path.ramp)?;
        }
        let moves = is_movable || config.position_range != [0.0; 3];
        let shift = state.reals(&format!("command.{name}"), if moves { 3 } else { 0 });
        Ok(Self { name: name.to_owned(), config: config.clone(), shift, clock, dt })
    }

    pub(crate) fn reset(&self, k: &Context<Trace>) {
        let purpose = purpose(&format!("command.{}", self.name));
        for axis in 0..self.shift.len() {
            let draw = self.clock.stream(k).uniform(0, purpose, axis);
            k.set(self.shift, axis, draw.mul_add(2.0, -1.0) * self.config.position_range[axis]);
        }
    }

    /// The values of [`shift`](Self::shift) that put the goal at these positions, if it can stand anywhere.
    pub(crate) fn shifts_to(&self, positions: &[f64]) -> Option<Vec<f64>> {
        let shifts =
            positions.iter().zip(self.config.position.iter().cycle()).map(|(at, middle)| at - middle);
        (!self.shift.is_empty() && self.config.figure_eight.is_none()).then(|| shifts.collect())
    }

    fn add_quantities(&self, quantities: &mut Quantities) {
        for (order, (name, unit)) in
            [("position", "m"), ("velocity", "m/s"), ("acceleration", "m/s²")].into_iter().enumerate()
        {
            let command = self.clone();
            let quantity =
                Quantity::new(&format!("The goal's {name}."), unit, move |k| command.motion(k)[order].into());
            quantities.insert(format!("{}.{name}", self.name), quantity.in_frame("world"));
        }
    }

    /// The position and its first two derivatives.
    fn motion(&self, k: &Context<Trace>) -> [Vec3<Trace>; 3] {
        let [x, y, z] = self.config.position;
        let middle =
            Vec3::new(x, y, z) + if self.shift.is_empty() { Vec3::zero() } else { k.get_vec3(self.shift) };
        let Some(FigureEight { period, size, ramp }) = self.config.figure_eight else {
            return [middle, Vec3::zero(), Vec3::zero()];
        };

        // The angle's rate rises evenly to a turn a period, and then stays there.
        let (time, full_pace) = (self.clock.steps(k).to_real() * self.dt, TAU / period);
        let (share, rising) = if ramp > 0.0 {
            ((time * (1.0 / ramp)).min(1.0), time.lt(ramp).select(full_pace / ramp, 0.0))
        } else {
            (Real::from(1.0), Real::from(0.0))
        };
        let (angle, pace) = (share * (time - share * (0.5 * ramp)) * full_pace, share * full_pace);

        // With φ = angle + π/2, the path (cos φ, ½ sin 2φ) is −(sin angle, sin angle · cos angle).
        let (sine, cosine) = angle.sin_cos();
        let point = Vec3::new(sine, sine * cosine, 0.0) * -size;
        let tangent = Vec3::new(cosine, cosine * cosine - sine * sine, 0.0) * -size;
        let bend = Vec3::new(sine, 4.0 * sine * cosine, 0.0) * size;
        [middle + point, tangent * pace, bend * pace.square() + tangent * rising]
    }
}

/// Checks the goals, and adds their state and their quantities.
pub(crate) fn add_commands(
    config: &TaskConfig,
    clock: Clock,
    dt: f64,
    vocabulary: &mut Vocabulary,
    state: &mut Layout,
) -> Result<Vec<Command>, Invalid> {
    let mut commands = Vec::new();
    for (name, command) in &config.commands {
        vocabulary.check_new_name("commands", name)?;
        let command = Command::new(name, (command, config.is_hands_on), clock, dt, state);
        let command = command.map_err(|fault| fault.within(&format!("commands.{name}")))?;
        command.add_quantities(&mut vocabulary.quantities);
        commands.push(command);
    }
    Ok(commands)
}
