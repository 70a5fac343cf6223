//! The memory that a stream reserves for a window, against the allocator's count.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use windrow::{Budget, InputOrder, JoinOrder, Options, Plan, testing};

use crate::allocations::peak_bytes;
use crate::example::Example;
use crate::joins::Tables;
use crate::memory::drain;

/// In blocks so short, these rows fill as many tasks as ten million do by default.
const ROWS: usize = 40_000;
const BLOCK_ROWS: usize = 64;
const BATCH_ROWS: usize = 4000;

/// Only the columns that the window names, so that others don't hide a poor estimate.
fn batch(sql: &str, first: usize) -> RecordBatch {
    let scrambled = |salt: u64, modulus: u64| {
        (first..first + BATCH_ROWS).map(move |row| {
            let mixed = (row as u64 + salt).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 20) % modulus
        })
    };
    let integers = |salt, modulus| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(scrambled(salt, modulus).map(|it| it as i64)))
    };
    let words = Vec::from_iter(sql.split(|it: char| !it.is_alphanumeric()));
    let names =
        ["g", "many", "t", "v", "few", "x", "text"].into_iter().filter(|it| words.contains(it));
    let column = |name: &str| -> ArrayRef {
        match name {
            "g" => integers(1, 20),
            "many" => integers(2, ROWS as u64 / 4),
            "t" => integers(3, 1 << 40),
            "v" => integers(4, 1 << 40),
            "few" => integers(5, 50),
            "x" => {
                Arc::new(Float64Array::from_iter_values(scrambled(6, 1 << 40).map(|it| it as f64)))
            }
            _ => Arc::new(StringArray::from_iter_values(
                scrambled(7, 1 << 40).map(|it| format!("{it:020}")),
            )),
        }
    };
    RecordBatch::try_from_iter(names.map(|name| (name, column(name)))).unwrap()
}

/// The least budget under which the rows are evaluated in memory, and their true peak under it.
fn needed_and_peak(sql: &str, parallel: bool) -> (usize, usize) {
    let mut options = testing::with_block_rows(Options::default(), BLOCK_ROWS);
    options.parallel = parallel;
    let example = Example { batch: batch(sql, 0), options };
    let plan: Plan = example.plan(example.window(sql)).unwrap();
    let stream = |bytes| plan.stream(InputOrder::any()).unwrap().with_budget(Budget::new(bytes));
    let inputs = Vec::from_iter((0..ROWS).step_by(BATCH_ROWS).map(|first| batch(sql, first)));
    let input_bytes: usize = inputs.iter().map(RecordBatch::get_array_memory_size).sum();
    let is_taken = |bytes| {
        let mut stream = stream(bytes);
        inputs.iter().all(|batch| stream.push(batch.clone()).is_ok())
    };
    let mut budgets = std::iter::successors(Some(input_bytes), |bytes| Some(bytes + bytes / 32));
    let needed = budgets.find(|&bytes| is_taken(bytes)).unwrap();
    let run = || assert_eq!(drain(stream(needed), inputs.clone(), |_| ()).unwrap(), ROWS);
    (needed, input_bytes + peak_bytes(run) as usize)
}

fn assert_within_twice_the_peak(windows: &[&str]) {
    // The meter's pool has the threads that the estimate must count.
    peak_bytes(|| ());
    let mut misses = Vec::new();
    for sql in windows {
        // Threads' tasks overlap by chance, so their peak has only an upper bound.
        let (needed, peak) = needed_and_peak(sql, true);
        assert!(peak <= needed, "{sql}: threads reserve {needed} bytes, and take {peak}");
        let (needed, peak) = needed_and_peak(sql, false);
        println!("{:.2} times the peak: {sql}", needed as f64 / peak as f64);
        if !(peak..=2 * peak).contains(&needed) {
            misses.push(format!("{sql}: it reserves {needed} bytes, and takes {peak}"));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn whole_partitions() {
    assert_within_twice_the_peak(&[
        "sum(x) OVER ()",
        "sum(x) OVER (PARTITION BY g)",
        "stddev(x) OVER (PARTITION BY many)",
        "count(*) OVER (PARTITION BY text)",
        "median(x) OVER ()",
        "median(x) OVER (PARTITION BY g)",
        "count(DISTINCT v) OVER ()",
        "count(DISTINCT few) OVER ()",
        "count(DISTINCT v) OVER (PARTITION BY g)",
        "count(DISTINCT text) OVER (PARTITION BY g)",
        "mode(few) OVER (PARTITION BY g)",
    ]);
}

#[test]
fn ranks_and_offsets() {
    assert_within_twice_the_peak(&[
        "row_number() OVER (ORDER BY t)",
        "rank() OVER (PARTITION BY g ORDER BY x)",
        "dense_rank() OVER (PARTITION BY many ORDER BY text)",
        "lag(x) OVER (PARTITION BY g ORDER BY t)",
        "lag(text) OVER (PARTITION BY many ORDER BY t)",
    ]);
}

#[test]
fn moving_frames() {
    assert_within_twice_the_peak(&[
        "sum(x) OVER (PARTITION BY g ORDER BY t)",
        "avg(x) OVER (PARTITION BY many ORDER BY t ROWS 10 PRECEDING)",
        "corr(x, v) OVER (ORDER BY t RANGE 1000000000 PRECEDING)",
        "max(text) OVER (ORDER BY t ROWS 100 PRECEDING)",
        "sum(x) OVER (ORDER BY t ROWS few PRECEDING)",
        "median(x) OVER (ORDER BY t ROWS 500 PRECEDING)",
        "median(x) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)",
        "median(x) OVER (ORDER BY t ROWS few PRECEDING)",
        "median(x) OVER (ORDER BY t ROWS many PRECEDING)",
        "sum(x) OVER (ORDER BY t ROWS many PRECEDING)",
        "median(x) OVER (ORDER BY t RANGE 1000000000000 PRECEDING)",
        "count(DISTINCT v) OVER (ORDER BY t ROWS 500 PRECEDING)",
        "count(DISTINCT v) OVER (ORDER BY t)",
        "mode(few) OVER (PARTITION BY g ORDER BY t)",
        "mode(few ORDER BY x) OVER (ORDER BY t)",
        "median(DISTINCT v) OVER (ORDER BY t)",
        "entropy(few) OVER (ORDER BY t)",
        "fill(x ORDER BY v) OVER ()",
        "time_weighted_avg(x) OVER (ORDER BY t RANGE 1000000000 PRECEDING)",
    ]);
}

/// Only the sorted keys tell how wide a RANGE frame is, so it is taken to hold all rows.
#[test]
fn a_narrow_range_is_reserved_for_as_a_wide_one_is() {
    peak_bytes(|| ());
    let median = |offset: u64| {
        needed_and_peak(&format!("median(x) OVER (ORDER BY t RANGE {offset} PRECEDING)"), true)
    };
    let (needed, peak) = median(1_000_000_000);
    assert!(peak <= needed, "it reserves {needed} bytes, and takes {peak}");
    assert_eq!(needed, median(1_000_000_000_000).0);
}

/// The least budget under which a join runs without spilling, and its true peak under it.
fn needed_and_peak_of_join(sql: &str, left_rows: usize, right_rows: usize) -> (usize, usize) {
    let options = testing::with_block_rows(Options::default(), BLOCK_ROWS);
    let table = |first: usize, rows: usize| {
        let slice = |start| batch(sql, first + start).slice(0, BATCH_ROWS.min(rows - start));
        Vec::from_iter((0..rows).step_by(BATCH_ROWS).map(slice))
    };
    let left = table(ROWS / 2, left_rows);
    let right = table(0, right_rows);
    let plan =
        Tables { left: left[0].clone(), right: right[0].clone() }.plan(sql, &options).unwrap();
    let run = |bytes| {
        let stream = plan.stream(right.clone().into_iter().map(Ok), JoinOrder::Any).unwrap();
        drain(stream.with_budget(Budget::new(bytes)), left.clone(), |_| ())
    };
    let whole = left.iter().chain(&right).filter(|batch| batch.num_rows() == BATCH_ROWS);
    let input_bytes: usize = whole.map(RecordBatch::get_array_memory_size).sum();
    let mut budgets = std::iter::successors(Some(input_bytes), |bytes| Some(bytes + bytes / 8));
    let needed = budgets.find(|&bytes| run(bytes).is_ok()).unwrap();
    // These inputs outlive the stream, but it may have dropped its right rows as they came.
    let held = if left_rows < BATCH_ROWS { 0 } else { input_bytes };
    (needed, held + peak_bytes(|| assert_eq!(run(needed).unwrap(), left_rows)) as usize)
}

#[test]
fn window_joins() {
    peak_bytes(|| ());
    let mut misses = Vec::new();
    for sql in [
        "sum(x) OVER (PARTITION BY text)",
        "median(x) OVER (PARTITION BY g)",
        "count(DISTINCT v) OVER (PARTITION BY g)",
        "lag(text) OVER (PARTITION BY many ORDER BY t)",
        "last_value(x) OVER (PARTITION BY g ORDER BY text)",
        "corr(x, v) OVER (ORDER BY t DESC RANGE 1000000000 PRECEDING)",
        "max(text) OVER (ORDER BY t ROWS 100 PRECEDING)",
        "sum(x) OVER (ORDER BY t ROWS few PRECEDING)",
        "median(x) OVER (ORDER BY t ROWS 50 PRECEDING)",
        "median(x) OVER (ORDER BY t ROWS few PRECEDING)",
        "count(DISTINCT v) OVER (ORDER BY t ROWS 50 PRECEDING)",
        "entropy(v) OVER (PARTITION BY g ORDER BY t)",
    ] {
        for (left_rows, right_rows) in [(100, ROWS), (ROWS, ROWS), (ROWS, 100)] {
            let (needed, peak) = needed_and_peak_of_join(sql, left_rows, right_rows);
            if peak > needed {
                misses.push(format!("{sql}, {left_rows} by {right_rows}: it reserves {needed} bytes, and takes {peak}"));
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}
