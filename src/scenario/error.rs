//! A fault in a scenario, shown where it was written.

use std::ops::Range;

use miette::{Diagnostic, NamedSource, SourceSpan};

/// Why a scenario cannot be used. It displays as the file, the line and the fault.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error(transparent)]
#[diagnostic(transparent)]
pub struct ScenarioError(Box<Fault>);

#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{message}")]
struct Fault {
    message: String,
    #[help]
    help: Option<String>,
    #[source_code]
    text: Option<NamedSource<String>>,
    #[label]
    place: Option<SourceSpan>,
}

/// A file, or a `--set`, that settings came from.
pub(super) struct Source {
    pub(super) name: String,
    pub(super) text: String,
}

impl ScenarioError {
    /// What to do about the fault, where that is known.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    pub(super) fn new(message: String, help: Option<String>) -> Self {
        Self(Box::new(Fault { message, help, text: None, place: None }))
    }

    pub(super) fn at(source: &Source, range: Range<usize>, message: &str, help: Option<String>) -> Self {
        let start = source.text.floor_char_boundary(range.start);
        let line = 1 + source.text[..start].matches('\n').count();
        // A table's span runs to its end; its first line is enough to find it by.
        let first_line = source.text[start..].lines().next().unwrap_or_default();
        let message = if source.name == "--set" {
            format!("--set: {message}")
        } else {
            format!("{}:{line}: {message}", source.name)
        };
        let text = Some(NamedSource::new(&source.name, source.text.clone()));
        let place = Some((start, first_line.floor_char_boundary(range.len())).into());
        Self(Box::new(Fault { message, help, text, place }))
    }
}
