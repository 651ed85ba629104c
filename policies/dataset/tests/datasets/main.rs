//! Datasets through the crate's public items.

mod damage;
mod fit;
mod lerobot;
mod resume;
mod round_trip;
mod support;
mod video;
