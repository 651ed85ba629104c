//! Names for what has none but is referred to.

use std::collections::{HashMap, HashSet};

use super::Writer;
use crate::scene::Kind;

/// The names that have been made up.
pub(super) type Names = HashMap<(Kind, usize), String>;

impl Writer<'_> {
    fn own_name(&self, kind: Kind, place: usize) -> Option<&str> {
        let model = self.model;
        let name = match kind {
            Kind::Body | Kind::Inertial | Kind::Subtree => &model.bodies.get(place)?.name,
            Kind::Joint => &model.joints.get(place)?.name,
            Kind::Geom => &model.geoms.get(place)?.name,
            Kind::Site => &self.sites.get(place)?.name,
            Kind::Tendon => &model.tendons.get(place)?.name,
            Kind::Actuator => &model.actuators.get(place)?.name,
        };
        Some(name)
    }

    /// The name to write on a thing. It may be empty.
    pub(super) fn name(&self, kind: Kind, place: usize) -> &str {
        self.names.get(&(kind, place)).map(String::as_str).or(self.own_name(kind, place)).unwrap_or("")
    }

    /// The name to refer to a thing by.
    pub(super) fn refer(&mut self, kind: Kind, place: usize) -> String {
        if self.name(kind, place).is_empty() {
            let mut taken = (0..).map_while(|place| self.own_name(kind, place)).map(str::to_owned).collect();
            self.names.insert((kind, place), unique(&format!("{}#{place}", kind.noun()), &mut taken));
        }
        self.name(kind, place).to_owned()
    }
}

/// A name that is not yet taken, and is from then on.
pub(super) fn unique(wish: &str, taken: &mut HashSet<String>) -> String {
    let mut name = wish.to_owned();
    for attempt in 2.. {
        if !name.is_empty() && taken.insert(name.clone()) {
            break;
        }
        name = format!("{wish}#{attempt}");
    }
    name
}

/// The keyword for a value.
pub(super) fn keyword<T: PartialEq>(words: &[(&'static str, T)], value: &T) -> &'static str {
    words.iter().find(|(_, own)| own == value).map_or("", |(word, _)| word)
}
