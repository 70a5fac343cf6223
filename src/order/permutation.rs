//! Moves columns between the input's order and the window's.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use crate::columns::number::{is_number, values_of, with_number};
use crate::columns::output::array_of;
use crate::columns::take::take_nullable;
use crate::kernels::bits::Bits;
use crate::kernels::memory;
use crate::kernels::pace::Pace;
use crate::kernels::simd::vectorized;
use crate::spec::Result;

/// A row's way from the input to its sorted place, by its slot in the sort's buckets.
///
/// One random move across a large column misses the cache on every row. These two don't:
/// slots rise within each bucket in input order, and a bucket's sorted places are its own slots.
pub struct Permutation {
    slot_of_row: ScalarBuffer<u32>,
    slot_of_place: ScalarBuffer<u32>,
    /// Both steps as one, for arrays that aren't moved as numbers: to sorted order, and back.
    direct: [OnceCell<UInt32Array>; 2],
    pace: Pace,
}

impl Permutation {
    pub fn new(
        slot_of_row: ScalarBuffer<u32>,
        slot_of_place: ScalarBuffer<u32>,
        pace: Pace,
    ) -> Self {
        Self { slot_of_row, slot_of_place, direct: Default::default(), pace }
    }

    pub fn to_sorted(&self, array: &ArrayRef) -> Result<ArrayRef> {
        self.rearrange(array, (&self.slot_of_row, &self.slot_of_place), &self.direct[0])
    }

    pub fn to_input(&self, array: &ArrayRef) -> Result<ArrayRef> {
        self.rearrange(array, (&self.slot_of_place, &self.slot_of_row), &self.direct[1])
    }

    /// Puts each value in the slot that `to` gives it, and collects them from the slots in `from`.
    fn rearrange(
        &self,
        array: &ArrayRef,
        (to, from): (&[u32], &[u32]),
        direct: &OnceCell<UInt32Array>,
    ) -> Result<ArrayRef> {
        let (data_type, pace) = (array.data_type(), self.pace);
        let direct = || {
            direct.get_or_init(|| {
                UInt32Array::new(
                    gather(&scatter_u32(|index| index as u32, to, pace), from, pace),
                    None,
                )
            })
        };
        if !is_number(data_type) {
            return take_nullable(array, direct());
        }
        let values = values_of(array);
        let values = match data_type.primitive_width() {
            Some(8) => gather(&scatter_u64(values.typed_data(), to, pace), from, pace).into_inner(),
            Some(4) => {
                let values = values.typed_data::<u32>();
                gather(&scatter_u32(|index| values[index], to, pace), from, pace).into_inner()
            }
            _ => {
                with_number!(data_type, T => gather(values.typed_data::<T>(), direct().values(), pace).into_inner())
            }
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        array_of(data_type, values, nulls.map(|nulls| rearrange_nulls(nulls, to, from, pace)))
    }
}

/// Atomics let tasks write to any slot. Relaxed ones are plain stores, and convert in place.
pub fn scatter_u64(values: &[u64], slots: &[u32], pace: Pace) -> Vec<u64> {
    let out: Vec<_> = memory::zeroed(slots.len(), pace).into_iter().map(AtomicU64::new).collect();
    for_each_slot(slots, pace, |index, slot| out[slot].store(values[index], Relaxed));
    out.into_iter().map(AtomicU64::into_inner).collect()
}

fn scatter_u32(value: impl Fn(usize) -> u32 + Sync, slots: &[u32], pace: Pace) -> Vec<u32> {
    let out: Vec<_> = memory::zeroed(slots.len(), pace).into_iter().map(AtomicU32::new).collect();
    for_each_slot(slots, pace, |index, slot| out[slot].store(value(index), Relaxed));
    out.into_iter().map(AtomicU32::into_inner).collect()
}

fn for_each_slot(slots: &[u32], pace: Pace, store: impl Fn(usize, usize) + Sync) {
    pace.map(pace.tasks(0..slots.len()), |indices| {
        indices.clone().zip(&slots[indices]).for_each(|(index, &slot)| store(index, slot as usize));
    });
}

fn gather<T: arrow_buffer::ArrowNativeType>(
    values: &[T],
    slots: &[u32],
    pace: Pace,
) -> ScalarBuffer<T> {
    memory::collect(pace, 0..slots.len(), &|task, sink| {
        for indices in pace.blocks(task) {
            let sink = &mut *sink;
            vectorized!(sink.extend(memory::look_up(values, 0, &slots[indices]).copied()));
        }
    })
}

/// Moves only the rarer kind of bit to the slots.
fn rearrange_nulls(nulls: &NullBuffer, to: &[u32], from: &[u32], pace: Pace) -> NullBuffer {
    let valid_are_rare = 2 * nulls.null_count() > nulls.len();
    let rare: BooleanBuffer = if valid_are_rare { nulls.inner().clone() } else { !nulls.inner() };
    let mut marked = Bits::filled(false, to.len());
    rare.set_indices().for_each(|index| marked.set(to[index] as usize));
    let parts = pace.map(pace.tasks(0..from.len()), |task| {
        let (mut part, marked) = (Bits::default(), &marked);
        vectorized!({
            part.extend_where(&from[task], |&slot| marked.get(slot as usize) == valid_are_rare);
            part
        })
    });
    NullBuffer::new(Bits::concat(&parts).into())
}
