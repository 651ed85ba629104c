//! The components that only a renderer needs.

use std::path::PathBuf;
use std::sync::Arc;

use bevy_ecs::component::Component;

use crate::model::{Pose, Vector};

/// How a geom or site looks.
#[derive(Clone, Debug, Default, Component)]
pub struct Appearance {
    /// Red, green, blue and opacity, which take the place of the material's.
    pub color: Option<[f64; 4]>,
    /// Its material.
    pub material: Option<Arc<Material>>,
    /// By custom, groups 0 to 2 are shown.
    pub group: i32,
}

/// What a surface is made of.
#[derive(Clone, Debug)]
pub struct Material {
    /// Its name.
    pub name: String,
    /// Red, green, blue and opacity.
    pub color: [f64; 4],
    /// A picture, and how often it repeats along each axis.
    pub texture: Option<(Texture, [f64; 2])>,
}

/// A picture on a surface.
#[derive(Clone, Debug)]
pub enum Texture {
    /// An image file, which has not been opened.
    File(PathBuf),
    /// Squares of two colours.
    Checker([[f64; 3]; 2]),
    /// One colour.
    Flat([f64; 3]),
}

/// A camera, which looks along its −z with y up.
#[derive(Clone, Debug, Component)]
pub struct Camera {
    /// In the body's frame.
    pub pose: Pose,
    /// The vertical field of view, in rad.
    pub field_of_view: f64,
    /// Width and height, in pixels.
    pub resolution: Option<[u32; 2]>,
    /// Whether it follows its body's position without turning with it.
    pub tracking: bool,
}

/// A lamp.
#[derive(Clone, Debug, Component)]
pub struct Light {
    /// In the body's frame, in m.
    pub position: Vector,
    /// The way that it shines, in the body's frame.
    pub direction: Vector,
    /// Whether its rays are parallel.
    pub directional: bool,
    /// Red, green and blue.
    pub color: [f64; 3],
}
