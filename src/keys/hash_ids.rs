//! Numbers the distinct keys of many rows by first appearance, on all cores.
//!
//! Threads share no hash table, and each table that is used much fits the cache:
//!
//! 1. Each task codes its rows with a table of its own. If that will outgrow the cache, it stops,
//!    and every further row is an *entry* of its own. Otherwise an entry is a distinct key. Entries
//!    are hash partitioned into shards.
//! 2. Each shard codes its entries, task after task. The shards' codes, laid end to end, are
//!    *labels*: one for each distinct key, but in an order that depends on the hash's seed.
//! 3. The labels are numbered in the order in which the rows first have them.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::coder::{Coder, Key, KeyHasher};
use super::ids::Ids;
use super::shard_buffer::Entries;
use crate::runtime::arch::prefetch;
use crate::runtime::buffers;
use crate::runtime::schedule::{Schedule, chunk_ranges, scratch_slice};

/// Writes the keys of the rows from a first one on.
pub type LoadKeys<'a, 'k> = dyn Fn(usize, &mut [Key<'k>]) + Sync + 'a;

/// A task judges how often its keys repeat once it has this many blocks' worth of them.
const MIN_BLOCKS_JUDGED: usize = 12;
/// With more blocks' worth of keys, a task's own table is out of cache, and hash partitioning is faster.
const MAX_LOCAL_BLOCKS: usize = 64;
/// A shard has about this many blocks of entries, so that its table stays in cache.
const BLOCKS_PER_SHARD: usize = 16;
/// With more shards than this, the lines that are being written no longer stay in cache.
const MAX_SHARDS: usize = 256;
/// A task's first keys may be far longer than the rest.
const MAX_ENTRY_BYTES_FORESEEN: usize = 80;
/// A sparse table then takes four bytes a row at most.
const MIN_ROWS_FOR_SPARSE_TABLE: usize = 1 << 16;
/// One cache line.
const CODES_AHEAD: usize = 16;

/// One task's entries, hash partitioned into shards.
struct PartitionedKeys<'k> {
    by_shard: Vec<Entries<'k>>,
    shard_of_entry: Vec<u8>,
    /// Its first rows hold their entry's number in place of an id. Each later row is an entry.
    coded_rows: usize,
}

/// One task's entries in one shard.
struct ShardCodes {
    codes: Vec<u32>,
    /// The codes that first appeared among them.
    new: Range<u32>,
}

/// What one task's rows still need to become ids.
struct TaskLabels {
    /// The label of each entry that its first rows hold. Its later rows hold their own label.
    of_entry: Vec<u32>,
    /// The labels that no earlier row has, in the order of their first rows.
    new: Vec<u32>,
}

pub fn hash_ids(rows: usize, load: &LoadKeys, hasher: &KeyHasher, schedule: Schedule) -> Ids {
    let mut ids = buffers::zeroed::<u32>(rows, schedule);
    if rows <= schedule.task_rows() {
        let mut coder = Coder::new(hasher.clone());
        let mut keys = vec![Key::default(); rows.min(schedule.block)];
        for (rows, ids) in schedule.blocks(0..rows).zip(ids.chunks_mut(schedule.block)) {
            load(rows.start, &mut keys[..rows.len()]);
            coder.code_each(&keys[..rows.len()], ids);
        }
        return Ids { of_row: ids.into(), count: coder.len() };
    }

    // A task is long, so that it meets each key many times.
    let task_rows = rows.div_ceil(schedule.threads(rows)).max(schedule.task_rows());
    let shards = (rows / (BLOCKS_PER_SHARD * schedule.block)).next_power_of_two().min(MAX_SHARDS);
    let tasks = chunk_ranges(0..rows, task_rows).zip(ids.chunks_mut(task_rows));
    let mut partitioned = schedule.map(tasks.collect(), |(rows, ids)| {
        partition_keys(rows, ids, load, hasher, shards, schedule)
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
        // The first task's own codes are the ids already.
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
    load: &LoadKeys<'_, 'k>,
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
    let mut keys = Vec::new();
    for (rows, entries) in
        schedule.blocks(task.clone()).zip(entry_of_row.chunks_mut(schedule.block))
    {
        let keys = scratch_slice(&mut keys, rows.len(), Key::default());
        load(rows.start, keys);
        let Some(local) = &mut coder else {
            partitioned.push(keys, hasher);
            continue;
        };
        let known = local.len();
        local.code_each(keys, entries);
        let new = local.len() - known;
        if new > 0 {
            let mut found = 0;
            for (row, &entry) in entries.iter().enumerate() {
                keys[found] = keys[row];
                found += usize::from(entry as usize == known + found);
            }
            partitioned.push(&keys[..new], hasher);
        }
        partitioned.coded_rows += rows.len();
        // The share of a block's keys that are known is about the share of all keys that are.
        let all_keys = known * rows.len() / (rows.len() - new + 1);
        let is_too_large = known > MIN_BLOCKS_JUDGED * schedule.block
            && all_keys > MAX_LOCAL_BLOCKS * schedule.block;
        // A table that finds most keys holds a few common ones, which stay in cache.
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
        self.shard_of_entry.extend(keys.iter().map(|&key| {
            // The tables use the lowest bits of the hash.
            let shard = (hasher.hash(key.word) >> 40) as usize & (by_shard.len() - 1);
            by_shard[shard].push(key);
            shard as u8
        }));
    }

    /// Makes room for so many more entries like those so far.
    fn reserve(&mut self, entries: usize) {
        let bytes: usize = self.by_shard.iter().map(Entries::bytes).sum();
        let entry_bytes = bytes.div_ceil(self.shard_of_entry.len()).min(MAX_ENTRY_BYTES_FORESEEN);
        let expected = entries * entry_bytes / self.by_shard.len();
        self.by_shard.iter_mut().for_each(|shard| shard.reserve(expected + expected / 8));
        self.shard_of_entry.reserve_exact(entries);
    }
}

/// The codes of each shard's entries, by task.
fn code_shards(
    partitioned: &[PartitionedKeys],
    hasher: &KeyHasher,
    threads: usize,
    schedule: Schedule,
) -> Vec<Vec<ShardCodes>> {
    let shards = partitioned[0].by_shard.len();
    let groups = chunk_ranges(0..shards, shards.div_ceil(4 * threads));
    let coded = schedule.map(groups.collect(), |group| {
        // The shards are alike, so the table that one has grown fits the next.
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

/// Takes a task's entries back from the shards, and writes the labels of the rows that are entries.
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
    // Every label is written here, and stays if it is new, which spares a branch.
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
    use crate::spec::Options;

    #[test]
    fn ids_follow_first_appearance_however_the_rows_are_cut() {
        let mut rng = StdRng::seed_from_u64(1);
        for (rows, keys) in [(0, 1), (10, 3), (3000, 2), (3000, 60), (3000, 400), (2000, 1 << 30)] {
            // Keys that fit a word, keys that are copied, and keys too long for that.
            let text = |_| {
                let key: usize = rng.random_range(0..keys);
                format!("{key:0>0$}", [1, 13, 40, 127, 128, 300][key % 6])
            };
            let texts: Vec<String> = (0..rows).map(text).collect();
            let mut seen = HashMap::new();
            let first_appearance = |text| {
                let next = seen.len() as u32;
                *seen.entry(text).or_insert(next)
            };
            let wanted: Vec<u32> = texts.iter().map(first_appearance).collect();
            for (weak_hash, block, max_threads) in [(false, 4, 8), (false, 16, 1), (true, 2, 2)] {
                let hasher = KeyHasher::new(&Options { weak_hash, ..Options::default() });
                let schedule = Schedule { max_threads, ..Schedule::with_block(block) };
                let ids = hash_ids(
                    rows,
                    &|first, out| {
                        out.iter_mut()
                            .zip(&texts[first..])
                            .for_each(|(key, text)| *key = hasher.key_of_bytes(text.as_bytes()));
                    },
                    &hasher,
                    schedule,
                );
                assert_eq!((&ids.of_row[..], ids.count), (&wanted[..], seen.len()));
            }
        }
    }
}
