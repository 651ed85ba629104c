//! XML elements to be written.

use std::fmt::{self, Display};

use crate::model::{Limit, Pose, Softness, pose_numbers};

/// An element. An empty attribute is left out, and so is an element with nothing in it.
pub(super) struct Tag {
    name: &'static str,
    attributes: String,
    children: Vec<Tag>,
    note: Option<&'static str>,
}

impl Tag {
    pub(super) fn new(name: &'static str) -> Self {
        Self { name, attributes: String::new(), children: Vec::new(), note: None }
    }

    pub(super) fn text(mut self, name: &str, value: impl Display) -> Self {
        let value = quick_xml::escape::escape(value.to_string()).replace('\n', "&#10;").replace('\t', "&#9;");
        if !value.is_empty() {
            self.attributes += &format!(" {name}=\"{value}\"");
        }
        self
    }

    /// In the fewest digits that read back the same.
    pub(super) fn numbers<'a>(self, name: &str, values: impl IntoIterator<Item = &'a f64>) -> Self {
        let word = |value: &f64| {
            let value = if value.is_normal() { *value } else { 0.0 };
            if value == 0.0 || (1e-5..1e15).contains(&value.abs()) {
                value.to_string()
            } else {
                format!("{value:e}")
            }
        };
        self.text(name, values.into_iter().map(word).collect::<Vec<_>>().join(" "))
    }

    pub(super) fn number(self, name: &str, value: f64) -> Self {
        self.numbers(name, &[value])
    }

    /// Left out if they are MJCF's default.
    pub(super) fn unless(self, name: &str, values: &[f64], default: &[f64]) -> Self {
        if values == default { self } else { self.numbers(name, values) }
    }

    pub(super) fn unless_zero(self, name: &str, value: f64) -> Self {
        self.unless(name, &[value], &[0.0])
    }

    pub(super) fn flag(self, name: &str, on: bool) -> Self {
        if on { self.text(name, on) } else { self }
    }

    pub(super) fn pose(self, pose: &Pose) -> Self {
        let numbers = pose_numbers(pose);
        self.numbers("pos", &numbers[..3]).unless("quat", &numbers[3..], &[1.0, 0.0, 0.0, 0.0])
    }

    /// MuJoCo takes equal ends for no range, and cannot read an endless one.
    pub(super) fn range(self, name: &str, range: Option<[f64; 2]>) -> Self {
        let readable =
            |[low, high]: [f64; 2]| [low.max(-1e30), high.min(1e30).max(low + 1e-15 * low.abs().max(1.0))];
        self.numbers(name, range.map(readable).iter().flatten())
    }

    pub(super) fn softness(self, suffix: &str, softness: &Softness) -> Self {
        let default = Softness::default();
        let tag = self.unless(&format!("solref{suffix}"), &softness.solref, &default.solref);
        tag.unless(&format!("solimp{suffix}"), &softness.solimp, &default.solimp)
    }

    pub(super) fn limit(self, limit: Option<Limit>) -> Self {
        let Some(limit) = limit else { return self };
        self.range("range", Some(limit.range))
            .unless_zero("margin", limit.margin)
            .softness("limit", &limit.softness)
    }

    /// Puts a comment before it.
    pub(super) fn note(self, applies: bool, note: &'static str) -> Self {
        Self { note: applies.then_some(note).or(self.note), ..self }
    }

    pub(super) fn children(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(
            children.into_iter().filter(|tag| !tag.attributes.is_empty() || !tag.children.is_empty()),
        );
        self
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, indent: usize) -> fmt::Result {
        let Self { name, attributes, children, note } = self;
        note.iter().try_for_each(|note| writeln!(f, "{:indent$}<!-- {note} -->", ""))?;
        if children.is_empty() {
            return writeln!(f, "{:indent$}<{name}{attributes}/>", "");
        }
        writeln!(f, "{:indent$}<{name}{attributes}>", "")?;
        children.iter().try_for_each(|child| child.write(f, indent + 2))?;
        writeln!(f, "{:indent$}</{name}>", "")
    }
}

impl Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}
