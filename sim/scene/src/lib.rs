//! Robots and their surroundings: read from files into a [`Scene`], and compiled to a flat [`Model`].

pub mod cells;
mod compile;
mod error;
mod files;
mod import;
pub mod mesh;
mod mjcf;
pub mod model;
pub mod scene;
pub mod scenery;
mod sensors;
mod urdf;
pub mod xml;

pub use error::{Error, Origin};
pub use files::Source;
pub use import::{Base, Import};
pub use mesh::Up;
pub use model::Model;
pub use scene::{Placement, Scene};
pub use scenery::Scenery;
