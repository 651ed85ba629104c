//! Articulated bodies in contact, by MuJoCo's model, for many worlds at once.

mod collision;
mod contact;
mod math;

pub use math::Transform;
