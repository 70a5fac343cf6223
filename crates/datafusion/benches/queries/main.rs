//! Times whole queries in the same DataFusion with and without windrow, and checks that they agree.
//!
//! ```sh
//! cargo bench -p windrow-datafusion --bench queries -- [ROWS [PART_OF_A_NAME]]
//! ```
//!
//! Each side is timed with one target partition and with one a core, and the speed-up compares the
//! better time of each.

#[path = "../../tests/adapter/agreement.rs"]
mod agreement;
mod workloads;

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{concat_batches, sort_to_indices, take_record_batch};
use datafusion::datasource::MemTable;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::{SessionConfig, SessionContext, col};
use windrow_datafusion::WithWindrow;
use workloads::{Workload, workloads};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const DEFAULT_ROWS: usize = 2_000_000;
/// A query is repeated up to `MAX_RUNS` times, until it has taken this long in all.
const ENOUGH_SECONDS: f64 = 0.5;
const MAX_RUNS: usize = 5;

/// Seconds with one partition, and with one a core.
struct Times {
    stock: [f64; 2],
    ours: [f64; 2],
}

impl Times {
    /// With each side's better setting, then with each setting.
    fn speed_ups(&self) -> [f64; 3] {
        let Self { stock, ours } = self;
        [stock[0].min(stock[1]) / ours[0].min(ours[1]), stock[0] / ours[0], stock[1] / ours[1]]
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut args = std::env::args().skip(1).filter(|arg| arg != "--bench");
    let rows = args.next().map(|rows| rows.parse::<std::num::NonZeroUsize>()).transpose()?;
    let rows = rows.map_or(DEFAULT_ROWS, usize::from);
    let only = args.next().unwrap_or_default();
    let cores = std::thread::available_parallelism()?.get();
    let mut chosen = workloads();
    chosen.retain(|workload| workload.name.contains(&only));
    if chosen.is_empty() {
        return Err(format!("no query has `{only}` in its name").into());
    }

    let version = datafusion::DATAFUSION_VERSION;
    println!("DataFusion {version}, {rows} rows. Milliseconds with 1 and {cores} partitions.\n");
    println!("| Query | Stock, 1 | Stock, {cores} | windrow, 1 | windrow, {cores} | Speed-up |");
    println!("|---|--:|--:|--:|--:|--:|");
    let mut results = Vec::new();
    for group in chosen.chunk_by(|a, b| a.table == b.table) {
        let batches = group[0].table.generate(rows);
        for workload in group {
            let times = compare(workload, &batches, [1, cores]).await?;
            let cells = [times.stock, times.ours].concat().into_iter();
            let cells: Vec<_> = cells.map(|seconds| format!("{:.1}", seconds * 1e3)).collect();
            println!("| {} | {} | {:.1} |", workload.name, cells.join(" | "), times.speed_ups()[0]);
            results.push((workload, times.speed_ups()));
        }
    }
    summarize(&results, cores);
    Ok(())
}

fn summarize(results: &[(&Workload, [f64; 3])], cores: usize) {
    println!("\n| Input | Partitions | Geometric mean | Worst |\n|---|---|--:|---|");
    for (input, is_sorted) in [("Declared sorted", true), ("Unsorted", false)] {
        let results: Vec<_> = results.iter().filter(|r| r.0.table.is_sorted == is_sorted).collect();
        for (index, setting) in ["each side's better", "1", &cores.to_string()].iter().enumerate() {
            let ratios = results.iter().map(|(workload, ratios)| (ratios[index], workload.name));
            let Some((worst, name)) = ratios.clone().min_by(|a, b| a.0.total_cmp(&b.0)) else {
                continue;
            };
            let mean = ratios.map(|(ratio, _)| ratio.ln()).sum::<f64>() / results.len() as f64;
            println!("| {input} | {setting} | {:.1} | {worst:.2} ({name}) |", mean.exp());
        }
    }
}

async fn compare(
    workload: &Workload,
    table: &[RecordBatch],
    settings: [usize; 2],
) -> Result<Times> {
    let mut times = Times { stock: [0.0; 2], ours: [0.0; 2] };
    for (index, partitions) in settings.into_iter().enumerate() {
        let (stock, ours);
        (times.stock[index], stock) = time(workload, table, partitions, false).await?;
        (times.ours[index], ours) = time(workload, table, partitions, true).await?;
        if let Some(fault) = agreement::difference(&[ours], &[stock], 1e-6) {
            return Err(format!("{}: {fault}", workload.name).into());
        }
    }
    Ok(times)
}

/// The least seconds from SQL text to collected batches, and the result in order of `t`.
async fn time(
    workload: &Workload,
    batches: &[RecordBatch],
    partitions: usize,
    on_windrow: bool,
) -> Result<(f64, RecordBatch)> {
    let config = SessionConfig::new().with_target_partitions(partitions);
    let state = SessionStateBuilder::new().with_default_features().with_config(config);
    let state = if on_windrow { state.with_windrow() } else { state };
    let session = SessionContext::new_with_state(state.build());
    let mut table = MemTable::try_new(batches[0].schema(), vec![batches.to_vec()])?;
    if workload.table.is_sorted {
        let order = workload.keys().map(|key| col(key).sort(true, false)).collect();
        table = table.with_sort_order(vec![order]);
    }
    session.register_table("data", Arc::new(table))?;

    let mut runs = Vec::new();
    loop {
        let start = Instant::now();
        let plan = session.sql(&workload.sql()).await?.create_physical_plan().await?;
        let result = collect(Arc::clone(&plan), session.task_ctx()).await?;
        runs.push(start.elapsed().as_secs_f64());

        let text = displayable(plan.as_ref()).indent(false).to_string();
        if text.contains("WindrowExec") != on_windrow {
            return Err(format!("{} ran on the wrong operator:\n{text}", workload.name).into());
        }
        if runs.len() == MAX_RUNS || runs.iter().sum::<f64>() > ENOUGH_SECONDS {
            let result = concat_batches(&plan.schema(), &result)?;
            let order = sort_to_indices(result.column(0), None, None)?;
            let least = runs.into_iter().fold(f64::INFINITY, f64::min);
            return Ok((least, take_record_batch(&result, &order)?));
        }
    }
}
