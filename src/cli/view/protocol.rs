//! What the page sends. `page/types.d.ts` has what it gets back. Both are private to the page.

use serde::Deserialize;
use serde_json::Value;

/// The bounds on a picture's sides, in pixels, and on any number in an order.
const SIDES: [u32; 2] = [32, 2560];
const LARGEST: f64 = 1e12;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    /// Of the picture, in pixels.
    pub(super) size: [u32; 2],
    #[serde(default)]
    pub(super) orders: Vec<Order>,
    #[serde(default)]
    pub(super) overlays: Vec<Overlay>,
    /// What the page has already: the description, the picture, and the rows of a branch up to an index.
    #[serde(default)]
    pub(super) edition: u64,
    #[serde(default)]
    pub(super) revision: u64,
    #[serde(default)]
    pub(super) rows: [u64; 2],
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Overlay {
    Contacts,
    Collision,
    Frames,
    Masses,
    Lidar,
    Route,
    Goals,
    Trail,
    Chunks,
}

/// What gives the actions.
#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Driver {
    Policy,
    Expert,
    Hand,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Order {
    Pause(bool),
    Speed(f64),
    Step,
    /// To an index of the timeline.
    Seek(u64),
    Episode(u32),
    StopAtEnd(bool),
    /// Drags, in heights of the picture.
    Orbit([f64; 2]),
    Pan([f64; 2]),
    Zoom(f64),
    Follow(bool),
    Home,
    /// The worlds along a side of the grid, and one of them to look at alone.
    Grid(usize),
    Choose(usize),
    /// At a pixel.
    Grab([f64; 2]),
    Pull([f64; 2]),
    Release,
    /// The keyboard's three axes, or nothing to leave the command to the scenario.
    Steer(Option<[f64; 3]>),
    Joint(usize, f64),
    Drive(Driver),
    /// One of the hand's outputs.
    Output(usize, f64),
    Instruct(Option<String>),
    SaveCorrection,
    Record(bool),
    /// A setting and its numbers, or nothing to take the change back.
    Set(String, Option<Value>),
    /// By its name, or else the newest.
    Checkpoint(Option<String>),
    Evaluate,
    /// A world of `diverged.json`, by its place there.
    Revisit(usize),
}

/// Whether it is a number or a flag, or an array of those. Such a setting cannot name a file.
pub(super) fn is_numeric(value: &Value) -> bool {
    value.as_array().map_or(value.is_number() || value.is_boolean(), |all| all.iter().all(is_numeric))
}

fn is_moderate(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some_and(|number| number.abs() < LARGEST),
        Value::Array(all) => all.iter().all(is_moderate),
        Value::Object(all) => all.values().all(is_moderate),
        _ => true,
    }
}

impl Request {
    pub(super) fn read(bytes: &[u8]) -> Result<Self, String> {
        let fault = |error: serde_json::Error| format!("the message is malformed: {error}");
        let value: Value = serde_json::from_slice(bytes).map_err(fault)?;
        if !is_moderate(&value) {
            return Err("the message has a number that is too large".to_owned());
        }
        let mut request: Self = serde_json::from_value(value).map_err(fault)?;
        request.size = request.size.map(|side| side.clamp(SIDES[0], SIDES[1]));
        Ok(request)
    }
}
