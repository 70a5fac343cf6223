//! A stable sort by normalized keys that also finds the partition and peer group starts.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::packing::Packing;
use super::permutation::Permutation;
use super::radix_partition::{Partitioned, radix_partition};
use crate::columns::chunked::Chunked;
use crate::columns::scatter_gather::{AccessPattern, scatter};
use crate::kernels::bitmap::bits::{Bits, low_bits};
use crate::kernels::sort::radix::{self, Keyed};
use crate::keys::starts::Starts;
use crate::runtime::buffers;
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;

/// With more buckets, the cache lines being written no longer fit in the inner caches.
const MAX_BUCKET_BITS: u32 = 11;
/// For keys of up to this many bits, one pass with cache misses still beats two without.
const MAX_BITS_IN_ONE_PASS: usize = 16;

/// Sorts by the normalized keys, whose first `partition_bits` are the partition keys.
pub fn sort(packing: &Packing, partition_bits: usize, with_peers: bool) -> (Permutation, Starts) {
    let bits = packing.bits().max(1);
    if bits <= MAX_BITS_IN_ONE_PASS && 1 << bits <= packing.rows {
        counting_sort(packing, partition_bits, with_peers)
    } else {
        bucket_sort(packing, partition_bits, with_peers)
    }
}

/// Each distinct key is a bucket.
fn counting_sort(
    packing: &Packing,
    partition_bits: usize,
    with_peers: bool,
) -> (Permutation, Starts) {
    let bits = packing.bits().max(1);
    let partitioned = radix_partition(packing, bits, false);
    let starts = |leading_bits: usize| {
        let mut starts = Bits::filled(false, packing.rows);
        let leading = |bucket: &(usize, Range<usize>)| bucket.0 >> (bits - leading_bits);
        partitioned
            .buckets
            .chunk_by(|a, b| leading(a) == leading(b))
            .for_each(|run| starts.set(run[0].1.start));
        starts
    };
    let starts =
        Starts { partitions: starts(partition_bits), peers: with_peers.then(|| starts(bits)) };
    (Permutation::into_buckets(partitioned, packing.rows, packing.schedule), starts)
}

/// Radix partitions the rows into cache-sized buckets, then radix sorts each bucket.
fn bucket_sort(
    packing: &Packing,
    partition_bits: usize,
    with_peers: bool,
) -> (Permutation, Starts) {
    let rows = packing.rows;
    let schedule = packing.schedule;
    let bucket_bits = (rows / (4 * schedule.block)).max(2).ilog2().min(MAX_BUCKET_BITS);
    let partitioned = radix_partition(packing, bucket_bits as usize, true);
    let Partitioned { slot_of_row, words, buckets } = &partitioned;
    let buckets: Vec<_> = buckets.iter().map(|(_, slots)| slots.clone()).collect();
    let later_words = (64..packing.bits()).step_by(64).map(|bit| {
        let words = packing.words(bit);
        let Some(slot_of_row) = slot_of_row else { return words };
        let mut in_slots = buffers::zeroed(rows, schedule);
        let words = Chunked::new([&words[..]], |words| words.len());
        scatter(&words, slot_of_row, AccessPattern::AcrossBuckets, &mut in_slots, schedule);
        in_slots.into()
    });
    let later_words: Vec<_> = later_words.collect();
    let load = |slots: Range<usize>, items: &mut Vec<Keyed>| {
        items.reserve(slots.len());
        let mut next = slots.start as u32;
        let mut append = |words: &[u64]| {
            let slots = next..next + words.len() as u32;
            next = slots.end;
            items.extend(words.iter().zip(slots).map(|(&key, row)| Keyed { key, row }));
        };
        match slot_of_row {
            Some(_) => append(&words[slots]),
            None => packing.for_each_block(0..64, slots, append),
        }
    };

    let tasks = whole_buckets(&buckets, schedule);
    let (slot_of_place, parts) =
        buffers::build(schedule, size_of::<u32>(), &tasks, |task, sink| {
            let mut items = Vec::new();
            let mut scratch = Vec::new();
            let mut partitions = Bits::default();
            let mut peers = Bits::default();
            let first = buckets.partition_point(|bucket| bucket.start < task.start);
            for bucket in buckets[first..].iter().take_while(|bucket| bucket.start < task.end) {
                // Prepend any row of the previous bucket, to test whether this bucket's first row
                // starts a partition or peer group.
                let before = bucket.start.saturating_sub(1);
                items.clear();
                load(before..before + 1, &mut items);
                load(bucket.clone(), &mut items);
                sort_bucket(&mut items[1..], &later_words, &mut scratch, schedule);
                add_changes(&items, &later_words, partition_bits, &mut partitions);
                if with_peers {
                    add_changes(&items, &later_words, packing.bits(), &mut peers);
                }
                for items in items[1..].chunks(schedule.block) {
                    sink.extend(items.iter().map(|item| item.row));
                }
            }
            (partitions, peers)
        });
    let (partitions, peers): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let join = |parts: &[Bits]| {
        let mut starts = Bits::concat(parts);
        starts.set(0);
        starts
    };
    let starts = Starts { partitions: join(&partitions), peers: with_peers.then(|| join(&peers)) };
    (Permutation::into_buckets(partitioned, rows, schedule).then(slot_of_place.into()), starts)
}

/// Joins neighboring buckets into tasks.
fn whole_buckets(buckets: &[Range<usize>], schedule: Schedule) -> Vec<Range<usize>> {
    let mut tasks: Vec<Range<usize>> = Vec::new();
    for bucket in buckets {
        match tasks.last_mut().filter(|task| task.len() < schedule.task_rows()) {
            Some(task) => task.end = bucket.end,
            None => tasks.push(bucket.clone()),
        }
    }
    tasks
}

/// Sorts by the first key word and breaks ties by later words. On return, each `key` holds the
/// first word again.
fn sort_bucket(
    items: &mut [Keyed],
    later_words: &[ScalarBuffer<u64>],
    scratch: &mut Vec<Keyed>,
    schedule: Schedule,
) {
    radix::sort(items, scratch, schedule);
    let Some((words, later_words)) = later_words.split_first() else { return };
    for tied in items.chunk_by_mut(|a, b| a.key == b.key).filter(|tied| tied.len() > 1) {
        let shared = tied[0].key;
        tied.iter_mut().for_each(|item| item.key = words[item.row as usize]);
        sort_bucket(tied, later_words, scratch, schedule);
        tied.iter_mut().for_each(|item| item.key = shared);
    }
}

/// Appends, for each item but the first, whether its leading `bits` differ from the one before.
fn add_changes(items: &[Keyed], later_words: &[ScalarBuffer<u64>], bits: usize, out: &mut Bits) {
    if bits == 0 {
        return out.extend_with(false, items.len() - 1);
    }
    let mask = |word: usize| !low_bits(64 - bits.saturating_sub(64 * word).min(64));
    let later_words = &later_words[..bits.div_ceil(64) - 1];
    let first_mask = mask(0);
    let differ_later = |a: &Keyed, b: &Keyed| {
        later_words
            .iter()
            .zip(1..)
            .any(|(words, word)| (words[a.row as usize] ^ words[b.row as usize]) & mask(word) != 0)
    };
    vectorized!(match later_words {
        [] => out.extend_pairs(items, |a, b| (a.key ^ b.key) & first_mask != 0),
        _ => out.extend_pairs(items, |a, b| a.key != b.key || differ_later(a, b)),
    });
}
