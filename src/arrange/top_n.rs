//! Top-N pruning: discards the rows that can't be among the first `n` of their partition.
//!
//! Only a prefix of each row's normalized order key is compared: its first 64-bit word. A
//! partition's threshold is its `n`th smallest prefix. A row above the threshold has at least `n`
//! rows ahead of it, so one comparison decides nearly every row.

use std::ops::Range;

use arrow_array::UInt32Array;
use arrow_buffer::BooleanBuffer;

use super::packing::Packing;
use crate::kernels::bitmap::bits::Bits;
use crate::keys::ids::Ids;
use crate::runtime::arch::prefetch;
use crate::runtime::schedule::{Schedule, chunk_ranges};

/// The prefetch distance for thresholds, in rows.
const ROWS_AHEAD: usize = 24;

/// Merging one prefix takes as long as testing so many rows.
const MERGE_ROWS_PER_WORD: usize = 16;

pub struct Candidates {
    /// Every row whose rank is at most `n`, and the rows that tie with one on the key prefix.
    pub rows: BooleanBuffer,
    /// The number of partitions that have at least `n` rows.
    pub full_partitions: usize,
    ids: Ids,
}

impl Candidates {
    /// The id of each candidate's partition.
    pub fn partitions(&self) -> UInt32Array {
        UInt32Array::from_iter_values(self.rows.set_indices().map(|row| self.ids.of_row[row]))
    }
}

/// The smallest key prefixes seen so far in each partition.
struct Thresholds {
    /// For each partition, a prefix that `n` rows are known not to be above, or else `u64::MAX`.
    thresholds: Vec<u64>,
    /// For each partition, a buffer of `2 n` prefixes below its threshold. It is cut back to `n`
    /// when full, which costs O(log n) per prefix, amortized.
    words: Vec<u64>,
    lens: Vec<u32>,
    n: usize,
    is_dense: bool,
}

impl Thresholds {
    fn new(thresholds: Vec<u64>, n: usize, is_dense: bool) -> Self {
        let held = if n == 1 { 0 } else { thresholds.len() };
        Self { thresholds, words: vec![0; held * 2 * n], lens: vec![0; held], n, is_dense }
    }

    fn add_rows(&mut self, ids: &Ids, order: &Packing, rows: Range<usize>) {
        let mut first = rows.start;
        order.for_each_block(0..64, rows, |words| {
            let ids = &ids.of_row[first..];
            if self.n == 1 {
                self.lower(ids, words)
            } else {
                self.add(ids, words)
            }
            first += words.len();
        });
    }

    fn add(&mut self, ids: &[u32], words: &[u64]) {
        let mut done = 0;
        while let Some(skipped) = self.next_below(&ids[done..], &words[done..]) {
            let row = done + skipped;
            let id = ids[row] as usize;
            self.words[2 * self.n * id + self.lens[id] as usize] = words[row];
            self.lens[id] += 1;
            if self.lens[id] as usize == 2 * self.n {
                self.select(id);
            }
            done = row + 1;
        }
    }

    /// The first row whose word is below its threshold.
    #[inline(always)]
    fn next_below(&self, ids: &[u32], words: &[u64]) -> Option<usize> {
        let thresholds = &self.thresholds[..];
        ids.iter().zip(words).position(|(&id, &word)| word < thresholds[id as usize])
    }

    /// As [`Self::add`] for an `n` of 1, with no branch. `ids` go on past `words`, for prefetching.
    fn lower(&mut self, ids: &[u32], words: &[u64]) {
        let thresholds = &mut self.thresholds[..];
        for (row, (&id, &word)) in ids.iter().zip(words).enumerate() {
            prefetch(thresholds.as_ptr(), ids.get(row + ROWS_AHEAD).map_or(0, |&id| id as usize));
            thresholds[id as usize] = word.min(thresholds[id as usize]);
        }
    }

    /// Keeps a partition's `n` smallest prefixes, and lowers its threshold if it has that many.
    fn select(&mut self, id: usize) {
        let words = &mut self.words[2 * self.n * id..][..self.lens[id] as usize];
        let kept = keep_least(words, self.n, self.is_dense);
        self.lens[id] = kept as u32;
        if kept == self.n {
            self.thresholds[id] = words[kept - 1];
        }
    }

    fn words_of(&self, id: usize) -> &[u64] {
        &self.words[2 * self.n * id..][..self.lens[id] as usize]
    }
}

/// Moves up to `n` of the smallest words to the front, with the largest of those last. Gives their number.
fn keep_least(words: &mut [u64], n: usize, is_dense: bool) -> usize {
    if !is_dense {
        if words.len() >= n {
            words.select_nth_unstable(n - 1);
        }
        return words.len().min(n);
    }
    words.sort_unstable();
    let mut kept = 0;
    for index in 0..words.len() {
        if kept < n && (kept == 0 || words[kept - 1] != words[index]) {
            words[kept] = words[index];
            kept += 1;
        }
    }
    kept
}

/// The thresholds of all rows that went into any of the tables. Each thread takes some partitions.
fn merged(tables: &[Thresholds], schedule: Schedule) -> Vec<u64> {
    let Thresholds { n, is_dense, .. } = tables[0];
    let mut thresholds = tables[0].thresholds.clone();
    let schedule = schedule.for_rows(MERGE_ROWS_PER_WORD * n * thresholds.len());
    let chunk = thresholds.len().div_ceil(4 * schedule.threads(usize::MAX));
    schedule.map(thresholds.chunks_mut(chunk).enumerate().collect(), |(number, thresholds)| {
        let mut words = Vec::new();
        for (threshold, id) in thresholds.iter_mut().zip(number * chunk..) {
            *threshold = tables.iter().fold(*threshold, |least, it| least.min(it.thresholds[id]));
            if n == 1 {
                continue;
            }
            words.clear();
            tables.iter().for_each(|table| words.extend_from_slice(table.words_of(id)));
            if keep_least(&mut words, n, is_dense) == n {
                *threshold = words[n - 1].min(*threshold);
            }
        }
    });
    thresholds
}

/// The rank limit of a top-N query.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// At least 1.
    pub n: usize,
    /// Whether words that tie count as one, as in `dense_rank`.
    pub is_dense: bool,
    /// The number of leading rows that survived an earlier pruning. At least one row follows them.
    pub pruned_rows: usize,
}

pub fn candidates(ids: &Ids, order: &Packing, wanted: Wanted) -> Candidates {
    let Wanted { n, is_dense, pruned_rows } = wanted;
    let rows = order.rows;
    let schedule = order.schedule;
    // The number of tables is capped to use a few words of memory per row.
    let tables = (2 * rows / ids.count.saturating_mul(n)).div_ceil(2).min(schedule.threads(rows));
    if tables == 0 {
        return Candidates {
            rows: BooleanBuffer::new_set(rows),
            full_partitions: 0,
            ids: ids.clone(),
        };
    }
    let tables_of = |rows: Range<usize>, thresholds: &[u64]| {
        let tasks = chunk_ranges(rows.clone(), rows.len().div_ceil(tables));
        schedule.map(tasks.collect(), |task| {
            let mut table = Thresholds::new(thresholds.to_vec(), n, is_dense);
            table.add_rows(ids, order, task);
            table
        })
    };
    // The survivors of earlier pruning go first, since their thresholds reject nearly all new rows.
    // For `n` = 1 the loop is a plain minimum, which that doesn't speed up.
    let first_rows = if n == 1 { 0 } else { pruned_rows };
    let mut thresholds = vec![u64::MAX; ids.count];
    let mut all_tables = Vec::new();
    for rows in [0..first_rows, first_rows..rows].into_iter().filter(|rows| !rows.is_empty()) {
        all_tables.extend(tables_of(rows, &thresholds));
        thresholds = merged(&all_tables, schedule);
    }
    drop(all_tables);
    let parts = schedule.map(schedule.tasks(0..rows), |task| {
        let mut passes = Bits::default();
        let mut first = task.start;
        order.for_each_block(0..64, task, |words| {
            for (words, ids) in words.chunks(64).zip(ids.of_row[first..].chunks(64)) {
                let pairs = words.iter().zip(ids).rev();
                let thresholds = &thresholds[..];
                let bits = pairs.fold(0, |bits, (&word, &id)| {
                    2 * bits + u64::from(word <= thresholds[id as usize])
                });
                passes.push_word(bits, words.len());
            }
            first += words.len();
        });
        passes
    });
    let full_partitions = thresholds.iter().filter(|&&word| word < u64::MAX).count();
    Candidates { rows: Bits::concat(&parts).into(), full_partitions, ids: ids.clone() }
}
