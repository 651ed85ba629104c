//! Road maps: read from OpenDRIVE or a track's centre line, or generated, and given as lanes with their links.

mod build;
mod curve;
mod draw;
mod generate;
mod load;
mod map;
mod network;
mod opendrive;
mod track;
mod transform;

pub use generate::Layout;
pub use map::{Control, Junction, Lane, LaneKind, Map, Marking, Point, Road};
