//! Evaluates a node's windows on windrow's stream.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::error::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::sorts::sort::sort_batch;
use windrow::{Budget, InputOrder, Stream};

use super::driver::Job;
use super::operator::{Operator, Resources};
use crate::translate::CompiledWindows;

/// What is known of the order in which rows arrive.
#[derive(Clone, Debug)]
pub(crate) enum Arrival {
    Sorted,
    /// Rows that are equal in these partition keys come together.
    Grouped(Vec<Column>),
    Unsorted,
}

impl fmt::Display for Arrival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sorted => write!(f, "sorted, streamed"),
            Self::Grouped(keys) => {
                let keys: Vec<_> = keys.iter().map(Column::name).collect();
                write!(f, "grouped by {}, each group sorted here", keys.join(" and "))
            }
            Self::Unsorted => write!(f, "unsorted, grouped and sorted here"),
        }
    }
}

pub(crate) struct Evaluation {
    pub compiled: Arc<CompiledWindows>,
    pub arrival: Arrival,
    /// The sort that DataFusion's own operator would have below it.
    pub order: Option<LexOrdering>,
    pub has_bounded_frames: bool,
    pub keeps_order: bool,
}

impl Job for Evaluation {
    fn slides(&self) -> bool {
        self.has_bounded_frames && matches!(self.arrival, Arrival::Sorted)
    }

    fn joins_batches(&self) -> bool {
        true
    }

    fn start(&self, resources: Resources) -> Result<Box<dyn Operator>> {
        let (input_order, order) = match &self.arrival {
            Arrival::Sorted => (InputOrder::sorted(), None),
            Arrival::Grouped(keys) => {
                let keys = keys.iter().map(|key| windrow::Column::at(key.index()));
                (InputOrder::grouped_by(keys), self.order.clone())
            }
            Arrival::Unsorted => (InputOrder::any(), self.order.clone()),
        };
        let plan = self.compiled.plan_for(resources.parallel);
        // The plan has sorted the rows, or has the source's word for their order, as any node does.
        let stream = plan.and_then(|plan| plan.stream(input_order.unchecked()));
        let mut stream = stream.map_err(|error| resources.convert(error))?;
        if !resources.account.is_unlimited() {
            stream = stream.with_budget(self.budget(&resources));
        }
        Ok(Box::new(Evaluator {
            compiled: Arc::clone(&self.compiled),
            stream,
            small: order.filter(|_| resources.is_small).map(|order| (order, Vec::new())),
            unspilled_rows: 0,
            spill_files: 0,
            resources,
        }))
    }
}

impl Evaluation {
    fn budget(&self, resources: &Resources) -> Budget {
        let budget = Budget::from_pool(Arc::clone(&resources.account) as _);
        let budget = if self.keeps_order { budget } else { budget.with_any_output_order() };
        match &resources.disk {
            Some(disk) => budget.with_spill_store(Arc::clone(disk) as _),
            None => budget,
        }
    }
}

struct Evaluator {
    compiled: Arc<CompiledWindows>,
    stream: Stream,
    /// A small input waits here to be sorted. SQL promises no order without ORDER BY, but a result
    /// that people read then comes in the window's order, as it does from DataFusion's operator.
    small: Option<(LexOrdering, Vec<RecordBatch>)>,
    /// The rows in the stream that aren't counted as spilled.
    unspilled_rows: usize,
    /// The files that it had made when rows were last given out.
    spill_files: usize,
    resources: Resources,
}

impl Evaluator {
    fn call<R>(&mut self, step: impl FnOnce(&mut Stream) -> windrow::Result<R>) -> Result<R> {
        let outcome = step(&mut self.stream).map_err(|error| self.resources.convert(error))?;
        // With a limit, the stream does the reserving.
        if self.resources.account.is_unlimited() {
            self.resources.account.try_resize(self.stream.retained_bytes());
        }
        // A group spills whole, so all rows that wait are on disk if a file was made for them.
        if let Some(disk) = &self.resources.disk
            && disk.metrics.spill_file_count.value() > self.spill_files
        {
            disk.metrics.spilled_rows.add(std::mem::take(&mut self.unspilled_rows));
        }
        Ok(outcome)
    }
}

impl Operator for Evaluator {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if let Some((_, batches)) = &mut self.small {
            batches.push(batch);
            return Ok(());
        }
        self.unspilled_rows += batch.num_rows();
        let batch = self.compiled.to_input(&batch)?;
        self.call(|stream| stream.push(batch))
    }

    fn finish(&mut self) -> Result<()> {
        if let Some((order, batches)) = self.small.take()
            && let Some(first) = batches.first()
        {
            match concat_batches(first.schema_ref(), &batches) {
                Ok(whole) => self.push(sort_batch(&whole, &order, None)?)?,
                // Offsets or a dictionary's keys would overflow, and the order is only a courtesy.
                Err(_) => batches.into_iter().try_for_each(|batch| self.push(batch))?,
            }
        }
        self.call(Stream::finish)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.call(Stream::next_batch)? else { return Ok(None) };
        self.unspilled_rows = self.unspilled_rows.saturating_sub(batch.num_rows());
        if let Some(disk) = &self.resources.disk {
            self.spill_files = disk.metrics.spill_file_count.value();
        }
        self.compiled.to_output(&batch).map(Some)
    }
}
