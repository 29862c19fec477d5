//! Writes a table as Parquet, holding one row group in memory.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as Schema;

use super::{Datum, Error};
use crate::store::{Column, Role, Table, Type};

/// A row group ends when its values take this much.
const GROUP_BYTES: usize = 8 << 20;
/// The footer stays in memory, and has an entry for each column of each group. So wide tables need larger groups.
const BYTES_A_COLUMN: usize = 16 << 10;
/// Texts are handed to the encoder so many rows at a time.
const PIECE: usize = 1024;

/// One column of a row group. Only the values of the column's type are used.
#[derive(Default)]
struct Chunk {
    /// By row: 1 where there is a value.
    levels: Vec<i16>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    booleans: Vec<bool>,
    text: Vec<u8>,
    lengths: Vec<u32>,
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Error {
        match error {
            ParquetError::External(cause) => {
                cause.downcast::<io::Error>().map_or_else(|cause| Error::Write(cause.to_string()), |io| Error::Io(*io))
            }
            other => Error::Write(other.to_string()),
        }
    }
}

pub fn write(table: &mut impl Table, to: impl Write + Send) -> Result<(), Error> {
    let types = table.types()?;
    let fields = table.columns().iter().zip(&types).map(|(column, &kind)| field(&column.name, kind));
    let schema = Schema::group_type_builder("sweep").with_fields(fields.collect::<Result<_, _>>()?).build()?;
    let mut writer = SerializedFileWriter::new(to, Arc::new(schema), Arc::new(properties(table.columns(), &types)))?;
    let (mut chunks, mut bytes) = (types.iter().map(|_| Chunk::default()).collect::<Vec<_>>(), 0);
    let limit = GROUP_BYTES.max(BYTES_A_COLUMN * types.len());
    table.for_each::<Error>(|row| {
        for ((chunk, &kind), cell) in chunks.iter_mut().zip(&types).zip(row) {
            bytes += chunk.add(cell.as_deref().map(|text| Datum::of(text, kind)).transpose()?);
        }
        if bytes >= limit {
            bytes = 0;
            write_group(&mut writer, &mut chunks)?;
        }
        Ok(())
    })?;
    if bytes > 0 {
        write_group(&mut writer, &mut chunks)?;
    }
    writer.finish()?;
    Ok(writer.flush()?)
}

fn field(name: &str, kind: Type) -> Result<Arc<Schema>, ParquetError> {
    let (physical, logical) = match kind {
        Type::Integer => (Physical::INT64, None),
        Type::Float => (Physical::DOUBLE, None),
        Type::Boolean => (Physical::BOOLEAN, None),
        Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let field = Schema::primitive_type_builder(name, physical).with_logical_type(logical);
    field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

fn properties(columns: &[Column], types: &[Type]) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for (Column { name, role }, kind) in columns.iter().zip(types) {
        // A dictionary of values that never come again costs time and saves nothing.
        if (*kind == Type::Float && *role != Role::Value) || ["task_id", "task_out"].contains(&name.as_str()) {
            properties = properties.set_column_dictionary_enabled(name.as_str().into(), false);
        }
    }
    properties.build()
}

fn write_group(writer: &mut SerializedFileWriter<impl Write + Send>, chunks: &mut [Chunk]) -> Result<(), ParquetError> {
    let (mut group, mut chunks) = (writer.next_row_group()?, chunks.iter_mut());
    while let (Some(mut column), Some(chunk)) = (group.next_column()?, chunks.next()) {
        std::mem::take(chunk).write(column.untyped())?;
        column.close()?;
    }
    group.close().map(drop)
}

impl Chunk {
    /// Gives the bytes that it takes.
    fn add(&mut self, datum: Option<Datum>) -> usize {
        self.levels.push(datum.is_some().into());
        match datum {
            None => return size_of::<i16>(),
            Some(Datum::Integer(number)) => self.integers.push(number),
            Some(Datum::Float(number)) => self.floats.push(number),
            Some(Datum::Boolean(truth)) => self.booleans.push(truth),
            Some(Datum::Text(text)) => {
                self.text.extend_from_slice(text.as_bytes());
                self.lengths.push(text.len() as u32);
                return size_of::<i16>() + size_of::<u32>() + text.len();
            }
        }
        size_of::<i16>() + size_of::<f64>()
    }

    fn write(self, column: &mut ColumnWriter) -> Result<(), ParquetError> {
        let levels = Some(&self.levels[..]);
        match column {
            ColumnWriter::Int64ColumnWriter(column) => column.write_batch(&self.integers, levels, None).map(drop),
            ColumnWriter::DoubleColumnWriter(column) => column.write_batch(&self.floats, levels, None).map(drop),
            ColumnWriter::BoolColumnWriter(column) => column.write_batch(&self.booleans, levels, None).map(drop),
            ColumnWriter::ByteArrayColumnWriter(column) => {
                let (all, mut end) = (ByteArray::from(self.text), 0);
                let mut texts = self.lengths.iter().map(|&length| {
                    end += length as usize;
                    all.slice(end - length as usize, length as usize)
                });
                self.levels.chunks(PIECE).try_for_each(|levels| {
                    let texts: Vec<_> =
                        texts.by_ref().take(levels.iter().filter(|&&level| level == 1).count()).collect();
                    column.write_batch(&texts, Some(levels), None).map(drop)
                })
            }
            _ => unreachable!("`field` gives no other type"),
        }
    }
}
