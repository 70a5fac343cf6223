//! Parquet, in row groups whose bytes are capped.

mod categories;
mod column;
mod schema;

use std::fs::File;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, SchemaRef};
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::writer::Writer;
use crate::failure::Result;
use crate::retype::convert_columns;
use column::Column;

/// What a column's dictionary encoder allocates before it has seen a value.
const EMPTY_DICTIONARY_BYTES: usize = 80 << 10;
const GROUP_ROWS: usize = 1 << 20;

pub struct ParquetWriter {
    writer: SerializedFileWriter<File>,
    encoders: ArrowRowGroupWriterFactory,
    /// The types that the encoders take.
    encodable: SchemaRef,
    schema: SchemaRef,
    columns: Vec<Column>,
    /// Those of the row group that is being encoded. There is none if they are 0.
    rows: usize,
    max_bytes: usize,
}

impl ParquetWriter {
    /// `declared` has each column's type in the input, unless it is a window's result.
    pub fn new<'a>(
        file: File,
        schema: &SchemaRef,
        declared: impl Iterator<Item = Option<&'a DataType>>,
        max_bytes: usize,
    ) -> Result<Self> {
        let root = schema::parquet_schema(schema)?;
        let leaves = schema.flattened_fields().len();
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(leaves * EMPTY_DICTIONARY_BYTES <= max_bytes / 2);
        let writer = SerializedFileWriter::new(file, root, Arc::new(properties.build()))?;
        let encodable = schema::encodable(schema);
        let columns = encodable.fields().iter().zip(declared);
        Ok(Self {
            encoders: ArrowRowGroupWriterFactory::try_new(&writer, encodable.clone())?,
            columns: columns.map(|(field, declared)| Column::new(field, declared)).collect(),
            writer,
            encodable,
            schema: schema.clone(),
            rows: 0,
            max_bytes,
        })
    }

    fn write_part(&mut self, part: &RecordBatch) -> Result<()> {
        if !self.columns.iter().zip(part.columns()).all(|(column, array)| column.can_add(array)) {
            self.end_row_group()?;
        }
        if self.rows == 0 {
            let number = self.writer.flushed_row_groups().len();
            let mut encoders = self.encoders.create_column_writers(number)?.into_iter();
            self.columns.iter_mut().for_each(|column| column.begin(&mut encoders));
        }
        for (column, array) in self.columns.iter_mut().zip(part.columns()) {
            column.add(array)?;
        }
        self.rows += part.num_rows();
        let bytes: usize = self.columns.iter().map(Column::bytes).sum();
        if bytes >= self.max_bytes || self.rows >= GROUP_ROWS {
            self.end_row_group()?;
        }
        Ok(())
    }

    fn end_row_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let stored = self.writer.schema_descr().columns().to_vec();
        let mut stored = stored.into_iter();
        let mut group = self.writer.next_row_group()?;
        self.columns.iter_mut().try_for_each(|column| column.end(&mut stored, &mut group))?;
        Ok(group.close().map(drop)?)
    }
}

impl Writer for ParquetWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let batch = convert_columns(batch.columns(), rows, &self.encodable)?;
        let parts = batch.get_array_memory_size().div_ceil(self.max_bytes).max(1);
        // A row group of a few rows takes more bytes to describe than it saves.
        let part_rows = rows.div_ceil(parts).max(1024);
        let mut first = 0;
        while first < rows {
            let count = part_rows.min(rows - first).min(GROUP_ROWS - self.rows);
            self.write_part(&batch.slice(first, count))?;
            first += count;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.end_row_group()?;
        let fields = self.schema.fields().iter().zip(&self.columns);
        let fields = Vec::from_iter(fields.map(|(field, column)| column.with_declared_keys(field)));
        let schema = Schema::new_with_metadata(fields, self.schema.metadata().clone());
        // Readers that aren't Arrow's find the metadata only outside its schema.
        for (key, value) in schema.metadata() {
            self.writer.append_key_value_metadata(KeyValue::new(key.clone(), value.clone()));
        }
        let entry = KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), encode_arrow_schema(&schema));
        self.writer.append_key_value_metadata(entry);
        Ok(self.writer.finish().map(drop)?)
    }
}
