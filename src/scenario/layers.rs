//! Lays a scenario's files and overrides over one another, and remembers where each key was written.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rollcage_contract::settings::{self, Invalid};
use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::Source;
use super::paths::{COPIES, anchor_all};
use super::{FORMAT, ScenarioError, shipped};
use crate::files::read_text;

const LARGEST_FILE: u64 = 1 << 20;
const LONGEST_CHAIN: usize = 16;

type Result<T> = std::result::Result<T, ScenarioError>;

struct Place {
    source: usize,
    key: Range<usize>,
    value: Range<usize>,
}

#[derive(Default)]
pub(super) struct Layers {
    pub(super) settings: Map<String, Value>,
    sources: Vec<Source>,
    places: HashMap<String, Place>,
    /// The files that are being read, each extended by the one before.
    pub(super) chain: Vec<PathBuf>,
}

impl Layers {
    /// Adds a file, or the shipped scenario of that name if there is no such file.
    pub(super) fn add_scenario(&mut self, path: &Path) -> Result<()> {
        let (source, folder) =
            open(Path::new(""), path).map_err(|fault| ScenarioError::new(fault.message, fault.help))?;
        self.chain.extend(path.canonicalize());
        self.add(source, &folder)
    }

    /// Adds `key=value`. A value that is not TOML is taken as a string.
    pub(super) fn add_override(&mut self, assignment: &str) -> Result<()> {
        let Some((key, value)) = assignment.split_once('=') else {
            let help = "write KEY=VALUE, as in --set train.steps=1e6".to_owned();
            return Err(ScenarioError::new(format!("--set {assignment}: there is no `=`"), Some(help)));
        };
        let (key, value) = (key.trim(), value.trim());
        let value = if DeValue::parse(value).is_ok() {
            value.to_owned()
        } else {
            toml::Value::from(value).to_string()
        };
        self.add(Source { name: "--set".to_owned(), text: format!("{key} = {value}") }, Path::new(""))
    }

    fn add(&mut self, source: Source, folder: &Path) -> Result<()> {
        let (number, mut places) = (self.sources.len(), HashMap::new());
        let syntax = |error: toml::de::Error| {
            ScenarioError::at(&source, error.span().unwrap_or(0..0), error.message(), None)
        };
        let parsed = DeTable::parse(&source.text).map_err(syntax)?;
        let converted = convert_table(parsed.get_ref(), "", number, &mut places);
        self.sources.push(source);
        let mut table = converted.map_err(|fault| self.locate_in(&places, &fault))?;
        let located = |layers: &Self, fault: Invalid| layers.locate_in(&places, &fault);

        let format: Option<u32> = take(&mut table, "format").map_err(|fault| located(self, fault))?;
        if let Some(format) = format.filter(|format| *format != FORMAT) {
            let fault = Invalid::new(
                "format",
                format!("this version of Rollcage reads format {FORMAT}, not {format}"),
            );
            return Err(located(self, fault.help("install a newer Rollcage")));
        }
        if let Some(parent) = take::<PathBuf>(&mut table, "extends").map_err(|fault| located(self, fault))? {
            let (source, folder) =
                self.open_parent(folder, &parent).map_err(|fault| located(self, fault.within("extends")))?;
            self.add(source, &folder)?;
        }
        if let Some(source) = take_preset(&mut table).map_err(|fault| located(self, fault))? {
            self.add(source, Path::new(""))?;
        }
        let removed: Option<Vec<String>> =
            take(&mut table, "remove").map_err(|fault| located(self, fault))?;
        for (position, key) in removed.iter().flatten().enumerate() {
            remove(&mut self.settings, key)
                .map_err(|fault| located(self, fault.within(&format!("remove.{position}"))))?;
        }
        // A file that is named anew is read anew, and not from a copy.
        let files = anchor_all(&mut table, folder);
        if let Some(Value::Object(copies)) = self.settings.get_mut(COPIES) {
            copies.retain(|path, _| !files.contains(path));
        }
        merge(&mut self.settings, table);
        self.places.extend(places);
        Ok(())
    }

    fn open_parent(
        &mut self,
        folder: &Path,
        parent: &Path,
    ) -> std::result::Result<(Source, PathBuf), Invalid> {
        if let Ok(file) = folder.join(parent).canonicalize() {
            if self.chain.contains(&file) {
                return Err(Invalid::new("", format!("{} comes to extend itself", parent.display())));
            }
            if self.chain.len() >= LONGEST_CHAIN {
                return Err(Invalid::new("", format!("more than {LONGEST_CHAIN} files extend one another")));
            }
            self.chain.push(file);
        }
        open(folder, parent)
    }

    /// Shows a fault where its key was last written, or else the nearest table around it.
    pub(super) fn locate(&self, fault: &Invalid) -> ScenarioError {
        self.locate_in(&self.places, fault)
    }

    fn locate_in(&self, places: &HashMap<String, Place>, fault: &Invalid) -> ScenarioError {
        let mut keys = std::iter::successors(Some(fault.key.as_str()), |key| Some(key.rsplit_once('.')?.0));
        let Some((key, place)) = keys.find_map(|key| Some((key, places.get(key)?))) else {
            let file = self.sources.first().map_or(String::new(), |source| format!("{}: ", source.name));
            return ScenarioError::new(format!("{file}{fault}"), fault.help.clone());
        };
        let source = &self.sources[place.source];
        let written = &source.text[place.value.clone()];
        let range = match &fault.range {
            _ if key != fault.key || fault.message.starts_with("unknown key") => place.key.clone(),
            // Escapes would shift the positions within a string.
            Some(range) if written.starts_with(['"', '\'']) && !written.contains('\\') => {
                let opening = ["\"\"\"\n", "'''\n", "\"\"\"", "'''"]
                    .iter()
                    .find(|quotes| written.starts_with(**quotes));
                let start = place.value.start + opening.map_or(1, |quotes| quotes.len());
                start + range.start..start + range.end
            }
            _ => place.value.clone(),
        };
        ScenarioError::at(source, range, &fault.to_string(), fault.help.clone())
    }
}

/// A scenario's text, and the folder that its own paths start from.
fn open(folder: &Path, name: &Path) -> std::result::Result<(Source, PathBuf), Invalid> {
    let path = folder.join(name);
    let short = name.strip_prefix(shipped::FOLDER).unwrap_or(name).to_string_lossy();
    if let Some(text) = shipped::find(shipped::SCENARIOS, &short).filter(|_| !path.is_file()) {
        return Ok((
            Source { name: name.display().to_string(), text: text.to_owned() },
            shipped::FOLDER.into(),
        ));
    }
    let text = read_text(&path, LARGEST_FILE).map_err(|error| {
        let fault = Invalid::new("", format!("cannot read {}: {error}", path.display()));
        let shipped: Vec<&str> = shipped::names(shipped::SCENARIOS).collect();
        if path.exists() {
            fault
        } else {
            let models: Vec<&str> = shipped::models().map(|model| model.0).collect();
            fault.help(format!(
                "give a file, or a shipped scenario: {}; the shipped models are {}",
                shipped.join(", "),
                models.join(", ")
            ))
        }
    })?;
    Ok((Source { name: path.display().to_string(), text }, path.parent().unwrap_or(folder).to_owned()))
}

fn take<T: serde::de::DeserializeOwned>(
    table: &mut Map<String, Value>,
    key: &str,
) -> std::result::Result<Option<T>, Invalid> {
    table.shift_remove(key).map(|value| settings::read(&value).map_err(|fault| fault.within(key))).transpose()
}

fn take_preset(table: &mut Map<String, Value>) -> std::result::Result<Option<Source>, Invalid> {
    let Some(Value::Object(robot)) = table.get_mut("robot") else { return Ok(None) };
    let Some(name) = take::<String>(robot, "preset").map_err(|fault| fault.within("robot"))? else {
        return Ok(None);
    };
    match shipped::find(shipped::ROBOTS, &name) {
        Some(text) => Ok(Some(Source { name: format!("preset {name}"), text: text.to_owned() })),
        None => Err(Invalid::unknown("robot.preset", "preset", &name, shipped::names(shipped::ROBOTS))),
    }
}

pub(super) fn remove(table: &mut Map<String, Value>, key: &str) -> std::result::Result<(), Invalid> {
    let (first, rest) = key.split_once('.').unwrap_or((key, ""));
    match table.get_mut(first) {
        Some(_) if rest.is_empty() => drop(table.shift_remove(first)),
        Some(Value::Object(inner)) => remove(inner, rest)?,
        Some(_) => return Err(Invalid::new("", format!("`{first}` is not a table"))),
        None => return Err(Invalid::unknown("", "inherited key", first, table.keys())),
    }
    Ok(())
}

/// Tables merge key by key. Anything else, an array too, is replaced whole.
pub(super) fn merge(below: &mut Map<String, Value>, above: Map<String, Value>) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Object(below)), Value::Object(above)) => merge(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

type Places = HashMap<String, Place>;

fn convert_table(
    table: &DeTable<'_>,
    prefix: &str,
    source: usize,
    places: &mut Places,
) -> std::result::Result<Map<String, Value>, Invalid> {
    let entry = |(key, value): (&Spanned<std::borrow::Cow<'_, str>>, _)| {
        let name = key.get_ref().to_string();
        Ok((name.clone(), convert(value, format!("{prefix}{name}"), key.span(), source, places)?))
    };
    table.iter().map(entry).collect()
}

fn convert(
    value: &Spanned<DeValue<'_>>,
    path: String,
    key: Range<usize>,
    source: usize,
    places: &mut Places,
) -> std::result::Result<Value, Invalid> {
    places.insert(path.clone(), Place { source, key, value: value.span() });
    Ok(match value.get_ref() {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Boolean(truth) => (*truth).into(),
        DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix())
            .map_err(|_| Invalid::new(&path, "does not fit in 64 bits"))?
            .into(),
        DeValue::Float(digits) => match digits.as_str().parse::<f64>() {
            // So that `5e6` can be given for a count.
            Ok(number) if number.fract() == 0.0 && number.abs() < 9e15 => (number as i64).into(),
            Ok(number) if number.is_finite() => number.into(),
            _ => return Err(Invalid::new(&path, "must be a finite number")),
        },
        DeValue::Datetime(_) => return Err(Invalid::new(&path, "no setting is a date or a time")),
        DeValue::Array(items) => {
            let item = |(position, item): (usize, &Spanned<_>)| {
                convert(item, format!("{path}.{position}"), item.span(), source, places)
            };
            Value::Array(items.iter().enumerate().map(item).collect::<std::result::Result<_, _>>()?)
        }
        DeValue::Table(table) => convert_table(table, &format!("{path}."), source, places)?.into(),
    })
}
