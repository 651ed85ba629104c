//! A world, as a term sees it while it is being recorded.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Trace};
use rollcage_sim::rigid::Snapshot;
use rollcage_sim::scene::model::SensorKind;

use crate::expression::{self, Expression};
use crate::quantity::{Quantities, check_name};
use crate::robot::Parts;
use crate::{Quantity, Value};

/// How many definitions may lead from one to the next.
const LONGEST_CHAIN: usize = 16;
const RESERVED: [&str; 6] = ["pi", "and", "or", "not", "failed", "succeeded"];

/// All that an expression can name.
#[derive(Default)]
pub(crate) struct Vocabulary {
    pub(crate) quantities: Quantities,
    pub(crate) definitions: IndexMap<String, Expression>,
    /// The parts of an articulated scene, whose quantities are too many to list.
    pub(crate) parts: Option<Parts>,
}

impl Vocabulary {
    /// The quantity of this whole name. It is an error to name a part that the scene does not have.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Cow<'_, Quantity>>, Invalid> {
        match (self.quantities.get(name), &self.parts) {
            (None, Some(parts)) => Ok(parts.find(name)?.map(Cow::Owned)),
            (listed, _) => Ok(listed.map(Cow::Borrowed)),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Cow<'_, Quantity>> {
        self.find(name).ok().flatten()
    }

    /// Refuses a name within `table` that expressions could not use as a first word of its own.
    pub(crate) fn check_new_name(&self, table: &str, name: &str) -> Result<(), Invalid> {
        check_name(table, name)?;
        if RESERVED.contains(&name)
            || (self.parts.is_some() && Parts::KINDS.contains(&name))
            || self.quantities.keys().any(|known| known.split('.').next() == Some(name))
        {
            let message = format!("the name `{name}` has a meaning already");
            return Err(Invalid::new(&format!("{table}.{name}"), message));
        }
        Ok(())
    }

    /// Adds an entry of the table `define`.
    pub(crate) fn define(&mut self, name: &str, text: &str) -> Result<(), Invalid> {
        self.check_new_name("define", name)?;
        let parsed = expression::parse(text).map_err(|fault| fault.within(&format!("define.{name}")))?;
        self.definitions.insert(name.to_owned(), parsed);
        Ok(())
    }

    /// Each sensor that the quantities of these names need and physics does not have, with such a name.
    pub(crate) fn unmeasured<'a>(&self, names: &'a BTreeSet<String>) -> Vec<(&'a str, SensorKind)> {
        let mut missing: Vec<(&str, SensorKind)> = Vec::new();
        for name in names {
            for kind in self.get(name).iter().flat_map(|quantity| &quantity.needs) {
                let is_measured = self.parts.as_ref().is_some_and(|parts| parts.field(kind).is_some());
                if !is_measured && !missing.iter().any(|known| known.1 == *kind) {
                    missing.push((name, kind.clone()));
                }
            }
        }
        missing
    }
}

/// The named quantities of a world at one moment.
pub struct Scope<'a> {
    k: &'a Context<Trace>,
    vocabulary: &'a Vocabulary,
    /// Each name that has been read. The state does not change during a scope's life.
    known: RefCell<HashMap<String, Value>>,
    /// The definitions that are being worked out, outermost first.
    chain: RefCell<Vec<String>>,
    /// The poses and velocities of an articulated scene, which its quantities share.
    snapshot: OnceCell<Snapshot<'a>>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(k: &'a Context<Trace>, vocabulary: &'a Vocabulary) -> Self {
        Self {
            k,
            vocabulary,
            known: RefCell::default(),
            chain: RefCell::default(),
            snapshot: OnceCell::new(),
        }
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

    pub(crate) fn snapshot(&self) -> &Snapshot<'a> {
        let parts = self.vocabulary.parts.as_ref().expect("only the quantities of parts ask for a snapshot");
        self.snapshot.get_or_init(|| parts.physics().snapshot(self.k))
    }

    /// Adds a name that only the terms from here on may read.
    pub(crate) fn provide(&self, name: &str, value: Value) {
        self.known.borrow_mut().insert(name.to_owned(), value);
    }

    /// The quantities and definitions that have been read.
    pub(crate) fn names_read(&self) -> BTreeSet<String> {
        self.known.borrow().keys().cloned().collect()
    }

    /// Whether this is the name of a quantity that is not a quaternion.
    pub(crate) fn is_plain_quantity(&self, name: &str) -> bool {
        self.vocabulary.get(name).is_some_and(|quantity| !quantity.quaternion)
            && !name.ends_with("orientation")
    }

    /// Every name that can be read.
    pub(crate) fn names(&self) -> BTreeSet<String> {
        let Vocabulary { quantities, definitions, .. } = self.vocabulary;
        quantities.keys().chain(definitions.keys()).cloned().chain(self.names_read()).collect()
    }

    /// The value of a whole name, or `None` if there is no such name.
    pub(crate) fn lookup(&self, name: &str) -> Result<Option<Value>, Invalid> {
        if let Some(value) = self.known.borrow().get(name) {
            return Ok(Some(value.clone()));
        }
        let value = match (self.vocabulary.find(name)?, self.vocabulary.definitions.get(name)) {
            (Some(quantity), _) => (quantity.compute)(self),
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
