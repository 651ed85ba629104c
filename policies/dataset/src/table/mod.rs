//! Parquet files, column by column.

mod read;
mod write;

pub(crate) use self::read::Table;
pub(crate) use self::write::{Column, Values, write};
