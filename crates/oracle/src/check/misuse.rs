//! Careless callers.

use arrow_array::{ArrayRef, RecordBatch};
use fastrand::Rng;
use windrow::{FrameRanges, InputOrder, Plan, Result, SortedRows};

use crate::generate::batch_sizes;
use crate::model::{Key, Table};
use crate::{Case, Misuse};

/// Windows that don't fit, bad ranges, other schemas and false claims of order give an error or a
/// valid array, and never a panic.
pub fn misuse(misuse: &Misuse) {
    let Misuse { case, stranger, starts, ends } = misuse;
    let mut rng = Rng::with_seed(case.seed);
    let mut whole = |table: &Table| table.batch(&Vec::from_iter(0..table.rows), &mut rng);
    let batch = whole(&case.table);
    let strange = whole(&stranger.table);

    let ranges = FrameRanges::new(starts.clone(), ends.clone());
    let are_ranges = starts.len() == ends.len() && starts.iter().zip(ends).all(|(a, b)| a <= b);
    assert!(are_ranges || ranges.is_err(), "reversed or unpaired ranges were accepted");
    for batch in [&batch, &strange] {
        for query in &case.queries {
            if let Ok(ranges) = &ranges {
                let result = ranges.evaluate(&query.call(), batch, &case.options);
                let fit = ends.iter().all(|&end| end as usize <= batch.num_rows());
                assert!(fit || result.is_err(), "ranges out of bounds were accepted");
                valid_if_ok(result, starts.len());
            }
            if let Ok(unsorted) = SortedRows::new(batch, &query.over(), &case.options) {
                valid_if_ok(unsorted.evaluate(&query.call()), batch.num_rows());
                frames_are_in_bounds(&unsorted, batch.num_rows());
            }
        }
    }

    let Ok(plan) = Plan::new(batch.schema(), &case.windows(), &case.options) else { return };
    for column in plan.evaluate(&batch).unwrap_or_default() {
        valid_if_ok(Ok(column), batch.num_rows());
    }
    if !batch
        .columns()
        .iter()
        .map(|it| it.data_type())
        .eq(strange.columns().iter().map(|it| it.data_type()))
    {
        assert!(plan.evaluate(&strange).is_err(), "a batch of another schema was evaluated");
        let pushed = plan.stream(InputOrder::sorted()).and_then(|mut stream| stream.push(strange));
        assert!(pushed.is_err(), "a batch of another schema was streamed");
    }
    let query = &case.queries[0];
    let names = query.partition_by.iter().map(|key| Table::column_name(key.column));
    let grouped = InputOrder::grouped_by(names).sorted_by(query.order_by.iter().map(Key::sort_key));
    let promises = [InputOrder::sorted(), grouped];
    for order in promises.clone().into_iter().chain(promises.map(InputOrder::unchecked)) {
        if let Ok(rows) = stream_unsorted(case, &plan, order, &batch) {
            assert_eq!(rows, batch.num_rows(), "a stream lost or made up rows");
        }
    }
}

pub(super) fn valid_if_ok(column: Result<ArrayRef>, rows: usize) {
    if let Ok(column) = column {
        assert_eq!(column.len(), rows, "the length of a result");
        column.to_data().validate_full().expect("a valid array");
    }
}

fn frames_are_in_bounds(rows: &SortedRows, count: usize) {
    if let Ok(ranges) = rows.frame_ranges() {
        let mut frames = ranges.starts().iter().zip(ranges.ends());
        assert!(frames.all(|(start, end)| start <= end && *end as usize <= count), "{ranges:?}");
    }
}

fn stream_unsorted(
    case: &Case,
    plan: &Plan,
    order: InputOrder,
    batch: &RecordBatch,
) -> Result<usize> {
    let mut stream = plan.stream(order)?;
    let mut pushed = 0;
    let mut taken = 0;
    for size in batch_sizes(batch.num_rows(), &mut Rng::with_seed(case.seed)) {
        stream.push(batch.slice(pushed, size))?;
        pushed += size;
    }
    stream.finish()?;
    while let Some(output) = stream.next_batch()? {
        output.columns().iter().for_each(|it| valid_if_ok(Ok(it.clone()), output.num_rows()));
        taken += output.num_rows();
    }
    assert!(stream.push(batch.clone()).is_err(), "a push after the end was accepted");
    Ok(taken)
}
