//! Other crates' faults as reports that keep their advice, and reports as text.

use std::fmt::Display;

use miette::{GraphicalReportHandler, GraphicalTheme, Report, miette};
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

/// An error and its causes, for where a failure is only a note.
pub(crate) fn one_line(error: &Report) -> String {
    error.chain().map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// An error with its causes and its advice, laid out as for a terminal.
pub(crate) fn in_full(error: &Report, theme: GraphicalTheme) -> String {
    let (handler, mut text) =
        (GraphicalReportHandler::new_themed(theme).with_wrap_lines(false), String::new());
    handler.render_report(&mut text, error.as_ref()).map_or_else(|_| one_line(error), |()| text)
}
