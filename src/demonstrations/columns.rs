//! Finding a task's values among a dataset's columns, and converting their units.

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_dataset::{Episode, Feature, Kind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The key that stands for every value that has no entry of its own.
pub(super) const OTHERS: &str = "*";

/// Where a value is in a dataset, and in which unit.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct ColumnConfig {
    /// The feature, if it is not `observation.state` or `action`.
    feature: Option<String>,
    /// The column's name or number. If not given, it has the value's name, or its place where the columns have no names.
    column: Option<Place>,
    /// The unit that it was recorded in, if that is not the task's.
    unit: Option<Unit>,
    /// What was recorded where the task's value is zero.
    zero: Option<f64>,
    /// Two recorded values, such as the ends of a calibrated range, in place of `unit` and `zero`.
    from: Option<[f64; 2]>,
    /// What those two are in the task.
    to: Option<[f64; 2]>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name or number")]
enum Place {
    Name(String),
    Number(usize),
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Unit {
    /// Degrees, which become radians.
    Deg,
    /// Millimetres, which become metres.
    Mm,
}

/// One value of the task: `scale` × a column + `shift`.
#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) feature: String,
    number: usize,
    size: usize,
    scale: f64,
    shift: f64,
}

impl ColumnConfig {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        Bound::Any.check_all("zero", self.zero.as_slice())?;
        match (self.from, self.to) {
            (None, None) => Ok(()),
            (Some(_), Some(_)) if self.unit.is_some() || self.zero.is_some() => {
                Err(Invalid::new("from", "cannot be combined with `unit` or `zero`"))
            }
            (Some([first, second]), Some(_)) if first == second => {
                Err(Invalid::new("from", "needs two different values"))
            }
            (Some(from), Some(to)) => {
                Bound::Any.check_all("from", &from).and(Bound::Any.check_all("to", &to))
            }
            _ => Err(Invalid::new("", "needs both `from` and `to`, or neither")),
        }
    }

    /// The name that the value `name` is recorded under, and its scale and shift.
    pub(super) fn naming(&self, name: &str) -> Result<(String, [f64; 2]), Invalid> {
        self.check()?;
        match (&self.feature, &self.column) {
            _ if self.line().0 == 0.0 => Err(Invalid::new("to", "needs two different values")),
            (Some(_), _) => Err(Invalid::new("feature", "can be given only in a dataset's own table")),
            (_, Some(Place::Number(_))) => Err(Invalid::new("column", "must be a name here")),
            (_, Some(Place::Name(own))) => Ok((own.clone(), self.line().into())),
            (_, None) => Ok((name.to_owned(), self.line().into())),
        }
    }

    fn line(&self) -> (f64, f64) {
        if let Some((from, to)) = self.from.zip(self.to) {
            let scale = (to[1] - to[0]) / (from[1] - from[0]);
            return (scale, to[0] - scale * from[0]);
        }
        let scale = self.unit.map_or(1.0, |unit| match unit {
            Unit::Deg => 1f64.to_radians(),
            Unit::Mm => 1e-3,
        });
        (scale, -scale * self.zero.unwrap_or(0.0))
    }

    /// The column of the value `name`, which is at `place` among `count`.
    pub(super) fn find(
        &self,
        features: &[Feature],
        usual: &str,
        (name, place, count): (&str, usize, usize),
    ) -> Result<Column, Invalid> {
        let (feature, (scale, shift)) = (self.feature.as_deref().unwrap_or(usual), self.line());
        let numbers = || features.iter().filter(|known| matches!(known.kind, Kind::Numbers { .. }));
        let Some(Kind::Numbers { size, names }) =
            numbers().find(|known| known.name == feature).map(|known| &known.kind)
        else {
            return Err(Invalid::unknown(
                "",
                "feature of numbers",
                feature,
                numbers().map(|known| &known.name),
            ));
        };
        let named = |name: &str| {
            let unknown = || Invalid::unknown("", &format!("`{feature}` column"), name, names);
            names.iter().position(|known| known == name).ok_or_else(unknown)
        };
        let number = match &self.column {
            Some(Place::Number(number)) if number < size => *number,
            Some(Place::Number(number)) => {
                return Err(Invalid::new(
                    "column",
                    format!("`{feature}` has {size} columns, and so none numbered {number}"),
                ));
            }
            Some(Place::Name(name)) => named(name)?,
            None if !names.is_empty() => named(name)?,
            None if *size == count => place,
            None => {
                let fault = Invalid::new(
                    "",
                    format!("`{feature}` has {size} columns with no names, and the task has {count} values"),
                );
                return Err(fault.help("give each value's `column`"));
            }
        };
        Ok(Column { feature: feature.to_owned(), number, size: *size, scale, shift })
    }

    /// The same column and unit in the usual feature.
    pub(super) fn elsewhere(&self) -> Self {
        Self { feature: None, ..self.clone() }
    }
}

/// The settings of each of `names`. Fails if the table has an entry for something else.
pub(super) fn settings(
    table: &IndexMap<String, ColumnConfig>,
    names: &[String],
) -> Result<Vec<ColumnConfig>, Invalid> {
    if let Some(key) = table.keys().find(|key| *key != OTHERS && !names.contains(key)) {
        return Err(Invalid::unknown(key, "value", key, names));
    }
    Ok(names.iter().map(|name| table.get(name).or(table.get(OTHERS)).cloned().unwrap_or_default()).collect())
}

impl Column {
    pub(super) fn value(&self, episode: &Episode, frame: usize) -> f64 {
        f64::from(episode.numbers[&self.feature][frame * self.size + self.number]) * self.scale + self.shift
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn converted(config: Value, names: &[&str], row: [f32; 2]) -> Result<f64, Invalid> {
        let names = names.iter().map(|name| name.to_string()).collect();
        let features = [Feature { name: "action".to_owned(), kind: Kind::Numbers { size: 2, names } }];
        let config: ColumnConfig = rollcage_contract::settings::read(&config)?;
        config.check()?;
        let episode = Episode { numbers: [("action".to_owned(), row.to_vec())].into(), ..Episode::default() };
        Ok(config.find(&features, "action", ("elbow", 1, 2))?.value(&episode, 0))
    }

    /// Pitfalls D6 and F9.
    #[test]
    fn degrees_calibrated_ranges_and_a_reversed_gripper_become_the_tasks_units() {
        for (config, recorded, expected) in [
            (json!({ "unit": "deg" }), 90.0, std::f64::consts::FRAC_PI_2),
            (json!({ "unit": "deg", "zero": 30 }), 120.0, std::f64::consts::FRAC_PI_2),
            (json!({ "from": [-100, 100], "to": [-1.0, 2.0] }), 50.0, 1.25),
            (json!({ "from": [1, 0], "to": [-1, 1] }), 1.0, -1.0),
            (json!({ "from": [1, 0], "to": [-1, 1] }), 0.0, 1.0),
        ] {
            assert!((converted(config, &[], [7.0, recorded]).unwrap() - expected).abs() < 1e-9);
        }
    }

    #[test]
    fn named_columns_are_matched_by_name_and_never_by_place() {
        assert_eq!(converted(json!({}), &["elbow", "wrist"], [1.0, 2.0]).unwrap(), 1.0);
        let names = ["elbow.pos", "wrist.pos"];
        let fault = converted(json!({}), &names, [1.0, 2.0]).unwrap_err();
        assert_eq!(fault.help.unwrap(), "did you mean `elbow.pos`?");
        assert_eq!(converted(json!({ "column": "elbow.pos" }), &names, [1.0, 2.0]).unwrap(), 1.0);
        assert!(converted(json!({ "column": 2 }), &names, [1.0, 2.0]).is_err());
    }
}
