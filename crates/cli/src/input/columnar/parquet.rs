//! A Parquet file, and the types in which its columns are read.

use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use indicatif::ProgressBar;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{Encoding, Type};
use parquet::file::metadata::ParquetMetaData;

use super::footer::Footer;
use super::leaf_probes::int96_values;
use super::row_groups::RowGroups;
use super::selection::scan;
use crate::failure::{Failure, Result};
use crate::input::scan::{Request, Scan};
use crate::parquet_types::with_interval_bytes;
use crate::progress;
use crate::retype::{convert_columns, map_leaves, with_wide_keys};

/// Spark notes its version under this key. Its timestamps have no nanoseconds.
const SPARK_KEY: &str = "org.apache.spark.version";

#[derive(Clone)]
pub struct ParquetFile {
    file: Arc<File>,
    metadata: Arc<ParquetMetaData>,
    schema: SchemaRef,
}

impl ParquetFile {
    pub fn try_new(file: File) -> Result<Self> {
        let Footer { metadata, schema } = Footer::read(&file)?;
        Ok(Self { file: Arc::new(file), metadata, schema: Arc::new(schema) })
    }

    /// The types as they were written. A scan may widen them.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The schema in which the requested columns lose no value.
    fn lossless_schema(&self, request: &Request, is_alone: bool) -> Result<Schema> {
        let columns = request.columns();
        let stored = self.metadata.file_metadata().schema_descr();
        let mut units = Vec::new();
        for (leaf, column) in stored.columns().iter().enumerate() {
            let is_read = columns.binary_search(&stored.get_column_root_idx(leaf)).is_ok();
            let is_int96 = column.physical_type() == Type::INT96;
            let unit = (is_read && is_int96).then(|| self.int96_unit(leaf, request, is_alone));
            units.push(unit.transpose()?);
        }
        let mut units = units.into_iter();
        let mut widen = |leaf: &Field| match (leaf.data_type(), units.next().flatten()) {
            (DataType::Timestamp(TimeUnit::Nanosecond, zone), Some(unit)) => {
                leaf.clone().with_data_type(DataType::Timestamp(unit, zone.clone()))
            }
            _ => with_wide_keys(leaf),
        };
        let fields = self.schema.fields().iter().map(|field| map_leaves(field, &mut widen));
        Ok(Schema::new(Vec::from_iter(fields)))
    }

    /// The schema without the flag of ordered categories where the file doesn't hold their order.
    ///
    /// Only a dictionary page lists them in order, and writers keep it only for text. As in pandas,
    /// other categories are then just their values.
    fn without_lost_orders(&self, schema: Schema, request: &Request) -> Result<Schema> {
        let stored = self.metadata.file_metadata().schema_descr();
        let mut fields = schema.fields().to_vec();
        for (leaf, column) in stored.columns().iter().enumerate() {
            let position = stored.get_column_root_idx(leaf);
            let field = &mut fields[position];
            if field.dict_is_ordered() != Some(true) {
                continue;
            }
            let is_text = column.physical_type() == Type::BYTE_ARRAY;
            let has_pages = self.metadata.row_groups().iter().all(|group| {
                let is_coded =
                    |it| matches!(it, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
                group.num_rows() == 0 || group.column(leaf).encodings().any(is_coded)
            });
            if is_text && !has_pages && request.is_compared(position) {
                let cause = "its ordered categories were written without a dictionary, so their order is lost";
                return Err(Failure::new(cause).in_column(field.name()));
            }
            *field = Arc::new(Field::clone(field).with_dict_is_ordered(is_text && has_pages));
        }
        Ok(Schema::new(fields))
    }

    /// INT96 has nanoseconds and any year, and no type of Arrow's has both. Among other files,
    /// any of which may have far years, it takes nanoseconds only if it needs them.
    fn int96_unit(&self, leaf: usize, request: &Request, is_alone: bool) -> Result<TimeUnit> {
        let is_from_spark = self.schema.metadata().contains_key(SPARK_KEY);
        if request.int96_microseconds || (is_from_spark && !is_alone) {
            return Ok(TimeUnit::Microsecond);
        }
        let name = self.metadata.file_metadata().schema_descr().get_column_root(leaf).name();
        let found =
            int96_values(&self.file, &self.metadata, leaf).map_err(|it| it.in_column(name))?;
        if found.has_nanoseconds && found.has_far_dates {
            let cause = "no type holds both its nanoseconds and its years outside 1677 to 2262; \
                         to cut the nanoseconds, pass --int96-microseconds";
            return Err(Failure::new(cause).in_column(name));
        }
        let is_fine = (is_alone || found.has_nanoseconds) && !found.has_far_dates;
        Ok(if is_fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond })
    }
}

/// `is_alone` says that the file is its source's only one.
pub fn scan_parquet(
    file: ParquetFile,
    request: &Request,
    is_alone: bool,
    bar: &ProgressBar,
) -> Result<Scan> {
    let columns = request.columns();
    let whole = file.lossless_schema(request, is_alone)?;
    let schema = Arc::new(file.without_lost_orders(whole.clone(), request)?.project(&columns)?);
    let decoded = whole.fields().iter().map(|field| map_leaves(field, &mut with_interval_bytes));
    let options =
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(Vec::from_iter(decoded))));
    progress::begin(bar, "reading", file.metadata.file_metadata().num_rows() as u64);
    let metadata = ArrowReaderMetadata::try_new(file.metadata, options)?;
    let mut groups = RowGroups::new(file.file, metadata, columns, &request.memory);
    let bar = bar.clone();
    let wanted = schema.clone();
    let batches = std::iter::from_fn(move || groups.next_batch().transpose()).map(move |batch| {
        let batch = batch?;
        bar.inc(batch.num_rows() as u64);
        convert_columns(batch.columns(), batch.num_rows(), &wanted)
    });
    Ok(scan(schema, batches))
}
