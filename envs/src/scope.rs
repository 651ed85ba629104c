//! A world, as a term sees it while it is being recorded.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Trace};

use crate::Value;
use crate::expression::{self, Expression};
use crate::quantity::Quantities;

/// How many definitions may lead from one to the next.
const LONGEST_CHAIN: usize = 16;

/// All that an expression can name.
#[derive(Default)]
pub(crate) struct Vocabulary {
    pub(crate) quantities: Quantities,
    pub(crate) definitions: IndexMap<String, Expression>,
}

/// The named quantities of a world at one moment.
pub struct Scope<'a> {
    k: &'a Context<Trace>,
    vocabulary: &'a Vocabulary,
    /// Each name that has been read. The state does not change during a scope's life.
    known: RefCell<HashMap<String, Value>>,
    /// The definitions that are being worked out, outermost first.
    chain: RefCell<Vec<String>>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(k: &'a Context<Trace>, vocabulary: &'a Vocabulary) -> Self {
        Self { k, vocabulary, known: RefCell::default(), chain: RefCell::default() }
    }

    /// The value of an expression, which may be just a quantity's name.
    pub fn get(&self, expression: &str) -> Result<Value, Invalid> {
        // The range would point into a text that the scenario does not show at this key.
        expression::parse(expression).and_then(|parsed| parsed.evaluate(self)).map_err(|mut fault| {
            if fault.key.is_empty() {
                (fault.message, fault.range) = (format!("{} in `{expression}`", fault.message), None);
            }
            fault
        })
    }

    pub(crate) fn context(&self) -> &'a Context<Trace> {
        self.k
    }

    /// Adds a name that only the terms from here on may read.
    pub(crate) fn provide(&self, name: &str, value: Value) {
        self.known.borrow_mut().insert(name.to_owned(), value);
    }

    /// The quantities and definitions that have been read.
    pub(crate) fn names_read(&self) -> BTreeSet<String> {
        self.known.borrow().keys().cloned().collect()
    }

    pub(crate) fn is_quantity(&self, name: &str) -> bool {
        self.vocabulary.quantities.contains_key(name)
    }

    /// Every name that can be read.
    pub(crate) fn names(&self) -> BTreeSet<String> {
        let Vocabulary { quantities, definitions } = self.vocabulary;
        quantities.keys().chain(definitions.keys()).cloned().chain(self.names_read()).collect()
    }

    /// The value of a whole name, or `None` if there is no such name.
    pub(crate) fn lookup(&self, name: &str) -> Result<Option<Value>, Invalid> {
        if let Some(value) = self.known.borrow().get(name) {
            return Ok(Some(value.clone()));
        }
        let value = match (self.vocabulary.quantities.get(name), self.vocabulary.definitions.get(name)) {
            (Some(quantity), _) => (quantity.compute)(self.k),
            (None, Some(definition)) => self.work_out(name, definition)?,
            (None, None) => return Ok(None),
        };
        self.provide(name, value.clone());
        Ok(Some(value))
    }

    fn work_out(&self, name: &str, definition: &Expression) -> Result<Value, Invalid> {
        let (key, chain) = (format!("define.{name}"), self.chain.borrow().clone());
        if chain.iter().any(|outer| outer == name) {
            return Err(Invalid::new(&key, format!("is defined by itself: {} → {name}", chain.join(" → "))));
        }
        if chain.len() >= LONGEST_CHAIN {
            return Err(Invalid::new(&key, format!("is more than {LONGEST_CHAIN} definitions deep")));
        }
        self.chain.borrow_mut().push(name.to_owned());
        let value = definition.evaluate(self);
        self.chain.borrow_mut().pop();
        value.map_err(|fault| blame(fault, &key))
    }
}

/// Gives a fault its key, unless it already lies in a definition.
pub(crate) fn blame(fault: Invalid, key: &str) -> Invalid {
    if fault.key.starts_with("define.") { fault } else { fault.within(key) }
}
