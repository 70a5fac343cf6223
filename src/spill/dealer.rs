//! Splits rows into runs by a hash of their keys. Each run keeps the order of its rows.

use arrow_array::RecordBatch;

use super::external::{External, cost_of_moving};
use super::pieces::batch_of;
use super::run::{Run, RunWriter};
use crate::arrange::{Arranger, Table};
use crate::columns::footprint::own_bytes_of_all;
use crate::runtime::schedule::chunk_ranges;
use crate::spec::{Operand, Result};

pub struct Dealer {
    external: External,
    keys: Vec<Operand>,
    buckets: usize,
    seed: u64,
    writer: RunWriter,
    waiting: Vec<RecordBatch>,
    waiting_cost: usize,
    /// Rows are dealt once they cost this much. It starts low and doubles, because the first rows
    /// may fill the memory already.
    load_cost: usize,
}

impl Dealer {
    pub fn new(external: &External, keys: &[Operand], buckets: usize, seed: u64) -> Result<Self> {
        Ok(Self {
            external: external.clone(),
            keys: keys.to_vec(),
            buckets,
            seed,
            writer: external.sequential_writer()?,
            waiting: Vec::new(),
            waiting_cost: 0,
            load_cost: external.max_load_cost() / 16,
        })
    }

    /// Takes one of [`External::in_small_batches`].
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.waiting_cost += cost_of_moving(&batch);
        self.waiting.push(batch);
        if self.waiting_cost > self.load_cost {
            self.deal_waiting()?;
            self.load_cost = self.external.max_load_cost().min(2 * self.load_cost);
        }
        Ok(())
    }

    /// What the rows that wait take.
    pub fn bytes(&self) -> usize {
        self.waiting.iter().map(|batch| own_bytes_of_all(batch.columns())).sum()
    }

    /// A run for each bucket.
    pub fn finish(mut self) -> Result<Vec<Run>> {
        self.deal_waiting()?;
        self.writer.finish(self.buckets)
    }

    fn deal_waiting(&mut self) -> Result<()> {
        let batches = std::mem::take(&mut self.waiting);
        self.waiting_cost = 0;
        let Some(first) = batches.first() else { return Ok(()) };
        let mut table = Table::new(&batches, first.num_columns())?;
        let arranger = Arranger::new(&mut table, &self.keys, &self.external.options)?;
        let (permutation, sizes) = arranger.deal(self.buckets, self.seed);
        let mut ends = sizes;
        (1..self.buckets).for_each(|bucket| ends[bucket] += ends[bucket - 1]);
        let starts = [0].into_iter().chain(ends.iter().copied());
        let task_rows = self.external.schedule().task_rows();
        let ranges =
            starts.zip(&ends).flat_map(|(start, &end)| chunk_ranges(start..end, task_rows));
        let mut pieces = self.external.moved(&table, &permutation, ranges.collect())?;
        while let Some((rows, arrays)) = pieces.next_piece().map_err(|(_, error)| error)? {
            let bucket = ends.partition_point(|&end| end <= rows.start);
            self.writer.write(bucket, batch_of(arrays, rows.len())?)?;
        }
        self.writer.flush()
    }
}
