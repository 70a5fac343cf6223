//! What `TopN` holds on a long stream, and what it refuses. `unsorted.rs` checks its rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{ArrayRef, DictionaryArray, Int64Array, RecordBatch};
use windrow::sql::parse_window;
use windrow::{ErrorKind, Options, TopN, testing};

use crate::allocations::live_bytes;
use crate::example::{Example, assert_names, floats, ints};

const PARTITIONS: i64 = 5;
const N: usize = 3;

/// Pushes rows with the keys `a` and `b`, and gives the numbers of those that are kept. No more
/// than eight tasks of rows and a batch may ever be held beside the few that matter.
fn kept_rows(options: &Options, rows: i64, call: &str, keys: [fn(i64) -> i64; 2]) -> Vec<i64> {
    let batch_rows = 4 * testing::block_rows(options);
    let batch = |first: i64| {
        let column = |value: fn(i64) -> i64| -> ArrayRef {
            let end = rows.min(first + batch_rows as i64);
            Arc::new(Int64Array::from_iter_values((first..end).map(value)))
        };
        let columns = [|row| row, |row| row % PARTITIONS, keys[0], keys[1]].map(column);
        RecordBatch::try_from_iter(["row", "g", "a", "b"].into_iter().zip(columns)).unwrap()
    };
    let schema = batch(0).schema();
    let window = parse_window(&format!("{call} OVER (PARTITION BY g ORDER BY a, b)"), &schema);
    let mut top = TopN::new(schema, &window.unwrap(), N, options).unwrap();
    let max_rows = 8 * testing::task_rows(options) + batch_rows + 2 * N * PARTITIONS as usize;
    assert!(rows as usize > max_rows, "the stream is too short to tell");
    for first in (0..rows).step_by(batch_rows) {
        top.push(batch(first)).unwrap();
        assert!(top.retained_rows() <= max_rows, "{call}: {} rows", top.retained_rows());
    }
    let kept = top.finish().unwrap();
    kept.iter()
        .flat_map(|batch| batch["row"].as_primitive::<Int64Type>().values())
        .copied()
        .collect()
}

#[test]
fn a_long_stream_is_not_held() {
    let options = testing::with_block_rows(Options::default(), 16);
    let rows = 6000;
    let result = N as i64 * PARTITIONS;
    let first = Vec::from_iter(0..result);
    let last = Vec::from_iter(rows - result..rows);
    // The one large value makes `a` fill a word, so all other rows tie in their first.
    let wide: fn(i64) -> i64 = |row| if row % 300 == 299 { i64::MAX } else { i64::MIN };
    for call in ["row_number()", "rank()", "dense_rank()"] {
        assert_eq!(kept_rows(&options, rows, call, [|row| row, |_| 0]), first);
        assert_eq!(kept_rows(&options, rows, call, [|row| -row, |_| 0]), last);
        assert_eq!(kept_rows(&options, rows, call, [wide, |row| row]), first);
    }
    assert_eq!(kept_rows(&options, rows, "row_number()", [|_| 0, |_| 0]), first);
}

#[test]
fn nor_is_it_in_blocks_of_the_default_size() {
    let rows = 600_000;
    let kept = kept_rows(&Options::default(), rows, "rank()", [|row| -row, |_| 0]);
    assert_eq!(kept, Vec::from_iter(rows - N as i64 * PARTITIONS..rows));
}

#[test]
fn a_kept_row_does_not_pin_its_batchs_dictionary() {
    const BATCHES: i64 = 100;
    const BATCH_ROWS: i64 = 100;
    const LABEL_BYTES: usize = 1000;
    // Each batch is a partition, and has labels of its own.
    let batch = |number: i64| {
        let label = |row| format!("{:LABEL_BYTES$}", number * BATCH_ROWS + row);
        let labels = Vec::from_iter((0..BATCH_ROWS).map(label));
        let labels = DictionaryArray::<Int32Type>::from_iter(labels.iter().map(String::as_str));
        let numbers = Int64Array::from_value(number, BATCH_ROWS as usize);
        let columns: [(_, ArrayRef); 2] = [("g", Arc::new(numbers)), ("label", Arc::new(labels))];
        RecordBatch::try_from_iter(columns).unwrap()
    };
    let schema = batch(0).schema();
    let window = parse_window("row_number() OVER (PARTITION BY g)", &schema).unwrap();
    let options = testing::with_block_rows(Options::default(), 8);
    let before = live_bytes();
    let mut top = TopN::new(schema, &window, 1, &options).unwrap();
    (0..BATCHES).for_each(|number| top.push(batch(number)).unwrap());
    let held = (live_bytes() - before) as usize;
    let input = (BATCHES * BATCH_ROWS) as usize * LABEL_BYTES;
    assert!(held < input / 5, "{held} of {input} bytes are held");
}

#[test]
fn other_functions_and_other_schemas_are_refused() {
    let table = Example::new([("x", ints("2, 1"))]);
    let start = |sql| TopN::new(table.batch.schema(), &table.window(sql), 1, &table.options);
    for sql in ["sum(x) OVER ()", "ntile(2) OVER (ORDER BY x)", "percent_rank() OVER (ORDER BY x)"]
    {
        assert_names(&start(sql).unwrap_err(), ErrorKind::InvalidWindow, None, "row_number");
    }
    let mut top = start("rank() OVER (ORDER BY x)").unwrap();
    let error = top.push(Example::new([("x", floats("2, 1"))]).batch).unwrap_err();
    assert_eq!((error.kind(), error.column()), (ErrorKind::InvalidData, Some("x")));
    assert_eq!(top.push(table.batch.clone()).unwrap_err().to_string(), error.to_string());
    assert_eq!(top.finish().unwrap_err().to_string(), error.to_string());
}

#[test]
fn batches_may_differ_in_what_they_declare_nullable() {
    let with_nulls = Example::new([("x", ints("null, 3"))]);
    let window = with_nulls.window("rank() OVER (ORDER BY x)");
    let mut top = TopN::new(with_nulls.batch.schema(), &window, 4, &with_nulls.options).unwrap();
    top.push(Example::new([("x", ints("2, 1"))]).batch).unwrap();
    top.push(with_nulls.batch).unwrap();
    assert_eq!(top.finish().unwrap().iter().map(RecordBatch::num_rows).sum::<usize>(), 4);
}
