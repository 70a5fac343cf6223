//! A column in the library's hands, on its way in or out.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch, new_empty_array};
use arrow_cast::CastOptions;
use arrow_schema::{DataType, Field, FieldRef, Schema};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::buffers::{array_on, borrow, kind_of, type_of_kind};
use crate::capsules::{ArrayCapsules, export_array, import_chunks};
use crate::error::Result;

/// Float64 holds every integer up to this magnitude.
const MAX_EXACT_INTEGER: u64 = 1 << 53;
/// The values that a search tests without a branch.
const SEARCHED_AT_ONCE: usize = 1024;

#[pyclass(module = "windrow._native")]
#[derive(Clone)]
pub struct Column {
    pub field: FieldRef,
    pub chunks: Vec<ArrayRef>,
}

/// From a `Column`, or from anything with `__arrow_c_stream__`.
impl FromPyObject<'_, '_> for Column {
    type Error = PyErr;

    fn extract(source: Borrowed<PyAny>) -> PyResult<Self> {
        if let Ok(column) = source.cast::<Self>() {
            return Ok(column.try_borrow()?.clone());
        }
        let (field, chunks) = import_chunks(&source)?;
        Ok(Self { field, chunks })
    }
}

impl Column {
    pub fn of_array(array: ArrayRef) -> Self {
        Self {
            field: Arc::new(Field::new("", array.data_type().clone(), true)),
            chunks: vec![array],
        }
    }

    /// The batches' columns from `first` on.
    pub fn split(schema: &Schema, batches: &[RecordBatch], first: usize) -> Vec<Self> {
        let column = |(position, field): (usize, &FieldRef)| Self {
            field: field.clone(),
            chunks: batches.iter().map(|batch| batch.column(position).clone()).collect(),
        };
        schema.fields().iter().enumerate().skip(first).map(column).collect()
    }

    pub fn data_type(&self) -> &DataType {
        self.field.data_type()
    }

    pub fn rows(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }

    /// All values as one array that is no dictionary.
    pub fn plain_values(&self) -> Result<ArrayRef> {
        let values = match &self.chunks[..] {
            [] => new_empty_array(self.data_type()),
            chunks => {
                arrow_select::concat::concat(&Vec::from_iter(chunks.iter().map(AsRef::as_ref)))?
            }
        };
        Ok(match values.data_type() {
            DataType::Dictionary(_, plain) => arrow_cast::cast(&values, plain)?,
            _ => values,
        })
    }

    /// Whether it may have a NaN.
    pub fn has_nan(&self) -> bool {
        match self.data_type() {
            DataType::Float32 => self.any::<Float32Type>(f32::is_nan),
            DataType::Float64 => self.any::<Float64Type>(f64::is_nan),
            _ => false,
        }
    }

    /// Whether Float64 surely holds each of its plain numbers.
    pub fn fits_floats(&self) -> bool {
        match self.data_type() {
            DataType::Int64 => !self.any::<Int64Type>(|it| it.unsigned_abs() > MAX_EXACT_INTEGER),
            DataType::UInt64 => !self.any::<UInt64Type>(|it| it > MAX_EXACT_INTEGER),
            _ => true,
        }
    }

    /// Also of the values that lie under nulls.
    fn any<T: ArrowPrimitiveType>(&self, test: impl Fn(T::Native) -> bool) -> bool {
        let chunks = self.chunks.iter().map(|chunk| chunk.as_primitive::<T>().values());
        let mut parts = chunks.flat_map(|values| values.chunks(SEARCHED_AT_ONCE));
        parts.any(|values| values.iter().fold(false, |any, &value| any | test(value)))
    }
}

#[pymethods]
impl Column {
    /// On the chunks of a pyarrow ChunkedArray or a Polars Series.
    #[new]
    fn new(source: Self) -> Self {
        source
    }

    /// On a NumPy array's own memory. `None` unless that holds plain numbers, end to end.
    #[staticmethod]
    pub fn of_buffer(array: &Bound<PyAny>) -> Option<Self> {
        let (data_type, buffer) = borrow(array)?;
        Some(Self::of_array(array_on(&data_type, buffer)))
    }

    /// NumPy's name for its type, if that is one of plain integers or floats.
    #[getter]
    pub fn kind(&self) -> Option<&'static str> {
        kind_of(self.data_type())
    }

    #[getter]
    pub fn has_nulls(&self) -> bool {
        self.chunks.iter().any(|chunk| chunk.null_count() > 0)
    }

    /// Its plain numbers as another `kind`, or `None` if an integer is out of that type's range.
    pub fn cast(&self, py: Python, kind: &str) -> Result<Option<Self>> {
        let data_type = type_of_kind(kind)?;
        let options = CastOptions { safe: false, ..CastOptions::default() };
        let cast = |chunk| arrow_cast::cast_with_options(chunk, &data_type, &options).ok();
        let chunks: Option<_> = py.detach(|| self.chunks.iter().map(|chunk| cast(chunk)).collect());
        Ok(chunks.map(|chunks| Self { field: Arc::new(Field::new("", data_type, true)), chunks }))
    }

    /// Casts plain numbers to `kind`, if there is one. Integers that don't all fit stay as they
    /// are, and floats never become integers.
    pub fn narrow(&mut self, py: Python, kind: Option<&str>) -> Result<()> {
        let Some((own, kind)) = self.kind().zip(kind).filter(|(own, kind)| own != kind) else {
            return Ok(());
        };
        let can_cast = own.contains("int") == kind.contains("int") || kind == "float64";
        if can_cast && let Some(narrowed) = self.cast(py, kind)? {
            *self = narrowed;
        }
        Ok(())
    }

    /// A column for each chunk. There is at least one.
    #[pyo3(name = "chunks")]
    fn each_chunk(&self) -> Vec<Self> {
        let alone = |chunk| Self { field: self.field.clone(), chunks: vec![chunk] };
        let empty = self.chunks.is_empty().then(|| new_empty_array(self.data_type()));
        self.chunks.iter().cloned().chain(empty).map(alone).collect()
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> Result<ArrayCapsules<'py>> {
        // The protocol lets a producer ignore the request.
        drop(requested_schema);
        match &self.chunks[..] {
            [chunk] => export_array(py, &self.field, chunk),
            _ => Err(PyValueError::new_err("only a column of one chunk is an array").into()),
        }
    }
}
