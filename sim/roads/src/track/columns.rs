//! What the columns of a track's table mean.

/// Each unit that a header may name, in m.
const UNITS: [(&str, f64); 5] = [("m", 1.0), ("mm", 1e-3), ("cm", 1e-2), ("km", 1e3), ("ft", 0.3048)];
/// Words of a column's name that do not tell it from another.
const FILLERS: [&str; 8] = ["tr", "track", "pos", "position", "center", "centre", "ref", "total"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    X,
    Y,
    Z,
    Right,
    Left,
    Width,
}

#[derive(Clone, Copy)]
pub(super) struct Column {
    pub(super) meaning: Meaning,
    /// Its position in a row.
    pub(super) at: usize,
    /// In m.
    pub(super) unit: f64,
}

impl Column {
    /// The column that a header's cell names, such as `w_tr_right_m` or `X [mm]`.
    pub(super) fn named(at: usize, name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let words = name.split(|letter: char| !letter.is_alphanumeric());
        let mut words: Vec<&str> = words.filter(|word| !word.is_empty() && !FILLERS.contains(word)).collect();
        let unit = UNITS.iter().find(|(unit, _)| words.last() == Some(unit)).map(|(_, length)| *length);
        words.truncate(words.len() - usize::from(unit.is_some()));
        let meaning = match &*words.concat().replace("width", "w") {
            "x" => Meaning::X,
            "y" => Meaning::Y,
            "z" => Meaning::Z,
            "right" | "wright" | "rightw" | "wtrright" | "wr" => Meaning::Right,
            "left" | "wleft" | "leftw" | "wtrleft" | "wl" => Meaning::Left,
            "w" | "trackw" => Meaning::Width,
            _ => return None,
        };
        Some(Self { meaning, at, unit: unit.unwrap_or(1.0) })
    }

    /// The columns of a table without a header, by which of a row's cells are filled.
    pub(super) fn unnamed(filled: &[usize]) -> Option<Vec<Self>> {
        let meanings: &[Meaning] = match filled.len() {
            2 => &[Meaning::X, Meaning::Y],
            3 => &[Meaning::X, Meaning::Y, Meaning::Width],
            4 => &[Meaning::X, Meaning::Y, Meaning::Right, Meaning::Left],
            _ => return None,
        };
        Some(
            meanings
                .iter()
                .zip(filled)
                .map(|(meaning, at)| Self { meaning: *meaning, at: *at, unit: 1.0 })
                .collect(),
        )
    }
}

pub(super) fn find(columns: &[Column], meaning: Meaning) -> Option<Column> {
    columns.iter().copied().find(|column| column.meaning == meaning)
}
