//! Batched ray casting: cameras, lidar and height scans for every world at once, on any device.
//!
//! [`Assets`] put a [`Scenery`](rollcage_scene::Scenery) on a device. A [`Caster`] then fills the [`Film`] of
//! one [`Sensor`] in each world, from a recorded [`Shot`] that says where everything is. A [`Photographer`]
//! takes large pictures of one world.

mod assets;
mod cast;
mod caster;
mod packer;
mod pattern;
mod photographer;
mod sensor;
mod still;
mod view;
mod world;

pub use assets::Assets;
pub use caster::Caster;
pub use photographer::{Photographer, Picture};
pub use sensor::{Film, Lens, Quality, Rays, Sensor};
pub use still::Still;
pub use world::{Frame, Lamp, Look, Shot, World};

/// Where a caster's program binds its memory. Slots 2 and 3 are its caller's.
mod slot {
    pub(crate) const FILM: usize = 0;
    pub(crate) const VIEW: usize = 1;
    pub(crate) const GEOMETRY: usize = 4;
    pub(crate) const PAINT: usize = 5;
    pub(crate) const PATTERN: usize = 6;
}

/// The result of rendering.
pub type Result<T> = std::result::Result<T, Error>;

/// Why nothing could be rendered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The device failed.
    #[error(transparent)]
    Device(#[from] rollcage_kernels::Error),
    /// What was asked for does not fit. The text gives the size needed.
    #[error("{0}")]
    TooLarge(String),
}

impl Error {
    /// Says `what` it was that did not fit, if that is the fault.
    fn about(what: &str, error: rollcage_kernels::Error) -> Self {
        match error {
            rollcage_kernels::Error::OutOfMemory { .. } => {
                Self::TooLarge(format!("there is not enough memory for {what}: {error}"))
            }
            other => Self::Device(other),
        }
    }
}
