//! A road map as `simulate` takes it: with traffic, and with no task.

use std::path::Path;

use rollcage_contract::settings::{self, Invalid};
use rollcage_driving::{MapConfig, OpenRoad, TrafficConfig};
use serde::Deserialize;
use serde_json::json;

use super::ScenarioError;
use super::layers::Layers;

/// Unless `traffic.cars` is given, there is a car for each this many m of lane, and from this few to this many.
const SPACING: f64 = 80.0;
const CARS: [f64; 2] = [2.0, 500.0];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    map: MapConfig,
    #[serde(default)]
    traffic: TrafficConfig,
}

/// Reads or generates a map, with `overrides` of `map` and `traffic`. Also gives how many cars and pedestrians to add.
pub(crate) fn open_road(name: &Path, overrides: &[&str]) -> Result<(OpenRoad, [usize; 2]), ScenarioError> {
    let mut layers = Layers::default();
    layers.settings.insert("map".to_owned(), json!({ "source": name.to_string_lossy() }));
    overrides.iter().try_for_each(|assignment| layers.add_override(assignment))?;
    let all = layers.settings.clone().into();
    let open = || {
        let Tables { map, traffic } = settings::read(&all)?;
        let is_given = |key: &str| all.pointer(&format!("/{}", key.replace('.', "/"))).is_some();
        if let Some(key) = ["traffic.radius", "map.walls"].into_iter().find(|key| is_given(key)) {
            return Err(Invalid::new(key, "would do nothing without a task"));
        }
        let road = OpenRoad::new(&map, &traffic)?;
        let usual = (road.lane_length() / SPACING).clamp(CARS[0], CARS[1]) as usize;
        Ok((road, [if is_given("traffic.cars") { traffic.cars } else { usual }, traffic.pedestrians]))
    };
    open().map_err(|fault: Invalid| match fault.key.as_str() {
        "map.source" => ScenarioError::new(fault.message, fault.help),
        _ => layers.locate(&fault),
    })
}
