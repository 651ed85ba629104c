//! Built-in terms for legs. All but the last need a table `feet`.

use rollcage_contract::settings::{Bound, Invalid};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Scope, Term, Value};

fn of_feet(world: &Scope<'_>, expression: &str) -> Result<Value, Invalid> {
    if world.lookup("feet.contact")?.is_none() {
        return Err(Invalid::new("term", "needs a table `feet`"));
    }
    world.get(expression)
}

/// Over the feet that have just landed: the sum of their time in the air, less a time that is expected.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AirTime {
    /// The time of a swing that earns nothing, in s.
    least: f64,
}

impl Term for AirTime {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::NonNegative.check("params.least", self.least)?;
        of_feet(world, &format!("sum((feet.swing_time > 0) * (feet.swing_time - {:e}))", self.least))
    }
}

/// Over the feet that have just landed: the sum of (the swing's greatest height / `height` − 1)².
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SwingHeight {
    /// The height that a swing should reach, in m.
    height: f64,
}

impl Term for SwingHeight {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::Positive.check("params.height", self.height)?;
        of_feet(world, &format!("sum((feet.swing_time > 0) * (feet.swing_height / {:e} - 1)^2)", self.height))
    }
}

/// Over the feet: the sum of each one's distance from a height, times the root of its level speed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FootClearance {
    /// The height at which a foot should move, in m.
    height: f64,
}

impl Term for FootClearance {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::Positive.check("params.height", self.height)?;
        of_feet(world, &format!("sum(abs(feet.height - {:e}) * sqrt(feet.speed))", self.height))
    }
}

/// Over the feet that are in contact: the sum of the squares of their level speeds.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FootSlip {}

impl Term for FootSlip {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        of_feet(world, "sum(feet.contact * feet.speed^2)")
    }
}

/// Over the joints: the sum of how far each is outside the middle of its range.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JointLimits {
    /// The share of the range that is free, such as 0.9.
    share: f64,
}

impl Term for JointLimits {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::Between(0.0, 1.0).check("params.share", self.share)?;
        let offset = "joints.position - (joints.upper_limit + joints.lower_limit) / 2";
        let free = format!("{:e} * (joints.upper_limit - joints.lower_limit)", 0.5 * self.share);
        world.get(&format!("sum(max(abs({offset}) - {free}, 0))"))
    }
}
