//! Feeds a live state 100M rows whose keys come and go, and prints the process's memory as it goes.
//!
//! `cargo bench --features sql --bench live_memory -- [ROWS]`. It fails unless that memory stays flat.

use std::sync::Arc;
use std::time::Instant;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use rand::prelude::*;
use windrow::sql::parse_expr;
use windrow::{Options, Plan};

const BATCH_ROWS: i64 = 50_000;
/// A session begins every so many rows, and so has that many on average.
const ROWS_PER_SESSION: i64 = 10;
const OPEN_SESSIONS: i64 = 20_000;
const REPORTS: i64 = 10;

/// One that folds in place, one that keeps rows, and one whose rows wait.
const WINDOWS: [&str; 3] = [
    "sum(x) OVER (PARTITION BY k ORDER BY t RANGE BETWEEN 100000 PRECEDING AND CURRENT ROW ONLY)",
    "median(x) OVER (PARTITION BY k ORDER BY t RANGE BETWEEN 100000 PRECEDING AND CURRENT ROW ONLY)",
    "count(*) OVER (PARTITION BY k ORDER BY t RANGE BETWEEN CURRENT ROW AND 20000 FOLLOWING)",
];

fn batch(first_row: i64, rng: &mut StdRng) -> RecordBatch {
    let times = first_row..first_row + BATCH_ROWS;
    let session =
        |time| format!("session {}", time / ROWS_PER_SESSION + rng.random_range(0..OPEN_SESSIONS));
    let keys = StringArray::from_iter_values(times.clone().map(session));
    let columns: [(&str, ArrayRef); 3] = [
        ("k", Arc::new(keys)),
        ("t", Arc::new(Int64Array::from_iter_values(times.clone()))),
        ("x", Arc::new(Float64Array::from_iter_values(times.map(|_| rng.random())))),
    ];
    RecordBatch::try_from_iter(columns).expect("columns of one length")
}

/// The most that the process has had resident so far, as Linux counts it.
fn peak_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    line.and_then(|it| it.trim().parse::<f64>().ok()).expect("a number of kB") / 1000.0
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rows: i64 = std::env::args().find_map(|arg| arg.parse().ok()).unwrap_or(100_000_000);
    let rng = &mut StdRng::seed_from_u64(1);
    let schema = batch(0, rng).schema();
    let exprs =
        WINDOWS.map(|text| parse_expr(text, &schema)).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut live = Plan::from_exprs(schema, &exprs, &Options::default())?.live()?;

    println!("| rows | keys held | state, MB | peak of the process, MB | seconds |");
    let start = Instant::now();
    let mut peaks = Vec::new();
    let mut done = 0;
    let mut output_rows = 0;
    for report in 1..=REPORTS {
        while done < rows * report / REPORTS {
            output_rows += live.update(&batch(done, rng))?.num_rows();
            done += BATCH_ROWS;
            output_rows += live.advance(&(Arc::new(Int64Array::from(vec![done])) as _))?.num_rows();
        }
        let keys = live.keys()?.num_rows();
        let state = live.retained_bytes() as f64 / 1e6;
        let peak = peak_megabytes();
        println!(
            "| {done} | {keys} | {state:.0} | {peak:.0} | {:.0} |",
            start.elapsed().as_secs_f64()
        );
        peaks.push(peak);
    }
    assert_eq!(output_rows + live.finish()?.num_rows(), done as usize);
    assert!(peaks[peaks.len() - 1] <= 1.25 * peaks[0], "memory grows with the rows");
    Ok(())
}
