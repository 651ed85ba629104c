//! Rows of numbers in a file: Parquet if its name ends so, and else CSV.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use miette::{Result, bail};
use rollcage_dataset::{NumberReader, NumberWriter};

use crate::files::{extension, failure, write_with};

type File<'a> = &'a mut (dyn Write + Send);

/// Takes a header, and then rows.
pub(super) struct Rows<'a> {
    path: &'a Path,
    sink: Option<Sink<'a>>,
}

enum Sink<'a> {
    Empty(File<'a>),
    /// With the number of columns that are integers.
    Csv(File<'a>, usize),
    Parquet(Box<NumberWriter<File<'a>>>),
}

/// Writes what `fill` gives. If that fails, the file stays as it was.
pub(super) fn write<T>(path: &Path, fill: impl FnOnce(&mut Rows<'_>) -> Result<T>) -> Result<T> {
    write_with(path, |file| {
        let mut rows = Rows { path, sink: Some(Sink::Empty(file)) };
        let result = fill(&mut rows)?;
        if let Some(Sink::Parquet(writer)) = rows.sink {
            writer.finish().map_err(|error| failure("write", path, &error))?;
        }
        Ok(result)
    })
}

/// Gives `each` the header and every row of some Parquet files that have the same columns. It has no row at first.
pub(super) fn read(
    paths: &[PathBuf],
    mut each: impl FnMut((&[String], usize), Option<&[f64]>) -> Result<()>,
) -> Result<()> {
    let mut first: Option<Vec<String>> = None;
    for path in paths {
        let failed = |error| failure("read", path, &error);
        let mut reader = NumberReader::open(path).map_err(failed)?;
        if first.is_none() {
            each((&reader.names, reader.integers), None)?;
        }
        if *first.get_or_insert_with(|| reader.names.clone()) != reader.names {
            bail!("{} has other columns than {}", path.display(), paths[0].display());
        }
        while let rows @ [_, ..] = &reader.read().map_err(failed)?[..] {
            rows.chunks(reader.names.len())
                .try_for_each(|row| each((&reader.names, reader.integers), Some(row)))?;
        }
    }
    Ok(())
}

impl Rows<'_> {
    /// The first `integers` columns hold whole numbers.
    pub(super) fn header(&mut self, names: &[String], integers: usize) -> Result<()> {
        let Some(Sink::Empty(file)) = self.sink.take() else { unreachable!("a file has one header") };
        let failed = |error: &dyn std::fmt::Display| failure("write", self.path, error);
        let sink = if extension(self.path) == "parquet" {
            Sink::Parquet(NumberWriter::new(file, names, integers).map_err(|error| failed(&error))?.into())
        } else {
            let mut line = csv::Writer::from_writer(Vec::new());
            line.write_record(names).map_err(|error| failed(&error))?;
            let line = line.into_inner().map_err(|error| failed(&error))?;
            file.write_all(&line).map_err(|error| failed(&error))?;
            Sink::Csv(file, integers)
        };
        self.sink = Some(sink);
        Ok(())
    }

    /// A number is written so that it reads back exactly.
    pub(super) fn push(&mut self, row: &[f64]) -> Result<()> {
        match &mut self.sink {
            Some(Sink::Csv(file, integers)) => {
                let mut cell = |(at, value): (usize, &f64)| -> io::Result<()> {
                    let end = if at + 1 == row.len() { '\n' } else { ',' };
                    if at < *integers { write!(file, "{value}{end}") } else { write!(file, "{value:?}{end}") }
                };
                row.iter()
                    .enumerate()
                    .try_for_each(&mut cell)
                    .map_err(|error| failure("write", self.path, &error))
            }
            Some(Sink::Parquet(writer)) => {
                writer.push(row).map_err(|error| failure("write", self.path, &error))
            }
            _ => unreachable!("the header comes first"),
        }
    }
}
