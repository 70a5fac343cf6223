//! Arrow data to and from Python, by the PyCapsule protocol and without a copy.
#![allow(unsafe_code)]

use std::result::Result as StdResult;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{Array, ArrayReader, ArrayRef, RecordBatch, RecordBatchReader, StructArray};
use arrow_schema::{DataType, Field, FieldRef, SchemaRef};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{Result, catching_panics};

fn take_stream(source: &Bound<PyAny>) -> PyResult<FFI_ArrowArrayStream> {
    let capsule = source.call_method0(intern!(source.py(), "__arrow_c_stream__"))?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by the protocol, a capsule of this name holds a stream that may be moved out.
    Ok(unsafe { FFI_ArrowArrayStream::from_raw(stream.as_ptr().cast()) })
}

/// All batches of a pyarrow table or batch.
pub fn import_batches(table: &Bound<PyAny>) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let stream = take_stream(table)?;
    catching_panics(|| {
        let reader = RecordBatchStreamReader::try_new(stream)?;
        Ok((reader.schema(), reader.collect::<StdResult<_, _>>()?))
    })
}

/// A reader whose batches are asked for later, from any thread.
pub fn import_reader(source: &Bound<PyAny>) -> Result<Box<dyn RecordBatchReader + Send>> {
    let stream = take_stream(source)?;
    catching_panics(|| Ok(Box::new(RecordBatchStreamReader::try_new(stream)?) as _))
}

/// A pyarrow batch.
pub fn import_batch(batch: &Bound<PyAny>) -> Result<RecordBatch> {
    let (schema, mut batches) = import_batches(batch)?;
    Ok(batches.pop().unwrap_or_else(|| RecordBatch::new_empty(schema)))
}

/// The columns of a pyarrow batch that is known to have these fields. Its schema doesn't cross, since
/// that takes as long as a small window does.
pub fn import_columns(batch: &Bound<PyAny>, fields: &DataType) -> Result<StructArray> {
    let mut array = FFI_ArrowArray::empty();
    batch.call_method1(
        intern!(batch.py(), "_export_to_c"),
        ((&raw mut array).expose_provenance(),),
    )?;
    // SAFETY: pyarrow has filled the struct with a batch of these fields.
    catching_panics(|| Ok(unsafe { from_ffi_and_data_type(array, fields.clone()) }?.into()))
}

/// A batch of the same class as `like`, with a pyarrow schema that fits the columns.
pub fn export_columns<'py>(
    columns: StructArray,
    schema: &Py<PyAny>,
    like: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut array = FFI_ArrowArray::new(&columns.into_data());
    let address = (&raw mut array).expose_provenance();
    like.call_method1(intern!(like.py(), "_import_from_c"), (address, schema))
}

/// All chunks of a pyarrow ChunkedArray or a Polars Series.
pub fn import_chunks(column: &Bound<PyAny>) -> Result<(FieldRef, Vec<ArrayRef>)> {
    let stream = take_stream(column)?;
    catching_panics(|| {
        let reader = ArrayStreamReader::try_new(stream)?;
        Ok((reader.field().clone(), reader.collect::<StdResult<_, _>>()?))
    })
}

/// What `__arrow_c_array__` gives: a schema and an array.
pub type ArrayCapsules<'py> = (Bound<'py, PyCapsule>, Bound<'py, PyCapsule>);

/// The array has no name, since a C string can't hold every name.
pub fn export_array<'py>(
    py: Python<'py>,
    field: &Field,
    array: &dyn Array,
) -> Result<ArrayCapsules<'py>> {
    let schema = FFI_ArrowSchema::try_from(field.clone().with_name(""))?;
    let schema = PyCapsule::new_with_value(py, schema, c"arrow_schema")?;
    Ok((
        schema,
        PyCapsule::new_with_value(py, FFI_ArrowArray::new(&array.to_data()), c"arrow_array")?,
    ))
}
