//! Scatter and gather with software prefetching. `slots[i]` is the position that value `i` is
//! scattered to, or gathered from.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, ScalarBuffer};

use super::chunked::Chunked;
use super::number::{is_number, values_of, with_number};
use super::output::array_of;
use super::take::take;
use crate::kernels::bitmap::bits::{Bits, pack};
use crate::runtime::arch::prefetch;
use crate::runtime::buffers::{self, SharedSlots};
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;
use crate::spec::Result;

/// How the positions move through a radix partition's buckets, which decides what to prefetch. The
/// hardware prefetcher predicts none of these patterns.
#[derive(Clone, Copy)]
pub enum AccessPattern {
    /// Jumps between buckets, but is sequential within each.
    AcrossBuckets,
    /// Visits the buckets in order, but is random within each.
    WithinBuckets,
    Anywhere,
}

impl AccessPattern {
    /// The position to prefetch while accessing `slots[index]`. `slots` starts at row `first`.
    #[inline(always)]
    fn upcoming<T>(self, slots: &[u32], first: usize, index: usize) -> usize {
        const BUCKET_ROWS: usize = 8192;
        const ROWS_AHEAD: usize = 32;
        match self {
            Self::AcrossBuckets => slots[index] as usize + 64 / size_of::<T>(),
            Self::WithinBuckets => first + index + BUCKET_ROWS,
            Self::Anywhere => slots.get(index + ROWS_AHEAD).map_or(0, |&slot| slot as usize),
        }
    }
}

/// Scatters one run of values, which starts at row `first`: `out[slots[i]] = values[i]`.
#[inline(always)]
pub fn put<T: ArrowNativeType>(
    out: &SharedSlots<T>,
    first: usize,
    values: &[T],
    slots: &[u32],
    pattern: AccessPattern,
) {
    let slots = &slots[..values.len()];
    for (index, &value) in values.iter().enumerate() {
        out.prefetch(pattern.upcoming::<T>(slots, first, index));
        out.store(slots[index] as usize, value);
    }
}

/// `out[slots[i]] = values[i]`, in parallel. `out` must be as long as `values`.
pub fn scatter<T: ArrowNativeType>(
    values: &Chunked<&[T]>,
    slots: &[u32],
    pattern: AccessPattern,
    out: &mut [T],
    schedule: Schedule,
) {
    let out = SharedSlots::new(out);
    schedule.map(schedule.tasks(0..slots.len()), |task| {
        let mut first = task.start;
        for (part, rows) in values.pieces(task) {
            let values = &values.parts()[part][rows];
            put(&out, first, values, &slots[first..], pattern);
            first += values.len();
        }
    });
}

/// These rows of an array of any type. Many numbers are gathered on all cores.
pub fn take_in_parallel(array: &ArrayRef, rows: &[u32], schedule: Schedule) -> Result<ArrayRef> {
    let data_type = array.data_type();
    if !is_number(data_type) || array.null_count() > 0 || rows.len() <= schedule.task_rows() {
        return take(array, rows.to_vec());
    }
    let values = values_of(array);
    let gathered = with_number!(data_type, T => {
        gather(values.typed_data::<T>(), rows, AccessPattern::Anywhere, schedule).into_inner()
    });
    array_of(data_type, gathered, None)
}

/// Returns `values[slots[i]]` for each `i`.
pub fn gather<T: ArrowNativeType>(
    values: &[T],
    slots: &[u32],
    pattern: AccessPattern,
    schedule: Schedule,
) -> ScalarBuffer<T> {
    buffers::collect(schedule, 0..slots.len(), &|task, sink| {
        for block in schedule.blocks(task) {
            let first = block.start;
            let later = &slots[first..];
            let slots = &slots[block];
            let sink = &mut *sink;
            vectorized!(sink.extend(buffers::look_up(values, 0, slots).enumerate().map(
                |(index, value)| {
                    prefetch(values.as_ptr(), pattern.upcoming::<T>(later, first, index));
                    *value
                }
            )));
        }
    })
}

/// Scatters bit `i` to position `slots[i]`. Visits only the ones or the zeros, whichever are fewer.
pub fn scatter_bits(bits: &BooleanBuffer, slots: &[u32]) -> BooleanBuffer {
    let ones_are_rare = 2 * bits.count_set_bits() < bits.len();
    let rare = if ones_are_rare { bits.clone() } else { !bits };
    let mut marked = Bits::filled(false, slots.len());
    rare.set_indices().for_each(|index| marked.set(slots[index] as usize));
    let marked = BooleanBuffer::from(marked);
    if ones_are_rare { marked } else { !&marked }
}

/// Returns bit `slots[i]` for each `i`.
pub fn gather_bits(bits: &BooleanBuffer, slots: &[u32], schedule: Schedule) -> BooleanBuffer {
    let bits = Bits::from(bits);
    let words = bits.words();
    let parts = schedule.map(schedule.tasks(0..slots.len()), |task| {
        let mut part = Bits::default();
        let slots = &slots[task];
        let bit = |&slot: &u32| words[slot as usize / 64] >> (slot % 64) & 1 == 1;
        vectorized!({
            for slots in slots.chunks(64) {
                part.push_word(pack(slots.iter().map(bit)), slots.len());
            }
            part
        })
    });
    Bits::concat(&parts).into()
}
