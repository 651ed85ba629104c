//! Cars and traffic on road maps, in the kernel language. `docs/driving.md` describes the rules.
//!
//! A policy's [`Car`] has a column of a task's state. What a world's cars share is its *street*, in a buffer with a
//! column for each world. Each reads the other between stages, so no stage has two writers for one value.

mod alone;
mod atlas;
mod bicycle;
mod car;
mod chart;
mod config;
mod network;
mod plane;
mod street;

pub use alone::{OpenRoad, Traffic, TrafficReport};
pub use car::{Car, Placed, Reading, Readout, Roads};
pub use config::{Config, MapConfig, TrafficConfig};
