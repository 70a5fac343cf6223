//! A Parquet file's footer: its counts, and the types that its columns are read in.

use std::fs::File;
use std::sync::Arc;
use std::thread;

use arrow_schema::{DataType, Field, IntervalUnit, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::ConvertedType;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::SchemaDescriptor;

use super::ipc::is_too_deep;
use crate::failure::{Failure, Result, contain_panic};
use crate::parquet_types::{relabel_leaves, with_extension};
use crate::retype::{leaves, map_leaves};

/// The library's limit on nesting. A list or a map takes two names in a column's path.
const MAX_DEPTH: usize = 100;
const MAX_PATH: usize = 2 * MAX_DEPTH + 1;

pub struct Footer {
    /// With the row groups' count of rows, and with bare bytes in place of intervals that have months.
    pub metadata: Arc<ParquetMetaData>,
    pub schema: Schema,
}

impl Footer {
    pub fn read(file: &File) -> Result<Self> {
        let metadata = parse(file)?;
        let about = metadata.file_metadata();
        let schema = declared_schema(about)?;
        let mut fields = schema.fields().iter().flat_map(|field| leaves(field));
        let has_months =
            |leaf: Field| *leaf.data_type() == DataType::Interval(IntervalUnit::MonthDayNano);
        let root = relabel_leaves(&about.schema_descr().root_schema_ptr(), &mut |_| {
            fields.next().is_some_and(has_months).then_some(None)
        })?;
        let about = FileMetaData::new(
            about.version(),
            count_rows(&metadata)?,
            about.created_by().map(str::to_owned),
            None,
            Arc::new(SchemaDescriptor::new(root)),
            about.column_orders().cloned(),
        );
        let groups = metadata.into_builder().take_row_groups();
        Ok(Self { metadata: Arc::new(ParquetMetaData::new(about, groups)), schema })
    }
}

/// Parquet's parser recurses once for each level of nesting, and a level takes only a few bytes. So
/// it runs on a stack that grows with the footer, and a deep schema never leaves that stack.
fn parse(file: &File) -> Result<ParquetMetaData> {
    let tail = file.get_bytes(file.len().saturating_sub(FOOTER_SIZE as u64), FOOTER_SIZE)?;
    let footer_bytes = FooterTail::try_from(&tail[..])?.metadata_length();
    let stack_bytes = footer_bytes.saturating_mul(2048).clamp(2 << 20, 128 << 20);
    let parse = || {
        let metadata = ParquetMetaDataReader::new().parse_and_finish(file)?;
        let columns = metadata.file_metadata().schema_descr().columns();
        if let Some(deep) = columns.iter().find(|column| column.path().parts().len() > MAX_PATH) {
            let cause = format!("its type nests past the limit of {MAX_DEPTH} levels");
            return Err(Failure::new(cause).in_column(&deep.path().parts()[0]));
        }
        Ok(metadata)
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(stack_bytes);
        let parser = parser.spawn_scoped(scope, || contain_panic(parse))?;
        parser.join().expect("its panics are contained")
    })
}

/// The row groups' own count. Some writers leave the file's at 0, which would lose every row.
fn count_rows(metadata: &ParquetMetaData) -> Result<i64> {
    let mut total = 0_i64;
    for (group, number) in metadata.row_groups().iter().zip(1..) {
        let rows = group.num_rows();
        let agrees =
            group.columns().iter().all(|chunk| match chunk.column_descr().max_rep_level() {
                0 => chunk.num_values() == rows,
                _ => chunk.num_values() >= rows,
            });
        total = total.checked_add(rows).filter(|_| rows >= 0 && agrees).ok_or_else(|| {
            let cause = "and its columns differ on the number of rows";
            Failure::new(format!("the file is damaged: row group {number} {cause}"))
        })?;
    }
    if total < metadata.file_metadata().num_rows() {
        let cause = "the file is damaged: its row groups hold fewer rows than its footer says";
        return Err(Failure::new(cause));
    }
    Ok(total)
}

/// Arrow's schema for the file, with what Parquet's own conversion drops.
fn declared_schema(about: &FileMetaData) -> Result<Schema> {
    let stored = about.schema_descr();
    let schema = match parquet_to_arrow_schema(stored, about.key_value_metadata()) {
        // Parquet's own schema can nest deeper than the Arrow one that is stored beside it.
        Err(error) if is_too_deep(&error) => {
            let entries = about.key_value_metadata().into_iter().flatten();
            let others = entries.filter(|entry| entry.key != ARROW_SCHEMA_META_KEY).cloned();
            parquet_to_arrow_schema(stored, Some(&others.collect()))?
        }
        schema => schema?,
    };
    let written = written_leaves(about).filter(|leaves| leaves.len() == stored.num_columns());
    let mut columns = stored.columns().iter().enumerate();
    let mut complete = |leaf: &Field| {
        let Some((position, column)) = columns.next() else { return leaf.clone() };
        let written = written.as_ref().map(|leaves| leaves[position].data_type());
        let data_type = match (leaf.data_type(), written) {
            // Arrow's other intervals lack either the months or the rest.
            (_, None) if column.converted_type() == ConvertedType::INTERVAL => {
                DataType::Interval(IntervalUnit::MonthDayNano)
            }
            (DataType::Binary, _) if column.converted_type() == ConvertedType::ENUM => {
                DataType::Utf8
            }
            // A writer that changes the unit still notes the zone.
            (DataType::Timestamp(unit, Some(_)), Some(DataType::Timestamp(_, zone @ Some(_)))) => {
                DataType::Timestamp(*unit, zone.clone())
            }
            (other, _) => other.clone(),
        };
        with_extension(leaf.clone().with_data_type(data_type), column.self_type())
    };
    let fields = schema.fields().iter().zip(stored.root_schema().get_fields());
    let fields = fields.map(|(field, root)| {
        let field = map_leaves(field, &mut complete);
        if root.is_group() { with_extension(field, root) } else { field }
    });
    Ok(Schema::new_with_metadata(Vec::from_iter(fields), schema.metadata().clone()))
}

/// The leaves of the Arrow schema that the writer has stored, if it has.
fn written_leaves(about: &FileMetaData) -> Option<Vec<Field>> {
    let entry =
        about.key_value_metadata()?.iter().find(|entry| entry.key == ARROW_SCHEMA_META_KEY)?;
    let message = BASE64_STANDARD.decode(entry.value.as_ref()?).ok()?;
    let schema = arrow_ipc::convert::try_schema_from_ipc_buffer(&message).ok()?;
    Some(schema.fields().iter().flat_map(|field| leaves(field)).collect())
}
