//! Between NumPy's layout and Arrow's, where pyarrow's own conversion would cost more than a window.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, Int64Array, PrimitiveArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow_schema::DataType;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::batches::Batches;
use crate::error::Result;
use crate::workers;

const WORD_ROWS: usize = 64;
const TASK_WORDS: usize = 1024;

/// A table's one column, with null for each NaN or, in Int64, for each NaT. No value is copied.
/// `with_infinity` makes the infinities null too.
#[pyfunction]
pub fn mark_missing(
    py: Python,
    table: &Bound<PyAny>,
    with_infinity: bool,
    threads: usize,
) -> Result<Batches> {
    let Batches { schema, batches } = Batches::import(table)?;
    let marked = |array: &ArrayRef| match array.data_type() {
        DataType::Float64 if with_infinity => {
            Ok(with_nulls::<Float64Type>(array, |x| !x.is_finite()))
        }
        DataType::Float32 if with_infinity => {
            Ok(with_nulls::<Float32Type>(array, |x| !x.is_finite()))
        }
        DataType::Float64 => Ok(with_nulls::<Float64Type>(array, f64::is_nan)),
        DataType::Float32 => Ok(with_nulls::<Float32Type>(array, f32::is_nan)),
        DataType::Int64 => Ok(with_nulls::<Int64Type>(array, |ticks| ticks == i64::MIN)),
        other => Err(PyTypeError::new_err(format!("no value of {other} stands for a missing one"))),
    };
    workers::run(py, threads, || {
        let batches = batches
            .par_iter()
            .map(|batch| Ok(RecordBatch::try_new(schema.clone(), vec![marked(batch.column(0))?])?));
        Ok(Batches { batches: batches.collect::<Result<_>>()?, schema: schema.clone() })
    })
}

fn with_nulls<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    is_missing: impl Fn(T::Native) -> bool + Sync,
) -> ArrayRef {
    let values = array.as_primitive::<T>().values();
    let word = |values: &[T::Native]| {
        // Most words have no missing value, and this test for that is vectorized.
        if !values.iter().fold(false, |any, &value| any | is_missing(value)) {
            return u64::MAX;
        }
        values
            .iter()
            .rev()
            .fold(0, |word, &value| word << 1 | u64::from(!is_missing(value)))
            .to_le()
    };
    let words: Vec<u64> = values.par_chunks(WORD_ROWS).with_min_len(TASK_WORDS).map(word).collect();
    let present = NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(words), 0, values.len()));
    let present = Some(&present).filter(|present| present.null_count() > 0);
    Arc::new(PrimitiveArray::<T>::new(values.clone(), NullBuffer::union(array.nulls(), present)))
}

/// Writable Float64 values that a NumPy array can rest on.
#[pyclass(module = "windrow._native", frozen)]
pub struct Floats {
    /// Only NumPy reads or writes it, through the address.
    _buffer: MutableBuffer,
    #[pyo3(get)]
    address: usize,
    #[pyo3(get)]
    rows: usize,
}

/// Moves a column of Float64 out, with NaN for each null. A column of another type stays.
#[pyfunction]
pub fn take_floats(py: Python, column: &mut Batches, threads: usize) -> Result<Option<Floats>> {
    if *column.schema.field(0).data_type() != DataType::Float64 {
        return Ok(None);
    }
    let batches = std::mem::take(&mut column.batches);
    let chunks = Batches { schema: column.schema.clone(), batches }.into_chunks();
    workers::run(py, threads, || {
        let nulls: Vec<_> = chunks.iter().map(|it| (it.len(), it.nulls().cloned())).collect();
        let mut buffer = into_one_buffer(chunks);
        let mut rest = buffer.typed_data_mut::<f64>();
        let rows = rest.len();
        for (rows, nulls) in nulls {
            let values;
            (values, rest) = rest.split_at_mut(rows);
            if let Some(nulls) = nulls {
                write_nans(values, &nulls);
            }
        }
        Ok(Some(Floats { address: buffer.as_mut_ptr().expose_provenance(), rows, _buffer: buffer }))
    })
}

/// The values are copied only if they are in several chunks, or if something else shares them.
fn into_one_buffer(chunks: Vec<ArrayRef>) -> MutableBuffer {
    let values = |chunk: ArrayRef| chunk.as_primitive::<Float64Type>().values().inner().clone();
    let mut parts: Vec<Buffer> = chunks.into_iter().map(values).collect();
    if parts.len() == 1 {
        match parts.remove(0).into_mutable() {
            Ok(owned) => return owned,
            Err(shared) => parts.push(shared),
        }
    }
    let mut joined = MutableBuffer::with_capacity(parts.iter().map(Buffer::len).sum());
    parts.iter().for_each(|part| joined.extend_from_slice(part.as_slice()));
    joined
}

fn write_nans(values: &mut [f64], nulls: &NullBuffer) {
    let task_rows = TASK_WORDS * WORD_ROWS;
    values.par_chunks_mut(task_rows).enumerate().for_each(|(task, values)| {
        let missing = !&nulls.inner().slice(task * task_rows, values.len());
        missing.set_indices().for_each(|row| values[row] = f64::NAN);
    });
}

const SLOT_BITS: u32 = 18;

/// Codes a column of objects' addresses: gives a code for each row, and a row for each code.
///
/// Rows with one code hold the same object. The table is a cache that forgets on a collision, so an
/// object may get several codes, and distinct objects cost no more than a few repeated ones do.
#[pyfunction]
pub fn code_addresses(
    py: Python,
    table: &Bound<PyAny>,
    threads: usize,
) -> Result<(Batches, Batches)> {
    let chunks = Batches::import(table)?.into_chunks();
    workers::run(py, threads, || {
        // No object lies at address 0.
        let mut slots = vec![(0, 0); 1 << SLOT_BITS];
        let mut codes = Vec::new();
        let mut first_rows = Vec::new();
        for chunk in &chunks {
            let addresses = chunk.as_primitive::<Int64Type>().values();
            let rows = addresses.iter().zip(codes.len() as i64..);
            codes.extend(rows.map(|(&address, row)| {
                let hash = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                let slot = &mut slots[(hash >> (u64::BITS - SLOT_BITS)) as usize];
                if slot.0 != address {
                    *slot = (address, first_rows.len() as i64);
                    first_rows.push(row);
                }
                slot.1
            }));
        }
        let column = |numbers: Vec<i64>| Batches::of_array(Arc::new(Int64Array::from(numbers)));
        Ok((column(codes)?, column(first_rows)?))
    })
}
