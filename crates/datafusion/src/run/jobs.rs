//! Which of windrow's streams each kind of node starts.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion::error::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::expressions::Column;
use windrow::InputOrder;

use super::driver::{Job, Operator};
use super::node_stream::{NodeStream, Resources};
use super::small_input::{SmallEvaluator, SmallInput};
use crate::translate::{CompiledWindows, plan_for};

/// What is known of the order in which rows arrive.
#[derive(Clone, Debug)]
pub(crate) enum Arrival {
    Sorted,
    /// Each partition's rows are in order, and the order says what else holds.
    Interleaved(InputOrder),
    /// Rows that are equal in these partition keys come together.
    Grouped(Vec<Column>),
    Unsorted,
}

impl fmt::Display for Arrival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sorted => write!(f, "sorted, streamed"),
            Self::Interleaved(_) => write!(f, "interleaved, a state for each key"),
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
        self.has_bounded_frames && matches!(self.arrival, Arrival::Sorted | Arrival::Interleaved(_))
    }

    fn joins_batches(&self) -> bool {
        true
    }

    fn start(&self, mut resources: Resources) -> Result<Box<dyn Operator>> {
        let (input_order, order) = match &self.arrival {
            Arrival::Sorted => (InputOrder::sorted(), None),
            Arrival::Interleaved(order) => {
                resources.advice = " (a state for each key can't spill; a table's rows can, after \
                                    `SET windrow.stream_sorted = false`)";
                (order.clone(), None)
            }
            Arrival::Grouped(keys) => {
                let keys = keys.iter().map(|key| windrow::Column::at(key.index()));
                (InputOrder::grouped_by(keys), self.order.clone())
            }
            Arrival::Unsorted => (InputOrder::any(), self.order.clone()),
        };
        let small = order.filter(|_| resources.is_small).map(SmallInput::new);
        let has_fixed_size =
            self.compiled.plan.fields().iter().all(|it| it.data_type().is_primitive());
        let small = match small {
            Some(input) if has_fixed_size && resources.account.is_unlimited() => {
                return Ok(Box::new(SmallEvaluator::new(input, &self.compiled, resources)));
            }
            small => small,
        };
        let plan = plan_for(&self.compiled.plan, resources.parallel);
        // The plan has sorted the rows, or has the source's word for their order, as any node does.
        let stream = plan.and_then(|plan| plan.stream(input_order.unchecked()));
        Ok(Box::new(Evaluator {
            small,
            stream: NodeStream::new(stream, self.keeps_order, resources)?,
            compiled: Arc::clone(&self.compiled),
        }))
    }
}

struct Evaluator {
    stream: NodeStream,
    compiled: Arc<CompiledWindows>,
    small: Option<SmallInput>,
}

impl Operator for Evaluator {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if let Some(small) = &mut self.small {
            small.push(batch);
            return Ok(());
        }
        self.stream.push(self.compiled.to_input(&batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(mut small) = self.small.take() {
            small.take_sorted()?.into_iter().try_for_each(|batch| self.push(batch))?;
        }
        self.stream.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.stream.next_batch()?;
        batch.map(|it| self.compiled.to_output(it.columns(), it.num_rows())).transpose()
    }
}

/// Drops rows that can't be among the first of their window partition. Ranks are computed by a later
/// node, from the rows that are left.
#[derive(Clone)]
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
        let plan = plan_for(&self.compiled.plan, resources.parallel);
        let stream =
            NodeStream::new(plan.and_then(|it| it.partial_top_n(self.n)), true, resources)?;
        Ok(Box::new(Pruner { stream, job: self.clone() }))
    }
}

struct Pruner {
    stream: NodeStream,
    job: Pruning,
}

impl Operator for Pruner {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.stream.push(self.job.compiled.to_input(&batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        self.stream.finish()
    }

    /// Drops the computed columns.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.stream.next_batch()? else { return Ok(None) };
        let schema = Arc::clone(&self.job.schema);
        let columns = batch.columns()[..schema.fields().len()].to_vec();
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(Some(RecordBatch::try_new_with_options(schema, columns, &options)?))
    }
}
