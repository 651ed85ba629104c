//! Other crates' faults as reports that keep their advice.

use std::fmt::Display;

use miette::{Report, miette};
use rollcage_contract::settings::Invalid;

/// An error, with what to do about it where that is known.
pub(crate) fn advised(message: impl Display, help: Option<&str>) -> Report {
    match help {
        Some(help) => miette!(help = help, "{message}"),
        None => miette!("{message}"),
    }
}

/// A setting's fault, with its help.
pub(crate) fn refusal(fault: Invalid) -> Report {
    advised(&fault, fault.help.as_deref())
}
