//! The named quantities that terms read. Terms know nothing else of the simulator.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Reals, Trace};

use crate::Value;

type Compute = Arc<dyn Fn(&Context<Trace>) -> Value + Send + Sync>;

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
        Self { meaning: meaning.to_owned(), unit, frame: None, privileged: false, compute: Arc::new(compute) }
    }

    /// A quantity that is a field of the state.
    pub(crate) fn stored(meaning: &str, unit: &'static str, field: Reals) -> Self {
        Self::new(meaning, unit, move |k| (0..field.len()).map(|row| k.get(field, row)).collect())
    }

    pub(crate) fn in_frame(self, frame: &'static str) -> Self {
        Self { frame: Some(frame), ..self }
    }

    pub(crate) fn privileged(self) -> Self {
        Self { privileged: true, ..self }
    }
}

pub(crate) type Quantities = IndexMap<String, Quantity>;

/// Names become parts of expressions, of file formats and of generated code, so they are plain.
pub(crate) fn check_name(table: &str, name: &str) -> Result<(), Invalid> {
    let plain = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if plain && name.len() <= 64 {
        return Ok(());
    }
    Err(Invalid::new(&format!("{table}.{name}"), "is not a valid name")
        .help("use at most 64 ASCII letters, digits and underscores, and do not start with a digit"))
}
