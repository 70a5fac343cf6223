//! Drops rows that can't be among the first of their window partition.
//!
//! Ranks are computed afterwards, from the rows that are left. They are right as long as every row
//! that qualifies is left, whatever else is. So this step may let rows go at any time, and needs
//! no disk: it does when the pool is full, and for good when too few rows are dropped.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::error::Result;
use windrow::{Plan, TopN};

use super::driver::Job;
use super::operator::{Operator, Resources};
use crate::translate::CompiledWindows;

/// After so many rows it decides whether to go on.
const TRIAL_ROWS: usize = 1 << 16;
/// It goes on if it drops at least one in so many of them. Later rows meet fuller partitions.
const TRIAL_ROWS_PER_DROPPED_ROW: usize = 16;

pub(crate) struct Pruning {
    /// One call to `row_number`, `rank` or `dense_rank`.
    pub compiled: Arc<CompiledWindows>,
    pub n: usize,
    pub schema: SchemaRef,
}

impl Job for Pruning {
    fn slides(&self) -> bool {
        false
    }

    fn joins_batches(&self) -> bool {
        false
    }

    fn start(&self, resources: Resources) -> Result<Box<dyn Operator>> {
        let plan = self.compiled.plan_for(resources.parallel);
        Ok(Box::new(Pruner {
            compiled: Arc::clone(&self.compiled),
            plan: plan.map_err(|error| resources.convert(error))?,
            n: self.n,
            schema: Arc::clone(&self.schema),
            stage: Stage::trial(),
            ready: VecDeque::new(),
            resources,
        }))
    }
}

enum Stage {
    Trial { batches: Vec<RecordBatch>, rows: usize, bytes: Box<RecordBatchMemoryCounter> },
    Pruning(Box<TopN>),
    PassingThrough,
}

impl Stage {
    fn trial() -> Self {
        Self::Trial { batches: Vec::new(), rows: 0, bytes: Box::default() }
    }
}

struct Pruner {
    compiled: Arc<CompiledWindows>,
    plan: Plan,
    n: usize,
    schema: SchemaRef,
    stage: Stage,
    ready: VecDeque<RecordBatch>,
    resources: Resources,
}

impl Pruner {
    fn top_of(&self, batches: &[RecordBatch]) -> Result<Box<TopN>> {
        let schema = Arc::clone(self.plan.input_schema());
        let top = TopN::new(schema, &self.plan.windows()[0], self.n, self.plan.options());
        let mut top = top.map_err(|error| self.resources.convert(error))?;
        for batch in batches {
            let batch = self.compiled.to_input(batch)?;
            top.push(batch).map_err(|error| self.resources.convert(error))?;
        }
        Ok(Box::new(top))
    }

    /// The rows that are kept, without their computed columns and their ranks.
    fn rows_of(&self, top: TopN) -> Result<Vec<RecordBatch>> {
        let batches = top.finish().map_err(|error| self.resources.convert(error))?;
        let as_input = |batch: RecordBatch| {
            let columns = batch.columns()[..self.schema.fields().len()].to_vec();
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?)
        };
        batches.into_iter().map(as_input).collect()
    }

    /// Prunes what it holds, and gives the rest.
    fn take_rows(&mut self) -> Result<Vec<RecordBatch>> {
        let kept = match std::mem::replace(&mut self.stage, Stage::PassingThrough) {
            // One batch costs the steps above no more than it would cost this one.
            Stage::Trial { batches, rows, .. } if rows <= self.resources.batch_rows => batches,
            Stage::Trial { batches, .. } => self.rows_of(*self.top_of(&batches)?)?,
            Stage::Pruning(top) => self.rows_of(*top)?,
            Stage::PassingThrough => Vec::new(),
        };
        self.resources.account.try_resize(0);
        Ok(kept)
    }
}

impl Operator for Pruner {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        match &mut self.stage {
            Stage::Trial { batches, rows, bytes } => {
                *rows += batch.num_rows();
                bytes.count_batch(&batch);
                batches.push(batch);
                let seen = *rows;
                let fits = self.resources.account.try_resize(bytes.memory_usage());
                if seen >= TRIAL_ROWS || !fits {
                    let kept = self.take_rows()?;
                    let dropped = seen - kept.iter().map(RecordBatch::num_rows).sum::<usize>();
                    if dropped * TRIAL_ROWS_PER_DROPPED_ROW >= seen {
                        self.stage = Stage::Pruning(self.top_of(&kept)?);
                    } else {
                        self.ready.extend(kept);
                    }
                }
            }
            Stage::Pruning(top) => {
                let batch = self.compiled.to_input(&batch)?;
                top.push(batch).map_err(|error| self.resources.convert(error))?;
                if !self.resources.account.try_resize(top.retained_bytes()) {
                    self.finish()?;
                    self.stage = Stage::trial();
                }
            }
            Stage::PassingThrough => self.ready.push_back(batch),
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        let kept = self.take_rows()?;
        self.ready.extend(kept);
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        Ok(self.ready.pop_front())
    }
}
