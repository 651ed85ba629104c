//! Parquet files that are rows of plain numbers.

use std::io::Write;
use std::path::Path;

use parquet::file::writer::SerializedFileWriter;

use super::write::{add, start};
use super::{Column, Table, Values};
use crate::{Error, Result};

/// About how many numbers a row group has, and how many are read at once.
const GROUP: usize = 1 << 21;

/// Writes rows of doubles, of which the first few columns may be integers.
pub struct NumberWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    names: Vec<String>,
    integers: usize,
    /// The rows since the last group.
    pending: Vec<f64>,
}

fn columns(names: &[String], integers: usize, rows: &[f64]) -> Vec<Column> {
    let column = |(at, name): (usize, &String)| {
        let values = rows.iter().skip(at).step_by(names.len()).copied();
        match at < integers {
            true => Column::new(name, Values::Integers(values.map(|value| value as i64).collect())),
            false => Column::new(name, Values::Doubles(values.collect())),
        }
    };
    names.iter().enumerate().map(column).collect()
}

fn fault(error: impl ToString) -> Error {
    Error(error.to_string())
}

impl<W: Write + Send> NumberWriter<W> {
    /// Begins a file with these columns.
    pub fn new(file: W, names: &[String], integers: usize) -> Result<Self> {
        let file = start(file, &columns(names, integers, &[]), &[]).map_err(fault)?;
        Ok(Self { file, names: names.to_vec(), integers, pending: Vec::new() })
    }

    /// Adds a row.
    pub fn push(&mut self, row: &[f64]) -> Result<()> {
        assert_eq!(row.len(), self.names.len(), "the row does not fill the columns");
        self.pending.extend(row);
        if self.pending.len() >= GROUP { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        add(&mut self.file, &columns(&self.names, self.integers, &self.pending)).map_err(fault)?;
        self.pending.clear();
        Ok(())
    }

    /// Ends the file.
    pub fn finish(mut self) -> Result<()> {
        if !self.pending.is_empty() {
            self.flush()?;
        }
        self.file.close().map(drop).map_err(fault)
    }
}

/// Reads such a file.
pub struct NumberReader {
    table: Table,
    /// The columns.
    pub names: Vec<String>,
    /// How many of the first of them are integers.
    pub integers: usize,
    next: usize,
}

impl NumberReader {
    /// Opens a file.
    pub fn open(path: &Path) -> Result<Self> {
        let table = Table::open(path).map_err(Error)?;
        let (names, are_integers): (Vec<_>, Vec<bool>) = table.columns().unzip();
        Ok(Self { table, names, integers: are_integers.into_iter().take_while(|is| *is).count(), next: 0 })
    }

    /// Some more rows, one after another. Empty at the end.
    pub fn read(&mut self) -> Result<Vec<f64>> {
        let rows = self.next..self.table.rows().end.min(self.next + GROUP.div_ceil(self.names.len().max(1)));
        self.next = rows.end;
        let read = |name: &String| self.table.numbers(name, rows.clone(), 1).map_err(Error);
        let columns = self.names.iter().map(read).collect::<Result<Vec<_>>>()?;
        Ok((0..rows.len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect())
    }
}
