//! Deals rows into buckets that fit the cache, by the leading bits of their packed keys.

use std::slice::IterMut;

use super::packing::Packing;
use crate::kernels::memory;
use crate::kernels::pace::{Pace, cut};
use crate::kernels::radix::Keyed;

/// With more buckets than this, the lines that are being written no longer fit in cache.
const MOST_BUCKET_BITS: u32 = 11;

pub struct Dealt {
    /// Bucket after bucket, each in input order. An item's `row` is its own slot here.
    pub items: Vec<Keyed>,
    pub slot_of_row: Vec<u32>,
    pub bucket_sizes: Vec<usize>,
}

pub fn deal(packing: &Packing, rows: usize, pace: Pace) -> Dealt {
    let bucket_bits = (rows / (2 * pace.block)).max(2).ilog2().min(MOST_BUCKET_BITS);
    let bucket_of = |word: u64| (word >> (64 - bucket_bits)) as usize;
    let task_rows = (rows / 32).max(pace.task_rows());
    let counts = pace.map(cut(0..rows, task_rows).collect(), |rows| {
        let mut counts = vec![0; 1 << bucket_bits];
        packing.for_each_block(0, rows, |_, words| {
            words.iter().for_each(|&word| counts[bucket_of(word)] += 1)
        });
        counts
    });

    // Each task gets its own stretch of each bucket, with the number of the slot after it.
    let (mut items, mut slot_of_row) =
        (memory::zeroed::<Keyed>(rows, pace), memory::zeroed::<u32>(rows, pace));
    let mut stretches: Vec<Vec<(IterMut<Keyed>, usize)>> =
        counts.iter().map(|_| Vec::new()).collect();
    let mut rest = &mut items[..];
    for bucket in 0..1 << bucket_bits {
        for (stretches, counts) in stretches.iter_mut().zip(&counts) {
            let stretch = rest.split_off_mut(..counts[bucket]).unwrap_or_default();
            stretches.push((stretch.iter_mut(), rows - rest.len()));
        }
    }
    let tasks = cut(0..rows, task_rows).zip(slot_of_row.chunks_mut(task_rows)).zip(stretches);
    pace.map(tasks.collect(), |((task, slots), mut stretches)| {
        packing.for_each_block(0, task.clone(), |rows, words| {
            for (slot, &key) in slots[rows.start - task.start..].iter_mut().zip(words) {
                let (free, end) = &mut stretches[bucket_of(key)];
                *slot = (*end - free.len()) as u32;
                free.next().into_iter().for_each(|item| *item = Keyed { key, row: *slot });
            }
        });
    });
    let bucket_sizes = (0..1 << bucket_bits)
        .map(|bucket| counts.iter().map(|counts| counts[bucket]).sum())
        .collect();
    Dealt { items, slot_of_row, bucket_sizes }
}
