//! Parallel dictionary encoding: gives each distinct key an id, in order of first appearance.
//!
//! Threads share no hash table, and every heavily used table fits in cache:
//!
//! 1. Each task deduplicates its rows' keys in a local hash table, and hash partitions the distinct
//!    keys into shards. If the table would outgrow the cache, the task drops it and partitions the
//!    key of every remaining row. Each key that is sent to a shard is an *entry*.
//! 2. Each shard dictionary encodes its entries, in task order. A shard's code plus the number of
//!    distinct keys in earlier shards is a *label*: a provisional id that is unique to the key, but
//!    depends on the hash seed.
//! 3. The labels are renumbered in order of first appearance, which gives the final ids.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::coder::Coder;
use super::hash_key::{Key, KeyHasher};
use super::ids::Ids;
use super::key_block::{KeyBlock, KeyLoader};
use super::shard_buffer::Entries;
use crate::runtime::arch::prefetch;
use crate::runtime::buffers;
use crate::runtime::schedule::{Schedule, chunk_ranges};

/// A task acts on its cardinality estimate only once it has this many blocks of distinct keys.
const MIN_BLOCKS_JUDGED: usize = 12;
/// Beyond this many blocks of distinct keys, a task's local table exceeds the cache, and hash
/// partitioning every row is faster.
const MAX_LOCAL_BLOCKS: usize = 64;
/// A shard has about this many blocks of entries, so that its table stays in cache.
const BLOCKS_PER_SHARD: usize = 16;
/// With more shards than this, the cache lines being written to no longer stay in cache.
const MAX_SHARDS: usize = 256;
/// Caps the bytes reserved per entry, since a task's first keys may be far longer than the rest.
const MAX_ENTRY_BYTES_FORESEEN: usize = 80;
/// From this many rows on, a preallocated sparse table costs at most about four bytes per row.
const MIN_ROWS_FOR_SPARSE_TABLE: usize = 1 << 16;
/// The prefetch distance, in codes: one cache line.
const CODES_AHEAD: usize = 16;

/// One task's entries, hash partitioned into shards.
struct PartitionedKeys<'k> {
    by_shard: Vec<Entries<'k>>,
    shard_of_entry: Vec<u8>,
    /// How many leading rows went through the local table. Their output holds an entry number until
    /// ids are assigned. Each later row is an entry of its own.
    coded_rows: usize,
}

/// The shard's dictionary codes for one task's entries.
struct ShardCodes {
    codes: Vec<u32>,
    /// The codes that no earlier task's entries have.
    new: Range<u32>,
}

/// The labels (provisional ids) from which one task's final ids are computed.
struct TaskLabels {
    /// The label of each entry from the local table. Rows past `coded_rows` hold a label directly.
    of_entry: Vec<u32>,
    /// The labels that no earlier row has, in the order of their first rows.
    new: Vec<u32>,
}

pub fn hash_ids(rows: usize, loader: KeyLoader, hasher: &KeyHasher, schedule: Schedule) -> Ids {
    let mut ids = buffers::zeroed::<u32>(rows, schedule);
    if rows <= schedule.task_rows() {
        let mut coder = Coder::new(hasher.clone());
        let mut block = KeyBlock::default();
        for (rows, ids) in schedule.blocks(0..rows).zip(ids.chunks_mut(schedule.block)) {
            block.load(loader, rows);
            block.code(&mut coder, ids);
        }
        return Ids { of_row: ids.into(), count: coder.len() };
    }

    // Tasks are as long as possible, so that a local table deduplicates many repeats of each key.
    let task_rows = rows.div_ceil(schedule.threads(rows)).max(schedule.task_rows());
    let shards = (rows / (BLOCKS_PER_SHARD * schedule.block)).next_power_of_two().min(MAX_SHARDS);
    let tasks = chunk_ranges(0..rows, task_rows).zip(ids.chunks_mut(task_rows));
    let mut partitioned = schedule.map(tasks.collect(), |(rows, ids)| {
        partition_keys(rows, ids, loader, hasher, shards, schedule)
    });
    let coded = code_shards(&partitioned, hasher, schedule.threads(rows), schedule);
    partitioned.iter_mut().for_each(|task| task.by_shard.clear());

    let tasks = ids.chunks_mut(task_rows).enumerate();
    let labelled = schedule
        .map(tasks.collect(), |(task, ids)| label(&partitioned[task], task, &coded, ids, schedule));
    let id_of_label = number_labels(&labelled, schedule);
    let id_of = |label: u32| id_of_label[label as usize].load(Relaxed);
    let tasks = labelled.into_iter().zip(&partitioned).zip(ids.chunks_mut(task_rows));
    schedule.map(tasks.collect(), |((labelled, partitioned), ids)| {
        let (coded_rows, labelled_rows) = ids.split_at_mut(partitioned.coded_rows);
        let id_of_entry = Vec::from_iter(labelled.of_entry.into_iter().map(id_of));
        // The first task's local codes are already the final ids.
        if !id_of_entry.iter().zip(0..).all(|(&id, entry)| id == entry) {
            replace_each(coded_rows, |entry| id_of_entry[entry as usize], schedule);
        }
        replace_each(labelled_rows, id_of, schedule);
    });
    Ids { of_row: ids.into(), count: id_of_label.len() }
}

fn replace_each(numbers: &mut [u32], replace: impl Fn(u32) -> u32 + Sync, schedule: Schedule) {
    schedule.map(numbers.chunks_mut(schedule.task_rows()).collect(), |numbers| {
        numbers.iter_mut().for_each(|number| *number = replace(*number))
    });
}

fn partition_keys<'k>(
    task: Range<usize>,
    entry_of_row: &mut [u32],
    loader: KeyLoader<'_, 'k>,
    hasher: &KeyHasher,
    shards: usize,
    schedule: Schedule,
) -> PartitionedKeys<'k> {
    let mut partitioned = PartitionedKeys {
        by_shard: vec![Entries::default(); shards],
        shard_of_entry: Vec::new(),
        coded_rows: 0,
    };
    let is_long = task.len() >= MIN_ROWS_FOR_SPARSE_TABLE;
    let start = if is_long { Coder::for_many_rows } else { Coder::new };
    let mut coder = Some(start(hasher.clone()));
    let mut block = KeyBlock::default();
    for (rows, entries) in
        schedule.blocks(task.clone()).zip(entry_of_row.chunks_mut(schedule.block))
    {
        block.load(loader, rows.clone());
        let Some(local) = &mut coder else {
            partitioned.push(block.keys(), hasher);
            continue;
        };
        let known = local.len();
        block.code(local, entries);
        let new = local.len() - known;
        if new > 0 {
            let keys = block.keys();
            let mut found = 0;
            for (row, &entry) in entries.iter().enumerate() {
                keys[found] = keys[row];
                found += usize::from(entry as usize == known + found);
            }
            partitioned.push(&keys[..new], hasher);
        }
        partitioned.coded_rows += rows.len();
        // The block's hit rate estimates the fraction of all distinct keys that the table holds.
        let all_keys = known * rows.len() / (rows.len() - new + 1);
        let is_too_large = known > MIN_BLOCKS_JUDGED * schedule.block
            && all_keys > MAX_LOCAL_BLOCKS * schedule.block;
        // A high hit rate means a few hot keys, which stay in cache even if the table doesn't.
        if is_too_large && 4 * new > rows.len() {
            coder = None;
            partitioned.reserve(task.end - rows.end);
        }
    }
    partitioned
}

impl<'k> PartitionedKeys<'k> {
    fn push(&mut self, keys: &[Key<'k>], hasher: &KeyHasher) {
        let by_shard = &mut self.by_shard[..];
        let first = self.shard_of_entry.len();
        // Shard by high bits of the hash, since the hash tables index by the low bits.
        let shard_of = |key: &Key| (hasher.hash(key.word) >> 40) as usize & (by_shard.len() - 1);
        self.shard_of_entry.extend(keys.iter().map(|key| shard_of(key) as u8));
        // In a short loop of its own, more of the writes' cache misses overlap.
        for (&key, &shard) in keys.iter().zip(&self.shard_of_entry[first..]) {
            by_shard[usize::from(shard)].push(key);
        }
    }

    /// Reserves space for `entries` more entries of the average size so far.
    fn reserve(&mut self, entries: usize) {
        let bytes: usize = self.by_shard.iter().map(Entries::bytes).sum();
        let entry_bytes = bytes.div_ceil(self.shard_of_entry.len()).min(MAX_ENTRY_BYTES_FORESEEN);
        let expected = entries * entry_bytes / self.by_shard.len();
        self.by_shard.iter_mut().for_each(|shard| shard.reserve(expected + expected / 8));
        self.shard_of_entry.reserve_exact(entries);
    }
}

/// Dictionary encodes each shard's entries. The result is indexed by shard, then by task.
fn code_shards(
    partitioned: &[PartitionedKeys],
    hasher: &KeyHasher,
    threads: usize,
    schedule: Schedule,
) -> Vec<Vec<ShardCodes>> {
    let shards = partitioned[0].by_shard.len();
    let groups = chunk_ranges(0..shards, shards.div_ceil(4 * threads));
    let coded = schedule.map(groups.collect(), |group| {
        // Shards have similar sizes, so reusing one table avoids growing it again.
        let mut coder = Coder::new(hasher.clone());
        let code_shard = |shard: usize| {
            coder.clear();
            let code_task = |task: &PartitionedKeys| {
                let known = coder.len() as u32;
                let codes = task.by_shard[shard].code(&mut coder);
                ShardCodes { codes, new: known..coder.len() as u32 }
            };
            Vec::from_iter(partitioned.iter().map(code_task))
        };
        Vec::from_iter(group.map(code_shard))
    });
    coded.into_iter().flatten().collect()
}

/// How far a task has read the codes of one shard.
struct Cursor<'a> {
    codes: std::slice::Iter<'a, u32>,
    next_new: u32,
    first_label: u32,
}

/// Gathers a task's codes from the shards in entry order, and converts them to labels. Rows that
/// bypassed the local table get their label written to `rows`.
fn label(
    partitioned: &PartitionedKeys,
    task: usize,
    coded: &[Vec<ShardCodes>],
    rows: &mut [u32],
    schedule: Schedule,
) -> TaskLabels {
    let mut cursors = Vec::new();
    let mut first_label = 0;
    let mut new_count = 0;
    for shard in coded {
        let ShardCodes { codes, new } = &shard[task];
        cursors.push(Cursor { codes: codes.iter(), next_new: new.start, first_label });
        first_label += shard[shard.len() - 1].new.end;
        new_count += new.len();
    }
    // Branch-free append: every label is written, but the position advances only for a new one.
    let mut new = vec![0; new_count + 1];
    let mut found = 0;
    let mut write_labels = |shards: &[u8], labels: &mut [u32]| {
        let cursors = &mut cursors[..];
        let new = &mut new[..];
        for block in schedule.blocks(0..labels.len()) {
            let mut next = found;
            for (label, &shard) in labels[block.clone()].iter_mut().zip(&shards[block]) {
                let cursor = &mut cursors[usize::from(shard)];
                prefetch(cursor.codes.as_slice().as_ptr(), CODES_AHEAD);
                let code = *cursor.codes.next().expect("each entry was coded");
                let is_new = code == cursor.next_new;
                *label = cursor.first_label + code;
                new[next] = *label;
                next += usize::from(is_new);
                cursor.next_new += u32::from(is_new);
            }
            found = next;
        }
    };
    let own_entries = &mut rows[partitioned.coded_rows..];
    let mut of_entry = vec![0; partitioned.shard_of_entry.len() - own_entries.len()];
    let (earlier, later) = partitioned.shard_of_entry.split_at(of_entry.len());
    write_labels(earlier, &mut of_entry);
    write_labels(later, own_entries);
    new.truncate(new_count);
    TaskLabels { of_entry, new }
}

/// The id of each label.
fn number_labels(tasks: &[TaskLabels], schedule: Schedule) -> Vec<AtomicU32> {
    let mut pieces = Vec::new();
    let mut count = 0;
    for labels in tasks.iter().flat_map(|task| task.new.chunks(schedule.task_rows())) {
        pieces.push((labels, count as u32));
        count += labels.len();
    }
    let ids = Vec::from_iter((0..count).map(|_| AtomicU32::new(0)));
    schedule.for_rows(count).map(pieces, |(labels, first_id)| {
        for (&label, id) in labels.iter().zip(first_id..) {
            ids[label as usize].store(id, Relaxed);
        }
    });
    ids
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::columns::bytes::Bytes;
    use crate::spec::Options;

    #[test]
    fn ids_follow_first_appearance_however_the_rows_are_cut() {
        let mut rng = StdRng::seed_from_u64(1);
        for (rows, keys) in [(0, 1), (10, 3), (3000, 2), (3000, 60), (3000, 400), (2000, 1 << 30)] {
            // Keys that fit a word, keys that are copied, and keys too long for that.
            let text = |_| {
                let key: usize = rng.random_range(0..keys);
                format!("{key:0>0$}", [1, 7, 3, 8, 40, 127, 128, 300][key % 8])
            };
            let texts: Vec<String> = (0..rows).map(text).collect();
            let array = arrow_array::StringArray::from(texts.clone());
            let mut seen = HashMap::new();
            let first_appearance = |text| {
                let next = seen.len() as u32;
                *seen.entry(text).or_insert(next)
            };
            let wanted: Vec<u32> = texts.iter().map(first_appearance).collect();
            for (weak_hash, block, max_threads) in [(false, 4, 8), (false, 16, 1), (true, 2, 2)] {
                let hasher = KeyHasher::new(&Options { weak_hash, ..Options::default() });
                let schedule = Schedule { max_threads, ..Schedule::with_block(block) };
                let keys = &|first: usize, out: &mut [_]| {
                    let pairs = out.iter_mut().zip(&texts[first..]);
                    pairs.for_each(|(key, text)| *key = hasher.key_of_bytes(text.as_bytes()));
                };
                let words = &|first, out: &mut [u64]| Bytes::of(&array).short_words(first, out);
                let ids = hash_ids(rows, KeyLoader { words, keys }, &hasher, schedule);
                assert_eq!((&ids.of_row[..], ids.count), (&wanted[..], seen.len()));
            }
        }
    }
}
