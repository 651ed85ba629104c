//! Writing columns with the types and nesting that PyArrow gives them.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, FloatType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnPath, Type, TypePtr};
use serde_json::Value;

use crate::Attempt;

pub(crate) enum Values {
    Integers(Vec<i64>),
    Floats(Vec<f32>),
    Doubles(Vec<f64>),
    Texts(Vec<ByteArray>),
    /// Image files, as Hugging Face's `datasets` embeds them.
    Pictures(Vec<ByteArray>),
}

/// The rows of one column in one row group.
pub(crate) struct Column {
    name: String,
    values: Values,
    /// How many lists deep the values are. All but the outermost list have one item.
    depth: i16,
    /// How many values each row has, which is never none.
    counts: Vec<usize>,
}

impl Column {
    /// One value for each row.
    pub(crate) fn new(name: impl Into<String>, values: Values) -> Self {
        let rows = match &values {
            Values::Integers(values) => values.len(),
            Values::Floats(values) => values.len(),
            Values::Doubles(values) => values.len(),
            Values::Texts(values) | Values::Pictures(values) => values.len(),
        };
        Self { name: name.into(), values, depth: 0, counts: vec![1; rows] }
    }

    pub(crate) fn indices(name: impl Into<String>, values: impl IntoIterator<Item = usize>) -> Self {
        Self::new(name, Values::Integers(values.into_iter().map(|value| value as i64).collect()))
    }

    pub(crate) fn texts<'a>(name: &str, values: impl IntoIterator<Item = &'a String>) -> Self {
        Self::new(name, Values::Texts(values.into_iter().map(|text| text.as_str().into()).collect()))
    }

    /// The same values, gathered into a list for each row.
    pub(crate) fn in_lists(self, depth: i16, counts: Vec<usize>) -> Self {
        Self { depth, counts, ..self }
    }

    fn field(&self) -> Result<TypePtr> {
        let leaf = |name, physical, logical| {
            let leaf = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            leaf.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let group = |name, repetition, logical, fields| {
            let group = Type::group_type_builder(name).with_logical_type(logical).with_fields(fields);
            group.with_repetition(repetition).build().map(Arc::new)
        };
        let name_at = |depth| if depth == 0 { self.name.as_str() } else { "element" };
        let name = name_at(self.depth);
        let mut field = match self.values {
            Values::Integers(_) => leaf(name, Physical::INT64, None)?,
            Values::Floats(_) => leaf(name, Physical::FLOAT, None)?,
            Values::Doubles(_) => leaf(name, Physical::DOUBLE, None)?,
            Values::Texts(_) => leaf(name, Physical::BYTE_ARRAY, Some(LogicalType::String))?,
            Values::Pictures(_) => {
                let bytes = leaf("bytes", Physical::BYTE_ARRAY, None)?;
                let path = leaf("path", Physical::BYTE_ARRAY, Some(LogicalType::String))?;
                group(name, Repetition::OPTIONAL, None, vec![bytes, path])?
            }
        };
        for depth in (0..self.depth).rev() {
            let list = group("list", Repetition::REPEATED, None, vec![field])?;
            field = group(name_at(depth), Repetition::OPTIONAL, Some(LogicalType::List), vec![list])?;
        }
        Ok(field)
    }

    fn write(&self, group: &mut SerializedRowGroupWriter<'_, impl Write + Send>) -> Result<()> {
        let repetitions: Vec<i16> =
            self.counts.iter().flat_map(|count| (0..*count).map(|item| i16::from(item > 0))).collect();
        let is_picture = matches!(self.values, Values::Pictures(_));
        let definitions = vec![1 + 2 * self.depth + i16::from(is_picture); repetitions.len()];
        let (defined, repeated) = (Some(&definitions[..]), (self.depth > 0).then_some(&repetitions[..]));
        let no_column = || ParquetError::General(format!("`{}` is not in the schema", self.name));
        let mut leaf = group.next_column()?.ok_or_else(no_column)?;
        match &self.values {
            Values::Integers(values) => leaf.typed::<Int64Type>().write_batch(values, defined, repeated)?,
            Values::Floats(values) => leaf.typed::<FloatType>().write_batch(values, defined, repeated)?,
            Values::Doubles(values) => leaf.typed::<DoubleType>().write_batch(values, defined, repeated)?,
            Values::Texts(values) | Values::Pictures(values) => {
                leaf.typed::<ByteArrayType>().write_batch(values, defined, repeated)?
            }
        };
        leaf.close()?;
        if is_picture {
            // Every path is null.
            let mut paths = group.next_column()?.ok_or_else(no_column)?;
            paths.typed::<ByteArrayType>().write_batch(&[], Some(&vec![1; definitions.len()]), None)?;
            paths.close()?;
        }
        Ok(())
    }
}

/// Writes one or more row groups of the same columns. `about` is what other libraries keep under their names.
pub(crate) fn write(
    path: &Path,
    groups: impl IntoIterator<Item = Attempt<Vec<Column>>>,
    about: &[(&str, Value)],
) -> Attempt<()> {
    let mut groups = groups.into_iter();
    let first = groups.next().ok_or("there are no rows")??;
    let file = File::create(path).map_err(|error| error.to_string())?;
    let mut file = start(file, &first, about).map_err(|error| error.to_string())?;
    for columns in [Ok(first)].into_iter().chain(groups) {
        add(&mut file, &columns?).map_err(|error| error.to_string())?;
    }
    file.close().map(drop).map_err(|error| error.to_string())
}

pub(super) fn add(file: &mut SerializedFileWriter<impl Write + Send>, columns: &[Column]) -> Result<()> {
    let mut group = file.next_row_group()?;
    columns.iter().try_for_each(|column| column.write(&mut group))?;
    group.close().map(drop)
}

pub(super) fn start<W: Write + Send>(
    file: W,
    columns: &[Column],
    about: &[(&str, Value)],
) -> Result<SerializedFileWriter<W>> {
    let about = about.iter().map(|(key, value)| KeyValue::new((*key).to_owned(), value.to_string()));
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_column_statistics_enabled("episode_index".into(), EnabledStatistics::Chunk)
        .set_key_value_metadata(Some(about.collect()));
    for column in columns.iter().filter(|column| matches!(column.values, Values::Pictures(_))) {
        let bytes = ColumnPath::new(vec![column.name.clone(), "bytes".to_owned()]);
        properties = properties.set_column_compression(bytes, Compression::UNCOMPRESSED);
    }
    let fields = columns.iter().map(Column::field).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))
}
