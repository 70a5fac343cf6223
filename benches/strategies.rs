//! What each strategy gains where it is chosen, against the best other that can run there.
//!
//! A strategy that gains under 10% isn't worth its code.

#[allow(dead_code)]
#[path = "windows/table.rs"]
mod table;

use std::hint::black_box;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use table::Table;
use windrow::{InputOrder, Options, Plan, testing};

const ROWS: usize = 2_000_000;
const WHOLE: usize = ROWS;

/// A strategy, the rows in a batch, and a window for which it is chosen.
#[rustfmt::skip]
const CASES: &[(&str, usize, &str)] = &[
    ("fused", WHOLE, "avg(x) OVER (ORDER BY t ROWS 19 PRECEDING)"),
    ("anchored stripes", WHOLE, "stddev(x) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("prefix sums", WHOLE, "sum(i) OVER (PARTITION BY tiny ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("adjacent frames", WHOLE, "sum(x) OVER (PARTITION BY tiny)"),
    ("stripes", WHOLE, "max(i) OVER (ORDER BY t ROWS 9 PRECEDING)"),
    ("moving end", WHOLE, "sum(x) OVER (ORDER BY t RANGE 1000 PRECEDING)"),
    ("shifts", WHOLE, "sum(x) OVER (PARTITION BY tiny ORDER BY t ROWS 2 PRECEDING)"),
    ("sparse table", WHOLE, "max(x) OVER (ORDER BY t RANGE BETWEEN 100 PRECEDING AND 100 FOLLOWING)"),
    ("many pivots", WHOLE, "sum(x) OVER (ORDER BY t RANGE 30 PRECEDING)"),
    ("around a core", WHOLE, "kurtosis(x) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("wide core", WHOLE, "sum(x) OVER (ORDER BY t ROWS 9999 PRECEDING)"),
    ("segment tree", 2048, "max(x) OVER (ORDER BY t ROWS below_200000 PRECEDING)"),
    ("disjoint table", WHOLE, "max(x) OVER (ORDER BY t ROWS below_1000 PRECEDING)"),
    ("narrow lanes", WHOLE, "median(x) OVER (ORDER BY t ROWS 20 PRECEDING)"),
    ("lasting state", 8192, "median(x) OVER (ORDER BY t ROWS 99999 PRECEDING)"),
    ("sliding state", WHOLE, "median(x) OVER (ORDER BY t ROWS 1000 PRECEDING)"),
    ("offline", WHOLE, "median(x) OVER (ORDER BY t ROWS below_1000 PRECEDING)"),
];

fn plan(batch: &RecordBatch, sql: &str, forced: Option<&str>) -> Plan {
    let window = windrow::sql::parse_window(sql, batch.schema_ref()).unwrap().alias("w");
    let options = match forced {
        Some(name) => testing::with_strategy(Options::default(), name),
        None => Options::default(),
    };
    Plan::new(batch.schema(), &[window], &options).unwrap()
}

/// The least time of as many runs as fit in a third of a second.
fn time(plan: &Plan, batch: &RecordBatch, batch_rows: usize) -> Duration {
    let began = Instant::now();
    let mut least = Duration::MAX;
    while began.elapsed() < Duration::from_millis(300) {
        let start = Instant::now();
        let mut stream = plan.stream(InputOrder::sorted().unchecked()).unwrap();
        for first in (0..ROWS).step_by(batch_rows) {
            stream.push(batch.slice(first, batch_rows.min(ROWS - first))).unwrap();
            while black_box(stream.next_batch().unwrap()).is_some() {}
        }
        stream.finish().unwrap();
        least = least.min(start.elapsed());
    }
    least
}

fn main() {
    let table = Table::sorted(ROWS);
    println!("| Strategy | Time | Best other | Its time | Gain |\n|---|--:|---|--:|--:|");
    for &(strategy, batch_rows, sql) in CASES {
        let batch = table.with_columns_of(sql);
        let own = time(&plan(&batch, sql, None), &batch, batch_rows);
        let sample = batch.slice(0, 100_000);
        let replaces_it = |other: &&str| {
            let used = plan(&batch, sql, Some(other)).explain(&sample).unwrap();
            *other != strategy && used.contains(other) && !used.contains(strategy)
        };
        let time_of = |other| (time(&plan(&batch, sql, Some(other)), &batch, batch_rows), other);
        match testing::strategies().filter(replaces_it).map(time_of).min() {
            Some((time, other)) => {
                let gain = time.as_secs_f64() / own.as_secs_f64();
                println!("| {strategy} | {own:.1?} | {other} | {time:.1?} | {gain:.2} |");
            }
            None => println!("| {strategy} | {own:.1?} | None can run | | |"),
        }
    }
}
