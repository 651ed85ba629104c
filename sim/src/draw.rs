//! What is drawn at random when an episode begins.

use std::f64::consts::{FRAC_PI_2, TAU};

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Real, Reals, Stream, Trace, Vec3, purpose};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Patterns;

/// How a parameter is drawn when an episode begins. Give one of `uniform`, `scale`, `offset` and `std`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Randomization {
    /// For an articulated robot: the parameter, if it is not the name of this table.
    pub parameter: Option<String>,
    /// For an articulated robot: patterns for the bodies, geoms, joints or actuators whose parameter is drawn.
    pub names: Option<Patterns>,
    /// The value is uniform in this range.
    pub uniform: Option<[f64; 2]>,
    /// The value is the robot's, times a factor that is uniform in this range.
    pub scale: Option<[f64; 2]>,
    /// The value is the robot's, plus an amount that is uniform in this range.
    pub offset: Option<[f64; 2]>,
    /// The value is normal about the robot's, with this standard deviation.
    pub std: Option<f64>,
    /// One draw serves all the components, instead of one each.
    pub together: bool,
    /// An expression from 0 to 1, such as a curriculum, that blends from the robot's value to the draw.
    pub strength: Option<String>,
}

/// No normal draw is further from its mean than this many deviations.
const NORMAL_TAIL: f64 = 5.77;

/// The step that the draws are keyed by. A sensor's noise may have the name of its parameter, and is drawn from
/// step 0 on, so this keeps the two apart.
const BEFORE_THE_START: i32 = -1;

/// A [`Randomization`] of some nominal values.
#[derive(Clone, Debug)]
pub(crate) struct Drawn {
    nominal: Vec<f64>,
    /// Each component is `start + width * draw`.
    starts: Vec<f64>,
    widths: Vec<f64>,
    normal: bool,
    pub(crate) together: bool,
    blended: bool,
}

impl Drawn {
    /// Every value that can be drawn must be within `bound`. `what` names the values in a message.
    pub(crate) fn new(
        how: &Randomization,
        nominal: &[f64],
        bound: Bound,
        what: &str,
    ) -> Result<Self, Invalid> {
        let line = |range: [f64; 2], nominal: f64| match how {
            Randomization { uniform: Some(_), .. } => (range[0], range[1] - range[0]),
            Randomization { scale: Some(_), .. } => (nominal * range[0], nominal * (range[1] - range[0])),
            _ => (nominal + range[0], range[1] - range[0]),
        };
        let (starts, widths): (Vec<f64>, Vec<f64>) = match (how.uniform, how.scale, how.offset, how.std) {
            (Some(range), None, None, None)
            | (None, Some(range), None, None)
            | (None, None, Some(range), None) => {
                if range[0] > range[1] {
                    return Err(Invalid::new("", format!("the range {range:?} runs from high to low")));
                }
                nominal.iter().map(|nominal| line(range, *nominal)).unzip()
            }
            (None, None, None, Some(std)) => {
                Bound::NonNegative.check("std", std)?;
                nominal.iter().map(|nominal| (*nominal, std)).unzip()
            }
            _ => return Err(Invalid::new("", "give exactly one of `uniform`, `scale`, `offset` and `std`")),
        };
        if how.scale.is_some() && nominal.iter().all(|value| *value == 0.0) {
            return Err(Invalid::new("scale", format!("would do nothing, since {what} is zero"))
                .help("give the robot a value, or use `uniform`"));
        }

        let (normal, blended) = (how.std.is_some(), how.strength.is_some());
        let drawn =
            Self { nominal: nominal.to_vec(), starts, widths, normal, together: how.together, blended };
        let values = || (0..nominal.len()).flat_map(|component| drawn.range(component));
        let extremes = [f64::min, f64::max].map(|pick| values().reduce(pick).unwrap_or(0.0));
        bound.check_all("", &extremes).map_err(|fault| {
            let help =
                if normal { "a normal draw has tails; use `scale` or `uniform`" } else { "narrow the range" };
            Invalid::new("", format!("every value that can be drawn {}", fault.message)).help(help)
        })?;
        Ok(drawn)
    }

    /// The least and the greatest value that one component can have.
    pub(crate) fn range(&self, component: usize) -> [f64; 2] {
        let draws = if self.normal { [-NORMAL_TAIL, NORMAL_TAIL] } else { [0.0, 1.0] };
        let [first, second] = draws.map(|draw| self.starts[component] + self.widths[component] * draw);
        let third = if self.blended { self.nominal[component] } else { first };
        [first.min(second).min(third), first.max(second).max(third)]
    }

    /// Draws this world's values into `field`, always from the nominal ones, so that draws never compound.
    pub(crate) fn draw(
        &self,
        k: &Context<Trace>,
        stream: Stream<Trace>,
        name: &str,
        strength: Real<Trace>,
        field: Reals,
    ) {
        for (component, nominal) in self.nominal.iter().enumerate() {
            let number = if self.together { 0 } else { component };
            let draw = if self.normal { Stream::normal } else { Stream::uniform };
            let value = draw(stream, BEFORE_THE_START, purpose(name), number)
                .mul_add(self.widths[component], self.starts[component]);
            let strength = strength.clamp(0.0, 1.0);
            k.set(field, component, value * strength + *nominal * (1.0 - strength));
        }
    }
}

/// A draw from 0 to 1 for the start of an episode.
pub(crate) fn uniform(stream: Stream<Trace>, name: &str, number: usize) -> Real<Trace> {
    stream.uniform(0, purpose(name), number)
}

/// An axis and an angle, uniform over the rotations by at most `limit`.
pub(crate) fn rotation_within(stream: Stream<Trace>, name: &str, limit: f64) -> (Vec3<Trace>, Real<Trace>) {
    let (axis, angle) = (format!("{name}.axis"), format!("{name}.angle"));
    let height = uniform(stream, &axis, 0).mul_add(2.0, -1.0);
    let (sine, cosine) = (uniform(stream, &axis, 1) * TAU).sin_cos();
    let radius = (1.0 - height * height).max(0.0).sqrt();

    // The share of rotations below θ is in proportion to θ − sin θ = θ³·g(θ)/6, where g is near 1.
    // Solving for θ by iteration takes no loop that ends at random, as rejection would.
    let g = |angle: Real<Trace>| {
        let factors = [156.0, 110.0, 72.0, 42.0, 20.0];
        factors.iter().fold(Real::from(1.0), |sum, factor| 1.0 - angle.square() * sum * (1.0 / factor))
    };
    let target = uniform(stream, &angle, 0) * g(limit.into());
    let rounds = if limit <= FRAC_PI_2 + 0.01 { 4 } else { 10 };
    let angle = (0..rounds)
        .fold(Real::from(limit), |angle, _| ((target / g(angle)).ln() * (1.0 / 3.0)).exp() * limit);
    (Vec3::new(radius * cosine, radius * sine, height), angle)
}
