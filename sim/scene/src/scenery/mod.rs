//! The flat, constant description of how a scene looks, as [`Model`](crate::Model) is of how it moves.
//!
//! Colours are linear, from 0 to 1, except in textures. Everything hangs on a *frame*: the bodies of the
//! model in their order, the world first, and then any that a task adds.

mod build;
mod meshes;
mod optics;
mod palette;
mod picture;
mod skin;
mod surface;
mod texels;

use std::sync::Arc;

pub(crate) use self::optics::HEADLIGHT;
pub use self::picture::read_texture;
pub use self::surface::{Mapping, Material, Skin, Texture, Wrap, linear, srgb};
use crate::model::{HeightField, Pose, Vector};

/// All that a camera or a lidar can see.
#[derive(Clone, Debug)]
pub struct Scenery {
    /// Where each frame is in the world, as drawn.
    pub frames: Vec<Pose>,
    /// What rays can hit. A segmentation image holds positions in this list.
    pub visuals: Vec<Visual>,
    /// What [`Figure::Mesh`] refers to.
    pub meshes: Vec<Arc<Skin>>,
    /// What [`Figure::HeightField`] refers to.
    pub height_fields: Vec<Arc<HeightField>>,
    /// What visuals and triangles refer to.
    pub materials: Vec<Material>,
    /// What materials and the sky refer to.
    pub textures: Vec<Arc<Texture>>,
    /// The cameras that the files describe.
    pub cameras: Vec<Camera>,
    /// The lamps.
    pub lights: Vec<Light>,
    /// The light that comes from all sides.
    pub ambient: [f64; 3],
    /// The light that shines the way that a camera looks. It casts no shadow.
    pub headlight: [f64; 3],
    /// What a ray that hits nothing sees.
    pub sky: Sky,
    /// What is odd about the files, though they can be drawn.
    pub warnings: Vec<String>,
}

impl Default for Scenery {
    /// The world's frame under a plain sky, with no lamp but the headlight.
    fn default() -> Self {
        Self {
            frames: vec![Pose::identity()],
            visuals: Vec::new(),
            meshes: Vec::new(),
            height_fields: Vec::new(),
            materials: Vec::new(),
            textures: Vec::new(),
            cameras: Vec::new(),
            lights: Vec::new(),
            ambient: [0.3; 3],
            headlight: [0.4; 3],
            sky: Sky::Gradient { top: [0.25, 0.42, 0.72], bottom: [0.95, 0.95, 0.95] },
            warnings: Vec::new(),
        }
    }
}

/// One thing that rays can hit.
#[derive(Clone, Debug)]
pub struct Visual {
    /// Its name.
    pub name: String,
    /// The frame that it moves with.
    pub frame: usize,
    /// In that frame.
    pub pose: Pose,
    /// Its kind.
    pub figure: Figure,
    /// What its kind says, in m.
    pub size: Vector,
    /// Its material. A mesh's triangles may have their own instead.
    pub material: usize,
    /// The geom of the model that it shows, if physics has one.
    pub geom: Option<usize>,
    /// MJCF's group. By custom, 0 to 2 are shown.
    pub group: i32,
    /// The [`Choice`](crate::model::Choice) and the alternative of it in which alone it exists.
    pub alternative: Option<[usize; 2]>,
}

impl Visual {
    /// One in group 0, at its frame's origin, that physics does not know.
    pub fn new(name: &str, frame: usize, figure: Figure, size: Vector, material: usize) -> Self {
        let (name, pose) = (name.to_owned(), Pose::identity());
        Self { name, frame, pose, figure, size, material, geom: None, group: 0, alternative: None }
    }
}

/// The kind of a visual, which says what its `size` means. Only a mesh can be seen from inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    /// The plane z = 0, seen from above. Half its widths along x and y, where zero is without end.
    Plane,
    /// A radius.
    Sphere,
    /// A radius, and half the length of its axis along z.
    Capsule,
    /// Three radii.
    Ellipsoid,
    /// A radius, and half the height along z.
    Cylinder,
    /// Three half widths.
    Box,
    /// One of the meshes, and a positive factor on each axis.
    Mesh(usize),
    /// One of the height fields with its base, and a positive factor on each axis.
    HeightField(usize),
}

/// A camera, which looks along its −z with y up.
#[derive(Clone, Debug)]
pub struct Camera {
    /// Its name.
    pub name: String,
    /// The frame that it is fixed to.
    pub frame: usize,
    /// In that frame.
    pub pose: Pose,
    /// How it follows.
    pub follow: Follow,
    /// Its focal length along x and y, in widths and heights of the image. Without the first, pixels are square.
    pub focal: (Option<f64>, f64),
    /// How far its axis is right of and below the middle of the image, in widths and heights.
    pub shift: [f64; 2],
    /// Width and height in pixels, if its file gives them.
    pub resolution: Option<[usize; 2]>,
}

impl Camera {
    /// One without a name at the world's origin, with a vertical field of view in rad.
    pub(crate) fn with_field(field: f64) -> Self {
        let (name, pose, focal) = (String::new(), Pose::identity(), (None, 0.5 / (field / 2.0).tan()));
        Self { name, frame: 0, pose, follow: Follow::Fixed, focal, shift: [0.0; 2], resolution: None }
    }
}

/// How a camera or a lamp moves with its frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    /// As a part of it.
    Fixed,
    /// At the offset and in the direction that it has as drawn, in the world's axes.
    Track,
    /// As a part of it, but turned towards the origin of this frame, with the world's z up.
    Target(usize),
}

/// A lamp.
#[derive(Clone, Debug)]
pub struct Light {
    /// Its name.
    pub name: String,
    /// The frame that it is fixed to.
    pub frame: usize,
    /// How it follows.
    pub follow: Follow,
    /// In that frame, in m.
    pub position: Vector,
    /// The way that it shines, in that frame. A unit vector.
    pub direction: Vector,
    /// How its rays spread.
    pub beam: Beam,
    /// What a white surface that faces it shows, before attenuation.
    pub color: [f64; 3],
    /// At a distance `d` its colour is divided by `a + b d + c d²`. Not for a parallel beam.
    pub attenuation: [f64; 3],
    /// Whether it casts shadows, where a camera asks for them.
    pub shadows: bool,
}

/// How a lamp's rays spread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Beam {
    /// Not at all.
    Parallel,
    /// To all sides.
    Point,
    /// In a cone.
    Spot {
        /// The angles from its axis, in rad, at which it starts to fade and has gone.
        fade: [f64; 2],
        /// It is also multiplied by the cosine of that angle, to this power.
        exponent: f64,
    },
}

/// What is seen where nothing is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sky {
    /// A blend by height, of the sRGB values.
    Gradient {
        /// Straight up.
        top: [f64; 3],
        /// Straight down.
        bottom: [f64; 3],
    },
    /// A texture of [`Mapping::Cube`], in the world's axes.
    Cube(usize),
}

impl Light {
    /// A high sun of this colour, which casts shadows.
    pub fn sun(color: [f64; 3]) -> Self {
        Self {
            name: "sun".to_owned(),
            frame: 0,
            follow: Follow::Fixed,
            position: Vector::new(0.0, 0.0, 10.0),
            direction: Vector::new(0.35, 0.25, -1.0).normalize(),
            beam: Beam::Parallel,
            color,
            attenuation: [1.0, 0.0, 0.0],
            shadows: true,
        }
    }
}
