//! Moves values into and out of the slots of the sort's buckets.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use arrow_buffer::{ArrowNativeType, ScalarBuffer};

use crate::kernels::memory::{self, prefetch};
use crate::kernels::pace::Pace;
use crate::kernels::simd::vectorized;

/// How a list of slots goes through the buckets. The hardware foresees none of these ways.
#[derive(Clone, Copy)]
pub enum Way {
    /// From one to any other, but in order within each.
    AcrossBuckets,
    /// Through one after another, but in any order within each.
    WithinBuckets,
    Anywhere,
}

impl Way {
    /// Asks for memory that is needed some time after `slot`, which is the `index`-th of a list
    /// that starts at `first`.
    #[inline(always)]
    fn prefetch<T>(self, values: &[T], (first, index): (usize, usize), slot: u32) {
        const BUCKET_ROWS: usize = 8192;
        match self {
            Self::AcrossBuckets => prefetch(values.as_ptr(), slot as usize + 64 / size_of::<T>()),
            Self::WithinBuckets => prefetch(values.as_ptr(), first + index + BUCKET_ROWS),
            Self::Anywhere => {}
        }
    }
}

/// A value with an atomic form. Relaxed stores to it are plain ones, and vectors convert in place.
pub trait Word: ArrowNativeType {
    type Atomic: From<Self> + Sync;

    fn store(self, slot: &Self::Atomic);
    fn from_atomic(slot: Self::Atomic) -> Self;
}

macro_rules! words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Word for $word {
            type Atomic = $atomic;

            #[inline(always)]
            fn store(self, slot: &$atomic) {
                slot.store(self, Relaxed);
            }

            #[inline(always)]
            fn from_atomic(slot: $atomic) -> Self {
                slot.into_inner()
            }
        }
    )*};
}
words!(u32: AtomicU32, u64: AtomicU64);

/// Slots that any task may write to.
pub struct Slots<W: Word>(Vec<W::Atomic>);

impl<W: Word> Slots<W> {
    pub fn new(values: Vec<W>) -> Self {
        Self(values.into_iter().map(Into::into).collect())
    }

    pub fn put(&self, values: &[W], slots: &[u32], way: Way) {
        self.put_from(0, values, slots, way);
    }

    fn put_from(&self, first: usize, values: &[W], slots: &[u32], way: Way) {
        let all = &self.0[..];
        for (index, (value, &slot)) in values.iter().zip(slots).enumerate() {
            way.prefetch(all, (first, index), slot);
            value.store(&all[slot as usize]);
        }
    }

    pub fn into_values(self) -> Vec<W> {
        self.0.into_iter().map(W::from_atomic).collect()
    }
}

/// Puts each value in its slot of `room`, which is as long as they are.
pub fn scatter<W: Word>(
    values: &[W],
    (slots, way): (&[u32], Way),
    room: Vec<W>,
    pace: Pace,
) -> Vec<W> {
    let out = Slots::new(room);
    pace.map(pace.tasks(0..slots.len()), |task| {
        out.put_from(task.start, &values[task.clone()], &slots[task], way)
    });
    out.into_values()
}

/// The value in each slot.
pub fn gather<T: ArrowNativeType>(
    values: &[T],
    (slots, way): (&[u32], Way),
    pace: Pace,
) -> ScalarBuffer<T> {
    memory::collect(pace, 0..slots.len(), &|task, sink| {
        for block in pace.blocks(task) {
            let (first, slots, sink) = (block.start, &slots[block], &mut *sink);
            vectorized!({
                let found = memory::look_up(values, 0, slots).zip(slots).enumerate();
                sink.extend(found.map(|(index, (value, &slot))| {
                    way.prefetch(values, (first, index), slot);
                    *value
                }))
            });
        }
    })
}
