//! A model's parameters: each is a constant, or is drawn anew for each world and episode.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Constant, Context, Lanes, Layout, Real, Reals, Stage, Stream, Trace, Vec3, kernel};

use crate::draw::{Drawn, Randomization};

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
        if let Some(key) = how.parameter.as_ref().map(|_| "parameter").or(how.names.as_ref().map(|_| "names"))
        {
            return Err(Invalid::new(key, "would do nothing for a quadrotor"));
        }
        self.drawn = Some(Drawn::new(how, &self.nominal, self.bound, &format!("`robot.{}`", self.name))?);
        self.values = Values::PerWorld(state.reals(&format!("robot.{}", self.name), self.nominal.len()));
        Ok(())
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
        self.drawn.as_ref().map_or([self.nominal[component]; 2], |drawn| drawn.range(component))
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
        if let (Some(drawn), Some(field)) = (&self.drawn, self.field()) {
            drawn.draw(k, stream, self.name, strength, field);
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
