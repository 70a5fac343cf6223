//! Schemas and batches, to and from Arrow's C data interface.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{Array, RecordBatch, RecordBatchOptions, StructArray};
use arrow_schema::{DataType, Schema, SchemaRef};

use crate::arguments::{Out, fill, required};
use crate::status::{Failure, Result, Status};

pub fn import_schema(schema: Option<&FFI_ArrowSchema>) -> Result<Schema> {
    let schema = required(schema, "schema")?;
    if schema.release().is_none() {
        return Err(Failure::of_argument("`schema` is released"));
    }
    Schema::try_from(schema).map_err(Failure::of_argument)
}

pub fn export_schema(
    out: Out<FFI_ArrowSchema>,
    schema: impl FnOnce() -> Result<SchemaRef>,
) -> Status {
    fill(out, FFI_ArrowSchema::empty(), || Ok(FFI_ArrowSchema::try_from(&*schema()?)?))
}

/// # Safety
///
/// The array's buffers hold values of the schema's types.
pub unsafe fn import_batch(
    batch: Option<FFI_ArrowArray>,
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    // SAFETY: the caller promises it.
    unsafe { import_columns(with_width(batch, schema.fields().len())?, schema) }
}

/// The batch, if it is one of so many columns.
pub fn with_width(batch: Option<FFI_ArrowArray>, width: usize) -> Result<FFI_ArrowArray> {
    let batch = required(batch, "batch")?;
    if batch.is_released() {
        return Err(Failure::of_argument("`batch` is released"));
    }
    let given = batch.num_children();
    if given != width {
        let cause = format!("the batch has {given} columns, but the schema has {width}");
        return Err(Failure::new(Status::InvalidData, cause));
    }
    Ok(batch)
}

/// # Safety
///
/// The array has a child for each of the schema's fields, whose buffers hold values of its type.
pub unsafe fn import_columns(batch: FFI_ArrowArray, schema: &SchemaRef) -> Result<RecordBatch> {
    // SAFETY: the caller promises it.
    let data = unsafe { from_ffi_and_data_type(batch, DataType::Struct(schema.fields().clone())) }?;
    // This checks lengths and counts of buffers, and reads no values.
    data.validate()?;
    if data.null_count() > 0 {
        return Err(Failure::new(Status::InvalidData, "a batch's rows can't be null themselves"));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
    let (_, columns, _) = StructArray::from(data).into_parts();
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub fn export_batch(batch: RecordBatch) -> FFI_ArrowArray {
    FFI_ArrowArray::new(&StructArray::from(batch).into_data())
}
