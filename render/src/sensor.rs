//! What a sensor is, and where its results go.

use rollcage_kernels::{Ints, Layout, Real, Reals, Trace};
use rollcage_scene::scenery::Camera;

/// The rays of a sensor, in its own frame, as rows of columns.
#[derive(Clone, Debug, PartialEq)]
pub enum Rays {
    /// Pixels, from the top left. A camera looks along −z with y up.
    Camera {
        /// Columns.
        width: usize,
        /// Rows.
        height: usize,
    },
    /// A lidar's beams, with x forward and z up.
    Fan {
        /// Each column's angle to the left, in rad.
        azimuths: Vec<f64>,
        /// Each row's angle upward, in rad.
        elevations: Vec<f64>,
    },
    /// Parallel rays along −z, from the plane z = 0.
    Grid {
        /// Each column's x, in m.
        xs: Vec<f64>,
        /// Each row's y, in m.
        ys: Vec<f64>,
    },
}

impl Rays {
    /// Columns and rows.
    pub fn size(&self) -> [usize; 2] {
        match self {
            Self::Camera { width, height } => [*width, *height],
            Self::Fan { azimuths: columns, elevations: rows } | Self::Grid { xs: columns, ys: rows } => {
                [columns.len(), rows.len()]
            }
        }
    }
}

/// Rays, and what is wanted of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Sensor {
    /// Its rays.
    pub rays: Rays,
    /// It sees through what is at a lesser depth, in m.
    pub near: f64,
    /// It sees nothing at a greater depth, in m.
    pub far: f64,
    /// Whether it gives [`Film::color`], and how well. Only a camera can.
    pub color: Option<Quality>,
    /// Whether it gives [`Film::depth`].
    pub depth: bool,
    /// Whether it gives [`Film::range`].
    pub range: bool,
    /// Whether it gives [`Film::segmentation`].
    pub segmentation: bool,
}

impl Sensor {
    /// One that gives nothing yet.
    pub fn new(rays: Rays, near: f64, far: f64) -> Self {
        Self { rays, near, far, color: None, depth: false, range: false, segmentation: false }
    }

    /// How many values a ray gives.
    pub(crate) fn outputs(&self) -> usize {
        [self.color.is_some(), self.depth, self.range, self.segmentation].into_iter().filter(|on| *on).count()
    }
}

/// How much work goes into colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quality {
    /// The rays of a pixel, whose colours are averaged. The other outputs come from the one at its centre.
    pub samples: usize,
    /// Whether lamps cast shadows.
    pub shadows: bool,
    /// Whether shadows are soft, corners are dark, surfaces mirror, and the far distance fades into the sky.
    pub effects: bool,
}

impl Quality {
    /// For pictures that people look at.
    pub const BEST: Self = Self { samples: 32, shadows: true, effects: true };
}

impl Default for Quality {
    fn default() -> Self {
        Self { samples: 1, shadows: false, effects: false }
    }
}

/// A pinhole camera's intrinsics, in pixels. The centres of pixels are at whole numbers, as in OpenCV.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lens {
    /// The focal length along a row.
    pub fx: f64,
    /// The focal length along a column.
    pub fy: f64,
    /// The column that the axis goes through.
    pub cx: f64,
    /// The row that the axis goes through.
    pub cy: f64,
}

impl Lens {
    /// A centred one with square pixels, from its vertical field of view in rad and the image's width and height.
    pub fn with_fovy(fovy: f64, size: [usize; 2]) -> Self {
        Self::scaled((None, 0.5 / (0.5 * fovy).tan()), [0.0; 2], size)
    }

    /// That of a model's camera, for an image of this width and height.
    pub fn of(camera: &Camera, size: [usize; 2]) -> Self {
        Self::scaled(camera.focal, camera.shift, size)
    }

    /// `fx`, `fy`, `cx` and `cy`, for a [`Shot`](crate::Shot).
    pub fn values(&self) -> [Real<Trace>; 4] {
        [self.fx, self.fy, self.cx, self.cy].map(Real::from)
    }

    fn scaled(focal: (Option<f64>, f64), shift: [f64; 2], size: [usize; 2]) -> Self {
        let [width, height] = size.map(|pixels| pixels as f64);
        let (cx, cy) = (width * (0.5 + shift[0]) - 0.5, height * (0.5 + shift[1]) - 0.5);
        Self { fx: focal.0.map_or(focal.1 * height, |focal| focal * width), fy: focal.1 * height, cx, cy }
    }
}

/// Where a sensor's results are in its buffer, at slot 0. Each has one value a ray, row by row.
#[derive(Clone, Copy, Debug)]
pub struct Film {
    /// Bytes of sRGB: red in the lowest, then green, blue and 255.
    pub color: Option<Ints>,
    /// The distance along a camera's axis, or along any other ray, in m. That of a miss is `far`.
    pub depth: Option<Reals>,
    /// The distance along the ray, in m, up to `far`. That of a miss is `far`.
    pub range: Option<Reals>,
    /// The number of the visual that was hit, or −1.
    pub segmentation: Option<Ints>,
}

impl Film {
    pub(crate) fn new(sensor: &Sensor, layout: &mut Layout) -> Self {
        let rays = sensor.rays.size().into_iter().product();
        Self {
            color: sensor.color.map(|_| layout.ints("color", rays)),
            depth: sensor.depth.then(|| layout.reals("depth", rays)),
            range: sensor.range.then(|| layout.reals("range", rays)),
            segmentation: sensor.segmentation.then(|| layout.ints("segmentation", rays)),
        }
    }
}
