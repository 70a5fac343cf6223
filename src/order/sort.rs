//! A stable sort of a batch's rows, which finds their boundaries on the way.

use arrow_schema::SortOptions;

use super::deal::{Dealt, deal};
use super::packing::Packing;
use super::permutation::{Permutation, scatter_u64};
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
    let Dealt { mut items, slot_of_row, bucket_sizes } = deal(&packing, rows, pace);
    let later_words = (1..packing.bits().div_ceil(64)).map(|word| {
        let words = memory::collect(pace, 0..rows, &|rows, sink| {
            packing.for_each_block(word, rows, |_, words| sink.extend(words.iter().copied()));
        });
        scatter_u64(&words, &slot_of_row, pace)
    });
    let later_words: Vec<_> = later_words.collect();
    sort_buckets(&mut items, &bucket_sizes, &later_words, pace);

    let starts = Starts {
        partitions: changes(&items, &later_words, partition_bits, pace),
        peers: with_peers.then(|| changes(&items, &later_words, packing.bits(), pace)),
    };
    let slot_of_place = memory::collect(pace, 0..rows, &|places, sink| {
        pace.blocks(places)
            .for_each(|places| sink.extend(items[places].iter().map(|item| item.row)));
    });
    (Some(Permutation::new(slot_of_row.into(), slot_of_place, pace)), starts)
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

fn sort_buckets(items: &mut [Keyed], sizes: &[usize], later_words: &[Vec<u64>], pace: Pace) {
    let (mut groups, mut group_rows, mut rest) = (vec![Vec::new()], 0, items);
    for &size in sizes {
        if group_rows >= pace.task_rows() {
            groups.push(Vec::new());
            group_rows = 0;
        }
        groups.last_mut().into_iter().for_each(|group| group.extend(rest.split_off_mut(..size)));
        group_rows += size;
    }
    pace.map(groups, |buckets: Vec<&mut [Keyed]>| {
        let mut scratch = Vec::new();
        buckets.into_iter().for_each(|bucket| sort_bucket(bucket, later_words, &mut scratch, pace));
    });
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

/// The first row, and those whose leading `bits` differ from the row before.
fn changes(items: &[Keyed], later_words: &[Vec<u64>], bits: usize, pace: Pace) -> Bits {
    let mut changes = Bits::filled(true, 1);
    if bits == 0 {
        changes.extend_with(false, items.len() - 1);
        return changes;
    }
    let mask = |word: usize| !low_bits(64 - bits.saturating_sub(64 * word).min(64));
    let later_words = &later_words[..bits.div_ceil(64) - 1];
    let differ_later = |a: &Keyed, b: &Keyed| {
        later_words
            .iter()
            .zip(1..)
            .any(|(words, word)| (words[a.row as usize] ^ words[b.row as usize]) & mask(word) != 0)
    };
    let parts = pace.map(pace.tasks(1..items.len()), |rows| {
        let (items, first_mask) = (&items[rows.start - 1..rows.end], mask(0));
        vectorized!({
            let mut part = Bits::default();
            if later_words.is_empty() {
                part.extend_pairs(items, |a, b| (a.key ^ b.key) & first_mask != 0);
            } else {
                part.extend_pairs(items, |a, b| a.key != b.key || differ_later(a, b));
            }
            part
        })
    });
    parts.iter().for_each(|part| changes.extend_from(part, 0..part.len()));
    changes
}
