//! An input of a few rows, such as each iteration of a recursive query has.

use std::sync::Arc;

use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::error::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::sorts::sort::sort_batch;

use super::driver::Operator;
use super::node_stream::Resources;
use crate::translate::CompiledWindows;

/// Rows that wait to be sorted. SQL promises no order without ORDER BY, but a result that people read
/// then comes in the window's order, as it does from DataFusion's operator.
pub(super) struct SmallInput {
    order: LexOrdering,
    batches: Vec<RecordBatch>,
}

impl SmallInput {
    pub fn new(order: LexOrdering) -> Self {
        Self { order, batches: Vec::new() }
    }

    pub fn push(&mut self, batch: RecordBatch) {
        self.batches.push(batch);
    }

    pub fn take_sorted(&mut self) -> Result<Vec<RecordBatch>> {
        let batches = std::mem::take(&mut self.batches);
        let whole = match &batches[..] {
            [] => return Ok(batches),
            [only] => Ok(only.clone()),
            [first, ..] => concat_batches(first.schema_ref(), &batches),
        };
        match whole {
            Ok(whole) => Ok(vec![sort_batch(&whole, &self.order, None)?]),
            // Offsets or a dictionary's keys would overflow, and the order is only a courtesy.
            Err(_) => Ok(batches),
        }
    }
}

/// Evaluates them in one call, since a stream would cost more than its rows. It keeps to no budget, and
/// gives each result as one array.
pub(super) struct SmallEvaluator {
    input: SmallInput,
    compiled: Arc<CompiledWindows>,
    resources: Resources,
    /// The next one is last.
    output: Vec<RecordBatch>,
}

impl SmallEvaluator {
    pub fn new(input: SmallInput, compiled: &Arc<CompiledWindows>, resources: Resources) -> Self {
        Self { input, compiled: Arc::clone(compiled), resources, output: Vec::new() }
    }
}

impl Operator for SmallEvaluator {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.input.push(batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        let batches = self.input.take_sorted()?;
        let batches = batches.iter().map(|batch| self.compiled.to_input(batch));
        let batches = batches.collect::<Result<Vec<_>>>()?;
        let bytes = batches.iter().map(RecordBatch::get_array_memory_size).sum();
        let reserved = self.resources.account.resize_part(0, bytes);
        let results = self.compiled.plan.evaluate_batches(&batches);
        self.resources.account.resize_part(reserved, 0);
        let results = results.map_err(|error| self.resources.convert(error))?;
        for (batch, results) in batches.iter().zip(results).rev() {
            let columns = [batch.columns(), &results].concat();
            self.output.push(self.compiled.to_output(&columns, batch.num_rows())?);
        }
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        Ok(self.output.pop())
    }
}
