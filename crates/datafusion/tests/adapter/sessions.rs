//! Sessions with and without windrow, and what a query did in them.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::{ExecutionPlan, collect, displayable};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use windrow_datafusion::{WithWindrow, refusal};

use crate::agreement::difference;
use crate::sample::sample;

/// DataFusion's sliding variance drifts, and its percentiles interpolate in steps of a millionth.
pub const TOLERANCE: f64 = 2e-4;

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
    let (session, batch) = (SessionContext::new_with_state(builder.build()), sample(rows, seed));
    let table = MemTable::try_new(batch.schema(), vec![vec![batch]]).unwrap();
    session.register_table("data", Arc::new(table)).unwrap();
    session
}

impl Sessions {
    pub fn new(partitions: usize, batch_rows: usize, seed: u64) -> Self {
        Self {
            ours: with_sample(builder(partitions, batch_rows).with_windrow(), 120, seed),
            stock: with_sample(builder(partitions, batch_rows), 120, seed),
        }
    }

    /// Asserts that both sessions give the same rows, and returns the run with windrow.
    pub async fn agree(&self, sql: &str) -> Run {
        let ours = Run::sql(&self.ours, sql).await.unwrap();
        let stock = Run::sql(&self.stock, sql).await.unwrap();
        assert_eq!(difference(&ours.batches, &stock.batches, TOLERANCE), None, "{sql}");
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
