//! The calls that a case makes, and what the oracle expects of each.

use std::fmt;
use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use fastrand::Rng;
use windrow::{Live, Result};

use crate::check::judge::Judge;
use crate::model::encode;
use crate::naive::Oracle;
use crate::{Arriving, Case};

/// Finding when a row is final costs the oracle its frame's width, so it is asked of only so many.
pub(super) const MAX_TIMED_ROWS: usize = 100;

pub(super) struct Step {
    call: LiveCall,
    /// The table's rows that it brings.
    pub rows: Range<usize>,
    pub has_late_row: bool,
    /// These must have come out after it.
    pub due: Vec<usize>,
}

enum LiveCall {
    Update(RecordBatch),
    Advance(ArrayRef),
    Finish,
}

impl Step {
    pub fn run(&self, live: &mut Live) -> Result<RecordBatch> {
        match &self.call {
            LiveCall::Update(batch) => live.update(batch),
            LiveCall::Advance(time) => live.advance(time),
            LiveCall::Finish => live.finish(),
        }
    }

    pub fn is_advance(&self) -> bool {
        matches!(self.call, LiveCall::Advance(_))
    }

    pub fn batch(&self) -> Option<&RecordBatch> {
        match &self.call {
            LiveCall::Update(batch) => Some(batch),
            LiveCall::Advance(_) | LiveCall::Finish => None,
        }
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.call {
            LiveCall::Update(_) => write!(f, "{:?}", self.rows),
            LiveCall::Advance(_) => write!(f, "advance"),
            LiveCall::Finish => write!(f, "finish"),
        }
    }
}

pub(super) fn script(arriving: &Arriving, judge: &Judge) -> Vec<Step> {
    let case = &arriving.case;
    let rng = &mut Rng::with_seed(case.seed);
    let oracles = Vec::from_iter(judge.windows.iter().map(|window| &window.oracle));
    let by_window = Vec::from_iter(oracles.iter().map(|oracle| arrivals_needed(oracle)));
    let needed = |row: usize| by_window.iter().map(|needed| needed[row]).max().unwrap_or(0);
    let without_rows =
        |call, end: usize| Step { call, rows: end..end, has_late_row: false, due: Vec::new() };
    let advances = rng.bool();
    let mut steps = Vec::new();
    for rows in arriving.batches.iter().cloned() {
        steps.push(Step {
            call: LiveCall::Update(case.table.batch(&Vec::from_iter(rows.clone()), rng)),
            has_late_row: oracles.iter().any(|oracle| has_late_row(oracle, &rows)),
            due: (0..rows.end).filter(|&row| needed(row) <= rows.end).collect(),
            rows: rows.clone(),
        });
        if let Some(time) = earliest_time(case, rows.end, rng).filter(|_| advances && rng.bool()) {
            steps.push(without_rows(LiveCall::Advance(time), rows.end));
        }
    }
    steps.push(without_rows(LiveCall::Finish, case.table.rows));
    steps
}

/// For each row: how many rows must have come before it and the earlier ones of its key are final.
fn arrivals_needed(oracle: &Oracle) -> Vec<usize> {
    let mut needed = vec![usize::MAX; oracle.rows.len()];
    let mut so_far = 0;
    for place in 0..oracle.rows.len().min(MAX_TIMED_ROWS) {
        let partition = oracle.partition(place);
        if place == partition.start {
            so_far = 0;
        }
        let end = oracle.rows_needed(place).ok().filter(|&end| end <= partition.end);
        let last_row = end.and_then(|end| oracle.rows[partition.start..end].iter().max());
        so_far = so_far.max(last_row.map_or(usize::MAX, |last| last + 1));
        needed[oracle.rows[place]] = so_far;
    }
    needed
}

/// Whether one of a batch's rows belongs before a row of an earlier batch. Ties are in the table's order.
fn has_late_row(oracle: &Oracle, batch: &Range<usize>) -> bool {
    let mut follows_batch = false;
    (0..oracle.rows.len()).any(|place| {
        follows_batch &= place > oracle.partition(place).start;
        follows_batch |= batch.contains(&oracle.rows[place]);
        follows_batch && oracle.rows[place] < batch.start
    })
}

/// The least first order key among the rows from `start` on, if that is a time to advance to.
fn earliest_time(case: &Case, start: usize, rng: &mut Rng) -> Option<ArrayRef> {
    let key = *case.queries[0].order_by.first()?;
    let compare = |&a: &usize, &b: &usize| case.table.compare_rows(a, b, &[key], &case.options);
    let column = &case.table.columns[key.column];
    let time = &column.values[(start..case.table.rows).min_by(compare)?];
    let has_same_nulls = |first: &crate::model::Key| first.nulls_first == key.nulls_first;
    let fits_all = case.queries.iter().filter_map(|it| it.order_by.first()).all(has_same_nulls);
    (fits_all && !time.is_null() && !time.is_nan())
        .then(|| encode(std::slice::from_ref(time), &column.data_type, rng))
}
