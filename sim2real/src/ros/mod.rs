//! ROS 2: the topics of a task's robot, and a simulated robot on them.

mod bag;
mod bridge;
mod commands;
mod definitions;
mod link;
pub(crate) mod messages;
mod sensors;
mod wiring;

pub use self::bag::Bag;
pub use self::bridge::{Bridge, Pace};
pub use self::link::Network;
pub(crate) use self::wiring::Wiring;
