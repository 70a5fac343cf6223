//! The check of a stream's promised order. The property tests give it promises that hold.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::DataType;
use rand::prelude::*;
use windrow::{Budget, Error, ErrorKind, InputOrder, Stream, testing};

use crate::example::{Example, assert_names, ints};

fn checked(example: &Example, over: &str, order: InputOrder) -> Stream {
    let plan = example.plan(example.window(&format!("row_number() OVER ({over})"))).unwrap();
    plan.stream(order).unwrap()
}

fn feed(mut stream: Stream, batch: &RecordBatch, batch_rows: usize) -> Result<(), Error> {
    for first in (0..batch.num_rows()).step_by(batch_rows) {
        stream.push(batch.slice(first, batch_rows.min(batch.num_rows() - first)))?;
        while stream.next_batch()?.is_some() {}
    }
    stream.finish()
}

/// Two partition keys, and then two order keys.
type Row = [Option<i64>; 4];

/// The first row that breaks the promise of the first `width` partition keys, counted from 1.
fn first_fault(rows: &[Row], width: usize) -> Option<usize> {
    let place = |row: &Row| (row[2], std::cmp::Reverse(row[3]));
    let breaks = |&at: &usize| match rows[at - 1][..width] == rows[at][..width] {
        true => place(&rows[at - 1]) > place(&rows[at]),
        false => rows[..at].iter().any(|row| row[..width] == rows[at][..width]),
    };
    (1..rows.len()).find(breaks).map(|at| at + 1)
}

#[test]
fn it_names_the_first_row_that_breaks_the_promise() {
    let mut rng = StdRng::seed_from_u64(17);
    let dictionary = DataType::Dictionary(Box::new(DataType::Int8), Box::new(DataType::Utf8));
    let types = [
        DataType::Int64,
        DataType::Float32,
        DataType::Decimal128(38, 20),
        DataType::Utf8View,
        dictionary,
    ];
    let mut faults = 0;
    for case in 0..600 {
        let width = case % 3;
        let row = |_| [4, 3, 3, 9].map(|most| Some(rng.random_range(0..most)).filter(|&it| it > 0));
        let count = [80, 80, 64, 129, 450][case % 5];
        let mut rows: Vec<Row> = (0..count).map(row).collect();
        rows.sort_by_key(|row| (row[..width].to_vec(), row[2], std::cmp::Reverse(row[3])));
        let mut groups: Vec<_> = rows.chunk_by(|a, b| a[..width] == b[..width]).collect();
        match rng.random_range(0..3) {
            0 => groups.shuffle(&mut rng),
            1 => groups.reverse(),
            _ => {}
        }
        let mut rows = groups.concat();
        if rng.random() {
            let moved = rows.remove(rng.random_range(0..count));
            rows.insert(rng.random_range(0..count), moved);
        }
        let mut column = |key: usize| {
            let values = Int64Array::from_iter(rows.iter().map(|row| row[key]));
            arrow_cast::cast(&values, types.choose(&mut rng).unwrap()).unwrap()
        };
        let example =
            Example::new([("a", column(0)), ("b", column(1)), ("c", column(2)), ("d", column(3))]);
        // With small blocks, a batch is checked in several tasks.
        let block_rows = *[8, 64, 1024].choose(&mut rng).unwrap();
        let example = example.with(|it| *it = testing::with_block_rows(it.clone(), block_rows));
        let partition = ["", "PARTITION BY a", "PARTITION BY a, b"][width];
        let over = format!("{partition} ORDER BY c NULLS FIRST, d DESC NULLS LAST");
        let stream = checked(&example, &over, InputOrder::sorted());
        let outcome = feed(stream, &example.batch, *[1, 7, count].choose(&mut rng).unwrap());
        match first_fault(&rows, width) {
            None => outcome.unwrap(),
            Some(row) => {
                faults += 1;
                let error = outcome.unwrap_err();
                assert_eq!((error.kind(), error.window()), (ErrorKind::Unsorted, Some("w")));
                assert!(error.to_string().contains(&format!(": row {row} ")), "{row}: {error}");
            }
        }
    }
    assert!((200..400).contains(&faults), "{faults}");
}

#[test]
fn it_names_the_key() {
    let example = Example::new([("g", ints("2, 1, 1, 2")), ("t", ints("1, 3, 2, 4"))]);
    let fault = |over, order| feed(checked(&example, over, order), &example.batch, 4).unwrap_err();
    let error = fault("PARTITION BY g", InputOrder::sorted());
    assert_names(&error, ErrorKind::Unsorted, Some("g"), "not grouped: row 4 ");
    let error = fault("PARTITION BY g ORDER BY t", InputOrder::sorted());
    assert_names(&error, ErrorKind::Unsorted, Some("t"), "row 3 belongs before row 2");
    let error = fault("PARTITION BY g ORDER BY t", InputOrder::grouped_by(["g"]));
    assert_eq!((error.kind(), error.column()), (ErrorKind::Unsorted, Some("g")));
}

#[test]
fn partitions_in_the_order_of_their_keys_need_no_memory() {
    let run = |keys: Vec<i64>, order| {
        let example = Example::new([("g", Arc::new(Int64Array::from(keys)) as ArrayRef)]);
        let stream = checked(&example, "PARTITION BY g", order);
        feed(stream.with_budget(Budget::new(4 << 20)), &example.batch, 1000)
    };
    run((0..200_000).rev().collect(), InputOrder::sorted()).unwrap();
    for order in [InputOrder::sorted(), InputOrder::grouped_by(["g"])] {
        let error = run((0..200_000).chain([5]).collect(), order).unwrap_err();
        assert_names(&error, ErrorKind::Limit, None, "leave the order unchecked");
    }
}

#[test]
fn a_promise_is_checked_unless_the_caller_says_otherwise() {
    let example = Example::new([("t", ints("2, 1"))]);
    let outcome = |order| {
        feed(checked(&example, "ORDER BY t", order), &example.batch, 2).map_err(|it| it.kind())
    };
    assert_eq!(outcome(InputOrder::sorted()), Err(ErrorKind::Unsorted));
    assert_eq!(outcome(InputOrder::any().sorted_by(["t"])), Err(ErrorKind::Unsorted));
    assert_eq!(outcome(InputOrder::sorted().unchecked()), Ok(()));
    assert_eq!(outcome(InputOrder::sorted().unchecked().checked()), Err(ErrorKind::Unsorted));
}
