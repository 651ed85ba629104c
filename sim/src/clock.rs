//! Time: how it is stepped, and where each world is in its episode.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Int, Ints, Lanes, Layout, Stream, kernel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How time is stepped.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Simulation {
    /// Actions a second, in Hz.
    pub control_rate: f64,
    /// Physics steps a second, in Hz: a whole multiple of `control_rate`, and the same if not given.
    pub physics_rate: Option<f64>,
    /// How a physics step is taken.
    pub integrator: Integrator,
}

/// A way to take one physics step.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Integrator {
    /// The classical fourth-order Runge–Kutta method.
    Rk4,
    /// Semi-implicit Euler: velocities first, then positions from the new velocities.
    Euler,
}

impl Default for Simulation {
    fn default() -> Self {
        Self { control_rate: 100.0, physics_rate: None, integrator: Integrator::Rk4 }
    }
}

impl Simulation {
    /// Physics steps in a control step. A ratio that is not whole is refused, never rounded.
    pub fn substeps(&self) -> Result<usize, Invalid> {
        Bound::Between(0.001, 1e6).check("simulation.control_rate", self.control_rate)?;
        let ratio = self.physics_rate.map_or(1.0, |rate| rate / self.control_rate);
        if !(1.0..=10_000.0).contains(&ratio.round()) || (ratio - ratio.round()).abs() > 1e-6 {
            let message =
                format!("is {ratio} times `control_rate`, and must be a whole multiple, from 1 to 10000");
            return Err(Invalid::new("simulation.physics_rate", message));
        }
        Ok(ratio.round() as usize)
    }
}

/// Where a world is in its episode. Together these key every random draw of the episode.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    key: Ints,
    steps: Ints,
}

impl Clock {
    /// Adds the clock's fields to the state.
    pub fn new(state: &mut Layout) -> Self {
        Self { key: state.ints("episode.key", 2), steps: state.ints("episode.steps", 1) }
    }
}

#[kernel]
impl Clock {
    /// The episode's random stream.
    pub fn stream<L: Lanes>(&self, k: &Context<L>) -> Stream<L> {
        Stream { key: [k.get(self.key, 0), k.get(self.key, 1)] }
    }

    /// Control steps since the episode began.
    pub fn steps<L: Lanes>(&self, k: &Context<L>) -> Int<L> {
        k.get(self.steps, 0)
    }

    /// Counts a control step.
    pub fn tick<L: Lanes>(&self, k: &Context<L>) {
        k.set(self.steps, 0, self.steps(k) + 1);
    }

    /// Sets that count.
    pub fn set_steps<L: Lanes>(&self, k: &Context<L>, steps: Int<L>) {
        k.set(self.steps, 0, steps);
    }

    /// Begins an episode that draws from `stream`.
    pub fn restart<L: Lanes>(&self, k: &Context<L>, stream: Stream<L>) {
        k.set(self.key, 0, stream.key[0]);
        k.set(self.key, 1, stream.key[1]);
        k.set(self.steps, 0, 0);
    }
}
