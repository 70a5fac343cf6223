//! Sorts more rows than fit in memory.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::merge::Merge;
use super::pieces::{Batches, Pieces, cut_by_size};
use super::run::{Run, RunWriter};
use super::store::SpillStore;
use crate::arrange::{Arranger, Permutation, Table};
use crate::columns::footprint::own_bytes_of_all;
use crate::runtime::schedule::Schedule;
use crate::spec::{Options, OrderKey, Result};

/// What grouping or sorting takes for each row at most: its hash table's entries, or its packed
/// keys with the sort's items, and the permutation.
pub const ROW_WORK_BYTES: usize = 96;
/// A run's share of a merge's memory. With less, its blocks are too small to read quickly.
const BYTES_PER_RUN: usize = 384 << 10;

/// The rows are there twice once they are moved.
pub(super) fn cost_of_moving(batch: &RecordBatch) -> usize {
    2 * own_bytes_of_all(batch.columns()) + ROW_WORK_BYTES * batch.num_rows()
}

/// The means for work on disk.
#[derive(Clone)]
pub struct External {
    pub store: Arc<dyn SpillStore>,
    /// The bytes that it may use.
    pub memory: usize,
    pub options: Options,
}

impl External {
    pub fn schedule(&self) -> Schedule {
        self.options.schedule()
    }

    pub fn with_memory(&self, memory: usize) -> Self {
        Self { memory, ..self.clone() }
    }

    /// More runs than this are merged in several passes.
    fn max_runs(&self) -> usize {
        (self.memory / BYTES_PER_RUN).clamp(48, 256)
    }

    /// What one block may take, with the work on its rows. A merge holds up to two of each run.
    fn block_cost(&self) -> usize {
        self.memory / (3 * self.max_runs())
    }

    /// Writes runs that may be merged, of rows that take about `row_bytes` each.
    pub fn writer(&self, row_bytes: usize) -> Result<RunWriter> {
        let share = self.block_cost() as u64 * (row_bytes as u64 + 1)
            / (row_bytes + 1 + ROW_WORK_BYTES) as u64;
        self.writer_of_blocks(share as usize)
    }

    /// Writes runs that are only ever read one at a time.
    pub fn sequential_writer(&self) -> Result<RunWriter> {
        self.writer_of_blocks(self.sequential_block_bytes())
    }

    fn sequential_block_bytes(&self) -> usize {
        (self.memory / 32 / self.schedule().threads(usize::MAX)).min(4 << 20)
    }

    fn writer_of_blocks(&self, block_bytes: usize) -> Result<RunWriter> {
        RunWriter::new(self.store.as_ref(), block_bytes, self.schedule())
    }

    /// What the rows that are arranged together may cost.
    pub(super) fn max_load_cost(&self) -> usize {
        self.memory / 8 * 5
    }

    /// The next batches of `source` that can be arranged together. There are none at the end.
    fn load(&self, source: &mut Batches) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        let mut cost = 0;
        while cost <= self.max_load_cost()
            && let Some(batch) = source.next().transpose()?
        {
            cost += cost_of_moving(&batch);
            batches.push(batch);
        }
        Ok(batches)
    }

    /// The same rows, in batches that are small beside the memory.
    pub fn in_small_batches(&self, source: Batches) -> Batches {
        let most = self.memory / 32;
        let size = |columns: &[arrow_array::ArrayRef]| {
            own_bytes_of_all(columns)
                + ROW_WORK_BYTES * columns.first().map_or(0, |column| column.len())
        };
        Box::new(source.flat_map(move |batch| match batch {
            Ok(batch) => {
                cut_by_size(batch, most, &size).into_iter().map(|(piece, _)| Ok(piece)).collect()
            }
            Err(error) => vec![Err(error)],
        }))
    }

    pub(super) fn moved(
        &self,
        table: &Table,
        permutation: &Permutation,
        ranges: Vec<Range<usize>>,
    ) -> Result<Pieces> {
        let columns = (0..table.width()).map(|index| permutation.to_sorted(&table.chunks(index)));
        Ok(Pieces::new(columns.collect::<Result<_>>()?, ranges, self.memory / 8, self.schedule()))
    }

    /// Sorts batches that fit in memory. There must be one.
    fn sort_in_memory(&self, batches: &[RecordBatch], keys: &[OrderKey]) -> Result<Batches> {
        let mut table = Table::new(batches, batches[0].num_columns())?;
        let permutation = Arranger::new(&mut table, &[], &self.options)?
            .arrange(&mut table, keys, false)?
            .permutation;
        if !permutation.moves_rows() {
            return Ok(Box::new(Vec::from(batches).into_iter().map(Ok)));
        }
        Ok(self.moved(&table, &permutation, self.schedule().tasks(0..table.rows()))?.into_batches())
    }

    /// Sorts as many rows at a time as fit. The runs are for [`Self::merge`] with `merging`'s memory.
    pub fn sorted_runs(
        &self,
        source: Batches,
        keys: &[OrderKey],
        merging: &Self,
    ) -> Result<Vec<Run>> {
        let mut source = self.in_small_batches(source);
        let mut writer = None;
        let mut count = 0;
        while let batches @ [first, ..] = &self.load(&mut source)?[..] {
            let writer = match &mut writer {
                Some(writer) => writer,
                None => writer
                    .insert(merging.writer(own_bytes_of_all(first.columns()) / first.num_rows())?),
            };
            self.sort_in_memory(batches, keys)?
                .try_for_each(|batch| writer.write(count, batch?))?;
            writer.flush()?;
            count += 1;
        }
        writer.map_or(Ok(Vec::new()), |writer| writer.finish(count))
    }

    /// The rows of sorted runs in one order. Of rows that tie, those of earlier runs come first.
    pub fn merge(&self, mut runs: Vec<Run>, keys: &[OrderKey]) -> Result<Batches> {
        runs.retain(|run| run.rows > 0);
        while runs.len() > self.max_runs() {
            let mut writer = self.writer((runs[0].bytes / runs[0].rows) as usize)?;
            // Only as many runs are rewritten as leave few enough.
            let mut merged = 0;
            let mut rest = &runs[..];
            while rest.len() > 1 && merged + rest.len() > self.max_runs() {
                let group;
                (group, rest) = rest.split_at(
                    (merged + rest.len() + 1 - self.max_runs())
                        .min(self.max_runs())
                        .min(rest.len()),
                );
                self.merge_at_once(group, keys)
                    .try_for_each(|batch| writer.write(merged, batch?))?;
                merged += 1;
            }
            runs = [&writer.finish(merged)?[..], rest].concat();
        }
        Ok(self.merge_at_once(&runs, keys))
    }

    fn merge_at_once(&self, runs: &[Run], keys: &[OrderKey]) -> Batches {
        if let [only] = runs {
            return only.batches(self.schedule());
        }
        // The merge reads its runs side by side, so each reads alone.
        let serial = self.schedule().serial();
        let sources = runs.iter().map(|run| run.batches(serial)).collect();
        let min_bytes = self.memory / (3 * runs.len().max(1));
        let mut merge = Merge::new(sources, keys, min_bytes, ROW_WORK_BYTES, &self.options);
        let external = self.clone();
        let keys = keys.to_vec();
        let rounds = std::iter::from_fn(move || match merge.next_rows() {
            Ok(batches) if batches.is_empty() => None,
            batches => Some(batches.and_then(|batches| external.sort_in_memory(&batches, &keys))),
        });
        Box::new(
            rounds
                .flat_map(|round| round.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))),
        )
    }
}
