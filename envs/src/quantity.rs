//! The named quantities that terms read. Terms know nothing else of the simulator.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Real, Reals, Trace};
use rollcage_sim::scene::model::SensorKind;

use crate::{Scope, Value};

type Compute = Arc<dyn Fn(&Scope<'_>) -> Value + Send + Sync>;

/// Something about a world that has a name.
#[derive(Clone)]
#[non_exhaustive]
pub struct Quantity {
    /// What it is.
    pub meaning: String,
    /// Its SI unit.
    pub unit: &'static str,
    /// The frame of a vector.
    pub frame: Option<&'static str>,
    /// Whether only a simulator can know it.
    pub privileged: bool,
    pub(crate) compute: Compute,
    /// What physics must measure at each step for it.
    pub(crate) needs: Vec<SensorKind>,
    /// Whether it is a quaternion, though its name does not end in `orientation`.
    pub(crate) quaternion: bool,
}

impl fmt::Debug for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.meaning)
    }
}

impl Quantity {
    /// A quantity that a real robot knows too.
    pub(crate) fn new(
        meaning: &str,
        unit: &'static str,
        compute: impl Fn(&Context<Trace>) -> Value + Send + Sync + 'static,
    ) -> Self {
        Self::in_scope(meaning, unit, move |scope| compute(scope.context()))
    }

    /// The same for one that shares work with others.
    pub(crate) fn in_scope(
        meaning: &str,
        unit: &'static str,
        compute: impl Fn(&Scope<'_>) -> Value + Send + Sync + 'static,
    ) -> Self {
        let (meaning, compute) = (meaning.to_owned(), Arc::new(compute));
        Self { meaning, unit, frame: None, privileged: false, compute, needs: Vec::new(), quaternion: false }
    }

    /// A quantity that is a field of the state.
    pub(crate) fn stored(meaning: &str, unit: &'static str, field: Reals) -> Self {
        Self::new(meaning, unit, move |k| read_rows(k, field).collect())
    }

    pub(crate) fn in_frame(self, frame: &'static str) -> Self {
        Self { frame: Some(frame), ..self }
    }

    pub(crate) fn privileged(self) -> Self {
        Self { privileged: true, ..self }
    }
}

pub(crate) type Quantities = IndexMap<String, Quantity>;

/// Whether an expression reads it as one word.
pub(crate) fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// Names become parts of expressions, of file formats and of generated code, so they are plain.
pub(crate) fn check_name(table: &str, name: &str) -> Result<(), Invalid> {
    if is_plain(name) && name.len() <= 64 {
        return Ok(());
    }
    Err(Invalid::new(&format!("{table}.{name}"), "is not a valid name")
        .help("use at most 64 ASCII letters, digits and underscores, and do not start with a digit"))
}

/// Every row of a field, in order.
pub(crate) fn read_rows(k: &Context<Trace>, field: Reals) -> impl Iterator<Item = Real<Trace>> {
    (0..field.len()).map(move |row| k.get(field, row))
}
