//! Detects input that is already sorted, or nearly so.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::SortOptions;

use super::packing::Packing;
use crate::kernels::bitmap::bits::Bits;
use crate::keys::ids::Ids;
use crate::keys::key_column::KeyColumn;
use crate::keys::sortable::{Test, compare};
use crate::keys::starts::Starts;
use crate::runtime::schedule::Schedule;

/// Input is nearly sorted if at most one row in this many is out of order.
pub const ROWS_PER_LATE_ROW: usize = 32;
const FIRST_TESTED_ROWS: usize = 16;

#[derive(Clone)]
pub struct SortColumn {
    pub column: Arc<KeyColumn>,
    /// `None` for a partition key, whose equal values need only be contiguous.
    pub order: Option<SortOptions>,
}

/// Partition and peer group starts, if the rows are sorted by `keys` (partition keys first).
pub fn starts_if_sorted(
    keys: &[SortColumn],
    rows: usize,
    with_peers: bool,
    schedule: Schedule,
) -> Option<Starts> {
    // Nearly all unsorted input fails in its first block, and most in its first few rows.
    if let Some(first_rows) = [schedule.block, FIRST_TESTED_ROWS].into_iter().find(|&it| rows > it)
    {
        starts_if_sorted(keys, first_rows, false, schedule)?;
    }
    let mut changes = Bits::filled(false, rows);
    let mut partitions = None;
    changes.set(0);
    for (index, key) in keys.iter().enumerate() {
        if key.order.is_some() {
            partitions.get_or_insert_with(|| changes.clone());
        }
        let test = Test::OutOfOrder(key.order.unwrap_or_default());
        let misplaced = key.column.test_neighbors(test, rows, schedule);
        let mut words = misplaced.words().iter().zip(changes.words());
        if words.any(|(misplaced, changed)| misplaced & !changed != 0) {
            return None;
        }
        if with_peers || key.order.is_none() || index + 1 < keys.len() {
            changes.union(&key.column.test_neighbors(Test::Differs, rows, schedule));
        }
    }
    let partitions = partitions.unwrap_or_else(|| changes.clone());
    Some(Starts { partitions, peers: with_peers.then_some(changes) })
}

/// Whether normalized keys of one word never fall from a row to the next one with the same id.
pub fn ascends_by_id(ids: &Ids, order: &Packing) -> bool {
    let mut last_words = vec![0; ids.count];
    order.schedule.tasks(0..order.rows).into_iter().all(|task| {
        let mut ids = ids.of_row[task.clone()].iter();
        let mut ascends = true;
        order.for_each_block(0..64, task, |words| {
            for (&word, &id) in words.iter().zip(&mut ids) {
                ascends &= std::mem::replace(&mut last_words[id as usize], word) <= word;
            }
        });
        ascends
    })
}

/// Whether a sample of the rows suggests that, within each partition, the order keys are
/// nearly ascending or entirely descending. If so, grouping by partition does most of the sort.
pub fn seems_monotonic(
    partition: &[SortColumn],
    order: &[SortColumn],
    rows: usize,
    schedule: Schedule,
) -> bool {
    let compare_rows = |a: usize, b: usize| {
        let by_key = |key: &SortColumn| {
            compare(key.column.value(a), key.column.value(b), key.order.unwrap_or_default())
        };
        order.iter().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    };
    let sample = (rows / 64).max(64).min(4 * schedule.block.max(16)).min(rows);
    let steps_from = |first: usize| {
        let mut last_rows = HashMap::new();
        let mut steps = Vec::new();
        for row in first..first + sample {
            let key: Vec<_> = partition.iter().map(|key| key.column.value(row)).collect();
            steps.extend(last_rows.insert(key, row).map(|last| compare_rows(last, row)));
        }
        if steps.len() < 16 {
            // Too few partitions repeat within the sample, so compare adjacent input rows instead.
            steps.extend((first + 1..first + sample).map(|row| compare_rows(row - 1, row)));
        }
        steps
    };
    let mut steps = steps_from(0);
    // Ties say nothing, and the result of a moving window begins with many nulls.
    if steps.iter().all(|step| step.is_eq()) {
        steps = steps_from((rows - sample) / 2);
    }
    let falls = steps.iter().filter(|step| step.is_gt()).count();
    falls <= steps.len().div_ceil(ROWS_PER_LATE_ROW) || !steps.contains(&Ordering::Less)
}
