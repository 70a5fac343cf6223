//! Sessions with and without windrow, and what a query did in them.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::{ExecutionPlan, collect, displayable};
use datafusion::physical_planner::DefaultPhysicalPlanner;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use windrow_datafusion::{WithWindrow, refusal};

use crate::agreement::difference;
use crate::sample::sample;

/// DataFusion's sliding variances drift, and its percentiles interpolate in steps of a millionth.
const INEXACT_FUNCTIONS: &[&str] = &["var_samp(", "var_pop(", "stddev", "percentile_cont("];

/// How far the floats of a query, or of one of its calls, may be from DataFusion's.
pub fn tolerance(sql: &str) -> f64 {
    if INEXACT_FUNCTIONS.iter().any(|name| sql.contains(name)) { 2e-4 } else { 1e-9 }
}

pub struct Sessions {
    pub ours: SessionContext,
    pub stock: SessionContext,
}

pub fn builder(partitions: usize, batch_rows: usize) -> SessionStateBuilder {
    let config =
        SessionConfig::new().with_target_partitions(partitions).with_batch_size(batch_rows);
    SessionStateBuilder::new().with_default_features().with_config(config)
}

/// A session whose table `data` is a [`sample`].
pub fn with_sample(builder: SessionStateBuilder, rows: usize, seed: u64) -> SessionContext {
    let session = SessionContext::new_with_state(builder.build());
    let batch = sample(rows, seed);
    let table = MemTable::try_new(batch.schema(), vec![vec![batch]]).unwrap();
    session.register_table("data", Arc::new(table)).unwrap();
    session
}

impl Sessions {
    pub fn new(partitions: usize, batch_rows: usize, seed: u64) -> Self {
        Self::with_rows(120, partitions, batch_rows, seed)
    }

    /// Each of two partitions has more rows than a node handles without its threads.
    pub fn large() -> Self {
        Self::with_rows(20_000, 2, 1024, 1)
    }

    pub fn with_rows(rows: usize, partitions: usize, batch_rows: usize, seed: u64) -> Self {
        Self {
            ours: with_sample(builder(partitions, batch_rows).with_windrow(), rows, seed),
            stock: with_sample(builder(partitions, batch_rows), rows, seed),
        }
    }

    pub async fn run_in_both(&self, statement: &str) {
        for session in [&self.ours, &self.stock] {
            Run::sql(session, statement).await.unwrap();
        }
    }

    /// Asserts that both sessions give the same rows in the same order, also if windrow's plan is
    /// optimized again, and returns the run with windrow.
    pub async fn agree(&self, sql: &str) -> Run {
        let ours = Run::sql(&self.ours, sql).await.unwrap();
        let stock = Run::sql(&self.stock, sql).await.unwrap();
        assert_eq!(difference(&ours.batches, &stock.batches, tolerance(sql)), None, "{sql}");
        let again = Run::optimized_again(self.ours.sql(sql).await.unwrap()).await.unwrap();
        let fault = difference(&again.batches, &stock.batches, tolerance(sql));
        assert_eq!(fault, None, "{sql}\n{}\nbecame\n{}", ours.text(), again.text());
        ours
    }
}

impl Default for Sessions {
    fn default() -> Self {
        Self::new(2, 16, 1)
    }
}

pub struct Run {
    pub plan: Arc<dyn ExecutionPlan>,
    pub batches: Vec<RecordBatch>,
}

impl Run {
    pub async fn sql(session: &SessionContext, sql: &str) -> Result<Self> {
        Self::frame(session.sql(sql).await?).await
    }

    pub async fn frame(frame: DataFrame) -> Result<Self> {
        let plan = frame.create_physical_plan().await?;
        let batches = collect(Arc::clone(&plan), Arc::new(frame.task_ctx())).await?;
        Ok(Self { plan, batches })
    }

    /// Applies DataFusion's physical rules to the finished plan, as Ballista does.
    pub async fn optimized_again(frame: DataFrame) -> Result<Self> {
        let plan = frame.create_physical_plan().await?;
        let (state, _) = frame.into_parts();
        let plan =
            DefaultPhysicalPlanner::default().optimize_physical_plan(plan, &state, |_, _| {})?;
        let batches = collect(Arc::clone(&plan), state.task_ctx()).await?;
        Ok(Self { plan, batches })
    }

    /// The names of the nodes, from the root down, but for projections.
    pub fn shape(&self) -> String {
        let names = self.nodes().into_iter().map(|node| node.name().trim_end_matches("Exec"));
        Vec::from_iter(names.filter(|&name| name != "Projection")).join(" ")
    }

    /// The sum of a metric over the nodes of this name.
    pub fn metric(&self, node_name: &str, metric: &str) -> usize {
        let nodes = self.nodes().into_iter().filter(|node| node.name() == node_name);
        let sets: Vec<_> = nodes.filter_map(|node| node.metrics()).collect();
        let values = sets.iter().flat_map(|set| set.iter()).map(|metric| metric.value());
        values.filter(|value| value.name() == metric).map(|value| value.as_usize()).sum()
    }

    pub fn nodes(&self) -> Vec<&dyn ExecutionPlan> {
        let mut nodes = vec![self.plan.as_ref()];
        for index in 0.. {
            let Some(&node) = nodes.get(index) else { break };
            nodes.extend(node.children().into_iter().map(AsRef::as_ref));
        }
        nodes
    }

    pub fn text(&self) -> String {
        displayable(self.plan.as_ref()).indent(false).to_string()
    }

    pub fn refusals(&self) -> Vec<&str> {
        self.nodes().into_iter().filter_map(refusal).collect()
    }

    /// Asserts that there were window nodes, and that windrow made the rows of every one.
    #[track_caller]
    pub fn assert_on_windrow(&self) -> &Self {
        let nodes = self.nodes();
        let is_stock = |node: &&dyn ExecutionPlan| node.name().ends_with("WindowAggExec");
        let ours = nodes.iter().filter(|node| node.name() == "WindrowExec");
        let rows = ours.map(|node| node.metrics().and_then(|metrics| metrics.output_rows()));
        assert!(!nodes.iter().any(is_stock) && rows.min().flatten() > Some(0), "{}", self.text());
        self
    }
}
