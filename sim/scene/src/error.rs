//! How a file that cannot be honoured is reported.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use bevy_ecs::component::Component;

/// Where something is written. What is made in code has no file.
#[derive(Clone, Debug, Default, PartialEq, Component)]
pub struct Origin {
    /// The file.
    pub file: Option<Arc<Path>>,
    /// Counted from one.
    pub line: Option<u32>,
    /// The element, such as `<joint name="knee">`. It may be empty.
    pub element: String,
}

impl Origin {
    /// A whole file.
    pub fn file(path: &Path) -> Self {
        Self { file: Some(path.into()), ..Self::default() }
    }

    /// A fault here.
    pub fn error(&self, message: impl Display) -> Error {
        Error { origin: self.clone(), message: message.to_string(), help: None }
    }

    /// `name` is no known `noun`. The help gives the nearest that is.
    pub(crate) fn unknown<'a>(
        &self,
        noun: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Error {
        let known: Vec<&str> = known.into_iter().filter(|known| !known.is_empty()).collect();
        let name: String = name.chars().take(200).collect();
        let lower = name.to_lowercase();
        let likeness = |known: &str| strsim::normalized_damerau_levenshtein(&lower, &known.to_lowercase());
        let help = match known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if likeness(nearest) >= 0.5 => format!("did you mean `{nearest}`?"),
            Some(nearest) if known.len() > 40 => format!("the nearest is `{nearest}`"),
            Some(_) => format!("the choices are {}", known.join(", ")),
            None => "there is none to choose from".to_owned(),
        };
        self.error(format!("unknown {noun} `{name}`")).help(help)
    }
}

/// Ends in a colon and a space, unless it is empty.
impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        if self.element.is_empty() { Ok(()) } else { write!(f, "{}: ", self.element) }
    }
}

/// Something in a file or a scene that cannot be honoured. It displays all its parts, on one line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{origin}{message}{}", .help.as_ref().map_or(String::new(), |help| format!("; {help}")))]
#[non_exhaustive]
pub struct Error {
    /// Where it is.
    pub origin: Origin,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

impl Error {
    /// Adds what to do.
    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }
}
