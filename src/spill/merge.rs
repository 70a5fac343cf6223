//! Merges sorted runs, many rows at a time.
//!
//! Each run has a few batches in memory. No row that is still on disk comes before the least of
//! their last rows, so all rows up to that one can go. Those are put in order by the same radix sort
//! as any others, which beats a heap that compares them one by one.

use std::cmp::Ordering;
use std::collections::VecDeque;

use arrow_array::RecordBatch;
use arrow_schema::SortOptions;

use crate::columns::batches::Batches;
use crate::columns::footprint::own_bytes_of_all;
use crate::kernels::sort::merge::first_where;
use crate::keys::sortable::{Sortable, compare};
use crate::memory::SORT_BYTES_PER_ROW;
use crate::spec::{Options, OrderKey, Result};

/// A batch with its keys, of which the first rows may have gone.
struct KeyedBatch {
    batch: RecordBatch,
    keys: Vec<Sortable>,
    first: usize,
    bytes_per_row: usize,
}

struct RunCursor {
    /// Absent once it has ended.
    source: Option<Batches>,
    held: VecDeque<KeyedBatch>,
}

pub struct Merge {
    cursors: Vec<RunCursor>,
    keys: Vec<OrderKey>,
    /// What each run keeps in memory at least, counting the work of sorting its rows.
    min_bytes: usize,
    options: Options,
}

impl Merge {
    /// Of rows that tie, those of earlier runs come first.
    pub fn new(runs: Vec<Batches>, keys: &[OrderKey], min_bytes: usize, options: &Options) -> Self {
        let cursors = runs
            .into_iter()
            .map(|run| RunCursor { source: Some(run), held: VecDeque::new() })
            .collect();
        Self { cursors, keys: keys.to_vec(), min_bytes, options: options.clone() }
    }

    /// Batches that hold the next rows, run after run. There are none at the end.
    pub fn next_rows(&mut self) -> Result<Vec<RecordBatch>> {
        let Self { cursors, keys, min_bytes, options } = self;
        let filled = options
            .schedule()
            .map(cursors.iter_mut().collect(), |cursor| cursor.fill(keys, *min_bytes, options));
        filled.into_iter().collect::<Result<()>>()?;

        let order = |a: &KeyedBatch, a_row: usize, b: &KeyedBatch, b_row: usize| {
            let by_key = |(index, key): (usize, &OrderKey)| {
                let order = SortOptions::new(key.descending, key.nulls_first);
                compare(a.keys[index].value(a_row), b.keys[index].value(b_row), order)
            };
            keys.iter()
                .enumerate()
                .map(by_key)
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        };
        let last_row = |keyed: &KeyedBatch| keyed.batch.num_rows() - 1;
        let open = cursors.iter().enumerate().filter(|(_, cursor)| cursor.source.is_some());
        let lasts = open.filter_map(|(run, cursor)| Some((run, cursor.held.back()?)));
        let limit = lasts.min_by(|(_, a), (_, b)| order(a, last_row(a), b, last_row(b)));
        let ends: Vec<Vec<usize>> = cursors
            .iter()
            .enumerate()
            .map(|(run, cursor)| {
                let end = |keyed: &KeyedBatch| {
                    first_where(keyed.first..keyed.batch.num_rows(), |row| {
                        limit.is_some_and(|(limit_run, limit)| {
                            order(keyed, row, limit, last_row(limit))
                                .then(run.cmp(&limit_run))
                                .is_gt()
                        })
                    })
                };
                cursor.held.iter().map(end).collect()
            })
            .collect();

        let mut rows = Vec::new();
        for (cursor, ends) in cursors.iter_mut().zip(ends) {
            for (keyed, end) in
                cursor.held.iter_mut().zip(ends).filter(|(keyed, end)| *end > keyed.first)
            {
                rows.push(keyed.batch.slice(keyed.first, end - keyed.first));
                keyed.first = end;
            }
            cursor.held.retain(|keyed| keyed.first < keyed.batch.num_rows());
        }
        Ok(rows)
    }
}

impl RunCursor {
    fn fill(&mut self, keys: &[OrderKey], min_bytes: usize, options: &Options) -> Result<()> {
        let cost = |keyed: &KeyedBatch| {
            (keyed.batch.num_rows() - keyed.first) * (keyed.bytes_per_row + SORT_BYTES_PER_ROW)
        };
        let mut held: usize = self.held.iter().map(cost).sum();
        while held <= min_bytes
            && let Some(source) = &mut self.source
        {
            let Some(batch) = source.next().transpose()? else {
                self.source = None;
                break;
            };
            let keys = keys
                .iter()
                .map(|key| Sortable::of(&key.operand, batch.columns(), options))
                .collect::<Result<_>>()?;
            let bytes_per_row = own_bytes_of_all(batch.columns()) / batch.num_rows();
            let keyed = KeyedBatch { batch, keys, first: 0, bytes_per_row };
            held += cost(&keyed);
            self.held.push_back(keyed);
        }
        Ok(())
    }
}
