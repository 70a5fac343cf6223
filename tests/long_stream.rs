//! Row counts past 2^32. Only an optimized build gets through that many rows in seconds.
#![cfg(not(debug_assertions))]

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use windrow::{Bound, Call, Dialect, ErrorKind, Frame, Function, InputOrder, Options, Over, Plan};

const BATCH_ROWS: i64 = 1 << 22;

/// Streams one partition of ones, whose last batch is a new peer group, and gives the last results.
fn last_row(calls: &[Call], batches: i64, options: &Options) -> windrow::Result<Vec<i64>> {
    let column = |value| Arc::new(Int64Array::from(vec![value; BATCH_ROWS as usize])) as ArrayRef;
    let ones = column(1);
    let keys = [column(0), column(1)];
    let batch =
        |key: &ArrayRef| RecordBatch::try_from_iter([("key", key.clone()), ("one", ones.clone())]);
    let running = Over::new()
        .order_by("key")
        .frame(Frame::rows(Bound::UnboundedPreceding, Bound::CurrentRow));
    let windows: Vec<_> = calls.iter().map(|call| call.clone().over(running.clone())).collect();
    let mut stream =
        Plan::new(batch(&keys[0])?.schema(), &windows, options)?.stream(InputOrder::sorted())?;
    let mut last = Vec::new();
    for index in 0..batches {
        stream.push(batch(&keys[usize::from(index == batches - 1)])?)?;
        while let Some(output) = stream.next_batch()? {
            let results =
                output.columns()[2..].iter().filter_map(|it| it.as_primitive_opt::<Int64Type>());
            last = results.map(|column| column.value(column.len() - 1)).collect();
        }
    }
    Ok(last)
}

#[test]
fn ranks_counts_and_sums_pass_2_to_the_32() {
    use Function::*;
    let calls =
        [Call::new(RowNumber), Call::new(Rank), Call::new(Count), Call::new(Sum).arg("one")];
    let rows = 1026 * BATCH_ROWS;
    let expected = [rows, rows - BATCH_ROWS + 1, rows, rows];
    assert_eq!(last_row(&calls, 1026, &Options::default()).unwrap(), expected);
}

#[test]
fn an_int32_rank_overflows_with_an_error() {
    let calls = [Call::new(Function::RowNumber)];
    let spark = Options::new(Dialect::Spark);
    assert!(last_row(&calls, 511, &spark).is_ok());
    assert_eq!(last_row(&calls, 512, &spark).unwrap_err().kind(), ErrorKind::Overflow);
}
