//! Ranges that a caller made.

use std::ops::Range;

use arrow_array::RecordBatch;
use fastrand::Rng;
use windrow::{ErrorKind, FrameRanges, testing};

use super::window_judge::WindowJudge;
use crate::Case;
use crate::naive::Oracle;

/// [`FrameRanges::evaluate`] gives the oracle's values over any ranges of the table, in any order.
pub fn caller_made_ranges(case: &Case) {
    let mut rng = Rng::with_seed(case.seed);
    let batch = case.table.batch(&Vec::from_iter(0..case.table.rows), &mut rng);
    for query in &case.queries {
        let oracle = Oracle::new(&case.table, query, &case.options);
        // A range belongs to no row, and has no order key.
        if !oracle.is_refused() && !query.reads_current_row() && !query.measures_key() {
            let ranges = any_ranges(case, &oracle, &mut rng);
            check(oracle, &batch, &ranges, &mut rng);
        }
    }
}

/// Evaluates the ranges as they are and shuffled, which takes other kernels to the same answers.
fn check(oracle: Oracle, batch: &RecordBatch, ranges: &[Range<usize>], rng: &mut Rng) {
    let query = oracle.query;
    let options = oracle.options;
    let mut judge = WindowJudge::of_ranges(oracle, ranges, rng);
    let mut order = Vec::from_iter(0..ranges.len());
    for how in ["ranges", "shuffled ranges"] {
        let starts = order.iter().map(|&index| ranges[index].start as u32).collect();
        let ends = order.iter().map(|&index| ranges[index].end as u32).collect();
        let frames =
            FrameRanges::new(starts, ends).expect("ranges that don't end before they start");
        match frames.evaluate(&query.call(), batch, options) {
            result if !query.uses_frame() => {
                assert_eq!(result.err().map(|error| error.kind()), Some(ErrorKind::InvalidWindow));
            }
            Ok(column) => judge.column(how, &order, &column),
            Err(error) => judge.error(how, &error),
        }
        rng.shuffle(&mut order);
    }
}

/// A few ranges, or enough for several tasks. They are in no order, or both ends move forward.
fn any_ranges(case: &Case, oracle: &Oracle, rng: &mut Rng) -> Vec<Range<usize>> {
    let rows = case.table.rows;
    let task_rows = testing::task_rows(&case.options);
    let count = if rows > task_rows {
        task_rows + 1 + rng.usize(..rows.min(3000))
    } else if rng.bool() {
        rng.usize(..=2 * rows)
    } else {
        rng.usize(..24)
    };
    // Lists of many wide ranges would be most of the test's time.
    let widest = match oracle.query.gives_lists() && count >= 24 {
        true => 4,
        false => [rows, rows / 16, rows.min(40)][rng.usize(..3)].max(4),
    };
    let mut starts = Vec::new();
    let mut ends = Vec::new();
    for _ in 0..count {
        let width = rng.usize(..=widest.min(rows));
        let start = rng.usize(..=rows - width);
        starts.push(start);
        ends.push(start + width);
    }
    if rng.u8(..3) > 0 {
        starts.sort_unstable();
        ends.sort_unstable();
    }
    starts.into_iter().zip(ends).map(|(start, end)| start..end).collect()
}
