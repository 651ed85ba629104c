//! A model's parameters: each is a constant, or is drawn anew for each world and episode.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{
    Constant, Context, Lanes, Layout, Real, Reals, Stage, Stream, Trace, Vec3, kernel, purpose,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a parameter is drawn when an episode begins. Give one of `uniform`, `scale`, `offset` and `std`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Randomization {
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

/// The step of the draws, which keeps them apart from the noise that a parameter of that name sizes.
const BEFORE_THE_START: i32 = -1;

/// A physical constant with one or more components.
#[derive(Clone, Debug)]
pub struct Parameter {
    name: &'static str,
    unit: &'static str,
    bound: Bound,
    nominal: Vec<f64>,
    values: Values,
    drawn: Option<Drawn>,
}

#[derive(Clone, Debug)]
struct Drawn {
    /// Each component is `start + width * draw`.
    starts: Vec<f64>,
    widths: Vec<f64>,
    normal: bool,
    together: bool,
    blended: bool,
}

impl Parameter {
    pub(crate) fn new(
        name: &'static str,
        unit: &'static str,
        bound: Bound,
        nominal: Vec<f64>,
    ) -> Result<Self, Invalid> {
        bound.check_all(&format!("robot.{name}"), &nominal)?;
        let values = Values::Constant(nominal.iter().copied().map(Constant::from).collect());
        Ok(Self { name, unit, bound, nominal, values, drawn: None })
    }

    /// Makes the parameter per-world. Every value that can be drawn must be within its bound.
    pub(crate) fn randomize(&mut self, how: &Randomization, state: &mut Layout) -> Result<(), Invalid> {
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
                self.nominal.iter().map(|nominal| line(range, *nominal)).unzip()
            }
            (None, None, None, Some(std)) => {
                Bound::NonNegative.check("std", std)?;
                self.nominal.iter().map(|nominal| (*nominal, std)).unzip()
            }
            _ => return Err(Invalid::new("", "give exactly one of `uniform`, `scale`, `offset` and `std`")),
        };
        if how.scale.is_some() && self.is_zero() {
            return Err(Invalid::new(
                "scale",
                format!("would do nothing, since `robot.{}` is zero", self.name),
            )
            .help("give the robot a value, or use `uniform`"));
        }

        self.values = Values::PerWorld(state.reals(&format!("robot.{}", self.name), self.nominal.len()));
        let (normal, blended) = (how.std.is_some(), how.strength.is_some());
        self.drawn = Some(Drawn { starts, widths, normal, together: how.together, blended });
        self.bound.check_all("", &self.extremes()).map_err(|fault| {
            let help =
                if normal { "a normal draw has tails; use `scale` or `uniform`" } else { "narrow the range" };
            Invalid::new("", format!("every value that can be drawn {}", fault.message)).help(help)
        })
    }

    /// The key in a scenario's `robot` and `randomize` tables.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The SI unit.
    pub fn unit(&self) -> &'static str {
        self.unit
    }

    /// The value before any randomisation.
    pub fn nominal(&self) -> &[f64] {
        &self.nominal
    }

    /// Where each world's value is, if the parameter is randomised.
    pub fn field(&self) -> Option<Reals> {
        if let Values::PerWorld(field) = self.values { Some(field) } else { None }
    }

    /// The least and the greatest value that one component can have.
    pub(crate) fn range(&self, component: usize) -> [f64; 2] {
        let nominal = self.nominal[component];
        let Some(drawn) = &self.drawn else { return [nominal; 2] };
        let draws = if drawn.normal { [-NORMAL_TAIL, NORMAL_TAIL] } else { [0.0, 1.0] };
        let [first, second] = draws.map(|draw| drawn.starts[component] + drawn.widths[component] * draw);
        let third = if drawn.blended { nominal } else { first };
        [first.min(second).min(third), first.max(second).max(third)]
    }

    /// The least and the greatest value that any component can have.
    pub(crate) fn extremes(&self) -> [f64; 2] {
        let values = || (0..self.nominal.len()).flat_map(|component| self.range(component));
        [f64::min, f64::max].map(|pick| values().reduce(pick).unwrap_or(0.0))
    }

    /// Whether each component has a draw of its own.
    pub(crate) fn is_drawn_apart(&self) -> bool {
        self.drawn.as_ref().is_some_and(|drawn| !drawn.together)
    }

    /// Whether it is zero in every world, so that its term can be left out.
    pub fn is_zero(&self) -> bool {
        self.extremes() == [0.0; 2]
    }

    /// Draws this world's value, always from the nominal one, so that draws never compound.
    pub fn draw(&self, k: &Context<Trace>, stream: Stream<Trace>, strength: Real<Trace>) {
        let (Some(drawn), Some(field)) = (&self.drawn, self.field()) else { return };
        for (component, nominal) in self.nominal.iter().enumerate() {
            let number = if drawn.together { 0 } else { component };
            let draw = if drawn.normal { Stream::normal } else { Stream::uniform };
            let value = draw(stream, BEFORE_THE_START, purpose(self.name), number)
                .mul_add(drawn.widths[component], drawn.starts[component]);
            let strength = strength.clamp(0.0, 1.0);
            k.set(field, component, value * strength + *nominal * (1.0 - strength));
        }
    }
}

#[kernel]
impl Parameter {
    /// One component, in this world.
    pub fn get<L: Lanes>(&self, k: &Context<L>, component: usize) -> Real<L> {
        self.values.get::<L, 1>(k, component)[0]
    }

    /// The vector of this number, where the components are vectors one after another.
    pub fn vec3<L: Lanes>(&self, k: &Context<L>, number: usize) -> Vec3<L> {
        let [x, y, z] = self.values.get(k, number);
        Vec3 { x, y, z }
    }
}

/// Numbers that a kernel reads, wherever they are kept.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    Constant(Vec<Constant>),
    PerWorld(Reals),
}

impl Values {
    /// Numbers that follow from parameters. They are per-world only if they depend on one that is.
    pub(crate) fn derived(
        name: &str,
        state: &mut Layout,
        compute: impl FnOnce(&Context<Trace>) -> Vec<Real<Trace>>,
    ) -> Self {
        let mut known = Vec::new();
        Stage::recorded(name, |k| known = compute(k).into_iter().map(Real::constant).collect());
        let constants: Option<Vec<Constant>> = known.iter().map(|value| value.map(Constant::from)).collect();
        constants.map_or_else(|| Self::PerWorld(state.reals(name, known.len())), Self::Constant)
    }

    /// Stores derived numbers anew, after their parameters have been drawn.
    pub(crate) fn refresh(&self, k: &Context<Trace>, values: Vec<Real<Trace>>) {
        if let Self::PerWorld(field) = self {
            values.into_iter().enumerate().for_each(|(row, value)| k.set(*field, row, value));
        }
    }
}

#[kernel]
impl Values {
    /// The group of this number, where the values are groups of `N` one after another.
    pub(crate) fn get<L: Lanes, const N: usize>(&self, k: &Context<L>, number: usize) -> [Real<L>; N] {
        let mut group = [Real::from(0.0); N];
        match self {
            Self::Constant(constants) => {
                for (value, constant) in group.iter_mut().zip(&constants[N * number..][..N]) {
                    *value = (*constant).into();
                }
            }
            Self::PerWorld(field) => {
                let field = field.slice(N * number, N);
                for (row, value) in group.iter_mut().enumerate() {
                    *value = k.get(field, row);
                }
            }
        }
        group
    }
}
