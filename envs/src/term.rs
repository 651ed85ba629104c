//! Terms: the functions that rewards, observations, terminations and metrics are made of.

use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::settings::{self, Invalid};
use rollcage_kernels::{Mask, Real, Trace};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::config::Recipe;
use crate::scope::blame;
use crate::{Scope, Value, builtin, expression};

/// A pure function of a world's named quantities.
///
/// It is called while a task is being made, never during a step. What it computes is recorded, and
/// the recording runs on the task's device. So it must give the same recording every time.
pub trait Term: Send + Sync + 'static {
    /// Computes the term. An error refuses the scenario before anything runs.
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid>;
}

type Constructor = fn(&Json) -> Result<Arc<dyn Term>, Invalid>;

/// The terms that a scenario can name. The default is the built-in ones.
#[derive(Clone)]
pub struct Terms(IndexMap<String, Constructor>);

impl Default for Terms {
    fn default() -> Self {
        builtin::add_all(Self(IndexMap::new()))
    }
}

impl Terms {
    /// Adds a term, or replaces the one of that name. A scenario's `params` are deserialised into
    /// `T`; give it `#[serde(deny_unknown_fields)]` so that a misspelt one is refused.
    pub fn with<T: Term + DeserializeOwned>(mut self, name: &str) -> Self {
        self.0.insert(name.to_owned(), |params| Ok(Arc::new(settings::read::<T>(params)?)));
        self
    }

    /// Each built-in term's name, with the JSON Schema of its parameters.
    #[doc(hidden)]
    pub fn builtin_schemas() -> Vec<(&'static str, Json)> {
        builtin::schemas()
    }

    /// Makes the term that the table at `key` describes.
    pub(crate) fn build(&self, key: &str, recipe: Recipe<'_>) -> Result<Formula, Invalid> {
        match (recipe.expr, recipe.term, recipe.params) {
            (Some(text), None, None) => Formula::expression(&format!("{key}.expr"), text),
            (Some(_), None, Some(_)) => {
                Err(Invalid::new(&format!("{key}.params"), "would do nothing without `term`"))
            }
            (None, Some(name), params) => {
                let unknown = || Invalid::unknown(&format!("{key}.term"), "term", name, self.0.keys());
                let params = Json::Object(params.cloned().unwrap_or_default());
                let term = self.0.get(name).ok_or_else(unknown)?(&params);
                let term = term.map_err(|fault| fault.within(&format!("{key}.params")))?;
                Ok(Formula { key: key.to_owned(), text: format!("{name} {params}"), term })
            }
            _ => Err(Invalid::new(key, "give exactly one of `expr` and `term`")),
        }
    }
}

/// A term at its place in a scenario.
#[derive(Clone)]
pub(crate) struct Formula {
    key: String,
    pub(crate) text: String,
    term: Arc<dyn Term>,
}

impl Formula {
    pub(crate) fn expression(key: &str, text: &str) -> Result<Self, Invalid> {
        let parsed = expression::parse(text).map_err(|fault| fault.within(key))?;
        Ok(Self { key: key.to_owned(), text: text.trim().to_owned(), term: Arc::new(parsed) })
    }

    pub(crate) fn value(&self, scope: &Scope<'_>) -> Result<Value, Invalid> {
        let value = self.term.evaluate(scope).map_err(|fault| blame(fault, &self.key))?;
        if value.size() == 0 { Err(Invalid::new(&self.key, "gives no value")) } else { Ok(value) }
    }

    pub(crate) fn number(&self, scope: &Scope<'_>) -> Result<Real<Trace>, Invalid> {
        self.value(scope)?.number().map_err(|fault| fault.within(&self.key))
    }

    /// Its entries, of which there must be `size`.
    pub(crate) fn vector(&self, scope: &Scope<'_>, size: usize) -> Result<Vec<Real<Trace>>, Invalid> {
        let numbers = self.value(scope)?.numbers();
        if numbers.len() == size { Ok(numbers) } else { Err(wrong_size(&self.key, size, numbers.len())) }
    }

    pub(crate) fn condition(&self, scope: &Scope<'_>) -> Result<Mask<Trace>, Invalid> {
        self.value(scope)?.condition().map_err(|fault| fault.within(&self.key))
    }
}

pub(crate) fn wrong_size(key: &str, size: usize, found: usize) -> Invalid {
    Invalid::new(key, format!("expected a vector of {size}, found {found}"))
}
