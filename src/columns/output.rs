//! Result columns of numbers, written in place by many tasks.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, Float64Array, Int64Array, PrimitiveArray, make_array,
};
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use crate::kernels::bitmap::bits::Bits;
use crate::runtime::buffers::{self, Sink};
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;
use crate::spec::{CheckedCall, Result};

/// One task's part of a result. `validity` has a bit for every row, or is empty if all are valid.
pub struct Writer<'a, 'b> {
    pub values: &'a mut Sink<'b>,
    pub validity: Bits,
    /// For results that are made as whole arrays, and not as values of one width.
    pub arrays: Vec<ArrayRef>,
    /// Whether a kernel may write a valid NaN for a null float, which [`with_nans_if_asked`] would
    /// otherwise do in a pass of its own.
    pub may_write_nan_for_null: bool,
}

impl<'a, 'b> Writer<'a, 'b> {
    fn new(values: &'a mut Sink<'b>) -> Self {
        Self {
            values,
            validity: Bits::default(),
            arrays: Vec::new(),
            may_write_nan_for_null: false,
        }
    }

    /// Appends validity bits that make each result with a count of 0 null. Does nothing without
    /// counts.
    pub fn null_where_empty(&mut self, counts: Option<&[u64]>) {
        let Some(counts) = counts else { return };
        let validity = &mut self.validity;
        // Subtracting 1 sets the top bit only of a count of 0, which vectors test faster than `==`.
        vectorized!(match counts.iter().fold(0, |any, count| any | count.wrapping_sub(1)) >> 63 {
            0 => validity.extend_with(true, counts.len()),
            _ => validity.extend_where(counts, |&count| count != 0),
        });
    }
}

/// What all tasks have written.
pub struct Written {
    pub first_row: usize,
    /// The size limit in bytes for a variable-size result that is built from this output.
    pub max_bytes: usize,
    pub values: Buffer,
    pub nulls: Option<NullBuffer>,
    pub arrays: Vec<ArrayRef>,
}

impl Written {
    pub fn into_array(self, data_type: &DataType) -> Result<ArrayRef> {
        array_of(data_type, self.values, self.nulls)
    }
}

pub type Write<'a> = dyn Fn(Range<usize>, &mut Writer) -> Result<()> + Sync + 'a;
type WriteSeveral<'a> = dyn Fn(Range<usize>, &mut [Writer]) -> Vec<Result<()>> + Sync + 'a;

/// Builds an array of a fixed-width type. If tasks fail, the first one's error is the result.
pub fn build(
    schedule: Schedule,
    data_type: &DataType,
    tasks: &[Range<usize>],
    write: &Write,
) -> Result<ArrayRef> {
    let width = data_type.primitive_width().unwrap_or(1);
    if let [task] = tasks
        && task.len() <= schedule.task_rows()
    {
        let (values, validity) = buffers::build_serially(width * task.len(), |sink| {
            let mut writer = Writer::new(sink);
            write(task.clone(), &mut writer)
                .inspect_err(|_| writer.values.abandon())
                .map(|()| writer.validity)
        });
        let nulls =
            Some(validity?).filter(|bits| bits.len() > 0).map(|bits| NullBuffer::new(bits.into()));
        return array_of(data_type, values, nulls);
    }
    let mut written = build_several(schedule, &[width], tasks, &|task, writers| {
        vec![write(task, &mut writers[0])]
    });
    written.remove(0)?.into_array(data_type)
}

/// Builds one column for each of `widths`, in bytes per value. `write` returns a `Result` per
/// column.
pub fn build_several(
    schedule: Schedule,
    widths: &[usize],
    tasks: &[Range<usize>],
    write: &WriteSeveral,
) -> Vec<Result<Written>> {
    let (buffers, by_task) = buffers::build_several(schedule, widths, tasks, &|task, sinks| {
        let mut writers: Vec<_> = sinks.iter_mut().map(Writer::new).collect();
        let outcomes = write(task, &mut writers).into_iter().zip(writers);
        let parts = outcomes.map(|(outcome, writer)| {
            outcome.inspect_err(|_| writer.values.abandon())?;
            Ok((writer.validity, writer.arrays))
        });
        parts.collect::<Vec<Result<_>>>()
    });
    let mut by_task: Vec<_> = by_task.into_iter().map(Vec::into_iter).collect();
    let first_row = tasks.first().map_or(0, |task| task.start);
    let join = |values: Buffer| {
        let parts: Vec<_> = by_task.iter_mut().filter_map(Iterator::next).collect();
        let (validity, arrays): (Vec<_>, Vec<_>) = parts.into_iter().collect::<Result<_>>()?;
        let nulls = join_validity(validity, tasks).map(|bits| NullBuffer::new(bits.into()));
        Ok(Written { first_row, max_bytes: usize::MAX, values, nulls, arrays: arrays.concat() })
    };
    buffers.into_iter().map(join).collect()
}

fn join_validity(mut parts: Vec<Bits>, tasks: &[Range<usize>]) -> Option<Bits> {
    if parts.iter().all(Bits::is_all_ones) {
        return None;
    }
    if parts.len() == 1 {
        return parts.pop();
    }
    let mut validity = Bits::default();
    for (part, rows) in parts.iter().zip(tasks) {
        validity.extend_from(part, 0..part.len());
        validity.extend_with(true, rows.len() - part.len());
    }
    Some(validity)
}

/// Applies a call's `null_as_nan` to its results. It visits only the nulls.
pub fn with_nans_if_asked(call: &CheckedCall, results: ArrayRef) -> ArrayRef {
    match results.data_type() {
        DataType::Float32 if call.null_as_nan => fill_nulls::<Float32Type>(results, f32::NAN),
        DataType::Float64 if call.null_as_nan => fill_nulls::<Float64Type>(results, f64::NAN),
        _ => results,
    }
}

/// The values are copied only if something else shares them.
fn fill_nulls<T: ArrowPrimitiveType>(array: ArrayRef, filler: T::Native) -> ArrayRef {
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned() else {
        return array;
    };
    let values = array.as_primitive::<T>().values().inner().clone();
    drop(array);
    let mut values = values
        .into_mutable()
        .unwrap_or_else(|shared| MutableBuffer::from(shared.typed_data::<T::Native>().to_vec()));
    let slots = values.typed_data_mut();
    (!nulls.inner()).set_indices().for_each(|row| slots[row] = filler);
    Arc::new(PrimitiveArray::<T>::new(values.into(), None))
}

pub fn array_of(
    data_type: &DataType,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    // The commonest types skip `ArrayData`, which costs as much as a small window does.
    match data_type {
        DataType::Float64 => return Ok(Arc::new(Float64Array::try_new(values.into(), nulls)?)),
        DataType::Int64 => return Ok(Arc::new(Int64Array::try_new(values.into(), nulls)?)),
        _ => {}
    }
    let len = values.len() / data_type.primitive_width().unwrap_or(1);
    let data = ArrayData::builder(data_type.clone()).len(len).add_buffer(values).nulls(nulls);
    Ok(make_array(data.build()?))
}
