//! What can be wrong with a dataset.

use std::fmt;

/// Something that is missing from a dataset, or that its files disagree about.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The file or folder, from the dataset's own folder.
    pub file: String,
    /// The episodes that it concerns, in order. Empty if it concerns none in particular.
    pub episodes: Vec<usize>,
    /// The one feature that it concerns, if it spares the others.
    pub feature: Option<String>,
    /// What is wrong.
    pub message: String,
    /// Whether frames are lost or in doubt. Otherwise it is a warning, such as of a total that is out of date.
    pub fatal: bool,
}

impl Problem {
    pub(crate) fn fatal(file: &str, message: impl Into<String>) -> Self {
        Self { fatal: true, ..Self::warning(file, message) }
    }

    pub(crate) fn warning(file: &str, message: impl Into<String>) -> Self {
        let (file, message) = (file.to_owned(), message.into());
        Self { file, episodes: Vec::new(), feature: None, message, fatal: false }
    }

    pub(crate) fn episodes(self, episodes: impl IntoIterator<Item = usize>) -> Self {
        Self { episodes: episodes.into_iter().collect(), ..self }
    }

    pub(crate) fn feature(self, name: &str) -> Self {
        Self { feature: Some(name.to_owned()), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs: Vec<String> = (self.episodes.chunk_by(|a, b| a + 1 == *b))
            .map(|run| match run {
                [first, .., last] => format!("{first} to {last}"),
                _ => run[0].to_string(),
            })
            .collect();
        match self.episodes.len() {
            0 => write!(f, "{}: {}", self.file, self.message),
            1 => write!(f, "{}, episode {}: {}", self.file, runs[0], self.message),
            _ => write!(f, "{}, episodes {}: {}", self.file, runs.join(", "), self.message),
        }
    }
}
