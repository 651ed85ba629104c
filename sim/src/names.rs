//! Picking the parts of a model by their names.

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_scene::Model;
use rollcage_scene::model::{Frame, Geom};
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use wildmatch::WildMatch;

/// One pattern or several. In a pattern `*` stands for any text, and `?` for any one character.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, or an array of strings")]
pub enum Patterns {
    /// One.
    One(String),
    /// Several, in order.
    Several(Vec<String>),
}

impl Patterns {
    /// Each of them.
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(pattern) => std::slice::from_ref(pattern),
            Self::Several(patterns) => patterns,
        }
    }
}

/// One value for all, or a table from patterns to values, in which a later pattern wins.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ByName<T> {
    /// For all.
    All(T),
    /// By pattern.
    Each(IndexMap<String, T>),
}

/// Goes by whether it is a table, so that a bad value gets the message of its own type.
impl<'de, T: DeserializeOwned> Deserialize<'de> for ByName<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let read = if value.is_object() {
            IndexMap::deserialize(value).map(Self::Each)
        } else {
            T::deserialize(value).map(Self::All)
        };
        read.map_err(D::Error::custom)
    }
}

/// Some parts of one kind, each with its position in the model's list. A part may have several names.
#[derive(Clone, Debug)]
pub struct Names<'a> {
    noun: &'a str,
    parts: Vec<(usize, &'a str)>,
}

macro_rules! lists {
    ($($list:ident: $noun:literal,)*) => {$(
        #[doc = concat!("Every ", $noun, ".")]
        pub fn $list(model: &'a Model) -> Self {
            Self::new($noun, model.$list.iter().map(|part| part.name.as_str()).enumerate())
        }
    )*};
}

impl<'a> Names<'a> {
    /// `noun` is what a message calls one of them.
    pub fn new(noun: &'a str, parts: impl IntoIterator<Item = (usize, &'a str)>) -> Self {
        Self { noun, parts: parts.into_iter().collect() }
    }

    lists! {
        bodies: "body",
        joints: "joint",

        sites: "site",
        actuators: "actuator",
        sensors: "sensor",
        keyframes: "keyframe",
    }

    /// Every geom, by its own name, its [whole's](whole_of) and its [link's](link_of).
    pub fn surfaces(model: &'a Model) -> Self {
        let geoms = model.geoms.iter().enumerate();
        Self::new(
            "geom or body",
            geoms.flat_map(|(at, geom)| {
                [geom.name.as_str(), whole_of(model, at), link_of(model, at)].map(|name| (at, name))
            }),
        )
    }

    pub(crate) fn noun(&self) -> &'a str {
        self.noun
    }

    /// Those that pass a test, under another noun.
    pub fn only(self, noun: &'a str, keep: impl Fn(usize) -> bool) -> Self {
        Self::new(noun, self.parts.into_iter().filter(|part| keep(part.0)))
    }

    /// The part that has just this name.
    pub fn one(&self, name: &str) -> Result<usize, Invalid> {
        let found = self.parts.iter().find(|part| part.1 == name && !name.is_empty());
        found.map(|part| part.0).ok_or_else(|| self.unknown(name))
    }

    /// The parts that a pattern matches, in the model's order. To match none is an error.
    pub fn matching(&self, pattern: &str) -> Result<Vec<usize>, Invalid> {
        let (wild, is_name) = (WildMatch::new(pattern), self.one(pattern).is_ok());
        let matches =
            |name: &str| if is_name { name == pattern } else { !pattern.is_empty() && wild.matches(name) };
        let mut found: Vec<usize> =
            self.parts.iter().filter(|part| matches(part.1)).map(|part| part.0).collect();
        found.dedup();
        if found.is_empty() { Err(self.unknown(pattern)) } else { Ok(found) }
    }

    /// The parts that any of the patterns match, pattern by pattern, and each once.
    pub fn find(&self, patterns: &Patterns) -> Result<Vec<usize>, Invalid> {
        let mut found = indexmap::IndexSet::new();
        for pattern in patterns.all() {
            found.extend(self.matching(pattern)?);
        }
        if found.is_empty() {
            return Err(Invalid::new("", format!("names no {}", self.noun)));
        }
        Ok(found.into_iter().collect())
    }

    /// The value that the setting `key` gives to each part that it gives one.
    pub(crate) fn assign<T: Clone>(
        &self,
        key: &str,
        setting: Option<&ByName<T>>,
    ) -> Result<IndexMap<usize, T>, Invalid> {
        let mut values = IndexMap::new();
        match setting {
            None => {}
            Some(ByName::All(_)) if self.parts.is_empty() => {
                return Err(Invalid::new(key, format!("would do nothing, since there is no {}", self.noun)));
            }
            Some(ByName::All(value)) => values.extend(self.parts.iter().map(|part| (part.0, value.clone()))),
            Some(ByName::Each(table)) => {
                for (pattern, value) in table {
                    let parts =
                        self.matching(pattern).map_err(|fault| fault.within(&format!("{key}.{pattern}")))?;
                    values.extend(parts.into_iter().map(|part| (part, value.clone())));
                }
            }
        }
        Ok(values)
    }

    fn unknown(&self, pattern: &str) -> Invalid {
        let known: indexmap::IndexSet<&str> =
            self.parts.iter().map(|part| part.1).filter(|name| !name.is_empty()).collect();
        let mut fault = Invalid::unknown("", self.noun, pattern, known);
        if pattern.contains(['*', '?']) {
            fault.message = format!("no {} matches `{pattern}`", self.noun);
        }
        if pattern.contains(".*") {
            return fault.help("a pattern is not a regular expression: write `*` for any text");
        }
        fault
    }
}

/// The name of what a geom is part of: a mesh that was cut into convex pieces, which are called `bin`,
/// `bin#1` and so on, or an object that has one of several shapes. Any other geom is its own whole.
pub fn whole_of(model: &Model, geom: usize) -> &str {
    let Geom { name, body, alternative, .. } = &model.geoms[geom];
    if alternative.is_some() {
        return &model.bodies[*body].name;
    }
    let first = |(whole, piece): (&str, &str)| {
        geom.checked_sub(piece.parse().ok()?).filter(|first| model.geoms[*first].name == whole)
    };
    name.rsplit_once('#').and_then(first).map_or(name, |first| &model.geoms[first].name)
}

/// Each geom as its file or scenario has it: its name, its frame, and the model's geoms that make it up.
pub fn wholes(model: &Model) -> Vec<(&str, Frame, Vec<usize>)> {
    let mut wholes: Vec<(&str, Frame, Vec<usize>)> = Vec::new();
    for (at, geom) in model.geoms.iter().enumerate() {
        let name = whole_of(model, at);
        let frame = if geom.alternative.is_some() { Frame::Body(geom.body) } else { Frame::Geom(at) };
        match wholes.last_mut().filter(|last| last.0 == name && name != geom.name) {
            Some(last) => last.2.push(at),
            None => wholes.push((name, frame, vec![at])),
        }
    }
    wholes
}

/// A geom's name without the numbers that tell one link's geoms apart, as in `foot/0`.
fn stem(mut name: &str) -> &str {
    while let Some((stem, _)) = name.rsplit_once('/').filter(|(_, last)| last.parse::<u32>().is_ok()) {
        name = stem;
    }
    name
}

/// Whether a body is made of URDF links, each of which leaves a site and geoms of its name.
fn has_links(model: &Model, body: usize) -> bool {
    let is_site = |name: &str| {
        !name.is_empty() && model.sites.iter().any(|site| site.body == body && site.name == name)
    };
    let mut solid = model
        .geoms
        .iter()
        .enumerate()
        .filter(|(_, geom)| geom.body == body && geom.contype | geom.conaffinity != 0);
    is_site(&model.bodies[body].name) && solid.all(|(at, _)| is_site(stem(whole_of(model, at))))
}

/// The name of a geom's body, or of its own link where fixed joints have merged several into that body.
pub fn link_of(model: &Model, geom: usize) -> &str {
    let body = model.geoms[geom].body;
    if has_links(model, body) { stem(whole_of(model, geom)) } else { &model.bodies[body].name }
}

/// Each body, followed by the links that were merged into it, with their frames.
pub fn links(model: &Model) -> Vec<(&str, Frame)> {
    let mut links = Vec::new();
    for (at, body) in model.bodies.iter().enumerate() {
        links.push((body.name.as_str(), Frame::Body(at)));
        if has_links(model, at) {
            let merged =
                model.sites.iter().enumerate().filter(|(_, site)| site.body == at && site.name != body.name);
            links.extend(merged.map(|(at, site)| (site.name.as_str(), Frame::Site(at))));
        }
    }
    links
}
