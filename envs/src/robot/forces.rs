//! What a scenario does to bodies from outside: forces, pushes and mocap targets.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Quat, Real, Reals, Trace, Vec3, purpose};
use rollcage_sim::articulated::{Articulated, Composed};
use rollcage_sim::rigid::Push;
use rollcage_sim::{Clock, Names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::whole_steps;
use crate::quantity::{Quantities, read_rows};
use crate::term::{Formula, wrong_size};
use crate::{Quantity, Scope};

/// A field of the state, and what is to be stored in it.
type Assignment = (Reals, Vec<Real<Trace>>);

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct ForceConfig {
    /// The body at whose centre of mass it acts, if not the base.
    body: Option<String>,
    /// The frame of its vectors.
    frame: ForceFrame,
    /// Three numbers, or an expression that is worked out before each step, in N.
    force: Option<Entries>,
    /// The same for a torque, in N·m.
    torque: Option<Entries>,
    /// The half-width of a push's uniform force on each axis, in N.
    force_range: [f64; 3],
    /// The half-width of a push's uniform torque, in N·m.
    torque_range: [f64; 3],
    /// The time from one push to the next, in s, with a random phase. Without it one push lasts the episode.
    interval: Option<f64>,
    /// How long each push lasts, in s. It is the whole interval if not given.
    duration: Option<f64>,
    /// An expression, such as a curriculum, that scales the pushes.
    strength: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ForceFrame {
    /// The world's.
    #[default]
    World,
    /// The body's own, which turns with it.
    Body,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected an array of numbers, or an expression in quotes")]
enum Entries {
    Numbers(Vec<f64>),
    Expression(String),
}

impl Entries {
    /// The formula of the setting `key`, if that is given. It is to be a vector of `size`.
    fn formula(entries: Option<&Self>, key: &str, size: usize) -> Result<Option<Formula>, Invalid> {
        let text = match entries {
            None => return Ok(None),
            Some(Self::Expression(text)) => text.clone(),
            Some(Self::Numbers(numbers)) if numbers.len() != size => {
                return Err(wrong_size(key, size, numbers.len()));
            }
            Some(Self::Numbers(numbers)) => {
                Bound::Any.check_all(key, numbers).map(|()| format!("{numbers:?}"))?
            }
        };
        Formula::expression(key, &text).map(Some)
    }
}

impl ForceConfig {
    pub(super) fn push(&self, scene: &Composed) -> Result<Push, Invalid> {
        let model = &scene.model;
        let named = self
            .body
            .as_ref()
            .map(|name| Names::bodies(model).one(name).map_err(|fault| fault.within("body")));
        let body = named.unwrap_or(Ok(scene.base))?;
        if model.weld(body) == 0 {
            let message = format!("would do nothing, since no force moves `{}`", model.bodies[body].name);
            return Err(Invalid::new(if self.body.is_some() { "body" } else { "" }, message));
        }
        Ok(Push { body, in_body_frame: self.frame == ForceFrame::Body })
    }

    /// The control steps from one push to the next, and those that each lasts.
    fn schedule(&self, rate: f64) -> Result<Option<[f64; 2]>, Invalid> {
        Bound::NonNegative.check_all("force_range", &self.force_range)?;
        Bound::NonNegative.check_all("torque_range", &self.torque_range)?;
        if self.force_range == [0.0; 3] && self.torque_range == [0.0; 3] {
            let idle = [
                ("interval", self.interval.is_some()),
                ("duration", self.duration.is_some()),
                ("strength", self.strength.is_some()),
                ("", self.force.is_none() && self.torque.is_none()),
            ];
            if let Some((key, _)) = idle.into_iter().find(|(_, idle)| *idle) {
                return Err(Invalid::new(key, "would do nothing without `force_range` or `torque_range`"));
            }
        }
        let Some(interval) = self.interval else {
            return self.duration.map_or(Ok(None), |_| Err(Invalid::new("duration", "needs an `interval`")));
        };
        let every = whole_steps("interval", interval, rate)?;
        let lasts = self.duration.map_or(Ok(every), |duration| whole_steps("duration", duration, rate))?;
        if lasts > every {
            return Err(Invalid::new("duration", "is longer than the `interval`"));
        }
        Ok(Some([every as f64, lasts as f64]))
    }
}

pub(super) struct Force {
    key: String,
    /// The force, then the torque.
    field: Reals,
    steady: [Option<Formula>; 2],
    ranges: Vec<f64>,
    schedule: Option<[f64; 2]>,
    strength: Option<Formula>,
    frame: &'static str,
    clock: Clock,
}

impl Force {
    pub(super) fn new(
        name: &str,
        config: &ForceConfig,
        field: Reals,
        rate: f64,
        clock: Clock,
    ) -> Result<Self, Invalid> {
        let key = format!("forces.{name}");
        let steady = |what: &str, entries: &Option<Entries>| {
            Entries::formula(entries.as_ref(), &format!("{key}.{what}"), 3)
        };
        Ok(Self {
            field,
            steady: [steady("force", &config.force)?, steady("torque", &config.torque)?],
            ranges: [config.force_range, config.torque_range].concat(),
            schedule: config.schedule(rate).map_err(|fault| fault.within(&key))?,
            strength: config
                .strength
                .as_ref()
                .map(|text| Formula::expression(&format!("{key}.strength"), text))
                .transpose()?,
            frame: if config.frame == ForceFrame::Body { "body" } else { "world" },
            clock,
            key,
        })
    }

    pub(super) fn fields(&self) -> [(String, Reals); 2] {
        [("force", 0), ("torque", 3)]
            .map(|(what, first)| (format!("{}.{what}", self.key), self.field.slice(first, 3)))
    }

    pub(super) fn add_quantities(&self, quantities: &mut Quantities) {
        for ((name, field), unit) in self.fields().into_iter().zip(["N", "N·m"]) {
            let quantity = Quantity::stored("What was applied during the last step.", unit, field);
            quantities.insert(name, quantity.in_frame(self.frame).privileged());
        }
    }

    /// What acts during the next step.
    pub(super) fn values(&self, scope: &Scope<'_>) -> Result<Assignment, Invalid> {
        let (k, mut values) = (scope.context(), Vec::new());
        for steady in &self.steady {
            values
                .extend(steady.as_ref().map_or(Ok(vec![0.0.into(); 3]), |formula| formula.vector(scope, 3))?);
        }
        let stream = self.clock.stream(k);
        let mut factor = self.strength.as_ref().map_or(Ok(1.0.into()), |strength| strength.number(scope))?;
        let mut number = Real::from(0.0);
        if let Some([every, lasts]) = self.schedule {
            // The middle of a step is never near the edge of an interval, whatever the rounding.
            let phase = (stream.uniform(0, purpose(&format!("{}.phase", self.key)), 0) * every).floor();
            let middle = self.clock.steps(k).to_real() + phase + 0.5;
            number = (middle * (1.0 / every)).floor();
            factor = number.mul_add(-every, middle).lt(lasts).select(factor, 0.0);
        }
        for (row, range) in self.ranges.iter().enumerate().filter(|(_, range)| **range > 0.0) {
            values[row] +=
                stream.uniform(number.to_int(), purpose(&self.key), row).mul_add(2.0, -1.0) * *range * factor;
        }
        Ok((self.field, values))
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct MocapConfig {
    /// Three numbers or an expression, in the world frame, in m.
    position: Option<Entries>,
    /// Four numbers or an expression: w, x, y, z.
    orientation: Option<Entries>,
}

pub(super) struct Mocap {
    key: String,
    /// The position, then the quaternion.
    field: Reals,
    position: Option<Formula>,
    orientation: Option<Formula>,
}

impl Mocap {
    pub(super) fn new(name: &str, config: &MocapConfig, robot: &Articulated) -> Result<Self, Invalid> {
        let (key, model) = (format!("mocap.{name}"), &robot.scene.model);
        let numbers = model.bodies.iter().filter_map(|body| Some((body.mocap?, body.name.as_str())));
        let number = Names::new("mocap body", numbers).one(name).map_err(|fault| fault.within(&key))?;
        if config.position.is_none() && config.orientation.is_none() {
            return Err(Invalid::new(&key, "would do nothing without `position` or `orientation`"));
        }
        Ok(Self {
            field: robot.physics.state().mocap.slice(7 * number, 7),
            position: Entries::formula(config.position.as_ref(), &format!("{key}.position"), 3)?,
            orientation: Entries::formula(config.orientation.as_ref(), &format!("{key}.orientation"), 4)?,
            key,
        })
    }

    pub(super) fn values(&self, scope: &Scope<'_>) -> Result<Assignment, Invalid> {
        let mut values: Vec<_> = read_rows(scope.context(), self.field).collect();
        if let Some(position) = &self.position {
            values[..3].copy_from_slice(&position.vector(scope, 3)?);
        }
        if let Some(orientation) = &self.orientation {
            let given = orientation.vector(scope, 4)?;
            if given.iter().all(|entry| entry.constant() == Some(0.0)) {
                let key = format!("{}.orientation", self.key);
                return Err(Invalid::new(&key, "has no length").help("[1, 0, 0, 0] is no turn"));
            }
            let turn = Quat { w: given[0], v: Vec3::from_fn(|axis| given[1 + axis]) };
            values[3..].copy_from_slice(&turn.normalize().to_array());
        }
        Ok((self.field, values))
    }
}
