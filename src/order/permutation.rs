//! Moves columns between the input's order and the window's.

use std::cell::{Cell, OnceCell};

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::slots::{Way, gather, scatter};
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
    /// Slots for 8-byte values, which one column after another passes through.
    room: Cell<Vec<u64>>,
    /// Both steps as one, for arrays that aren't moved as numbers: to sorted order, and back.
    direct: [OnceCell<UInt32Array>; 2],
    pace: Pace,
}

type Step<'a> = (&'a [u32], Way);

impl Permutation {
    pub fn new(
        slot_of_row: ScalarBuffer<u32>,
        slot_of_place: ScalarBuffer<u32>,
        room: Vec<u64>,
        pace: Pace,
    ) -> Self {
        Self { slot_of_row, slot_of_place, room: room.into(), direct: Default::default(), pace }
    }

    pub fn to_sorted(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let (of_rows, of_places) = self.steps();
        self.rearrange(array, (of_rows, of_places), &self.direct[0])
    }

    pub fn to_input(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let (of_rows, of_places) = self.steps();
        self.rearrange(array, (of_places, of_rows), &self.direct[1])
    }

    fn steps(&self) -> (Step<'_>, Step<'_>) {
        ((&self.slot_of_row, Way::AcrossBuckets), (&self.slot_of_place, Way::WithinBuckets))
    }

    /// Puts each value in the slot that `to` gives it, and collects them from the slots in `from`.
    fn rearrange(
        &self,
        array: &ArrayRef,
        (to, from): (Step, Step),
        direct: &OnceCell<UInt32Array>,
    ) -> Result<ArrayRef> {
        let (data_type, pace, len) = (array.data_type(), self.pace, array.len());
        let move_u32 = |values: &[u32]| {
            gather(&scatter(values, to, memory::zeroed(len, pace), pace), from, pace)
        };
        let direct = || {
            direct.get_or_init(|| UInt32Array::new(move_u32(&Vec::from_iter(0..len as u32)), None))
        };
        if !is_number(data_type) {
            return take_nullable(array, direct());
        }
        let values = values_of(array);
        let values = match data_type.primitive_width() {
            Some(8) => {
                let slots = scatter(values.typed_data(), to, self.room.take(), pace);
                let values = gather(&slots, from, pace);
                self.room.set(slots);
                values.into_inner()
            }
            Some(4) => move_u32(values.typed_data()).into_inner(),
            _ => with_number!(data_type, T => {
                gather(values.typed_data::<T>(), (direct().values(), Way::Anywhere), pace).into_inner()
            }),
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        array_of(data_type, values, nulls.map(|nulls| rearrange_nulls(nulls, to.0, from.0, pace)))
    }
}

/// Moves only the rarer kind of bit to the slots.
fn rearrange_nulls(nulls: &NullBuffer, to: &[u32], from: &[u32], pace: Pace) -> NullBuffer {
    let valid_are_rare = 2 * nulls.null_count() > nulls.len();
    let rare: BooleanBuffer = if valid_are_rare { nulls.inner().clone() } else { !nulls.inner() };
    let mut marked = Bits::filled(false, to.len());
    rare.set_indices().for_each(|index| marked.set(to[index] as usize));
    let (marked, flip) = (marked.words(), if valid_are_rare { 0 } else { !0 });
    let parts = pace.map(pace.tasks(0..from.len()), |task| {
        let (mut part, slots) = (Bits::default(), &from[task]);
        let bit = |&slot: &u32| marked[slot as usize / 64] >> (slot % 64) & 1;
        let word = |slots: &[u32]| slots.iter().rfold(0, |word, slot| 2 * word + bit(slot)) ^ flip;
        vectorized!({
            part.extend(slots.chunks(64).map(word), slots.len());
            part
        })
    });
    NullBuffer::new(Bits::concat(&parts).into())
}
