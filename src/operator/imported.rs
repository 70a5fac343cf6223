//! Keeps batches whose buffers have hidden sizes from escaping the budget.

use std::collections::VecDeque;

use arrow_array::RecordBatch;

use super::interface::{Metrics, Operator};
use crate::columns::deep_copy::BatchCopier;
use crate::columns::number::is_number;
use crate::plan::Plan;
use crate::spec::{CheckedWindow, Operand, Result};

/// A window that looks ahead still holds the end of one batch when the next comes.
const MAX_UNCOPIED_BATCHES: usize = 2;

/// Copies the batches that another operator is going to keep. Those that flow through aren't copied.
pub struct CopyKeptBatches {
    inner: Box<dyn Operator>,
    copier: BatchCopier,
    /// The columns that windows may keep after their rows have come out, which are always copied.
    lasting_columns: Vec<usize>,
    /// For each batch that it didn't copy and that hasn't come out, the rows up to its end.
    uncopied_ends: VecDeque<usize>,
    input_rows: usize,
    output_rows: usize,
}

impl CopyKeptBatches {
    /// `plan` is the one that the batches go into.
    pub fn new(inner: Box<dyn Operator>, plan: &Plan) -> Self {
        Self {
            inner,
            copier: BatchCopier::default(),
            lasting_columns: lasting_columns(plan),
            uncopied_ends: VecDeque::new(),
            input_rows: 0,
            output_rows: 0,
        }
    }
}

/// A window copies the numbers that it keeps, but holds whole arrays of other values, and of a user's
/// aggregate's arguments.
fn lasting_columns(plan: &Plan) -> Vec<usize> {
    let fields = plan.input_schema().fields();
    let mut columns = Vec::new();
    for level in plan.levels.iter() {
        for CheckedWindow { call, .. } in &level.stages.windows {
            let is_kept_whole =
                |it: &&Operand| call.family().is_none() || !is_number(&it.data_type);
            for index in
                call.operands().filter(is_kept_whole).filter_map(|it| level.ranked.input_index(it))
            {
                // An expression's result may share the buffers of any column that it reads.
                columns.extend(if index < fields.len() {
                    vec![index]
                } else {
                    plan.columns_read()
                });
            }
        }
    }
    columns
}

impl Operator for CopyKeptBatches {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.input_rows += batch.num_rows();
        self.uncopied_ends.retain(|&end| end > self.output_rows);
        if self.uncopied_ends.len() == MAX_UNCOPIED_BATCHES {
            let copy = self.copier.copy(&batch)?;
            drop(batch);
            return self.inner.push(copy);
        }
        self.uncopied_ends.push_back(self.input_rows);
        if self.lasting_columns.is_empty() {
            return self.inner.push(batch);
        }
        self.inner.push(self.copier.copy_columns(&batch, &|it| self.lasting_columns.contains(&it))?)
    }

    fn finish(&mut self) -> Result<()> {
        self.copier = BatchCopier::default();
        self.inner.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.inner.next_batch()?;
        self.output_rows += batch.as_ref().map_or(0, RecordBatch::num_rows);
        Ok(batch)
    }

    fn spill(&mut self) -> Result<()> {
        self.inner.spill()
    }

    fn metrics(&self) -> Metrics {
        self.inner.metrics()
    }

    fn is_done(&self) -> bool {
        self.inner.is_done()
    }
}
