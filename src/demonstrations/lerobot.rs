//! A real robot's names and units, for every dataset and checkpoint of a scenario.

use indexmap::IndexMap;
use rollcage_contract::Contract;
use rollcage_contract::settings::Invalid;
use rollcage_dataset::Episode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::columns::{self, ColumnConfig};
use super::{ACTION, DatasetConfig, MEASURED, STATE, state_names};

/// How [LeRobot names and scales](smolvla.md#your-robots-names-and-units) the task's values. It holds for the datasets
/// that are recorded and read, and for the numbers of `policy.vla`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct LeRobotConfig {
    /// A recording's `robot_type`.
    pub(super) robot: Option<String>,
    /// A value of the `actor` group, by the name `TERM` or `TERM.NUMBER`. `"*"` stands for all the others.
    state: IndexMap<String, ColumnConfig>,
    /// A value of the action, by its name. `"*"` stands for all the others.
    action: IndexMap<String, ColumnConfig>,
}

/// A column's name, and the scale and the shift that lead from it to the task's value.
type Naming = (String, [f64; 2]);

impl LeRobotConfig {
    /// Each value of the state, and of the action.
    fn columns(&self, contract: &Contract) -> Result<[Vec<Naming>; 2], Invalid> {
        let of = |key: &str, table: &IndexMap<String, ColumnConfig>, names: &[String]| {
            let mut all: Vec<Naming> = Vec::new();
            for (config, name) in
                columns::settings(table, names).map_err(|fault| fault.within(key))?.iter().zip(names)
            {
                let own =
                    config.naming(name).and_then(|own| match all.iter().any(|other| other.0 == own.0) {
                        true => Err(Invalid::new("column", "is that of another value too")),
                        false => Ok(own),
                    });
                all.push(own.map_err(|fault| fault.within(&format!("{key}.{name}")))?);
            }
            Ok(all)
        };
        Ok([
            of("state", &self.state, &state_names(contract))?,
            of("action", &self.action, &contract.action.names)?,
        ])
    }

    /// Returns the scale and the shift of each value of the state, and of the action.
    pub(crate) fn check(&self, contract: &Contract) -> Result<[Vec<[f64; 2]>; 2], Invalid> {
        Ok(self.columns(contract)?.map(|all| all.into_iter().map(|own| own.1).collect()))
    }

    /// The names of the state's columns, and of the action's.
    pub(super) fn names(&self, contract: &Contract) -> [Vec<String>; 2] {
        self.columns(contract).expect("it was checked").map(|all| all.into_iter().map(|own| own.0).collect())
    }

    /// Puts an episode that is in the task's units in these.
    pub(super) fn convert(&self, contract: &Contract, episode: &mut Episode) {
        let [state, action] = self.check(contract).expect("it was checked");
        for (feature, lines) in [(STATE, &state), (ACTION, &action), (MEASURED, &action)] {
            for (value, [scale, shift]) in
                episode.numbers.get_mut(feature).into_iter().flatten().zip(lines.iter().cycle())
            {
                *value = ((f64::from(*value) - shift) / scale) as f32;
            }
        }
    }

    /// A dataset's settings, with these for the values that it says nothing of.
    pub(super) fn beneath(&self, dataset: &DatasetConfig) -> DatasetConfig {
        let mut dataset = dataset.clone();
        for (own, usual) in [(&mut dataset.state, &self.state), (&mut dataset.action, &self.action)] {
            if !own.contains_key(columns::OTHERS) {
                *own = usual.clone().into_iter().chain(own.clone()).collect();
            }
        }
        dataset
    }
}
