//! What a camera's bytes mean, and what camera must take them.

use serde::{Deserialize, Serialize};

/// A camera image, as bytes: rows from the top, then columns from the left, then channels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// The name by which a network asks for the image.
    pub name: String,
    /// Height, width and bytes a pixel.
    pub shape: [usize; 3],
    /// What it shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ImageKind>,
    /// How a pixel becomes bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
    /// The camera's lens, before any randomisation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intrinsics: Option<Intrinsics>,
    /// Where the camera is, before any randomisation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mount: Option<Mount>,
    /// Exposures a second. The first is when an episode begins, and each is held until the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_hz: Option<f64>,
}

/// What an [`Image`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ImageKind {
    /// Red, green and blue.
    Color,
    /// The distance along the camera's axis.
    Depth,
    /// The distance along each pixel's ray.
    Range,
    /// Which shape each pixel shows.
    Segmentation,
    /// The ground around the robot, from above and with its heading up.
    Raster,
}

/// How a pixel becomes bytes. Where one number takes two, the high byte comes first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Encoding {
    /// A byte each for red, green and blue, in sRGB.
    Srgb,
    /// The distance in steps of `step_m`, rounded. The greatest number stands for `far_m`, and for a miss.
    Distance {
        /// What is nearer is not seen.
        near_m: f64,
        /// What is further is not seen.
        far_m: f64,
        /// The distance that one count stands for.
        step_m: f64,
    },
    /// Zero for a miss, and otherwise one more than the shape's position in `names`.
    Labels {
        /// The scene's shapes.
        names: Vec<String>,
    },
    /// A byte for each layer of a raster, which is zero where the layer has nothing.
    Layers {
        /// What each layer shows.
        names: Vec<String>,
        /// The side of a pixel.
        pixel_m: f64,
        /// From the robot back to the image's bottom edge.
        behind_m: f64,
    },
}

/// A pinhole lens, in pixels. The centre of the top left pixel is (0, 0), as in OpenCV.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Intrinsics {
    /// The focal length along a row.
    pub fx: f64,
    /// The focal length along a column.
    pub fy: f64,
    /// The column of the axis.
    pub cx: f64,
    /// The row of the axis.
    pub cy: f64,
}

/// The place of a camera's link frame, which looks along x with z up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mount {
    /// The body, link or site that carries it, or `world`.
    pub parent: String,
    /// In the parent's frame, in m.
    pub position: [f64; 3],
    /// From its frame to the parent's: w, x, y, z.
    pub orientation: [f64; 4],
    /// Whether it is rigid. If not, the model's file has it track or aim at a body.
    pub rigid: bool,
}

impl Image {
    /// An image of this height, width and bytes a pixel, of which nothing else is known.
    pub fn new(name: &str, shape: [usize; 3]) -> Self {
        let name = name.to_owned();
        Self { name, shape, kind: None, encoding: None, intrinsics: None, mount: None, rate_hz: None }
    }
}

impl Intrinsics {
    /// A lens from its four numbers.
    pub fn new(fx: f64, fy: f64, cx: f64, cy: f64) -> Self {
        Self { fx, fy, cx, cy }
    }
}

impl Mount {
    /// A rigid mount.
    pub fn new(parent: &str, position: [f64; 3], orientation: [f64; 4]) -> Self {
        Self { parent: parent.to_owned(), position, orientation, rigid: true }
    }
}
