//! Evaluates the windows that have one set of keys, a part of the partitions at a time.

use arrow_array::RecordBatch;
use arrow_schema::DataType;

use super::large_partition;
use crate::arrange::Table;
use crate::columns::footprint::own_bytes_of_all;
use crate::exec::account::Account;
use crate::exec::batch::{self, Delivery};
use crate::exec::cost::Cost;
use crate::exec::plan::Plan;
use crate::spec::{CheckedWindow, MAX_ROWS, Operand, OrderKey, Result, Source};
use crate::spill::{Batches, External, Pieces, Run, RunWriter, batch_of, zip};

/// With more buckets than this, each one's share of the rows in memory is too small to write.
const MOST_BUCKETS: u64 = 256;

/// Whole partitions on disk, with their rows in input order.
pub struct Part {
    pub rows: u64,
    pub bytes: u64,
    pub read: Box<dyn Fn() -> Batches>,
}

pub struct Stage {
    /// Over the columns of its parts.
    windows: Vec<CheckedWindow>,
    /// The input's positions of the columns that they read.
    columns: Vec<usize>,
    /// How many leading columns of a part go with each row's results.
    carried: usize,
    external: External,
    /// What will merge the results by their row numbers, if anything will.
    merging: Option<External>,
    cost: Cost,
}

/// The runs of results so far.
struct Results {
    /// Those of all parts that fit in memory share a file.
    writer: Option<RunWriter>,
    written: usize,
    others: Vec<Run>,
}

impl Stage {
    /// For parts that have each row's number and then the columns that it reads.
    pub fn numbering_rows(
        plan: &Plan,
        windows: &[usize],
        external: &External,
        merging: &External,
    ) -> Self {
        let whole = Self::carrying_rows(plan, windows, external);
        let position = |index: usize| 1 + whole.columns.partition_point(|&read| read < index);
        let windows =
            whole.windows.iter().map(|window| window.with_columns_at(&position)).collect();
        Self { windows, carried: 1, merging: Some(merging.clone()), ..whole }
    }

    /// For parts that have all of the input's columns.
    pub fn carrying_rows(plan: &Plan, windows: &[usize], external: &External) -> Self {
        let windows: Vec<_> = windows.iter().map(|&index| plan.windows[index].clone()).collect();
        let cost = Cost::of(&windows, &plan.options);
        let carried = plan.schema.fields().len();
        Self {
            windows,
            columns: cost.columns.clone(),
            carried,
            external: external.clone(),
            merging: None,
            cost,
        }
    }

    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    pub fn row_number_key() -> OrderKey {
        let operand = Operand {
            source: Source::Column { index: 0, name: String::new() },
            data_type: DataType::UInt64,
        };
        OrderKey { operand, descending: false, nulls_first: false }
    }

    /// Runs of the carried columns and the results. If rows have numbers, each is sorted by those.
    pub fn evaluate(&self, part: &Part, account: &mut Account) -> Result<Vec<Run>> {
        let mut results = Results { writer: None, written: 0, others: Vec::new() };
        self.evaluate_part(part, Some(0), &mut results, account)?;
        let mut runs = results.others;
        if let Some(writer) = results.writer {
            runs.extend(writer.finish(results.written)?);
        }
        Ok(runs)
    }

    /// `depth` is absent if dealing the part again is unlikely to shrink it.
    fn evaluate_part(
        &self,
        part: &Part,
        depth: Option<u64>,
        results: &mut Results,
        account: &mut Account,
    ) -> Result<()> {
        let room = (self.external.memory as u64 / 4 * 3).max(1);
        let mut cost = self.cost.of_rows(part.rows, part.bytes);
        if cost <= room && part.rows <= MAX_ROWS as u64 {
            // Only what has written nothing may start over, or rows would come out twice.
            match self.evaluate_in_memory(part) {
                Err(error) if error.excess().is_some() => cost = 8 * room,
                evaluated => return self.write(evaluated?, results),
            }
        }
        let keys = &self.windows[0].keys.partition;
        let Some(depth) = depth.filter(|_| !keys.is_empty()) else {
            return self.evaluate_by_sorting(part, results, account);
        };
        // A quarter more buckets than the mean needs leaves room for uneven ones.
        let buckets = ((cost + cost / 4) / room + 1).clamp(2, MOST_BUCKETS);
        for run in self.external.deal((part.read)(), keys, buckets as usize, depth)? {
            let schedule = self.external.schedule();
            // One that kept most of the rows, or far more than its share, is mostly one partition.
            let is_skewed = run.rows > (part.rows / 4 * 3).min(8 * part.rows / buckets);
            let bucket = Part {
                rows: run.rows,
                bytes: run.bytes,
                read: Box::new(move || run.batches(schedule)),
            };
            if bucket.rows > 0 {
                self.evaluate_part(&bucket, (!is_skewed).then_some(depth + 1), results, account)?;
            }
        }
        Ok(())
    }

    fn evaluate_in_memory(&self, part: &Part) -> Result<Batches> {
        let batches: Vec<_> = (part.read)().collect::<Result<_>>()?;
        let mut table = Table::new(&batches, batches[0].num_columns())?;
        let most_bytes = self.external.memory / 16;
        let delivery = Delivery::InPieces(most_bytes / self.windows.len());
        let columns = batch::evaluate(&self.windows, &mut table, delivery, &self.external.options)?;
        let columns = columns.into_iter().map(|result| result.column).collect();
        let mut ranges = Vec::new();
        let mut end = 0;
        for batch in &batches {
            ranges.push(end..end + batch.num_rows());
            end += batch.num_rows();
        }
        let pieces = Pieces::new(columns, ranges, most_bytes, self.external.schedule());
        let count = self.carried;
        let carried = batches
            .into_iter()
            .map(move |batch| batch_of(batch.columns()[..count].to_vec(), batch.num_rows()));
        Ok(zip(vec![Box::new(carried), pieces.into_batches()]))
    }

    fn write(&self, mut batches: Batches, results: &mut Results) -> Result<()> {
        let run = results.written;
        results.written += 1;
        batches.try_for_each(|batch| {
            self.writer(batch.as_ref().map_err(Clone::clone)?, &mut results.writer)?
                .write(run, batch?)
        })?;
        results.writer.as_mut().map_or(Ok(()), RunWriter::flush)
    }

    fn writer<'a>(
        &self,
        first: &RecordBatch,
        slot: &'a mut Option<RunWriter>,
    ) -> Result<&'a mut RunWriter> {
        let writer = match (slot.take(), &self.merging) {
            (Some(writer), _) => writer,
            (None, Some(merging)) => {
                merging.writer(own_bytes_of_all(first.columns()) / first.num_rows())?
            }
            (None, None) => self.external.sequential_writer()?,
        };
        Ok(slot.insert(writer))
    }

    fn evaluate_by_sorting(
        &self,
        part: &Part,
        results: &mut Results,
        account: &mut Account,
    ) -> Result<()> {
        let evaluated = large_partition::evaluate(
            &self.windows,
            (part.read)(),
            self.carried,
            &self.external,
            account,
        )?;
        match &self.merging {
            Some(merging) => results.others.extend(self.external.sorted_runs(
                evaluated,
                &[Self::row_number_key()],
                merging,
            )?),
            None => self.write(evaluated, results)?,
        }
        Ok(())
    }
}
