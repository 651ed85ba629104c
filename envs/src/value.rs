//! What a term or an expression gives.

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Mask, Real, Trace, Vec3};

/// One or more numbers, or one or more conditions, in each world.
#[derive(Clone)]
pub struct Value(Entries);

#[derive(Clone)]
enum Entries {
    Numbers(Vec<Real<Trace>>),
    Conditions(Vec<Mask<Trace>>),
}

impl Value {
    /// How many entries there are.
    pub fn size(&self) -> usize {
        match &self.0 {
            Entries::Numbers(numbers) => numbers.len(),
            Entries::Conditions(conditions) => conditions.len(),
        }
    }

    /// The entries as numbers. A condition counts as 1 where it holds and 0 elsewhere.
    pub fn numbers(&self) -> Vec<Real<Trace>> {
        match &self.0 {
            Entries::Numbers(numbers) => numbers.clone(),
            Entries::Conditions(conditions) => {
                conditions.iter().map(|condition| condition.to_real()).collect()
            }
        }
    }

    /// The one entry, as a number.
    pub fn number(&self) -> Result<Real<Trace>, Invalid> {
        match self.numbers()[..] {
            [number] => Ok(number),
            _ => Err(Invalid::new("", format!("expected one number, found {}", self.size()))
                .help("take one entry, as in `v.z` or `v[2]`, or use `norm` or `sum`")),
        }
    }

    /// The three entries, as a vector.
    pub fn vec3(&self) -> Result<Vec3<Trace>, Invalid> {
        match self.numbers()[..] {
            [x, y, z] => Ok(Vec3 { x, y, z }),
            _ => Err(Invalid::new("", format!("expected a vector of 3, found {}", self.size()))),
        }
    }

    pub(crate) fn conditions(&self) -> Result<&[Mask<Trace>], Invalid> {
        match &self.0 {
            Entries::Conditions(conditions) => Ok(conditions),
            Entries::Numbers(_) => {
                Err(Invalid::new("", "expected a condition, found a number")
                    .help("compare it, as in `x > 0`"))
            }
        }
    }

    /// The one entry, which must be a condition.
    pub fn condition(&self) -> Result<Mask<Trace>, Invalid> {
        match self.conditions()? {
            [condition] => Ok(*condition),
            several => Err(Invalid::new("", format!("expected one condition, found {}", several.len()))
                .help("use `any` or `all`")),
        }
    }

    /// The entries at these positions, which are in range.
    pub(crate) fn pick(&self, positions: &[usize]) -> Self {
        Self(match &self.0 {
            Entries::Numbers(numbers) => Entries::Numbers(positions.iter().map(|at| numbers[*at]).collect()),
            Entries::Conditions(conditions) => {
                Entries::Conditions(positions.iter().map(|at| conditions[*at]).collect())
            }
        })
    }
}

impl FromIterator<Real<Trace>> for Value {
    fn from_iter<I: IntoIterator<Item = Real<Trace>>>(numbers: I) -> Self {
        Self(Entries::Numbers(numbers.into_iter().collect()))
    }
}

impl FromIterator<Mask<Trace>> for Value {
    fn from_iter<I: IntoIterator<Item = Mask<Trace>>>(conditions: I) -> Self {
        Self(Entries::Conditions(conditions.into_iter().collect()))
    }
}

impl From<Real<Trace>> for Value {
    fn from(number: Real<Trace>) -> Self {
        Self::from_iter([number])
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Real::from(number).into()
    }
}

impl From<Vec3<Trace>> for Value {
    fn from(vector: Vec3<Trace>) -> Self {
        Self::from_iter(vector.to_array())
    }
}

impl From<Mask<Trace>> for Value {
    fn from(condition: Mask<Trace>) -> Self {
        Self::from_iter([condition])
    }
}
