//! Parquet files, column by column.

mod numbers;
mod read;
mod write;

pub use self::numbers::{NumberReader, NumberWriter};
pub(crate) use self::read::Table;
pub(crate) use self::write::{Column, Values, write};
