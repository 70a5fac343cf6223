//! Radix partitioning: a stable counting sort by the leading bits of the normalized keys.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::packing::Packing;
use crate::columns::scatter_gather::{AccessPattern, put};
use crate::runtime::buffers::{self, SharedSlots};
use crate::runtime::schedule::{chunk_ranges, scratch_slice};
use crate::runtime::simd::vectorized;

/// Increments of one counter each wait for the last, so neighboring rows count in different lanes.
const LANES: usize = 4;
/// With more buckets, their lanes no longer fit in the innermost cache.
const MAX_BITS_WITH_LANES: usize = 11;

pub struct Partitioned {
    /// `None` if the rows come bucket by bucket already.
    pub slot_of_row: Option<ScalarBuffer<u32>>,
    /// If rows moved and their keys were asked for: the first 64 bits of the key in each slot.
    pub words: Vec<u64>,
    /// The number and the output range of each non-empty bucket.
    pub buckets: Vec<(usize, Range<usize>)>,
}

pub fn radix_partition(packing: &Packing, bucket_bits: usize, with_words: bool) -> Partitioned {
    let rows = packing.rows;
    let schedule = packing.schedule;
    let bucket_of = move |word: u64| (word >> (64 - bucket_bits)) as usize;
    // The sort is stable, so the result doesn't depend on how rows are split into tasks.
    let task_count =
        (4 * schedule.threads(rows)).min(rows >> bucket_bits >> 4).max(schedule.threads(rows));
    let task_rows =
        rows.div_ceil(task_count).next_multiple_of(schedule.block).max(schedule.task_rows());
    let tasks: Vec<_> = chunk_ranges(0..rows, task_rows).collect();
    let histograms = schedule.map(tasks.clone(), |rows| histogram(packing, bucket_bits, rows));
    let (mut next_slots, ends): (Vec<_>, Vec<_>) = histograms.into_iter().unzip();

    // A prefix sum over the histograms gives each task its own output range in each bucket.
    let mut buckets = Vec::new();
    let mut total = 0;
    for bucket in 0..1 << bucket_bits {
        let start = total;
        for next in &mut next_slots {
            total += std::mem::replace(&mut next[bucket], total);
        }
        buckets.extend((start < total).then_some((bucket, start as usize..total as usize)));
    }

    if Option::<Vec<_>>::from_iter(ends).is_some_and(|ends| ends.concat().is_sorted()) {
        return Partitioned { slot_of_row: None, words: Vec::new(), buckets };
    }

    let mut words = if with_words { buffers::zeroed(rows, schedule) } else { Vec::new() };
    let out = with_words.then(|| SharedSlots::new(&mut words));
    let wanted = if out.is_some() { 0..64 } else { 0..bucket_bits };
    let (slot_of_row, _) = buffers::build(schedule, size_of::<u32>(), &tasks, |task, sink| {
        let mut next = next_slots[task.start / task_rows].clone();
        let mut slots = Vec::new();
        packing.for_each_block(wanted.clone(), task, |words| {
            let next = &mut next[..];
            let slots = scratch_slice(&mut slots, words.len(), 0);
            let pairs = slots.iter_mut().zip(words);
            vectorized!(for (slot, &word) in pairs {
                *slot = next[bucket_of(word)];
                next[bucket_of(word)] = *slot + 1;
            });
            if let Some(out) = &out {
                put(out, 0, words, slots, AccessPattern::AcrossBuckets);
            }
            sink.copy(slots);
        });
    });
    Partitioned { slot_of_row: Some(slot_of_row.into()), words, buckets }
}

/// The number of `rows` in each bucket. If each block is in order, also its first and last bucket.
fn histogram(
    packing: &Packing,
    bucket_bits: usize,
    rows: Range<usize>,
) -> (Vec<u32>, Option<Vec<usize>>) {
    let bucket_of = move |word: u64| (word >> (64 - bucket_bits)) as usize;
    let buckets = 1 << bucket_bits;
    let has_lanes = bucket_bits <= MAX_BITS_WITH_LANES && rows.len() >= LANES * buckets;
    let lane_stride = if has_lanes { buckets } else { 0 };
    let mut counts = vec![0_u32; buckets + (LANES - 1) * lane_stride];
    let mut ends = Some(Vec::new());
    packing.for_each_block(0..bucket_bits, rows, |words| {
        let counts = &mut counts[..];
        let first = bucket_of(words[0]);
        let last = bucket_of(words[words.len() - 1]);
        let is_sorted = || vectorized!(words.is_sorted_by_key(|&word| bucket_of(word)));
        ends.take_if(|_| !is_sorted());
        ends.iter_mut().for_each(|ends| ends.extend([first, last]));
        if ends.is_some() && first == last {
            counts[first] += words.len() as u32;
            return;
        }
        let (whole, rest) = words.as_chunks::<LANES>();
        rest.iter().for_each(|&word| counts[bucket_of(word)] += 1);
        vectorized!(for words in whole {
            for (lane, &word) in words.iter().enumerate() {
                counts[lane * lane_stride + bucket_of(word)] += 1;
            }
        });
    });
    let (totals, later_lanes) = counts.split_at_mut(buckets);
    for lane in later_lanes.chunks(buckets) {
        totals.iter_mut().zip(lane).for_each(|(total, count)| *total += count);
    }
    counts.truncate(buckets);
    (counts, ends)
}
