//! Deals rows into buckets that fit the cache, by the leading bits of their packed keys.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::packing::Packing;
use super::slots::{Slots, Way};
use crate::kernels::memory;
use crate::kernels::pace::{Pace, cut, room};
use crate::kernels::simd::vectorized;

/// With more buckets than this, the lines that are being written no longer fit in cache.
const MOST_BUCKET_BITS: u32 = 11;

pub struct Dealt {
    /// The first word of each row's keys: bucket after bucket, each in input order.
    pub words: Vec<u64>,
    pub slot_of_row: ScalarBuffer<u32>,
    /// The slots of each bucket that has any.
    pub buckets: Vec<Range<usize>>,
}

pub fn deal(packing: &Packing, rows: usize, pace: Pace) -> Dealt {
    let bucket_bits = (rows / (4 * pace.block)).max(2).ilog2().min(MOST_BUCKET_BITS);
    let bucket_of = move |word: u64| (word >> (64 - bucket_bits)) as usize;
    let task_rows = (rows / 16).next_multiple_of(pace.block).max(pace.task_rows());
    let tasks: Vec<_> = cut(0..rows, task_rows).collect();
    let mut next_slots = pace.map(tasks.clone(), |rows| {
        let mut counts = vec![0_u32; 1 << bucket_bits];
        packing.for_each_block(0..bucket_bits as usize, rows, |words| {
            let counts = &mut counts[..];
            vectorized!(words.iter().for_each(|&word| counts[bucket_of(word)] += 1))
        });
        counts
    });

    // Each task gets its own stretch of each bucket.
    let (mut buckets, mut total) = (Vec::new(), 0);
    for bucket in 0..1 << bucket_bits {
        let start = total;
        for next in &mut next_slots {
            total += std::mem::replace(&mut next[bucket], total);
        }
        buckets.extend((start < total).then_some(start as usize..total as usize));
    }

    let dealt = Slots::new(memory::zeroed::<u64>(rows, pace));
    let (slot_of_row, _) = memory::build(pace, size_of::<u32>(), &tasks, |task, sink| {
        let (mut next, mut slots) = (next_slots[task.start / task_rows].clone(), Vec::new());
        packing.for_each_block(0..64, task, |words| {
            let (next, slots) = (&mut next[..], room(&mut slots, words.len(), || 0));
            let pairs = slots.iter_mut().zip(words);
            vectorized!(for (slot, &word) in pairs {
                *slot = next[bucket_of(word)];
                next[bucket_of(word)] = *slot + 1;
            });
            dealt.put(words, slots, Way::AcrossBuckets);
            sink.copy(slots);
        });
    });
    Dealt { words: dealt.into_values(), slot_of_row: slot_of_row.into(), buckets }
}
