//! Splits rows into runs by a hash of their keys. Each run keeps the order of its rows.

use arrow_array::RecordBatch;

use super::context::SpillContext;
use super::external_sort::{cost_of_moving, moved};
use super::run::{RunWriter, SpillRun};
use crate::arrange::{Arranger, Table};
use crate::columns::compact::unpinned;
use crate::columns::footprint::own_bytes_of_all;
use crate::memory::Share;
use crate::runtime::schedule::chunk_ranges;
use crate::spec::{Operand, Result};

pub struct HashPartitioner {
    context: SpillContext,
    keys: Vec<Operand>,
    fanout: usize,
    seed: u64,
    writer: RunWriter,
    waiting: Vec<RecordBatch>,
    waiting_cost: usize,
    /// Rows are written once they cost this much. It starts low and doubles, because the caller may
    /// still hold the first rows.
    load_cost: usize,
}

impl HashPartitioner {
    pub fn new(context: &SpillContext, keys: &[Operand], fanout: usize, seed: u64) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            keys: keys.to_vec(),
            fanout,
            seed,
            writer: RunWriter::new(context, 1)?,
            waiting: Vec::new(),
            waiting_cost: 0,
            load_cost: context.share(Share::InputSlice),
        })
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if self.fanout == 1 {
            return self.writer.write(0, batch);
        }
        for slice in self.context.slices_of(batch) {
            self.waiting_cost += cost_of_moving(&slice);
            self.waiting.push(unpinned(slice)?);
            if self.waiting_cost > self.load_cost {
                self.write_waiting()?;
                self.load_cost = self.context.share(Share::SortLoad).min(2 * self.load_cost);
            }
        }
        Ok(())
    }

    /// What the rows that wait take.
    pub fn bytes(&self) -> usize {
        self.waiting.iter().map(|batch| own_bytes_of_all(batch.columns())).sum()
    }

    /// Writes all that waits.
    pub fn flush(&mut self) -> Result<()> {
        self.write_waiting()?;
        self.writer.flush()
    }

    /// Keeps to another allowance from now on.
    pub fn set_context(&mut self, context: &SpillContext) {
        self.context = context.clone();
        self.load_cost = context.share(Share::SortLoad);
        self.writer.set_context(context);
    }

    /// A run for each hash partition.
    pub fn finish(mut self) -> Result<Vec<SpillRun>> {
        self.write_waiting()?;
        self.writer.finish(self.fanout)
    }

    fn write_waiting(&mut self) -> Result<()> {
        let batches = std::mem::take(&mut self.waiting);
        self.waiting_cost = 0;
        let Some(first) = batches.first() else { return Ok(()) };
        let mut table = Table::new(&batches, first.num_columns())?;
        let arranger = Arranger::new(&mut table, &self.keys, &self.context.options)?;
        let (permutation, mut ends) = arranger.hash_partition(self.fanout, self.seed);
        (1..self.fanout).for_each(|partition| ends[partition] += ends[partition - 1]);
        let starts = [0].into_iter().chain(ends.iter().copied());
        let task_rows = self.context.schedule().task_rows();
        let ranges =
            starts.zip(&ends).flat_map(|(start, &end)| chunk_ranges(start..end, task_rows));
        let mut first_row = 0;
        for batch in moved(&self.context, &table, &permutation, ranges.collect())? {
            let batch = batch?;
            let partition = ends.partition_point(|&end| end <= first_row);
            first_row += batch.num_rows();
            self.writer.write(partition, batch)?;
        }
        Ok(())
    }
}
