//! Benchmarks by function and frame shape, on the system allocator.
//!
//! `WINDROW_BENCH_ROWS` sets the size of the table, which is 5M rows otherwise.

mod baselines;
mod cases;
mod table;
mod unsorted;

use std::hint::black_box;
use std::time::Duration;

use arrow_array::RecordBatch;
use cases::{changes, expressions, moments, order};
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use table::Table;
use windrow::{Expr, InputOrder, Options, Plan};

const ENGINE_BATCH_ROWS: usize = 8192;

fn rows() -> usize {
    std::env::var("WINDROW_BENCH_ROWS").map_or(5_000_000, |rows| rows.parse().expect("a row count"))
}

/// How the rows reach the library.
#[derive(Clone, Copy)]
enum Feed {
    /// One batch that is promised to be sorted.
    Sorted,
    OneThread,
    Batches,
    /// One batch with no promise.
    AnyOrder,
}

/// Checks the windows and evaluates them, as a user's call would.
fn evaluate(batch: &RecordBatch, exprs: &[Expr], feed: Feed) {
    let mut options = Options::default();
    options.parallel = !matches!(feed, Feed::OneThread);
    let plan = Plan::from_exprs(batch.schema(), exprs, &options).unwrap();
    let step = match feed {
        Feed::AnyOrder => return drop(black_box(plan.evaluate(batch).unwrap())),
        Feed::Batches => ENGINE_BATCH_ROWS,
        Feed::Sorted | Feed::OneThread => batch.num_rows(),
    };
    let mut stream = plan.stream(InputOrder::sorted().unchecked()).unwrap();
    for first in (0..batch.num_rows()).step_by(step) {
        stream.push(batch.slice(first, step.min(batch.num_rows() - first))).unwrap();
        while black_box(stream.next_batch().unwrap()).is_some() {}
    }
    stream.finish().unwrap();
    while black_box(stream.next_batch().unwrap()).is_some() {}
}

/// `sql` holds one expression or several, with semicolons between them.
fn bench(c: &mut Criterion, (group, name): (&str, &str), table: &Table, sql: &str, feed: Feed) {
    c.benchmark_group(group).sampling_mode(SamplingMode::Flat).bench_function(name, |b| {
        let batch = table.with_columns_of(sql);
        let parse = |sql| windrow::sql::parse_expr(sql, batch.schema_ref()).unwrap();
        let exprs: Vec<_> = sql.split(';').map(parse).collect();
        b.iter(|| evaluate(&batch, &exprs, feed));
    });
}

fn functions(c: &mut Criterion) {
    let table = Table::sorted(rows());
    baselines::bench(c, &table);
    let functions = [cases::FUNCTIONS, changes::FUNCTIONS, moments::FUNCTIONS, order::FUNCTIONS];
    for (group, cases) in [("functions", &functions.concat()[..]), ("shapes", cases::SHAPES)] {
        for (name, sql) in cases {
            bench(c, (group, name), &table, sql, Feed::Sorted);
        }
    }
    for (group, feed) in [("one_thread", Feed::OneThread), ("batches", Feed::Batches)] {
        for (name, sql) in cases::FUNCTIONS {
            bench(c, (group, name), &table, sql, feed);
        }
    }
    let shuffled = Table::shuffled(rows());
    let ten = cases::ten_windows();
    for (name, sql) in cases::SHUFFLED.iter().chain([&("ten_windows", ten.as_str())]) {
        bench(c, ("shuffled", name), &shuffled, sql, Feed::AnyOrder);
    }
    bench(c, ("shuffled", "already_in_order"), &table, cases::SHUFFLED[0].1, Feed::AnyOrder);
    for (name, sql) in expressions::IN_ANY_ORDER {
        bench(c, ("expressions", name), &shuffled, sql, Feed::AnyOrder);
    }
    let small = Table::sorted(1024);
    for (name, sql) in &cases::FUNCTIONS[..6] {
        bench(c, ("1024_rows", name), &small, sql, Feed::AnyOrder);
    }
}

/// No family may cost rows times width.
fn widths(c: &mut Criterion) {
    let table = Table::sorted(1_000_000);
    for (name, sql) in
        [cases::FAMILIES, changes::FAMILIES, moments::FAMILIES, order::FAMILIES].concat()
    {
        for width in [10, 1_000, 100_000] {
            let sql = sql.replace("{width}", &width.to_string());
            bench(c, ("widths", &format!("{name}/{width}")), &table, &sql, Feed::Sorted);
        }
    }
}

fn unsorted(c: &mut Criterion) {
    unsorted::bench(c, rows());
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(1_001)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(300));
    targets = functions, widths, unsorted
}
criterion_main!(benches);
