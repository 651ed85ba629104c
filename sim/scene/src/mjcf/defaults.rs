//! Default classes, and reading an attribute through them.

use std::collections::HashMap;

use crate::model::{Softness, Vector};
use crate::xml::Element;
use crate::{Error, Origin};

/// The name of the top-level class.
pub(super) const MAIN: &str = "main";

/// For each class, the elements that it holds or inherits, oldest first.
pub(super) struct Classes<'a>(HashMap<&'a str, Vec<&'a Element>>);

impl<'a> Classes<'a> {
    pub(super) fn read(root: &'a Element) -> Result<Self, Error> {
        let mut classes = Self(HashMap::from([(MAIN, Vec::new())]));
        for top in root.all("default") {
            if top.get("class").is_some_and(|name| !name.is_empty() && name != MAIN) {
                let error = top.origin.error("the top-level class is always `main`");
                return Err(error.help("put this one inside a <default> that has no class"));
            }
            classes.define(top, MAIN, classes.0[MAIN].clone())?;
        }
        Ok(classes)
    }

    fn define(&mut self, class: &'a Element, name: &'a str, mut held: Vec<&'a Element>) -> Result<(), Error> {
        for element in class.children.iter().filter(|child| child.tag != "default") {
            let own = ["name", "class", "file", "joint", "tendon", "site"];
            if let Some(own) = own.into_iter().find(|name| element.get(name).is_some()) {
                return Err(element.origin.error(format!("`{own}` cannot have a default")));
            }
            held.push(element);
        }
        self.0.insert(name, held.clone());
        for nested in class.all("default") {
            let name = nested.required("class")?;
            if self.0.contains_key(name) {
                return Err(nested
                    .origin
                    .error(format!("there are two classes named `{name}`"))
                    .help("rename one"));
            }
            self.define(nested, name, held.clone())?;
        }
        Ok(())
    }

    /// What a class holds, or else an error at the element that names it.
    pub(super) fn class(&self, name: &str, origin: &Origin) -> Result<&[&'a Element], Error> {
        let unknown = || {
            let mut names: Vec<&str> = self.0.keys().copied().collect();
            names.sort_unstable();
            origin.unknown("class", name, names)
        };
        self.0.get(name).map(Vec::as_slice).ok_or_else(unknown)
    }

    /// An element over the defaults with one of `tags` in its class, or else in the class `inherited`.
    pub(super) fn apply<'b>(
        &self,
        element: &'b Element,
        tags: &[&str],
        inherited: &str,
    ) -> Result<Layers<'b>, Error>
    where
        'a: 'b,
    {
        let class = self.class(element.get("class").unwrap_or(inherited), &element.origin)?;
        let defaults = class.iter().copied().filter(|default| tags.contains(&default.tag.as_str()));
        Ok(Layers(defaults.chain([element]).collect()))
    }
}

/// An element, after its defaults. The last that has an attribute gives its value.
pub(super) struct Layers<'a>(pub(super) Vec<&'a Element>);

impl<'a> Layers<'a> {
    /// An element that takes no defaults.
    pub(super) fn of(element: &'a Element) -> Self {
        Self(vec![element])
    }

    pub(super) fn origin(&self) -> &'a Origin {
        &self.0[self.0.len() - 1].origin
    }

    /// The layer that gives an attribute. A blank one gives nothing.
    pub(super) fn source(&self, name: &str) -> Option<&'a Element> {
        self.0.iter().rev().copied().find(|layer| layer.get(name).is_some_and(|text| !text.trim().is_empty()))
    }

    /// A name or a path. An empty one clears the default.
    pub(super) fn text(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rev().find_map(|layer| layer.get(name)).filter(|text| !text.is_empty())
    }

    pub(super) fn numbers<const N: usize>(&self, name: &str) -> Result<Option<[f64; N]>, Error> {
        self.source(name).map_or(Ok(None), |layer| layer.numbers(name))
    }

    pub(super) fn number(&self, name: &str, default: f64) -> Result<f64, Error> {
        Ok(self.numbers(name)?.map_or(default, |[value]| value))
    }

    pub(super) fn vector(&self, name: &str, default: Vector) -> Result<Vector, Error> {
        Ok(self.numbers(name)?.map_or(default, Vector::from))
    }

    pub(super) fn integer(&self, name: &str, default: i32) -> Result<i32, Error> {
        let value = self.number(name, default.into())?;
        if f64::from(value as i32) == value {
            return Ok(value as i32);
        }
        Err(self.fault(name, format!("`{name}` must be a whole number within ±{}, not {value}", i32::MAX)))
    }

    /// Up to `N` numbers. Each layer replaces as many of the leading ones as it has.
    pub(super) fn leading<const N: usize>(
        &self,
        name: &str,
        mut values: [f64; N],
    ) -> Result<[f64; N], Error> {
        for layer in &self.0 {
            let list = layer.list(name)?.unwrap_or_default();
            if list.len() > N {
                return Err(layer
                    .origin
                    .error(format!("`{name}` takes at most {N} numbers, and has {}", list.len())));
            }
            values[..list.len()].copy_from_slice(&list);
        }
        Ok(values)
    }

    /// What one of some keywords stands for.
    pub(super) fn keyword<T: Copy>(&self, name: &str, default: T, words: &[(&str, T)]) -> Result<T, Error> {
        let Some(layer) = self.source(name) else {
            return Ok(default);
        };
        let text = layer.get(name).unwrap_or_default().trim();
        let unknown =
            || layer.origin.unknown(&format!("`{name}`,"), text, words.iter().map(|(word, _)| *word));
        words.iter().find(|(word, _)| *word == text).map(|(_, value)| *value).ok_or_else(unknown)
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool, Error> {
        self.keyword(name, default, &[("false", false), ("true", true)])
    }

    /// `auto` gives nothing.
    pub(super) fn flag_or_auto(&self, name: &str) -> Result<Option<bool>, Error> {
        self.keyword(name, None, &[("false", Some(false)), ("true", Some(true)), ("auto", None)])
    }

    /// `solref` and `solimp`, with a suffix such as `limit`.
    pub(super) fn softness(&self, suffix: &str) -> Result<Softness, Error> {
        let default = Softness::default();
        Ok(Softness {
            solref: self.leading(&format!("solref{suffix}"), default.solref)?,
            solimp: self.leading(&format!("solimp{suffix}"), default.solimp)?,
        })
    }

    /// Where an attribute is written, or else where the element is.
    pub(super) fn origin_of(&self, name: &str) -> &'a Origin {
        self.source(name).map_or(self.origin(), |layer| &layer.origin)
    }

    pub(super) fn fault(&self, name: &str, message: impl std::fmt::Display) -> Error {
        self.origin_of(name).error(message)
    }
}
