//! Runs DataFusion's own `window*.slt` files with windrow on, and counts the nodes it replaced.
//!
//! It lives in this crate because the runner for those files needs the older DataFusion.
//!
//! ```sh
//! cargo run --features slt --example slt -- DATAFUSION/datafusion/sqllogictest/test_files
//! ```
//!
//! That is a DataFusion 55 source tree with the `testing` submodule. The runner prints the four
//! records that don't match as written. One holds the rounding error of DataFusion's sliding variance,
//! and is accepted within one part in 10^12. Three expect "not implemented" from a sliding
//! `sum(DISTINCT)`.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use clap::Parser;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_sqllogictest::{
    DataFusion, df_value_validator, setup_scratch_dir, value_normalizer,
};
use indicatif::ProgressBar;
use sqllogictest::{QueryExpect, Record, Runner, TestErrorKind, strict_column_validator};
use windrow_datafusion::{WithWindrow, refusal};

const REPLACED: &str = "replaced";

/// Runs DataFusion's window tests with windrow on.
#[derive(Parser)]
struct Flags {
    /// The folder datafusion/sqllogictest/test_files of a DataFusion source tree.
    test_files: PathBuf,
}

/// Counts window nodes by their fate.
#[derive(Debug)]
struct CountingPlanner {
    planner: Arc<dyn QueryPlanner + Send + Sync>,
    fates: Arc<Mutex<BTreeMap<String, usize>>>,
}

#[async_trait]
impl QueryPlanner for CountingPlanner {
    async fn create_physical_plan(
        &self,
        logical: &LogicalPlan,
        session: &dyn Session,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        if let LogicalPlan::Explain(explain) = logical {
            // The physical plan of an EXPLAIN is only text. Count the nodes that it describes.
            self.create_physical_plan(&explain.plan, session).await.ok();
        }
        let plan = self.planner.create_physical_plan(logical, session).await?;
        plan.apply(|node| {
            let fate = match node.name() {
                "WindrowExec" => REPLACED,
                "WindowAggExec" | "BoundedWindowAggExec" => {
                    refusal(node.as_ref()).unwrap_or("never offered to windrow")
                }
                _ => return Ok(TreeNodeRecursion::Continue),
            };
            *self.fates.lock().unwrap().entry(fate.to_owned()).or_default() += 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(plan)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = Flags::parse().test_files.canonicalize()?;
    // The files name their data relative to this.
    std::env::set_current_dir(folder.join(".."))?;
    let fates = Arc::default();
    let mut failures = 0;
    println!("| File | Exact | Last digits differ | Now implemented | Failed | EXPLAIN |");
    println!("|---|--:|--:|--:|--:|--:|");
    for name in ["window", "window_limits", "window_topn", "window_topk_pushdown"] {
        let config = SessionConfig::new().with_target_partitions(4);
        let mut state =
            SessionStateBuilder::new().with_default_features().with_config(config).with_windrow();
        let planner = state.query_planner().take().ok_or("with_windrow set no planner")?;
        let counting = CountingPlanner { planner, fates: Arc::clone(&fates) };
        let state = state.with_query_planner(Arc::new(counting)).build();
        let file = PathBuf::from(name).with_extension("slt");
        failures += run_file(&folder, &file, SessionContext::new_with_state(state)).await?;
    }

    let fates = fates.lock().unwrap();
    println!("\n| Window nodes | Count |\n|---|--:|");
    fates.iter().for_each(|(fate, count)| println!("| {fate} | {count} |"));
    let replaced = fates.get(REPLACED).unwrap_or(&0);
    let all = fates.values().sum::<usize>();
    println!("\n{replaced} of {all} window nodes were replaced; {failures} records failed.");
    if failures > 0 || all == 0 || replaced * 10 < all * 9 {
        return Err("every record must pass, with at least 90% of the nodes replaced".into());
    }
    Ok(())
}

async fn run_file(
    folder: &Path,
    file: &Path,
    session: SessionContext,
) -> Result<usize, Box<dyn Error>> {
    setup_scratch_dir(file)?;
    let mut runner = Runner::new(|| async {
        Ok(DataFusion::new(session.clone(), file.to_owned(), ProgressBar::hidden()))
    });
    runner.with_column_validator(strict_column_validator);
    runner.with_normalizer(value_normalizer);
    runner.with_validator(df_value_validator);
    let [mut exact, mut close, mut implemented, mut failed, mut explains] = [0; 5];
    for record in sqllogictest::parse_file(folder.join(file))? {
        let is_explain = match &record {
            Record::Query { sql, .. } | Record::Statement { sql, .. } => {
                Some(sql.trim_start().to_lowercase().starts_with("explain"))
            }
            _ => None,
        };
        let expects_gap = matches!(&record, Record::Query { expected: QueryExpect::Error(error), .. }
            if error.to_string().contains("This feature is not implemented"));
        match (runner.run_async(record).await, is_explain) {
            (_, Some(true)) => explains += 1,
            (Ok(_), Some(false)) => exact += 1,
            (Ok(_), None) => {}
            (Err(error), _) => {
                eprintln!("{error}");
                match error.kind() {
                    TestErrorKind::Ok { .. } if expects_gap => implemented += 1,
                    TestErrorKind::QueryResultMismatch { expected, actual, .. }
                        if differ_in_last_digits(&expected, &actual) =>
                    {
                        close += 1;
                    }
                    _ => failed += 1,
                }
            }
        }
    }
    println!("| {} | {exact} | {close} | {implemented} | {failed} | {explains} |", file.display());
    Ok(failed)
}

/// The files record DataFusion's float results to the last digit, rounding errors included.
fn differ_in_last_digits(expected: &str, actual: &str) -> bool {
    let [expected, actual] = [expected, actual].map(|rows| Vec::from_iter(rows.split_whitespace()));
    let is_close = |a: &str, b: &str| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(x), Ok(y)) => a.contains('.') && (x - y).abs() <= 1e-12 * x.abs(),
        _ => false,
    };
    expected.len() == actual.len()
        && expected.iter().zip(&actual).all(|(a, b)| a == b || is_close(a, b))
}
