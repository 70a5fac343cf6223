//! Inputs that are small beside their results or their buffers, against the allocator's count.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::*;
use windrow::{Budget, ErrorKind, InputOrder, Options, Result, Stream, TopN};

use crate::allocations::{live_bytes, peak_bytes};
use crate::example::Example;

const MEGABYTE: usize = 1 << 20;
const FILL: &str = "last_value(v) IGNORE NULLS OVER (ORDER BY n ROWS UNBOUNDED PRECEDING)";

fn both_orders() -> [InputOrder; 2] {
    [InputOrder::sorted(), InputOrder::any()]
}

fn numbers(rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values((0..rows as i64).map(|row| row * 7919 % 1_000_003)))
}

/// A dictionary whose rows all have one label of a megabyte.
fn long_label(letter: &str, rows: usize) -> ArrayRef {
    let label = Arc::new(StringArray::from(vec![letter.repeat(MEGABYTE)]));
    Arc::new(DictionaryArray::new(Int8Array::from(vec![0; rows]), label))
}

/// One text of so many bytes, and then nulls.
fn lone_text<O: OffsetSizeTrait>(bytes: usize, rows: usize) -> ArrayRef {
    let texts = (0..rows).map(|row| (row == 0).then(|| "x".repeat(bytes)));
    Arc::new(texts.collect::<GenericStringArray<O>>())
}

pub fn slices(batch: &RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    let total = batch.num_rows();
    (0..total).step_by(rows).map(move |first| batch.slice(first, rows.min(total - first)))
}

fn stream(example: &Example, sql: &str, order: InputOrder) -> Stream {
    example.plan(example.window(sql)).unwrap().stream(order).unwrap()
}

/// Shows the last column of each output to `see`, and gives the number of rows.
pub fn drain(
    mut stream: Stream,
    inputs: impl IntoIterator<Item = RecordBatch>,
    mut see: impl FnMut(&ArrayRef),
) -> Result<usize> {
    let mut rows = 0;
    for input in inputs.into_iter().map(Some).chain([None]) {
        match input {
            Some(batch) => stream.push(batch)?,
            None => stream.finish()?,
        }
        while let Some(output) = stream.next_batch()? {
            rows += output.num_rows();
            see(output.column(output.num_columns() - 1));
        }
    }
    Ok(rows)
}

/// Runs `work` with a budget that spills, and asserts that it allocates no more than that.
#[track_caller]
fn within(megabytes: usize, what: &str, work: impl FnOnce(Budget)) {
    let budget = megabytes * MEGABYTE;
    let peak = peak_bytes(|| work(Budget::new(budget).with_spill()));
    assert!(peak <= budget as isize, "{what} held {peak} bytes, past its budget of {budget}");
}

/// Every row of the example comes out, within the budget.
#[track_caller]
fn assert_fits(
    example: &Example,
    sql: &str,
    order: InputOrder,
    megabytes: usize,
    see: impl FnMut(&ArrayRef),
) {
    let what = format!("{sql} on {order:?}");
    within(megabytes, &what, |budget| {
        let stream = stream(example, sql, order).with_budget(budget);
        let rows = drain(stream, slices(&example.batch, 8192), see);
        assert_eq!(rows.expect(&what), example.batch.num_rows(), "{what}");
    });
}

#[test]
fn a_result_of_gigabytes_from_kilobytes_is_refused() {
    let example = Example::new([("v", Arc::new(Int32Array::from_iter_values(0..40_000)))]);
    within(32, "array_agg", |budget| {
        let stream = stream(&example, "array_agg(v) OVER ()", InputOrder::any());
        let error = drain(stream.with_budget(budget), [example.batch.clone()], |_| ()).unwrap_err();
        assert_eq!((error.kind(), error.window()), (ErrorKind::Limit, Some("w")), "{error}");
    });
}

#[test]
fn lists_of_wide_frames_come_in_pieces() {
    const ROWS: usize = 3000;
    let example = Example::new([("v", numbers(ROWS))]);
    for order in both_orders() {
        let mut items = 0;
        let count = |lists: &ArrayRef| {
            items += lists.as_list::<i32>().offsets().lengths().sum::<usize>();
        };
        assert_fits(&example, "array_agg(v) OVER (ORDER BY n ROWS 999 PRECEDING)", order, 8, count);
        assert_eq!(items, (1..=ROWS).map(|row| row.min(1000)).sum::<usize>());
    }
}

#[test]
fn a_long_text_that_is_filled_forward_comes_in_pieces() {
    let example = Example::new([("v", lone_text::<i64>(MEGABYTE, 100))]);
    for order in both_orders() {
        assert_fits(&example, FILL, order, 16, |texts| {
            assert!(texts.as_string::<i64>().iter().all(|it| it.unwrap().len() == MEGABYTE));
        });
    }
}

#[test]
fn a_fill_past_its_offsets_is_cut_without_a_budget() {
    let example = Example::new([("v", lone_text::<i32>(10_000, 300_000))]);
    for order in both_orders() {
        let mut stream = stream(&example, FILL, order);
        stream.push(example.batch.clone()).unwrap();
        stream.finish().unwrap();
        let first = stream.next_batch().unwrap().unwrap();
        assert!(first.column(2).as_string::<i32>().iter().all(|it| it.unwrap().len() == 10_000));
    }
}

#[test]
fn a_long_label_is_not_decoded_for_every_row_at_once() {
    for (order, rows) in both_orders().into_iter().zip([100, 8000]) {
        let example = Example::new([("v", long_label("x", rows))]);
        let mut last = 0;
        let sql = "count(v) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING)";
        assert_fits(&example, sql, order, 16, |counts| {
            last = counts.as_primitive::<Int64Type>().value(counts.len() - 1);
        });
        assert_eq!(last, rows as i64);
    }
}

#[test]
fn long_labels_in_two_dictionaries_are_a_key() {
    let [first, second] = ["x", "y"].map(|letter| Example::new([("v", long_label(letter, 3000))]));
    within(32, "the key", |budget| {
        let stream = stream(&first, "count(*) OVER (PARTITION BY v)", InputOrder::any());
        let rows = drain(stream.with_budget(budget), [first.batch.clone(), second.batch], |it| {
            assert!(it.as_primitive::<Int64Type>().values().iter().all(|&count| count == 3000));
        });
        assert_eq!(rows.unwrap(), 6000);
    });
}

#[test]
fn a_run_of_billions_of_rows_is_streamed_or_refused() {
    let ends = Int32Array::from(vec![2_000_000_000]);
    let run: ArrayRef = Arc::new(RunArray::try_new(&ends, &Int64Array::from(vec![1])).unwrap());
    let batch = RecordBatch::try_from_iter([("v", run)]).unwrap();
    let example = Example { batch: batch.clone(), options: Options::default() };
    let sql = "sum(v) OVER (ROWS UNBOUNDED PRECEDING)";
    within(8, "unsorted rows", |budget| {
        let mut stream = stream(&example, sql, InputOrder::any()).with_budget(budget);
        let error = stream.push(batch.clone()).unwrap_err();
        assert_eq!((error.kind(), error.window()), (ErrorKind::Limit, Some("w")), "{error}");
    });
    within(8, "sorted rows", |budget| {
        let mut stream = stream(&example, sql, InputOrder::sorted()).with_budget(budget);
        stream.push(batch.clone()).unwrap();
        let mut rows = 0;
        for _ in 0..3 {
            let sums = stream.next_batch().unwrap().unwrap().column(1).clone();
            rows += sums.len() as i64;
            assert_eq!(sums.as_primitive::<Int64Type>().value(sums.len() - 1), rows);
        }
    });
}

#[test]
fn a_budget_of_a_megabyte_holds_for_dictionaries_and_running_lists() {
    let label = Arc::new(StringArray::from(vec!["x".repeat(10_000)]));
    let labels: ArrayRef = Arc::new(DictionaryArray::new(Int8Array::from(vec![0; 1000]), label));
    for (column, sql) in [
        (labels, "lag(v) OVER (ORDER BY n)"),
        (numbers(1000), "array_agg(v) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING)"),
    ] {
        let example = Example::new([("v", column)]).with(|options| options.parallel = false);
        assert_fits(&example, sql, InputOrder::sorted(), 1, |_| ());
    }
}

/// Rows that are made as they are pushed, so that the meter counts them.
fn made_batch(index: usize) -> RecordBatch {
    let rows = || index as i64 * 4096..(index as i64 + 1) * 4096;
    let keys = rows().map(|row| row * 7919 % 1000);
    let texts = rows().map(|row| format!("{row:0>200}"));
    let columns: [(&str, ArrayRef); 4] = [
        ("n", Arc::new(Int64Array::from_iter_values(rows()))),
        ("p", Arc::new(Int64Array::from_iter_values(keys))),
        ("v", Arc::new(Int64Array::from_iter_values(rows().map(|row| row * 7919 % 1_000_003)))),
        ("s", Arc::new(StringViewArray::from_iter_values(texts))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn rows_of_several_times_the_budget_spill_within_it() {
    const BATCHES: usize = 24;
    let example = Example { batch: made_batch(0), options: Options::default() }
        .with(|options| options.parallel = false);
    for (sql, order) in [
        ("lag(s) OVER (PARTITION BY p ORDER BY v)", InputOrder::any()),
        ("ntile(7) OVER (ORDER BY v)", InputOrder::any()),
        ("sum(v) OVER ()", InputOrder::sorted()),
    ] {
        for keeps_order in [true, false] {
            within(8, sql, |budget| {
                let budget = if keeps_order { budget } else { budget.with_any_output_order() };
                let stream = stream(&example, sql, order.clone()).with_budget(budget);
                let rows = drain(stream, (0..BATCHES).map(made_batch), |_| ());
                assert_eq!(rows.unwrap(), BATCHES * 4096);
            });
        }
    }
}

/// What `work` leaves in a stream is reported within a factor of 1.5.
#[track_caller]
fn assert_reported(what: &str, work: impl FnOnce() -> Stream) {
    let before = live_bytes();
    let stream = work();
    let live = (live_bytes() - before) as f64;
    let reported = stream.retained_bytes() as f64;
    assert!((live / 1.5..live * 1.5).contains(&reported), "{what}: {reported} for {live} bytes");
}

fn holding(example: &Example, sql: &str, order: InputOrder, rows: usize) -> Stream {
    let mut stream = stream(example, sql, order);
    for batch in slices(&example.batch, rows) {
        stream.push(batch).unwrap();
        while stream.next_batch().unwrap().is_some() {}
    }
    stream
}

#[test]
fn batches_of_one_row_are_reported() {
    let row = || Example::new([("v", numbers(1))]);
    for order in both_orders() {
        assert_reported(&format!("{order:?}"), || {
            let mut stream = stream(&row(), "sum(v) OVER ()", order);
            (0..3000).for_each(|_| stream.push(row().batch).unwrap());
            assert!(stream.next_batch().unwrap().is_none());
            stream
        });
    }
}

#[test]
fn distinct_values_and_finished_results_are_reported() {
    let example = || Example::new([("v", numbers(30_000))]);
    let sql = "count(DISTINCT v) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING)";
    assert_reported(sql, || holding(&example(), sql, InputOrder::sorted(), 8192));
    assert_reported("the finish", || {
        let mut stream = holding(&example(), "rank() OVER (ORDER BY v)", InputOrder::any(), 8192);
        stream.finish().unwrap();
        stream
    });
}

#[test]
fn a_buffer_that_batches_share_is_reported_once() {
    const ROWS: usize = 10_000;
    fn texts() -> impl Iterator<Item = String> {
        (0..ROWS).map(|row| format!("{row:0>200}"))
    }
    let columns: [fn() -> ArrayRef; 3] = [
        || Arc::new(StringViewArray::from_iter_values(texts())),
        || {
            let lists = (0..ROWS).map(|_| Some([Some(1); 50]));
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))
        },
        || {
            let labels = Arc::new(StringArray::from_iter_values(texts()));
            Arc::new(DictionaryArray::new(Int32Array::from_iter_values(0..ROWS as i32), labels))
        },
    ];
    for (index, column) in columns.into_iter().enumerate() {
        for order in both_orders() {
            assert_reported(&format!("column {index} on {order:?}"), || {
                holding(&Example::new([("v", column())]), "sum(n) OVER ()", order, ROWS / 100)
            });
        }
    }
}

#[test]
fn view_results_do_not_list_the_buffers_of_every_batch() {
    const BATCHES: usize = 500;
    let example = |index: usize| {
        let texts = (0..10).map(|row| format!("row {row} of batch {index}"));
        Example::new([("v", Arc::new(StringViewArray::from_iter_values(texts)))])
    };
    for order in both_orders() {
        let mut buffers = 0;
        let stream = stream(&example(0), "lead(v) OVER ()", order);
        let inputs = (0..BATCHES).map(|index| example(index).batch);
        drain(stream, inputs, |it| buffers += it.as_string_view().data_buffers().len()).unwrap();
        assert!(buffers <= 10 * BATCHES, "{buffers} buffers");
    }

    // Sorted batches that are pushed in a row are evaluated as one.
    let mut stream = stream(&example(0), "lead(v) OVER ()", InputOrder::sorted());
    (0..BATCHES).for_each(|index| stream.push(example(index).batch).unwrap());
    stream.finish().unwrap();
    while let Some(batch) = stream.next_batch().unwrap() {
        let results = batch.columns().last().unwrap().as_string_view();
        assert!(results.data_buffers().len() <= results.len());
    }
}

#[test]
fn top_n_reports_the_rows_that_it_holds() {
    let example = Example { batch: made_batch(0), options: Options::default() };
    let rank = example.window("rank() OVER (PARTITION BY n)");
    let before = live_bytes();
    let mut top = TopN::new(example.batch.schema(), &rank, 1, &example.options).unwrap();
    (0..3).for_each(|index| top.push(made_batch(index)).unwrap());
    let live = (live_bytes() - before) as usize;
    assert!((live / 2..=live).contains(&top.retained_bytes()), "{live} bytes are live");
}
