//! Worlds as pictures and films for people.
//!
//! A [`Set`] says what there is to see, and a [`Moment`] how one world has it. A [`Shoot`] dresses the set,
//! aims a camera and takes the pictures, which [`canvas`] and [`video`] put in files.

pub(crate) mod canvas;
mod episodes;
pub(crate) mod false_color;
mod framing;
mod marks;
mod monitor;
mod outline;
mod plan;
mod set;
mod shoot;
mod studio;
mod survey;
pub(crate) mod video;
mod view;

pub(crate) use self::episodes::{Episodes, Player, TRAIL};
pub(crate) use self::monitor::{Look, Monitor};
pub(crate) use self::plan::plan;
pub(crate) use self::set::{Moment, Set};
pub(crate) use self::shoot::{Purpose, Shoot};
pub(crate) use self::survey::Survey;
pub(crate) use self::view::{Care, View};
