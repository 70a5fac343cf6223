//! A stable sort of a batch's rows, which finds their boundaries on the way.

use std::ops::Range;

use arrow_schema::SortOptions;

use super::deal::{Dealt, deal};
use super::packing::Packing;
use super::permutation::Permutation;
use super::slots::{Way, scatter};
use crate::columns::sortable::{Sortable, Test};
use crate::frames::Starts;
use crate::kernels::bits::{Bits, low_bits};
use crate::kernels::memory;
use crate::kernels::pace::Pace;
use crate::kernels::radix::{self, Keyed};
use crate::kernels::simd::vectorized;

pub struct Key {
    pub column: Sortable,
    /// Absent for a partition key, whose values need only come together.
    pub order: Option<SortOptions>,
}

/// Sorts by `keys`, whose partition keys come first. Rows that are in order get no permutation.
pub fn sort(
    keys: &[Key],
    rows: usize,
    with_peers: bool,
    pace: Pace,
) -> (Option<Permutation>, Starts) {
    // A short look first, since nearly all unsorted input shows it at once.
    let in_order = starts_if_sorted(keys, rows.min(pace.block), with_peers, pace);
    let in_order = if rows > pace.block {
        in_order.and_then(|_| starts_if_sorted(keys, rows, with_peers, pace))
    } else {
        in_order
    };
    if let Some(starts) = in_order {
        return (None, starts);
    }

    let mut packing = Packing::new(rows, pace);
    let (partition, order) = keys.split_at(keys.partition_point(|key| key.order.is_none()));
    partition.iter().for_each(|key| packing.push(key));
    let partition_bits = packing.bits();
    order.iter().for_each(|key| packing.push(key));
    let Dealt { words, slot_of_row, buckets } = deal(&packing, rows, pace);
    let later_words = (64..packing.bits()).step_by(64).map(|bit| {
        let words = memory::collect(pace, 0..rows, &|rows, sink| {
            packing.for_each_block(bit..bit + 64, rows, |words| sink.copy(words));
        });
        scatter(&words, (&slot_of_row, Way::AcrossBuckets), memory::zeroed(rows, pace), pace)
    });
    let later_words: Vec<_> = later_words.collect();

    let tasks = whole_buckets(&buckets, pace);
    let (slot_of_place, parts) = memory::build(pace, size_of::<u32>(), &tasks, |task, sink| {
        let (mut items, mut scratch) = (Vec::new(), Vec::new());
        let (mut partitions, mut peers) = (Bits::default(), Bits::default());
        let first = buckets.partition_point(|bucket| bucket.start < task.start);
        for bucket in buckets[first..].iter().take_while(|bucket| bucket.start < task.end) {
            // Any row of the bucket before shows whether this one starts with a change.
            let before = bucket.start.saturating_sub(1);
            items.clear();
            items.push(Keyed { key: words[before], row: before as u32 });
            let slots = words[bucket.clone()].iter().zip(bucket.start as u32..bucket.end as u32);
            items.extend(slots.map(|(&key, row)| Keyed { key, row }));
            sort_bucket(&mut items[1..], &later_words, &mut scratch, pace);
            add_changes(&items, &later_words, partition_bits, &mut partitions);
            if with_peers {
                add_changes(&items, &later_words, packing.bits(), &mut peers);
            }
            for items in items[1..].chunks(pace.block) {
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
    (Some(Permutation::new(slot_of_row, slot_of_place.into(), words, pace)), starts)
}

fn starts_if_sorted(keys: &[Key], rows: usize, with_peers: bool, pace: Pace) -> Option<Starts> {
    let (mut changes, mut partitions) = (Bits::filled(false, rows), None);
    changes.set(0);
    for (index, key) in keys.iter().enumerate() {
        if key.order.is_some() {
            partitions.get_or_insert_with(|| changes.clone());
        }
        let misplaced =
            key.column.test_neighbors(Test::OutOfOrder(key.order.unwrap_or_default()), rows, pace);
        if misplaced
            .words()
            .iter()
            .zip(changes.words())
            .any(|(misplaced, changed)| misplaced & !changed != 0)
        {
            return None;
        }
        if with_peers || key.order.is_none() || index + 1 < keys.len() {
            changes.union(&key.column.test_neighbors(Test::Differs, rows, pace));
        }
    }
    Some(Starts {
        partitions: partitions.unwrap_or_else(|| changes.clone()),
        peers: with_peers.then_some(changes),
    })
}

/// Joins neighboring buckets into tasks.
fn whole_buckets(buckets: &[Range<usize>], pace: Pace) -> Vec<Range<usize>> {
    let mut tasks: Vec<Range<usize>> = Vec::new();
    for bucket in buckets {
        match tasks.last_mut().filter(|task| task.len() < pace.task_rows()) {
            Some(task) => task.end = bucket.end,
            None => tasks.push(bucket.clone()),
        }
    }
    tasks
}

/// Sorts by the first word, and ties by the later ones. The items keep their first word.
fn sort_bucket(
    items: &mut [Keyed],
    later_words: &[Vec<u64>],
    scratch: &mut Vec<Keyed>,
    pace: Pace,
) {
    radix::sort(items, scratch, pace);
    let Some((words, later_words)) = later_words.split_first() else { return };
    for tied in items.chunk_by_mut(|a, b| a.key == b.key).filter(|tied| tied.len() > 1) {
        let shared = tied[0].key;
        tied.iter_mut().for_each(|item| item.key = words[item.row as usize]);
        sort_bucket(tied, later_words, scratch, pace);
        tied.iter_mut().for_each(|item| item.key = shared);
    }
}

/// Appends, for each item but the first, whether its leading `bits` differ from the one before.
fn add_changes(items: &[Keyed], later_words: &[Vec<u64>], bits: usize, out: &mut Bits) {
    if bits == 0 {
        return out.extend_with(false, items.len() - 1);
    }
    let mask = |word: usize| !low_bits(64 - bits.saturating_sub(64 * word).min(64));
    let (later_words, first_mask) = (&later_words[..bits.div_ceil(64) - 1], mask(0));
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
