//! Runs the two streams of a node that keeps only its [`FirstRows`].

use std::sync::Arc;

use datafusion::arrow::record_batch::RecordBatch;
use datafusion::error::Result;
use windrow::InputOrder;

use super::driver::{Job, Operator};
use super::node_stream::{NodeStream, Resources};
use crate::translate::{FirstRows, plan_for};

pub(crate) struct FirstRowsJob(pub Arc<FirstRows>);

impl Job for FirstRowsJob {
    fn slides(&self) -> bool {
        false
    }

    fn joins_batches(&self) -> bool {
        true
    }

    fn start(&self, resources: Resources) -> Result<Box<dyn Operator>> {
        let stream = |plan| plan_for(plan, resources.parallel)?.stream(InputOrder::any());
        let ranks =
            stream(&self.0.ranks).and_then(|it| it.with_qualify(0, 1..=self.0.count as u64));
        let totals = stream(&self.0.totals).map(|it| it.with_limit(1));
        Ok(Box::new(Streams {
            first_rows: Arc::clone(&self.0),
            ranks: NodeStream::new(ranks, true, resources.clone())?,
            totals: NodeStream::new(totals, true, resources)?,
            results: None,
        }))
    }
}

struct Streams {
    first_rows: Arc<FirstRows>,
    ranks: NodeStream,
    totals: NodeStream,
    /// The one row of `totals`, once the input has ended and if it had rows.
    results: Option<RecordBatch>,
}

impl Operator for Streams {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let [whole, narrow] = self.first_rows.to_inputs(&batch)?;
        self.ranks.push(whole)?;
        self.totals.push(narrow)
    }

    fn finish(&mut self) -> Result<()> {
        self.ranks.finish()?;
        self.totals.finish()?;
        self.results = self.totals.next_batch()?;
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(results) = &self.results else { return Ok(None) };
        self.ranks.next_batch()?.map(|it| self.first_rows.to_output(&it, results)).transpose()
    }
}
