//! Seeded expressions and nested windows against the oracle.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use arrow_select::concat::concat;
use rayon::ThreadPoolBuilder;
use windrow::sql::parse_expr;
use windrow::{Op, Options, Plan, testing};
use windrow_oracle::arbitrary::{self, Unstructured};
use windrow_oracle::{ExpressionCase, check, for_arbitrary, for_seeds};

/// With one seed, a test can't expect to reach everything.
fn runs_all_seeds() -> bool {
    std::env::var_os("WINDROW_SEED").is_none()
}

#[test]
fn every_operator_gives_the_oracles_values() {
    let operators = RefCell::new(HashSet::new());
    for_arbitrary(400, |case: &ExpressionCase| {
        check::expression_values(case);
        operators.borrow_mut().extend(case.operators());
    });
    let missing = Vec::from_iter(Op::all().filter(|op| !operators.borrow().contains(op)));
    assert!(missing.is_empty() || !runs_all_seeds(), "no case has {missing:?}");
}

#[test]
fn arithmetic_and_comparisons_are_exact_at_the_edges_of_types() {
    for_seeds(200, ExpressionCase::at_the_edges, check::expression_values);
}

/// Requires a share of the cases to nest, to stream in each order and to spill.
fn in_every_flow(generate: fn(&mut Unstructured) -> arbitrary::Result<ExpressionCase>) {
    const CASES: u64 = 50;
    let names = ["nested windows", "grouped input", "sorted input", "spill"];
    let counts = names.map(|_| Cell::new(0));
    for_seeds(CASES, generate, |case| {
        let reached = check::expressions(case);
        let flags = [case.window_depth() > 1, reached.grouped, reached.sorted, reached.spilled];
        for (count, flag) in counts.iter().zip(flags) {
            count.set(count.get() + u64::from(flag));
        }
    });
    for (name, count) in names.iter().zip(&counts) {
        assert!(count.get() >= CASES / 10 || !runs_all_seeds(), "{} cases had {name}", count.get());
    }
}

#[test]
fn plans_are_right_in_batches_in_streams_and_under_budgets() {
    in_every_flow(ExpressionCase::for_plan);
}

#[test]
fn statements_keep_the_oracles_rows() {
    in_every_flow(ExpressionCase::for_sql);
}

#[test]
fn operands_of_any_type_never_panic() {
    for_arbitrary(100, check::expression_misuse);
}

#[test]
fn values_come_back_from_their_text() {
    for_arbitrary(100, check::text_round_trip);
}

const LONG_ROWS: i64 = 40_000;
const PARTITIONS: i64 = 7;

/// Null in whole stretches, so that some tasks have no null and some begin with one.
fn long_value(row: i64) -> Option<i64> {
    (row / 3000 % 3 != 1 || row % 5 != 0).then_some(row * 7919 % 1001 - 500)
}

fn long_batch() -> RecordBatch {
    let rows = || 0..LONG_ROWS;
    let columns: [(&str, ArrayRef); 3] = [
        ("t", Arc::new(Int64Array::from_iter_values(rows()))),
        ("n", Arc::new(Int64Array::from_iter(rows().map(long_value)))),
        ("x", Arc::new(Float64Array::from_iter_values(rows().map(|row| (row % 997) as f64 / 7.0)))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// The running sum of the rises of `n` within each partition, by a plain loop.
fn total_rises() -> Int64Array {
    let mut totals = [0; PARTITIONS as usize];
    let total = |row: i64| {
        let before = long_value(row - PARTITIONS).filter(|_| row >= PARTITIONS);
        let rise = long_value(row).zip(before).map_or(0, |(now, before)| (now - before).max(0));
        let total = &mut totals[(row % PARTITIONS) as usize];
        *total += rise;
        *total
    };
    Int64Array::from_iter_values((0..LONG_ROWS).map(total))
}

#[test]
fn nested_windows_across_many_tasks_give_the_same_bits_on_any_threads() {
    let batch = long_batch();
    let texts = [
        "sum(CASE WHEN n > lag(n) OVER w THEN n - lag(n) OVER w ELSE 0 END) OVER w",
        "max(ln(x - avg(x * n) OVER (w ROWS 50 PRECEDING))) OVER (w ROWS 3 PRECEDING) / n",
        "rank() OVER (PARTITION BY n % 3 ORDER BY sum(x - lag(x) OVER w) OVER w DESC)",
        "CASE WHEN n <> 0 THEN CAST(t % n AS VARCHAR) END",
    ];
    let exprs = texts.map(|text| {
        let text = format!("{text} WINDOW w AS (PARTITION BY t % {PARTITIONS} ORDER BY t)");
        parse_expr(&text, batch.schema_ref()).unwrap()
    });
    let options = testing::with_block_rows(Options::default(), 64);
    assert!(batch.num_rows() > 8 * testing::task_rows(&options));
    let plan = Plan::from_exprs(batch.schema(), &exprs, &options).unwrap();
    let on_threads = |threads, batches: &[RecordBatch]| {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let results = pool.install(|| plan.evaluate_batches(batches)).unwrap();
        let joined = |result: usize| {
            concat(&Vec::from_iter(results.iter().map(|columns| columns[result].as_ref()))).unwrap()
        };
        Vec::from_iter((0..exprs.len()).map(joined))
    };

    let whole = std::slice::from_ref(&batch);
    let one_thread = on_threads(1, whole);
    assert!(one_thread[0].as_ref() == &total_rises(), "the total rises");
    // Arrow's equality compares the bits of floats.
    assert!(on_threads(3, whole) == one_thread, "three threads");
    let cut = [batch.slice(0, 4097), batch.slice(4097, 1), batch.slice(4098, 35_902)];
    assert!(on_threads(8, &cut) == one_thread, "eight threads and three batches");
}
