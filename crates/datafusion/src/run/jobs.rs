//! Which of windrow's streams each kind of node starts.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::record_batch::{RecordBatch, RecordBatchOptions};
use datafusion::error::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::expressions::Column;
use windrow::InputOrder;

use super::driver::Job;
use super::node_stream::{NodeStream, Resources};
use crate::translate::CompiledWindows;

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

    fn start(&self, mut resources: Resources) -> Result<NodeStream> {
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
        let plan = self.compiled.plan_for(resources.parallel);
        // The plan has sorted the rows, or has the source's word for their order, as any node does.
        let stream = plan.and_then(|plan| plan.stream(input_order.unchecked()));
        let stream = stream.map_err(|error| resources.convert(error))?;
        let compiled = Arc::clone(&self.compiled);
        let to_output = Box::new(move |batch: &RecordBatch| compiled.to_output(batch));
        let stream =
            NodeStream::new(stream, &self.compiled, to_output, self.keeps_order, resources);
        Ok(stream.sorting_small_input(order))
    }
}

/// Drops rows that can't be among the first of their window partition. Ranks are computed by a later
/// node, from the rows that are left.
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

    fn start(&self, resources: Resources) -> Result<NodeStream> {
        let stream =
            self.compiled.plan_for(resources.parallel).and_then(|it| it.partial_top_n(self.n));
        let stream = stream.map_err(|error| resources.convert(error))?;
        let schema = Arc::clone(&self.schema);
        let without_computed_columns = Box::new(move |batch: &RecordBatch| {
            let columns = batch.columns()[..schema.fields().len()].to_vec();
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(Arc::clone(&schema), columns, &options)?)
        });
        Ok(NodeStream::new(stream, &self.compiled, without_computed_columns, true, resources))
    }
}
