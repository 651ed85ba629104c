//! CaRL's reward and ends, for a car.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Mask, Real, Trace};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Scope, Term, Value};

/// For a car: the percentage of its route that the step has covered, times a factor from 0 to 1 for each soft penalty.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct RouteCompletion {
    /// The soft penalties. All apply if this is not given.
    penalties: Option<Vec<Penalty>>,
    /// How long a near miss or a discomfort is penalised for, in s.
    memory: f64,
    /// How far above the limit the factor of `speeding` is 0, in m/s.
    speeding: f64,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Penalty {
    /// 0 in an opposing lane or in none, and else 1.
    OutsideLanes,
    /// 1 − `road.off_center`.
    OffCenter,
    /// It falls evenly from 1 at the speed limit.
    Speeding,
    /// 0.5 after a near miss.
    NearMiss,
    /// 1 − n/12, after n of the six limits of comfort were broken.
    Discomfort,
}

impl Default for RouteCompletion {
    fn default() -> Self {
        Self { penalties: None, memory: 50.0, speeding: 2.23 }
    }
}

impl Term for RouteCompletion {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::Between(0.0, 1000.0).check("params.memory", self.memory)?;
        Bound::Positive.check("params.speeding", self.speeding)?;
        let (memory, speeding) = (self.memory, self.speeding);
        let factors = [
            (Penalty::OutsideLanes, "road.in_lane".to_owned()),
            (Penalty::OffCenter, "1 - road.off_center".to_owned()),
            (Penalty::Speeding, format!("clip(1 - (car.speed - road.speed_limit) / {speeding:e}, 0, 1)")),
            (Penalty::NearMiss, format!("if(infractions.since_near_miss < {memory:e}, 0.5, 1)")),
            (
                Penalty::Discomfort,
                format!("1 - sum(if(infractions.since_discomfort < {memory:e}, 1, 0)) / 12"),
            ),
        ];
        let mut reward: Real<Trace> = world.get("100 * route.progress / route.length")?.number()?;
        for (penalty, factor) in factors {
            if self.penalties.as_ref().is_none_or(|penalties| penalties.contains(&penalty)) {
                reward *= world.get(&factor)?.number()?;
            }
        }
        Ok(reward.into())
    }
}

/// For a car: the condition that it has committed an infraction of one of some kinds.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Infraction {
    /// Those kinds.
    kinds: Vec<Kind>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// It has touched a car or a pedestrian.
    Collision,
    /// It has run a red light. Yellow is free.
    RedLight,
    /// It has run a stop sign.
    StopSign,
    /// Its centre and its four corners are all off the road.
    OffRoad,
    /// It is over 30 m from its route.
    OffRoute,
    /// It has stood for 90 s.
    Blocked,
}

impl Term for Infraction {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        if self.kinds.is_empty() {
            return Err(Invalid::new("params.kinds", "must name at least one kind"));
        }
        let condition = |kind: &Kind| match kind {
            Kind::Collision => "infractions.vehicles + infractions.pedestrians > 0",
            Kind::RedLight => "infractions.red_lights > 0",
            Kind::StopSign => "infractions.stop_signs > 0",
            Kind::OffRoad => "road.corners_off > 3 and not road.is_under",
            Kind::OffRoute => "route.distance > 30",
            Kind::Blocked => "car.standing > 90",
        };
        let either = |any: Mask<Trace>, text| Ok::<_, Invalid>(any | world.get(text)?.condition()?);
        Ok(self.kinds.iter().map(condition).try_fold(false.into(), either)?.into())
    }
}
