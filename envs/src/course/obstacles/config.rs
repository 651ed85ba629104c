//! Obstacles as a scenario describes them.

use rollcage_contract::settings::{Bound, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::solid::Solid;
use crate::config::one;
use crate::course::{check_color, check_spread};

const MOST: usize = 256;

/// Like solids that stand upright. A `_range` is the half-width of a uniform draw, which each has for itself.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ObstacleConfig {
    /// Their kind, which says what `size` means.
    pub(super) shape: Solid,
    /// How many there are, from 1 to 256.
    #[serde(default = "one::<usize>")]
    pub(super) count: usize,
    /// In m.
    pub(super) size: Vec<f64>,
    /// The spread of each size, in m.
    pub(super) size_range: Option<Vec<f64>>,
    /// Where the middle of the underside is, in the world frame, in m.
    #[serde(default)]
    pub(super) position: [f64; 3],
    /// The spread of positions, in m.
    #[serde(default)]
    pub(super) position_range: [f64; 3],
    /// The spread of the boxes' headings, in rad.
    #[serde(default)]
    pub(super) yaw_range: f64,
    /// The least distance from an obstacle, anywhere on its way, to the robot's base and to each goal as the
    /// episode begins, in m. It is needed with `position_range`.
    pub(super) clearance: Option<f64>,
    /// Makes each go to and fro on a level line through its position, in a random direction.
    pub(super) shuttle: Option<Shuttle>,
    /// Red, green and blue in sRGB, from 0 to 1.
    #[serde(default = "grey")]
    pub(super) color: [f64; 3],
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Shuttle {
    /// How far it goes to either side, in m.
    pub(super) reach: f64,
    /// In m/s.
    pub(super) speed: f64,
    /// The spread of speeds, in m/s.
    #[serde(default)]
    pub(super) speed_range: f64,
}

fn grey() -> [f64; 3] {
    [0.6, 0.63, 0.68]
}

impl ObstacleConfig {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(1.0, MOST as f64).check("count", self.count as f64)?;
        let meanings = self.shape.sizes();
        for (key, sizes) in [("size", Some(&self.size)), ("size_range", self.size_range.as_ref())] {
            if sizes.is_some_and(|sizes| sizes.len() != meanings.len()) {
                return Err(Invalid::new(key, format!("must be [{}] for this shape", meanings.join(", "))));
            }
        }
        Bound::Positive.check_all("size", &self.size)?;
        for (size, range) in self.size.iter().zip(self.size_range.iter().flatten()) {
            check_spread("size_range", *range, *size)?;
        }
        Bound::Any.check_all("position", &self.position)?;
        Bound::NonNegative.check_all("position_range", &self.position_range)?;
        Bound::Between(0.0, 3.15).check("yaw_range", self.yaw_range).map_err(Invalid::in_radians)?;
        if self.yaw_range > 0.0 && self.shape != Solid::Box {
            return Err(Invalid::new("yaw_range", "would do nothing for a round shape"));
        }
        if let Some(shuttle) = self.shuttle {
            Bound::Positive.check("shuttle.reach", shuttle.reach)?;
            Bound::Positive.check("shuttle.speed", shuttle.speed)?;
            check_spread("shuttle.speed_range", shuttle.speed_range, shuttle.speed)?;
        }
        check_color(&self.color)?;
        match (self.clearance, self.position_range == [0.0; 3]) {
            (Some(clearance), false) => Bound::NonNegative.check("clearance", clearance),
            (None, false) => Err(Invalid::new("", "obstacles at random places need a `clearance`")
                .help("give the room that they leave around the start and the goals, in m")),
            (Some(_), true) => Err(Invalid::new("clearance", "cannot be kept without a `position_range`")),
            (None, true) if self.count > 1 && self.shuttle.is_none() => {
                Err(Invalid::new("count", "would put them all in one place").help("give a `position_range`"))
            }
            (None, true) => Ok(()),
        }
    }
}
