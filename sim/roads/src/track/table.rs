//! A track's CSV file, as programs and spreadsheets save it.

use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};
use rollcage_scene::cells::{is_failure, number};
use rollcage_scene::model::Vector;
use rollcage_scene::{Error, Origin};

use super::columns::{Column, Meaning, find};
use super::{Row, Track};

/// The first of these that gives the most numbers in the first `SAMPLE` lines separates the cells.
const DELIMITERS: [u8; 5] = *b";\t,| ";
const SAMPLE: usize = 200;
const MOST_LINES: usize = 500_000;
/// The largest length, in m.
const LARGEST: f64 = 1e8;
const LAYOUT: &str = "give the columns x,y,w_right,w_left or x,y,width, in m";

/// A line that is not empty.
struct Line {
    /// Counted from one.
    number: u32,
    cells: StringRecord,
    /// Whether spaces separate them.
    is_spaced: bool,
}

impl Line {
    fn is_comment(&self) -> bool {
        self.cells.get(0).is_some_and(|cell| cell.starts_with('#') && !is_failure(cell))
    }

    fn numbers(&self) -> usize {
        if self.is_comment() { 0 } else { self.cells.iter().filter_map(number).count() }
    }

    /// The positions of the cells that are not empty.
    fn filled(&self) -> Vec<usize> {
        (0..self.cells.len()).filter(|at| !self.cells[*at].is_empty()).collect()
    }

    /// The columns that it names, if x and y are among them.
    fn header(&self) -> Option<Vec<Column>> {
        // Where spaces separate the cells, the sign of a comment is one of them.
        let names = self.cells.iter().skip(usize::from(self.cells.get(0) == Some("#") && self.is_spaced));
        let columns: Vec<Column> =
            names.enumerate().filter_map(|(at, name)| Column::named(at, name)).collect();
        find(&columns, Meaning::X).and(find(&columns, Meaning::Y)).map(|_| columns)
    }
}

fn lines(text: &str, delimiter: u8) -> impl Iterator<Item = Line> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Text in memory with rows of any length cannot fail to be read.
    let lines = reader.from_reader(text.as_bytes()).into_records().flatten().map(move |cells| {
        // A record's position is that of the empty lines before it.
        let (byte, line) = cells.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as u32));
        let number = line + text.as_bytes()[byte..].iter().take_while(|byte| **byte == b'\n').count() as u32;
        let is_spaced = delimiter == b' ';
        let cells = if is_spaced { cells.iter().filter(|cell| !cell.is_empty()).collect() } else { cells };
        Line { number, cells, is_spaced }
    });
    lines.filter(|line| line.cells.iter().any(|cell| !cell.is_empty()))
}

pub(crate) fn read(text: &str, path: &Path) -> Result<Track, Error> {
    let origin = Origin::file(path);
    let at = |line: &Line| Origin { line: Some(line.number), ..origin.clone() };
    let numbers =
        |delimiter: &u8| lines(text, *delimiter).take(SAMPLE).map(|line| line.numbers()).sum::<usize>();
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(numbers).unwrap_or(b',');
    let lines: Vec<Line> = lines(text, delimiter).take(MOST_LINES + 1).collect();
    if lines.len() > MOST_LINES {
        return Err(origin.error(format!("it has more than {MOST_LINES} lines")));
    }

    // Titles and notes may come before the header, and between it and the numbers.
    let header = lines.iter().take(SAMPLE).enumerate().find_map(|(at, line)| Some((at, line.header()?)));
    let is_row =
        |line: &Line| line.numbers() >= 2 || (!line.is_comment() && line.cells.iter().any(is_failure));
    let first = (header.as_ref().map_or(0, |(at, _)| at + 1)..lines.len()).find(|at| is_row(&lines[*at]));
    let first = first.ok_or_else(|| origin.error("it has no row of numbers").help(LAYOUT))?;
    let filled = lines[first].filled();
    let (source, columns) = match header {
        Some((at, columns)) => (&lines[at], columns),
        None => {
            if let Some(names) =
                lines[..first].last().filter(|line| delimiter != b' ' && line.filled() == filled)
            {
                return Err(at(names).error("the header names no `x` and `y` columns").help(LAYOUT));
            }
            let error =
                || at(&lines[first]).error(format!("there are {} columns and no header", filled.len()));
            (&lines[first], Column::unnamed(&filled).ok_or_else(|| error().help(LAYOUT))?)
        }
    };
    let sides = sides(&columns).map_err(|missing| at(source).error(missing).help(LAYOUT))?;

    let mut reader = Reader { columns, sides, cells: source.cells.len(), separator: None };
    let data = lines[first..]
        .iter()
        .filter(|line| !line.is_comment() && (line.numbers() > 0 || line.header().is_none()));
    let rows = data.map(|line| reader.row(line).map_err(|message| at(line).error(message)));
    Ok(Track { rows: rows.collect::<Result<_, _>>()?, origin })
}

/// The columns of the distances to the right edge and to the left.
fn sides(columns: &[Column]) -> Result<[Column; 2], &'static str> {
    match [Meaning::Right, Meaning::Left, Meaning::Width].map(|meaning| find(columns, meaning)) {
        [Some(right), Some(left), _] => Ok([right, left]),
        [_, _, Some(width)] => Ok([Column { unit: 0.5 * width.unit, ..width }; 2]),
        [Some(_), None, None] => Err("the column `w_left` is missing"),
        [None, Some(_), None] => Err("the column `w_right` is missing"),
        [None, None, None] => {
            Err("the track has no width: the columns `w_right` and `w_left`, or `width`, are missing")
        }
    }
}

struct Reader {
    columns: Vec<Column>,
    sides: [Column; 2],
    /// How many the header has, or else the first row.
    cells: usize,
    /// The decimal point or comma of the numbers so far.
    separator: Option<char>,
}

impl Reader {
    fn row(&mut self, line: &Line) -> Result<Row, String> {
        if let Some(extra) =
            line.cells.iter().skip(self.cells).find(|cell| !cell.is_empty() && !cell.starts_with('#'))
        {
            return Err(format!("`{extra:.40}` is beyond the table's {} columns", self.cells));
        }
        let mut position = Vector::zeros();
        for (axis, meaning) in [Meaning::X, Meaning::Y, Meaning::Z].into_iter().enumerate() {
            position[axis] =
                find(&self.columns, meaning).map_or(Ok(0.0), |column| self.length(line, column))?;
        }
        let widths = [self.length(line, self.sides[0])?, self.length(line, self.sides[1])?];
        if widths[0] + widths[1] <= 0.0 {
            return Err(format!("the track is {} m wide here, and must have a width", widths[0] + widths[1]));
        }
        Ok(Row { position, widths })
    }

    /// In m.
    fn length(&mut self, line: &Line, column: Column) -> Result<f64, String> {
        let (cell, place) = (line.cells.get(column.at).unwrap_or_default(), column.at + 1);
        let length = match number(cell) {
            Some(number) if (number * column.unit).abs() <= LARGEST => number * column.unit,
            Some(_) => {
                return Err(format!("column {place} holds `{cell:.40}`, which is not within ±{LARGEST:e} m"));
            }
            None if cell.is_empty() => return Err(format!("column {place} is empty")),
            None => return Err(format!("column {place} holds `{cell:.40}`, which is not a number")),
        };
        let separator = cell.chars().find(|letter| ['.', ','].contains(letter));
        if separator.is_some_and(|own| own != *self.separator.get_or_insert(own)) {
            return Err(format!("column {place} holds `{cell:.40}`, so decimal points and commas are mixed"));
        }
        Ok(length)
    }
}
