//! Contacts: which are possible, which there are, and the forces that they bear.

mod list;
mod pairs;

pub(crate) use self::list::{ContactList, Point, get_vec3, set_vec3};
pub(crate) use self::pairs::{Candidate, Pairs};
