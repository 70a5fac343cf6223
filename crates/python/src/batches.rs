//! Batches to and from Python, by Arrow's PyCapsule protocol and without a copy.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{
    ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader,
};
use arrow_schema::{Field, Fields, Schema, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::{Failure, Result};

const CAPSULE_NAME: &CStr = c"arrow_array_stream";

#[pyclass(module = "windrow._native")]
pub struct Batches {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Batches {
    /// All batches of a pyarrow table or batch.
    pub fn import(table: &Bound<PyAny>) -> Result<Self> {
        let capsule = table.call_method0("__arrow_c_stream__")?;
        let capsule = capsule.cast::<PyCapsule>().map_err(PyErr::from)?;
        let stream = capsule.pointer_checked(Some(CAPSULE_NAME))?;
        let read = || {
            // SAFETY: by the protocol, a capsule of this name holds a stream that may be moved out.
            let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }?;
            let schema = reader.schema();
            Ok(Self { schema, batches: reader.collect::<std::result::Result<_, _>>()? })
        };
        panic::catch_unwind(AssertUnwindSafe(read))
            .unwrap_or_else(|payload| Err(Failure::of_panic(&*payload)))
    }

    pub fn of_array(array: ArrayRef) -> Result<Self> {
        let batch = RecordBatch::try_from_iter_with_nullable([("", array, true)])?;
        Ok(Self { schema: batch.schema(), batches: vec![batch] })
    }

    /// Each column on its own, so that its buffers have one owner.
    pub fn split(self) -> Result<Vec<Self>> {
        let column = |position| {
            let chunks = self.batches.iter().map(|batch| batch.project(&[position]));
            Ok(Self {
                schema: Arc::new(self.schema.project(&[position])?),
                batches: chunks.collect::<std::result::Result<_, _>>()?,
            })
        };
        (0..self.schema.fields().len()).map(column).collect()
    }

    /// The first column's chunks.
    pub fn into_chunks(self) -> Vec<ArrayRef> {
        self.batches.into_iter().map(|batch| batch.column(0).clone()).collect()
    }
}

#[pymethods]
impl Batches {
    /// The columns have no names, since a C string can't hold every name.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer ignore the request.
        drop(requested_schema);
        let fields = self.schema.fields().iter().map(|field| Field::clone(field).with_name(""));
        let schema = Arc::new(Schema::new(fields.collect::<Fields>()));
        let unnamed = |batch: &RecordBatch| {
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            RecordBatch::try_new_with_options(schema.clone(), batch.columns().to_vec(), &options)
        };
        let batches: Vec<_> = self.batches.iter().map(unnamed).collect();
        let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
        PyCapsule::new_with_value(py, stream, CAPSULE_NAME)
    }
}
