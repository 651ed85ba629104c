//! Contacts: which are possible, which there are, and the forces that they bear.

mod cone;
mod forces;
mod links;
mod list;
mod pairs;
mod surface;

pub(crate) use self::forces::{Contacts, Touch};
pub(crate) use self::links::{Links, Spatials};
pub(crate) use self::list::{ContactList, Point, get_vec3, set_vec3};
pub use self::pairs::{Candidate, candidates};
pub(crate) use self::pairs::{Link, Pairs};
pub(crate) use self::surface::Column;
