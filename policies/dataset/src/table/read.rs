//! Reading some rows of a column, with no more than a page of it in memory.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use parquet::basic::{ConvertedType, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use crate::{Attempt, files};

/// An open Parquet file. Reading a column's rows in order reads each of its pages once.
pub(crate) struct Table {
    file: SerializedFileReader<File>,
    /// The first row of each row group, and then the number of rows.
    starts: Vec<usize>,
    /// Where the last read of each column ended.
    cursors: HashMap<usize, Cursor>,
}

struct Cursor {
    reader: ColumnReader,
    group: usize,
    row: usize,
}

/// The values of some rows, without their nulls. A column has either numbers or bytes.
#[derive(Default)]
struct Cells {
    numbers: Vec<f64>,
    bytes: Vec<ByteArray>,
    /// How many values each row has.
    counts: Vec<usize>,
}

/// Runs a step of the Parquet library, which panics on some damaged files.
fn guarded<T>(step: impl FnOnce() -> Result<T>) -> Attempt<T> {
    let result = catch_unwind(AssertUnwindSafe(step)).map_err(|_| "it cannot be decoded".to_owned())?;
    result.map_err(|error| error.to_string())
}

impl Table {
    pub(crate) fn open(path: &Path) -> Attempt<Self> {
        let file = files::open(path)?;
        let damaged = |why: &str| format!("it is cut off or damaged ({why})");
        let file = guarded(|| SerializedFileReader::new(file)).map_err(|why| damaged(&why))?;
        let mut starts = vec![0];
        for group in file.metadata().row_groups() {
            let rows =
                u32::try_from(group.num_rows()).map_err(|_| damaged("an impossible number of rows"))?;
            starts.push(starts[starts.len() - 1] + rows as usize);
        }
        Ok(Self { file, starts, cursors: HashMap::new() })
    }

    pub(crate) fn rows(&self) -> Range<usize> {
        0..self.starts[self.starts.len() - 1]
    }

    /// The leaf that has a column's values. A picture has its `bytes` beside its `path`.
    fn leaf(&self, name: &str) -> Option<usize> {
        let leaves = self.file.metadata().file_metadata().schema_descr().columns();
        leaves.iter().position(|leaf| match leaf.path().parts() {
            [column, field] => column == name && field != "path",
            parts => parts.first().is_some_and(|column| column == name),
        })
    }

    /// Each leaf's name, and whether it holds integers.
    pub(super) fn columns(&self) -> impl Iterator<Item = (String, bool)> {
        let leaves = self.file.metadata().file_metadata().schema_descr().columns().iter();
        leaves.map(|leaf| (leaf.name().to_owned(), leaf.physical_type() == Type::INT64))
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.leaf(name).is_some()
    }

    /// `size` numbers for each row.
    pub(crate) fn numbers(&mut self, name: &str, rows: Range<usize>, size: usize) -> Attempt<Vec<f64>> {
        let cells = self.cells(name, rows, Some(size))?;
        if cells.bytes.is_empty() {
            Ok(cells.numbers)
        } else {
            Err(format!("`{name}` does not hold numbers"))
        }
    }

    /// A count or an index for each row.
    pub(crate) fn indices(&mut self, name: &str, rows: Range<usize>) -> Attempt<Vec<usize>> {
        let index = |number: f64| match (0.0..1e15).contains(&number) && number.fract() == 0.0 {
            true => Ok(number as usize),
            false => Err(format!("`{name}` holds {number}, which is not a count")),
        };
        self.numbers(name, rows, 1)?.into_iter().map(index).collect()
    }

    /// A string of bytes for each row.
    pub(crate) fn blobs(&mut self, name: &str, rows: Range<usize>) -> Attempt<Vec<ByteArray>> {
        let cells = self.cells(name, rows, Some(1))?;
        if cells.numbers.is_empty() { Ok(cells.bytes) } else { Err(format!("`{name}` holds only numbers")) }
    }

    /// Any number of texts for each row.
    pub(crate) fn texts(&mut self, name: &str, rows: Range<usize>) -> Attempt<Vec<Vec<String>>> {
        let cells = self.cells(name, rows, None)?;
        let mut texts = cells.bytes.iter().map(|bytes| bytes.as_utf8().ok().map(str::to_owned));
        let rows = cells.counts.iter().map(|count| (0..*count).map(|_| texts.next()?).collect());
        rows.collect::<Option<_>>().ok_or_else(|| format!("`{name}` does not hold text"))
    }

    fn cells(&mut self, name: &str, rows: Range<usize>, size: Option<usize>) -> Attempt<Cells> {
        let leaf = self.leaf(name).ok_or_else(|| format!("it has no column `{name}`"))?;
        let cells = guarded(|| self.read(leaf, rows.clone()))
            .map_err(|why| format!("the column `{name}` cannot be read ({why})"))?;
        match size.and_then(|size| Some((size, cells.counts.iter().find(|count| **count != size)?))) {
            Some((size, count)) => Err(format!("a row of `{name}` has {count} values instead of {size}")),
            None => Ok(cells),
        }
    }

    fn read(&mut self, leaf: usize, rows: Range<usize>) -> Result<Cells> {
        let column = self.file.metadata().file_metadata().schema_descr().column(leaf);
        let (mut cells, mut row) = (Cells::default(), rows.start);
        while row < rows.end {
            let group = self.starts.partition_point(|start| *start <= row) - 1;
            let end = rows.end.min(self.starts[group + 1]);
            let mut cursor = match self.cursors.remove(&leaf) {
                Some(cursor) if cursor.group == group && cursor.row <= row => cursor,
                _ => {
                    let reader = self.file.get_row_group(group)?.get_column_reader(leaf)?;
                    Cursor { reader, group, row: self.starts[group] }
                }
            };
            cells.extend(&mut cursor.reader, &column, row - cursor.row..end - cursor.row)?;
            (cursor.row, row) = (end, end);
            self.cursors.insert(leaf, cursor);
        }
        Ok(cells)
    }
}

impl Cells {
    /// Adds the rows that lie `ahead` of the reader.
    fn extend(
        &mut self,
        reader: &mut ColumnReader,
        column: &ColumnDescriptor,
        ahead: Range<usize>,
    ) -> Result<()> {
        let Self { numbers, bytes, counts } = self;
        let unsigned = matches!(column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
        match reader {
            ColumnReader::BoolColumnReader(reader) => {
                numbers.extend(take(reader, column, ahead, counts)?.into_iter().map(f64::from));
            }
            ColumnReader::Int32ColumnReader(reader) => {
                let widen = |value: i32| if unsigned { f64::from(value as u32) } else { f64::from(value) };
                numbers.extend(take(reader, column, ahead, counts)?.into_iter().map(widen));
            }
            ColumnReader::Int64ColumnReader(reader) => {
                let widen = |value: i64| if unsigned { value as u64 as f64 } else { value as f64 };
                numbers.extend(take(reader, column, ahead, counts)?.into_iter().map(widen));
            }
            ColumnReader::FloatColumnReader(reader) => {
                numbers.extend(take(reader, column, ahead, counts)?.into_iter().map(f64::from));
            }
            ColumnReader::DoubleColumnReader(reader) => numbers.extend(take(reader, column, ahead, counts)?),
            ColumnReader::ByteArrayColumnReader(reader) => bytes.extend(take(reader, column, ahead, counts)?),
            _ => return Err(ParquetError::NYI(format!("values of the type {}", column.physical_type()))),
        }
        Ok(())
    }
}

/// The values of the rows `ahead`. How many each has is added to `counts`.
fn take<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    ahead: Range<usize>,
    counts: &mut Vec<usize>,
) -> Result<Vec<T::T>> {
    let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
    let skipped = reader.skip_records(ahead.start)?;
    let (_, _, levels) =
        reader.read_records(ahead.len(), Some(&mut definitions), Some(&mut repetitions), &mut values)?;
    // A row starts at repetition level 0, and a value is there at the highest definition level.
    let first = counts.len();
    for level in 0..levels {
        if repetitions.get(level).is_none_or(|repetition| *repetition == 0) {
            counts.push(0);
        }
        let defined = definitions.get(level).is_none_or(|definition| *definition == column.max_def_level());
        if let Some(count) = counts[first..].last_mut() {
            *count += usize::from(defined);
        }
    }
    let counts = &counts[first..];
    if skipped != ahead.start || counts.len() != ahead.len() || counts.iter().sum::<usize>() != values.len() {
        return Err(ParquetError::General("rows are missing".to_owned()));
    }
    Ok(values)
}
