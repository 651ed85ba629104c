//! Cameras, lidars and height scans as a scenario describes them.

use std::f64::consts::TAU;
use std::path::PathBuf;

use rollcage_sim::Patterns;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Declares a sensor's table, with the keys that all sensors have.
macro_rules! sensor_table {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty = $default:expr,)* }) => {
        #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields, default)]
        pub(crate) struct $name {
            $($(#[$attribute])* pub(super) $field: $type,)*
            /// Readings a second, in Hz, if not one each control step. Each lasts a whole number of steps.
            rate: Option<f64>,
            /// The groups of geoms that it sees.
            groups: Vec<i32>,
            /// Patterns for the geoms and bodies that it does not see.
            hide: Option<Patterns>,
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* rate: None, groups: vec![0, 1, 2], hide: None }
            }
        }

        impl $name {
            pub(super) fn common(&self) -> Common<'_> {
                Common { rate: self.rate, groups: &self.groups, hide: self.hide.as_ref(), sees_robot: self.sees_robot }
            }
        }
    };
}

/// The keys that say when a sensor looks, and at what.
#[derive(Clone, Copy)]
pub(super) struct Common<'a> {
    pub(super) rate: Option<f64>,
    pub(super) groups: &'a [i32],
    pub(super) hide: Option<&'a Patterns>,
    pub(super) sees_robot: bool,
}

sensor_table!(CameraConfig {
    /// The camera of the model's file, if that is not called NAME.
    camera: Option<String> = None,
    /// The body, link or site that carries it; `base` is that of any robot. Without one it is fixed in the world.
    body: Option<String> = None,
    /// In the frame of `body`, in m.
    position: Option<[f64; 3]> = None,
    /// Roll, pitch and yaw in that frame, in rad. At zero it looks along x with z up; a positive pitch looks down.
    rpy: Option<[f64; 3]> = None,
    /// Instead of `rpy`: a point in that frame to look at, with z up.
    look_at: Option<[f64; 3]> = None,
    /// Width and height in pixels. The default is that of the model's camera, or else 64 × 64.
    resolution: Option<[usize; 2]> = None,
    /// The vertical field of view, in rad. The default is the lens of the model's camera, or else π/3.
    fovy: Option<f64> = None,
    /// Instead of `fovy`: the focal length along a row, in pixels.
    fx: Option<f64> = None,
    /// With `fx`: the focal length along a column, if it differs.
    fy: Option<f64> = None,
    /// With `fx`: the column of the axis, if that is not in the middle. The first pixel's centre is at 0.
    cx: Option<f64> = None,
    /// With `fx`: the row of the axis, counted from the top.
    cy: Option<f64> = None,
    /// What is nearer than this is not seen, in m.
    near: f64 = 0.01,
    /// What is further than this is not seen, in m. It is the full scale of `depth` and `range`.
    far: f64 = 20.0,
    /// The images that it gives.
    outputs: Vec<Output> = vec![Output::Color],
    /// The bytes of a pixel of `depth` and `range`: 1 or 2.
    depth_bytes: usize = 1,
    /// Whether lights cast shadows in `color`.
    shadows: bool = false,
    /// Rays for each pixel of `color`, from 1 to 16. More than one smooth its edges.
    samples: usize = 1,
    /// Errors that are drawn for each pixel of each exposure.
    noise: CameraNoise = CameraNoise::default(),
    /// Gives constant images, black and with every ray a miss, and leaves the contract as it is.
    blank: bool = false,
    /// Whether it sees the robot's own shapes.
    sees_robot: bool = true,
});

/// An image that a camera can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Output {
    /// Red, green and blue in sRGB.
    Color,
    /// The distance along the camera's axis, from 0 to `far`. A miss reads as `far`.
    Depth,
    /// The distance along the pixel's ray, likewise.
    Range,
    /// The number of the shape, from 1. A miss is 0.
    Segmentation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct CameraNoise {
    /// The standard deviation of each channel of `color`, as a share of full scale.
    pub(super) color: f64,
    /// That of `depth` and `range`, in m. A miss stays a miss.
    pub(super) depth: f64,
    /// What each metre of distance adds to that deviation.
    pub(super) depth_share: f64,
    /// The chance that a pixel of `depth` and `range` reads as a miss.
    pub(super) dropout: f64,
}

sensor_table!(LidarConfig {
    /// The body, link or site that carries it, or `world`.
    body: String = "base".to_owned(),
    /// In the frame of `body`, in m.
    position: [f64; 3] = [0.0; 3],
    /// Roll, pitch and yaw in that frame, in rad. At zero it sweeps about z, and its middle beam is along x.
    rpy: [f64; 3] = [0.0; 3],
    /// The beams of one ring.
    beams: usize = 360,
    /// The angle from the first beam to the last, in rad. At 2π they are evenly spread, starting straight behind.
    fov: f64 = TAU,
    /// The angle of each ring above the horizontal, in rad.
    elevations: Vec<f64> = vec![0.0],
    /// A nearer return reads as this, in m.
    min_range: f64 = 0.0,
    /// A miss reads as this, in m.
    max_range: f64 = 10.0,
    /// The standard deviation of each beam's return, in m. A miss stays a miss.
    noise: f64 = 0.0,
    /// Each value is the least of this many neighbouring beams of a ring.
    pool: usize = 1,
    /// Whether it sees the robot's own shapes.
    sees_robot: bool = false,
});

sensor_table!(HeightScanConfig {
    /// The body, link or site that it follows.
    body: String = "base".to_owned(),
    /// How far the grid's middle is ahead of the link and to its left, in m.
    offset: [f64; 2] = [0.0; 2],
    /// The grid's length and width, from its first point to its last, in m.
    size: [f64; 2] = [1.6, 1.0],
    /// The points along its length and its width. Values go from back to front, in rows from right to left.
    points: [usize; 2] = [17, 11],
    /// How far above the link the rays start, in m. Under a roof, keep it below that.
    above: f64 = 10.0,
    /// How far below the link they end, in m. A miss reads as this.
    below: f64 = 10.0,
    /// The standard deviation of each value, in m. A miss stays a miss.
    noise: f64 = 0.0,
    /// Whether it sees the robot's own shapes.
    sees_robot: bool = false,
});

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TexturesConfig {
    /// Patterns for the geoms and bodies that get them.
    pub(super) names: Patterns,
    /// PNG or JPEG pictures to draw from.
    #[serde(default)]
    pub(super) files: Vec<PathBuf>,
    /// How many checked patterns in random colours to draw from.
    #[serde(default)]
    pub(super) checks: usize,
    /// How many cloudy patterns in random colours to draw from.
    #[serde(default)]
    pub(super) noise: usize,
    /// One draw serves all that it names, instead of one each.
    #[serde(default)]
    pub(super) together: bool,
}
