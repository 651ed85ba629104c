//! The folder `meta`, which says what a dataset holds and where.

mod info;
mod listing;
mod own;
mod paths;

pub(crate) use self::info::{INDICES, Info, Version, check_shape};
pub(crate) use self::listing::{Entry, episodes, tasks};
pub(crate) use self::own::{Notes, extra, stage_extra};
pub(crate) use self::paths::{Place, fill};

pub(crate) const INFO: &str = "meta/info.json";
pub(crate) const EXTRA: &str = "meta/rollcage.json";
pub(crate) const NOTES: &str = "meta/rollcage_notes.json";
