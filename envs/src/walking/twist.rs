//! The velocity that a robot is asked to move at.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Real, Reals, Trace, purpose};
use rollcage_sim::Clock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Quantity;
use crate::config::whole_steps;
use crate::quantity::Quantities;

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct TwistConfig {
    /// The least and the greatest forward speed, in m/s.
    forward: [f64; 2],
    /// The same to the left.
    left: [f64; 2],
    /// The same for the rate of turn, anticlockwise from above, in rad/s.
    turn: [f64; 2],
    /// A faster draw is slowed to this speed, in m/s.
    max_speed: Option<f64>,
    /// The time from one command to the next, in s, with a random phase. Without it one lasts the episode.
    interval: Option<f64>,
    /// The share of commands that are to stand still.
    still_share: f64,
}

#[derive(Clone)]
pub(super) struct Twist {
    config: TwistConfig,
    /// The control steps that a command lasts.
    period: Option<f64>,
    clock: Clock,
    /// See [`Walking::steered`](super::Walking::steered).
    pub(super) steered: Option<Reals>,
}

impl Twist {
    pub(super) fn new(config: &TwistConfig, clock: Clock, rate: f64) -> Result<Self, Invalid> {
        let ranges = [("forward", config.forward), ("left", config.left), ("turn", config.turn)];
        for (key, range) in ranges {
            Bound::Any.check_all(key, &range)?;
            if range[0] > range[1] {
                return Err(Invalid::new(key, format!("the range {range:?} runs from high to low")));
            }
        }
        Bound::Positive.check_all("max_speed", config.max_speed.as_slice())?;
        Bound::Between(0.0, 1.0).check("still_share", config.still_share)?;
        let period = config.interval.map(|interval| whole_steps("interval", interval, rate)).transpose()?;
        Ok(Self { config: config.clone(), period: period.map(|steps| steps as f64), clock, steered: None })
    }

    /// The greatest speed that can be asked for, in m/s.
    pub(super) fn top_speed(&self) -> f64 {
        let [forward, left] =
            [self.config.forward, self.config.left].map(|[low, high]| low.abs().max(high.abs()));
        forward.hypot(left).min(self.config.max_speed.unwrap_or(f64::MAX))
    }

    pub(super) fn add_quantities(&self, quantities: &mut Quantities) {
        let (moving, turning) = (self.clone(), self.clone());
        let linear = Quantity::new("The commanded speeds, forward and to the left.", "m/s", move |k| {
            moving.command(k)[..2].iter().copied().collect()
        });
        let angular =
            Quantity::new("The commanded rate of turn.", "rad/s", move |k| turning.command(k)[2].into());
        quantities.extend([
            ("twist.linear".to_owned(), linear.in_frame("body")),
            ("twist.angular".to_owned(), angular),
        ]);
    }

    fn command(&self, k: &Context<Trace>) -> [Real<Trace>; 3] {
        let (stream, config) = (self.clock.stream(k), &self.config);
        let number = self.period.map_or(0.into(), |period| {
            let phase = (stream.uniform(0, purpose("twist.phase"), 0) * period).floor();
            ((self.clock.steps(k).to_real() + phase + 0.5) * (1.0 / period)).to_int()
        });
        let draw = |at: usize| stream.uniform(number, purpose("twist"), at);
        let moves = draw(3).gt(config.still_share);
        let [forward, left, turn] = [(0, config.forward), (1, config.left), (2, config.turn)]
            .map(|(at, [low, high])| moves.select(draw(at).mul_add(high - low, low), 0.0));
        let speed = forward.mul_add(forward, left.square()).sqrt();
        let slowing = config.max_speed.map_or(1.0.into(), |most| most / speed.max(most));
        let drawn = [forward * slowing, left * slowing, turn];
        let Some(steered) = self.steered else { return drawn };
        let most = [config.forward, config.left, config.turn].map(|[low, high]| low.abs().max(high.abs()));
        std::array::from_fn(|at| {
            k.get(steered, 0).gt(0.0).select(k.get(steered, 1 + at) * most[at], drawn[at])
        })
    }
}
