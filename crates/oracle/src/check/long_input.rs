//! Tables that are too long to encode for each run, or to decode each answer of.

use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_select::concat::concat;
use arrow_select::take::{take, take_record_batch};
use fastrand::Rng;
use windrow::{InputOrder, Plan, Result};

use super::judge::Judge;
use crate::Case;

/// A stream's results are taken after each batch for this many rows. The rest are pushed in a row,
/// so that in the longest tables the stream starts on them unasked.
const PROMPTLY_TAKEN_ROWS: usize = 45_000;
/// A sort doesn't depend on the function, so only the first windows run on shuffled rows.
const SHUFFLED_WINDOWS: usize = 2;
/// The first windows are streamed, until they make about this many results.
const STREAMED_RESULTS: usize = 2_000_000;

/// A table that is in the order of all its windows gives the oracle's answers as it is, through a
/// sorted stream, and shuffled: in one batch, or through a stream in any order.
///
/// The windows must have the same order keys, which rise through all partitions.
pub fn long_input(case: &Case) {
    let mut judge = Judge::new(case);
    let plan = judge.plan().expect("valid windows");
    let Judge { windows, rng, .. } = &mut judge;
    let sorted = case.table.batch(&Vec::from_iter(0..case.table.rows), rng);
    let first = plan.evaluate(&sorted).expect("results");
    assert_eq!(first.len(), windows.len(), "the number of columns");
    let check = |how: &str, columns: &[ArrayRef]| {
        for (index, column) in columns.iter().enumerate() {
            windows[index].long_column(how, &first[index], column);
        }
    };
    check("sorted", &first);

    let plan_of_first = |count: usize| {
        let windows = &case.windows()[..count.min(windows.len())];
        Plan::new(sorted.schema(), windows, &case.options).expect("valid windows")
    };
    let plan = plan_of_first(STREAMED_RESULTS.div_ceil(case.table.rows));
    check("a sorted stream", &stream(&plan, InputOrder::sorted(), &sorted, rng).expect("results"));

    let plan = plan_of_first(SHUFFLED_WINDOWS);
    let positions = shuffled_positions(case, rng);
    let mut rows = vec![0; positions.len()];
    for (row, &position) in positions.iter().enumerate() {
        rows[position as usize] = row as u32;
    }
    let shuffled = take_record_batch(&sorted, &UInt32Array::from(rows)).expect("rows");
    let (how, columns) = match rng.bool() {
        true => ("shuffled", plan.evaluate(&shuffled)),
        false => ("a stream in any order", stream(&plan, InputOrder::any(), &shuffled, rng)),
    };
    let positions = UInt32Array::from(positions);
    let unshuffle = |column: &ArrayRef| take(column, &positions, None).expect("rows");
    check(how, &columns.expect("results").iter().map(unshuffle).collect::<Vec<_>>());
}

/// Where each row goes in a shuffle. Rows that tie keep their order, since results depend on it.
fn shuffled_positions(case: &Case, rng: &mut Rng) -> Vec<u32> {
    let rows = Vec::from_iter(0..case.table.rows);
    let mut positions = Vec::from_iter(0..rows.len() as u32);
    rng.shuffle(&mut positions);
    let keys = &case.queries[0].order_by;
    for tied in rows.chunk_by(|&a, &b| case.table.compare_rows(a, b, keys, &case.options).is_eq()) {
        positions[tied[0]..][..tied.len()].sort_unstable();
    }
    positions
}

/// Each window's results, from batches of mixed sizes.
fn stream(
    plan: &Plan,
    order: InputOrder,
    input: &RecordBatch,
    rng: &mut Rng,
) -> Result<Vec<ArrayRef>> {
    let mut stream = plan.stream(order)?;
    let mut outputs = Vec::new();
    let mut pushed = 0;
    while pushed < input.num_rows() {
        let size = [1, 100, 1000, 3000, 8192][rng.usize(..5)].min(input.num_rows() - pushed);
        stream.push(input.slice(pushed, size))?;
        pushed += size;
        while pushed <= PROMPTLY_TAKEN_ROWS
            && let Some(output) = stream.next_batch()?
        {
            outputs.push(output);
        }
    }
    stream.finish()?;
    while let Some(output) = stream.next_batch()? {
        outputs.push(output);
    }
    let joined = |column: usize| {
        let parts: Vec<&dyn Array> = outputs.iter().map(|it| it.column(column).as_ref()).collect();
        concat(&parts).expect("arrays of one type")
    };
    Ok((input.num_columns()..stream.schema().fields().len()).map(joined).collect())
}
