//! The built-in terms.

mod driving;
mod legged;

use std::f64::consts::PI;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Real, Trace};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Scope, Term, Terms, Value};

macro_rules! builtin {
    ($($name:literal => $type:ty,)*) => {
        pub(crate) fn add_all(terms: Terms) -> Terms {
            terms$(.with::<$type>($name))*
        }

        pub(crate) fn schemas() -> Vec<(&'static str, serde_json::Value)> {
            vec![$(($name, schemars::schema_for!($type).to_value())),*]
        }
    };
}

builtin! {
    "action_effort" => ActionEffort,
    "action_rate" => ActionRate,
    "tracking" => Tracking,
    "too_far" => TooFar,
    "tilted" => Tilted,
    "air_time" => legged::AirTime,
    "swing_height" => legged::SwingHeight,
    "foot_clearance" => legged::FootClearance,
    "foot_slip" => legged::FootSlip,
    "joint_limits" => legged::JointLimits,
    "route_completion" => driving::RouteCompletion,
    "infraction" => driving::Infraction,
}

fn squared_distance(world: &Scope<'_>, value: &str, target: &str) -> Result<Real<Trace>, Invalid> {
    world.get(value)?;
    world.get(target)?;
    world.get(&format!("sum((({value}) - ({target}))^2)"))?.number()
}

/// The sum of the squares of the action's distance from `neutral_action`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ActionEffort {}

impl Term for ActionEffort {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Ok(squared_distance(world, "action", "neutral_action")?.into())
    }
}

/// The sum of the squares of the action's change since the step before.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ActionRate {}

impl Term for ActionRate {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Ok(squared_distance(world, "action", "previous_action")?.into())
    }
}

/// exp(−(distance / width)²): 1 on the target, and falling to 0 away from it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tracking {
    /// An expression for what should follow the target.
    value: String,
    /// An expression for the target.
    target: String,
    /// The distance at which the term is 1/e.
    width: f64,
}

impl Term for Tracking {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::Positive.check("params.width", self.width)?;
        Ok((squared_distance(world, &self.value, &self.target)? * -self.width.powi(-2)).exp().into())
    }
}

/// The condition that a value is further from its target than a limit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TooFar {
    /// An expression for what should stay near the target.
    value: String,
    /// An expression for the target.
    target: String,
    /// The greatest distance that is allowed.
    limit: f64,
}

impl Term for TooFar {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::Positive.check("params.limit", self.limit)?;
        Ok(squared_distance(world, &self.value, &self.target)?.gt(self.limit.powi(2)).into())
    }
}

/// The condition that the body's z axis is further from the vertical than an angle.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tilted {
    /// The greatest tilt that is allowed, in rad.
    angle: f64,
}

impl Term for Tilted {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::Between(0.0, PI).check("params.angle", self.angle).map_err(Invalid::in_radians)?;
        Ok(world.get("-base.down.z")?.number()?.lt(self.angle.cos()).into())
    }
}
