//! Between NumPy's layout and Arrow's, where pyarrow's own conversion would cost more than a window.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, Int64Array, PrimitiveArray, downcast_primitive_array,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow_schema::DataType;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::buffers::{kind_of, numpy_array};
use crate::column::Column;
use crate::error::Result;
use crate::workers::{self, for_each_part};

const WORD_ROWS: usize = 64;
const TASK_ROWS: usize = 1024 * WORD_ROWS;

/// The column with null for each NaN or, in Int64, for each NaT. No value is copied.
/// `with_infinity` makes the infinities null too.
#[pyfunction]
pub fn mark_missing(
    py: Python,
    column: Column,
    with_infinity: bool,
    threads: usize,
) -> Result<Column> {
    let marked: fn(&ArrayRef) -> ArrayRef = match (column.data_type(), with_infinity) {
        (DataType::Float64, true) => |it| with_nulls::<Float64Type>(it, |x| !x.is_finite()),
        (DataType::Float32, true) => |it| with_nulls::<Float32Type>(it, |x| !x.is_finite()),
        (DataType::Float64, false) => |it| with_nulls::<Float64Type>(it, f64::is_nan),
        (DataType::Float32, false) => |it| with_nulls::<Float32Type>(it, f32::is_nan),
        (DataType::Int64, _) => |it| with_nulls::<Int64Type>(it, |ticks| ticks == i64::MIN),
        (other, _) => {
            let cause = format!("no value of {other} stands for a missing one");
            return Err(PyTypeError::new_err(cause).into());
        }
    };
    let mut result = column.clone();
    workers::run(py, threads, column.rows(), || {
        for_each_part(result.chunks.iter_mut().collect(), |chunk| *chunk = marked(chunk));
        Ok(result)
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
    let mut words = vec![0; values.len().div_ceil(WORD_ROWS)];
    let tasks = words.chunks_mut(TASK_ROWS / WORD_ROWS).zip(values.chunks(TASK_ROWS));
    for_each_part(tasks.collect(), |(words, values)| {
        words
            .iter_mut()
            .zip(values.chunks(WORD_ROWS))
            .for_each(|(slot, values)| *slot = word(values));
    });
    let present = NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(words), 0, values.len()));
    let present = Some(&present).filter(|present| present.null_count() > 0);
    Arc::new(PrimitiveArray::<T>::new(values.clone(), NullBuffer::union(array.nulls(), present)))
}

/// Moves a column of plain numbers into a NumPy array, with NaN for each null. Integers with a null
/// stay, as does a column of another type.
#[pyfunction]
pub fn into_array<'py>(
    py: Python<'py>,
    column: &mut Column,
    threads: usize,
) -> Result<Option<Bound<'py, PyAny>>> {
    let data_type = column.data_type().clone();
    let has_nulls = column.has_nulls();
    if kind_of(&data_type).is_none() || (has_nulls && !data_type.is_floating()) {
        return Ok(None);
    }
    let rows = column.rows();
    let chunks = std::mem::take(&mut column.chunks);
    let nulls =
        chunks.iter().filter(|_| has_nulls).map(|it| (it.len(), it.nulls().cloned())).collect();
    let mut buffer = into_one_buffer(py, chunks);
    if has_nulls {
        workers::run(py, threads, rows, || {
            match data_type {
                DataType::Float32 => fill_nulls(buffer.typed_data_mut(), nulls, f32::NAN),
                _ => fill_nulls(buffer.typed_data_mut(), nulls, f64::NAN),
            }
            Ok(())
        })?;
    }
    Ok(Some(numpy_array(py, &data_type, buffer)?))
}

/// The values are copied only if they are in several chunks, or if something else shares them.
fn into_one_buffer(py: Python, chunks: Vec<ArrayRef>) -> MutableBuffer {
    let values = |chunk: ArrayRef| {
        let chunk = chunk.as_ref();
        downcast_primitive_array!(chunk => chunk.values().inner().clone(), _ => Buffer::default())
    };
    let mut parts: Vec<Buffer> = chunks.into_iter().map(values).collect();
    if parts.len() == 1 {
        match parts.remove(0).into_mutable() {
            Ok(owned) => return owned,
            Err(shared) => parts.push(shared),
        }
    }
    let mut joined = MutableBuffer::with_capacity(parts.iter().map(Buffer::len).sum());
    py.detach(|| parts.iter().for_each(|part| joined.extend_from_slice(part.as_slice())));
    joined
}

/// `chunks` has the length and the nulls of each part of the values.
fn fill_nulls<T: ArrowNativeType>(
    mut values: &mut [T],
    chunks: Vec<(usize, Option<NullBuffer>)>,
    filler: T,
) {
    let mut tasks = Vec::new();
    for (rows, nulls) in chunks {
        let chunk;
        (chunk, values) = values.split_at_mut(rows);
        let Some(nulls) = nulls else { continue };
        let parts = chunk.chunks_mut(TASK_ROWS).zip((0..).step_by(TASK_ROWS));
        tasks.extend(parts.map(|(part, first)| (nulls.inner().slice(first, part.len()), part)));
    }
    for_each_part(tasks, |(valid, values)| {
        (!&valid).set_indices().for_each(|row| values[row] = filler)
    });
}

/// Each number below `count`, so many times over. Its type is the narrowest, since the library
/// reads them all. NumPy would take longer for it than a moving mean does, mostly to fault its
/// pages in.
#[pyfunction]
pub fn repeat_each(py: Python<'_>, count: usize, times: usize) -> PyResult<Bound<'_, PyAny>> {
    fn repeated<T: ArrowNativeType>(count: usize, times: usize) -> MutableBuffer {
        let mut numbers = Vec::with_capacity(count * times);
        (0..count).for_each(|number| numbers.extend(repeat_n(T::usize_as(number), times)));
        numbers.into()
    }
    let (data_type, repeated): (_, fn(usize, usize) -> MutableBuffer) = match count {
        0..=0x100 => (DataType::UInt8, repeated::<u8>),
        0x101..=0x1_0000 => (DataType::UInt16, repeated::<u16>),
        _ => (DataType::UInt32, repeated::<u32>),
    };
    numpy_array(py, &data_type, py.detach(|| repeated(count, times)))
}

const MAX_SLOT_BITS: u32 = 18;

/// Codes a column of objects' addresses: gives a code for each row, and a row for each code.
///
/// Rows with one code hold the same object. The table is a cache that forgets on a collision, so an
/// object may get several codes, and distinct objects cost no more than a few repeated ones do.
#[pyfunction]
pub fn code_addresses(py: Python, addresses: Column, threads: usize) -> Result<(Column, Column)> {
    let rows = addresses.rows();
    workers::run(py, threads, rows, || {
        let slot_bits = (4 * rows).max(2).ilog2().min(MAX_SLOT_BITS);
        // No object lies at address 0.
        let mut slots = vec![(0, 0); 1 << slot_bits];
        let mut codes = Vec::new();
        let mut first_rows = Vec::new();
        for chunk in &addresses.chunks {
            let addresses = chunk.as_primitive::<Int64Type>().values();
            let rows = addresses.iter().zip(codes.len() as i64..);
            codes.extend(rows.map(|(&address, row)| {
                let hash = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                let slot = &mut slots[(hash >> (u64::BITS - slot_bits)) as usize];
                if slot.0 != address {
                    *slot = (address, first_rows.len() as i64);
                    first_rows.push(row);
                }
                slot.1
            }));
        }
        let column = |numbers: Vec<i64>| Column::of_array(Arc::new(Int64Array::from(numbers)));
        Ok((column(codes), column(first_rows)))
    })
}
