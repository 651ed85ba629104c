//! Robots and their surroundings: read from files into a scene, and compiled to a flat [`Model`].

pub mod mesh;
pub mod model;

pub use model::Model;
