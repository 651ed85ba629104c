//! Reading and checking settings, so that every crate refuses a bad one in the same way.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

/// A setting that cannot be honoured. Whoever read the file adds its name and line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}{message}", if .key.is_empty() { String::new() } else { format!("`{}`: ", .key) })]
#[non_exhaustive]
pub struct Invalid {
    /// The dotted path of the setting, with array positions as numbers.
    pub key: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// The bytes at fault, where the setting is an expression.
    pub range: Option<Range<usize>>,
    is_unread: bool,
}

impl Invalid {
    /// A fault in the setting `key`, which may be empty until [`within`](Self::within) names it.
    pub fn new(key: &str, message: impl Display) -> Self {
        Self { key: key.to_owned(), message: message.to_string(), help: None, range: None, is_unread: false }
    }

    /// All that the setting `key` does is to give the quantity `name`, which nothing reads.
    #[doc(hidden)]
    pub fn unread(key: &str, name: &str) -> Self {
        Self { is_unread: true, ..Self::new(key, format!("would do nothing, since no term reads `{name}`")) }
    }

    /// Whether it is [`unread`](Self::unread), so that the task is the same without the key.
    #[doc(hidden)]
    pub fn is_unread(&self) -> bool {
        self.is_unread
    }

    /// `name` is no known `noun`. The help gives the nearest that is, or else lists them.
    pub fn unknown<S: AsRef<str>>(
        key: &str,
        noun: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let help = match nearest(name, &known) {
            Some((nearest, true)) => format!("did you mean `{nearest}`?"),
            Some((nearest, false)) => {
                format!("the nearest is `{nearest}`; the choices are {}", known.join(", "))
            }
            None => "there is none to choose from".to_owned(),
        };
        Self::new(key, format!("unknown {noun} `{name}`")).help(help)
    }

    /// Adds what to do.
    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Adds the help for an angle that is out of range, since it may have been given in degrees.
    #[doc(hidden)]
    pub fn in_radians(self) -> Self {
        self.help("angles are in radians")
    }

    /// Adds the bytes at fault.
    pub fn at(self, range: Range<usize>) -> Self {
        Self { range: Some(range), ..self }
    }

    /// Puts the key inside the table `parent`.
    pub fn within(self, parent: &str) -> Self {
        Self { key: join(parent, &self.key), ..self }
    }
}

fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() || key.is_empty() { format!("{parent}{key}") } else { format!("{parent}.{key}") }
}

/// The most similar name, and whether it is close enough to be a slip.
fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<(&'a str, bool)> {
    let name: String = name.to_lowercase().chars().take(200).collect();
    let likeness = |known: &str| {
        let part = name.len() >= 3 && (known.contains(&name) || name.contains(known));
        strsim::normalized_damerau_levenshtein(&name, known) + if part { 0.3 } else { 0.0 }
    };
    let best = known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some((best, likeness(best) >= 0.5))
}

/// The values that a number may take.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Bound {
    /// Any.
    Any,
    /// Above zero.
    Positive,
    /// Zero or more.
    NonNegative,
    /// From the first to the second, both included.
    Between(f64, f64),
}

impl Bound {
    /// Fails unless `value` is within the bound, and within what single precision holds.
    pub fn check(self, key: &str, value: f64) -> Result<(), Invalid> {
        let (allowed, wanted) = match self {
            _ if !(value as f32).is_finite() => (false, "within ±3e38".to_owned()),
            Self::Any => (true, String::new()),
            Self::Positive => (value as f32 > 0.0, "positive".to_owned()),
            Self::NonNegative => (value >= 0.0, "zero or more".to_owned()),
            Self::Between(low, high) => ((low..=high).contains(&value), format!("from {low} to {high}")),
        };
        let shown = if value.abs() < 1e15 { value.to_string() } else { format!("{value:e}") };
        if allowed { Ok(()) } else { Err(Invalid::new(key, format!("must be {wanted}, not {shown}"))) }
    }

    /// [`check`](Self::check) for each of several values.
    pub fn check_all(self, key: &str, values: &[f64]) -> Result<(), Invalid> {
        values.iter().try_for_each(|value| self.check(key, *value))
    }
}

/// Turns a tree of settings into typed ones, and names the key that does not fit.
pub fn read<T: DeserializeOwned>(settings: &Value) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(settings).map_err(|error| {
        let key = error.path().iter().fold(String::new(), |key, segment| match segment {
            Segment::Seq { index } => join(&key, &index.to_string()),
            Segment::Map { key: name } => join(&key, name),
            Segment::Enum { .. } | Segment::Unknown => key,
        });
        explain(&key, &error.inner().to_string())
    })
}

/// Puts serde's message in a scenario's terms.
fn explain(key: &str, message: &str) -> Invalid {
    for (prefix, noun) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some((name, known)) = message.strip_prefix(prefix).and_then(|rest| rest.split_once("`, ")) {
            return Invalid::unknown(key, noun, name, known.split('`').skip(1).step_by(2));
        }
    }
    if let Some(name) = message.strip_prefix("missing field ") {
        return Invalid::new(key, format!("the key {name} is missing"));
    }
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return Invalid::new(key, message);
    };
    let expected = match expected {
        "f64" => "a number",
        "usize" | "u64" | "u32" => "a whole number, zero or more",
        "a boolean" => "true or false",
        "a sequence" => "an array",
        "string or map" => "a string",
        table if table == "a map" || table.starts_with("struct ") => "a table",
        other => other,
    };
    let found = match found.split_once(": ").map_or(found, |(_, found)| found) {
        "map" => "a table".to_owned(),
        "sequence" => "an array".to_owned(),
        other => other.replace("floating point", "the number").replace("invalid length", "length"),
    };
    Invalid::new(key, format!("expected {expected}, found {found}"))
}

/// The keys at which two trees differ, each with a description of the change.
#[doc(hidden)]
pub fn differences(old: &Value, new: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    compare("", old, new, &mut found);
    found
}

fn compare(key: &str, old: &Value, new: &Value, found: &mut Vec<(String, String)>) {
    let (Some(before), Some(after)) = (members(old), members(new)) else {
        found.extend((old != new).then(|| (key.to_owned(), format!("{old} → {new}"))));
        return;
    };
    let find = |members: &[(&str, &Value)], name: &str| members.iter().position(|member| member.0 == name);
    for (name, value) in &before {
        match find(&after, name) {
            Some(position) => compare(&join(key, name), value, after[position].1, found),
            None => found.push((join(key, name), "removed".to_owned())),
        }
    }
    let added = after.iter().filter(|member| find(&before, member.0).is_none());
    found.extend(added.map(|member| (join(key, member.0), "added".to_owned())));
    if old.is_array() && !before.iter().filter_map(|member| find(&after, member.0)).is_sorted() {
        found.push((key.to_owned(), "the order changed".to_owned()));
    }
}

/// The entries of a table, or of an array of tables that each have a `name` of their own.
fn members(value: &Value) -> Option<Vec<(&str, &Value)>> {
    match value {
        Value::Object(table) => Some(table.iter().map(|(name, value)| (name.as_str(), value)).collect()),
        Value::Array(items) => {
            let mut seen = HashSet::new();
            let names = items.iter().map(|item| item.get("name")?.as_str().filter(|name| seen.insert(*name)));
            names.zip(items).map(|(name, item)| Some((name?, item))).collect()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Part {
        mass: f64,
        #[serde(default)]
        parts: Vec<Part>,
    }

    #[test]
    fn a_bad_setting_is_named_by_its_path() {
        let error = |settings: Value| read::<Part>(&settings).unwrap_err();
        let misspelt = error(json!({"mass": 1, "parts": [{"mass": 1}, {"Mas": 2}]}));
        assert_eq!(misspelt.to_string(), "`parts.1.Mas`: unknown key `Mas`");
        assert_eq!(misspelt.help.unwrap(), "did you mean `mass`?");
        assert_eq!(error(json!({"mass": "1"})).to_string(), "`mass`: expected a number, found string \"1\"");
        assert_eq!(
            error(json!({"mass": 1, "parts": [{}]})).to_string(),
            "`parts.0`: the key `mass` is missing"
        );
        let part = read::<Part>(&json!({"mass": 2})).unwrap();
        assert_eq!((part.mass, part.parts.len()), (2.0, 0));
    }

    #[test]
    fn differences_follow_names_and_notice_order() {
        let old = json!({"terms": [{"name": "a", "size": 1}, {"name": "b"}, {"name": "c"}]});
        let new = json!({"terms": [{"name": "b"}, {"name": "a", "size": 2}, {"name": "d"}]});
        let lines: Vec<String> =
            differences(&old, &new).iter().map(|(key, change)| format!("{key} {change}")).collect();
        assert_eq!(
            lines,
            ["terms.a.size 1 → 2", "terms.c removed", "terms.d added", "terms the order changed"]
        );
        assert_eq!(differences(&old, &old), []);
    }

    #[test]
    fn tables_that_share_a_name_are_compared_in_order() {
        let joints = |second: f64| json!({"joints": [{"name": "", "at": 0.0}, {"name": "", "at": second}]});
        assert_eq!(differences(&joints(1.0), &joints(1.0)), []);
        assert_eq!(differences(&joints(0.0), &joints(1.0)).len(), 1);
    }
}
