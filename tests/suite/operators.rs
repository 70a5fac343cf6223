//! QUALIFY, LIMIT, the first half of a top-N, and what a stream reports.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use windrow::{Budget, ErrorKind, InputOrder, Plan, Stream, testing};

use crate::example::{Example, assert_names, ints};
use crate::memory::{drain, slices};

const RANK: &str = "rank() OVER (PARTITION BY g ORDER BY x)";

/// Sorted by `g` and `x`. The ranks are 1, 2, 2, 4 and 1, 2.
fn sorted_example() -> Example {
    Example::new([("g", ints("1, 1, 1, 1, 2, 2")), ("x", ints("5, 6, 6, 9, 3, 4"))])
}

/// Every partition has three rows, which lie a third of the table apart. The last has the least `x`.
fn triples(partitions: i64) -> Example {
    let column = |value: &dyn Fn(i64) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values((0..3 * partitions).map(value)))
    };
    let mut example =
        Example::new([("g", column(&|row| row % partitions)), ("x", column(&|row| -row))]);
    example.options = testing::with_block_rows(example.options, 16);
    example
}

/// The row numbers that come out.
fn kept(stream: &mut Stream, batch: &RecordBatch, batch_rows: usize) -> Vec<i64> {
    let mut numbers = Vec::new();
    for input in slices(batch, batch_rows).map(Some).chain([None]) {
        match input {
            Some(input) => stream.push(input).unwrap(),
            None => stream.finish().unwrap(),
        }
        while let Some(output) = stream.next_batch().unwrap() {
            assert_eq!(output.schema(), stream.schema());
            numbers.extend(output["n"].as_primitive::<Int64Type>().values());
        }
    }
    numbers
}

#[test]
fn qualify_and_limit_keep_the_same_rows_under_every_order() {
    let example = sorted_example();
    let total = example.window("sum(x) OVER (PARTITION BY g)").alias("total");
    for windows in [vec![example.window(RANK)], vec![total, example.window(RANK)]] {
        let plan = Plan::new(example.batch.schema(), &windows, &example.options).unwrap();
        for order in [InputOrder::sorted(), InputOrder::grouped_by(["g"]), InputOrder::any()] {
            let run = |ranks, limit| {
                let stream = plan.stream(order.clone()).unwrap().with_limit(limit);
                kept(&mut stream.with_qualify(windows.len() - 1, ranks).unwrap(), &example.batch, 2)
            };
            assert_eq!(run(1..=2, 100), [1, 2, 3, 5, 6]);
            assert_eq!(run(2..=2, 100), [2, 3, 6]);
            assert_eq!(run(2..=4, 3), [2, 3, 4]);
            assert_eq!(run(3..=3, 100), [0; 0]);
            assert_eq!(run(1..=2, 0), [0; 0]);
        }
    }
}

#[test]
fn a_stream_holds_nothing_once_it_has_given_its_limit() {
    let example = sorted_example();
    let plan = example.plan(example.window("lead(x) OVER (PARTITION BY g ORDER BY x)")).unwrap();
    let mut stream = plan.stream(InputOrder::sorted()).unwrap().with_limit(2);
    stream.push(example.batch.clone()).unwrap();
    assert!(!stream.is_done());
    assert_eq!(stream.next_batch().unwrap().unwrap().num_rows(), 2);
    assert!(stream.is_done());
    stream.push(example.batch.clone()).unwrap();
    assert_eq!((stream.retained_bytes(), stream.next_batch().unwrap()), (0, None));
}

#[test]
fn only_a_rank_of_the_plan_can_qualify() {
    let example = sorted_example();
    let stream =
        |sql| example.plan(example.window(sql)).unwrap().stream(InputOrder::any()).unwrap();
    let error = stream("sum(x) OVER ()").with_qualify(0, 1..=1).unwrap_err();
    assert_names(&error, ErrorKind::InvalidWindow, None, "row_number");
    assert!(stream(RANK).with_qualify(1, 1..=1).unwrap_err().to_string().contains("position 1"));
    let twice = stream(RANK).with_qualify(0, 1..=1).unwrap().with_qualify(0, 2..=2);
    assert_eq!(twice.unwrap_err().kind(), ErrorKind::InvalidWindow);
}

#[test]
fn a_setting_after_the_first_push_is_an_error_and_loses_no_row_silently() {
    let example = sorted_example();
    let mut stream = example.plan(example.window(RANK)).unwrap().stream(InputOrder::any()).unwrap();
    stream.push(example.batch.clone()).unwrap();
    assert!(stream.with_limit(1).finish().unwrap_err().to_string().contains("first push"));
}

#[test]
fn a_top_n_whose_result_outgrows_the_budget_spills_and_says_so() {
    const PARTITIONS: i64 = 10_000;
    const BUDGET: usize = 200_000;
    let example = triples(PARTITIONS);
    let stream = example.plan(example.window(RANK)).unwrap().stream(InputOrder::any()).unwrap();
    let mut stream =
        stream.with_qualify(0, 1..=1).unwrap().with_budget(Budget::new(BUDGET).with_spill());
    let first_ranks = Vec::from_iter(2 * PARTITIONS + 1..=3 * PARTITIONS);
    assert_eq!(kept(&mut stream, &example.batch, 500), first_ranks);

    let metrics = stream.metrics();
    assert_eq!((metrics.input_rows, metrics.output_rows), (30_000, 10_000));
    assert!(metrics.retained_rows == 0 && metrics.retained_bytes < 100, "{metrics:?}");
    assert!((1..=BUDGET).contains(&metrics.peak_reserved_bytes), "{metrics:?}");
    assert!(metrics.spill_files > 0 && metrics.spilled_rows >= 10_000, "{metrics:?}");
    assert!(metrics.spilled_bytes >= 24 * metrics.spilled_rows, "{metrics:?}");
}

#[test]
fn a_partial_top_n_drops_rows_where_it_can_and_never_spills() {
    const PARTITIONS: i64 = 5000;
    let example = triples(PARTITIONS);
    let run = |sql, bytes| {
        let stream = example.plan(example.window(sql)).unwrap().partial_top_n(1).unwrap();
        let mut stream = stream.with_budget(Budget::new(bytes).with_spill());
        let numbers = kept(&mut stream, &example.batch, 500);
        assert_eq!((stream.schema(), stream.metrics().spill_files), (example.batch.schema(), 0));
        numbers
    };
    assert_eq!(run("rank() OVER (ORDER BY x)", usize::MAX), [3 * PARTITIONS]);
    let first_ranks = Vec::from_iter(2 * PARTITIONS + 1..=3 * PARTITIONS);
    for bytes in [100_000, usize::MAX] {
        assert!(run(RANK, bytes).ends_with(&first_ranks));
    }
}

#[test]
fn the_budget_that_an_error_asks_for_is_enough() {
    let example = triples(10_000);
    for sql in ["median(x) OVER ()", "mode(g) OVER (ORDER BY x ROWS UNBOUNDED PRECEDING)"] {
        let run = |bytes| {
            let stream = example.plan(example.window(sql)).unwrap().stream(InputOrder::any())?;
            let stream = stream.with_budget(Budget::new(bytes).with_spill());
            drain(stream, slices(&example.batch, 500), |_| ())
        };
        let needed = run(150_000).unwrap_err().needed_budget().unwrap();
        assert_eq!(run(needed).unwrap(), 30_000, "{sql}");
        assert!(run(needed / 8).is_err(), "{sql} asked for {needed} bytes");
    }
}

#[test]
fn a_stream_that_spills_leaves_room_for_others_on_its_budget() {
    let example = triples(10_000);
    let plan = example.plan(example.window(RANK)).unwrap();
    let budget = Budget::new(1_000_000).with_spill();
    let mut streams = Vec::new();
    for _ in 0..3 {
        let mut stream = plan.stream(InputOrder::any()).unwrap().with_budget(budget.clone());
        slices(&example.batch, 500).for_each(|batch| stream.push(batch).unwrap());
        assert!(stream.metrics().spill_files > 0);
        streams.push(stream);
    }
    for stream in streams {
        assert_eq!(drain(stream, [], |_| ()).unwrap(), 30_000);
    }
}
