//! The names of numbered files.

use std::path::{Component, Path};

use crate::Attempt;

/// The numbers in the name of a file of v3.0.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub(crate) chunk: usize,
    pub(crate) file: usize,
}

impl Place {
    /// The place after this one, with `chunks_size` files to a folder.
    pub(crate) fn next(self, chunks_size: usize) -> Self {
        match self.file + 1 {
            file if file < chunks_size => Self { file, ..self },
            _ => Self { chunk: self.chunk + 1, file: 0 },
        }
    }

    pub(crate) fn path(self, pattern: &str, video_key: &str) -> Attempt<String> {
        fill(pattern, video_key, [("chunk_index", self.chunk), ("file_index", self.file)])
    }
}

/// Fills in a pattern of Python's, such as `videos/{video_key}/chunk-{chunk_index:03d}`.
pub(crate) fn fill(pattern: &str, video_key: &str, numbers: [(&str, usize); 2]) -> Attempt<String> {
    let value = |field: &str| {
        let (name, format) = field.split_once(':').unwrap_or((field, "d"));
        let Some((_, number)) = numbers.iter().find(|(known, _)| *known == name) else {
            return (field == "video_key").then(|| video_key.to_owned());
        };
        let digits = match format.strip_suffix('d')? {
            "" => 0,
            digits => usize::from(digits.strip_prefix('0')?.parse::<u8>().ok()?),
        };
        Some(format!("{number:0digits$}"))
    };
    let mut pieces = pattern.split('{');
    let mut path = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = piece.split_once('}').and_then(|(field, rest)| Some(value(field)? + rest));
        path += &filled.ok_or_else(|| format!("the path `{pattern}` has an unknown field at `{{{piece}`"))?;
    }
    if Path::new(&path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        Ok(path)
    } else {
        Err(format!("the path `{path}` leads out of the dataset"))
    }
}
