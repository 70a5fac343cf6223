//! Evaluates the windows that have one set of keys, a part of the partitions at a time.

use arrow_array::RecordBatch;
use arrow_schema::DataType;

use super::large_partition;
use crate::arrange::Table;
use crate::columns::footprint::own_bytes_of_all;
use crate::columns::take::has_dictionary;
use crate::eval::group_by;
use crate::exec::account::Account;
use crate::exec::batch::{self, Delivery};
use crate::exec::cost::Cost;
use crate::exec::plan::Plan;
use crate::functions::NeedsPartitionSize;
use crate::runtime::schedule::Schedule;
use crate::spec::{CheckedWindow, MAX_ROWS, Operand, OrderKey, Result, Source};
use crate::spill::{Batches, Dealer, External, Pieces, Run, RunWriter, batch_of, zip};

/// With more buckets than this, each one's share of the rows in memory is too small to write.
const MAX_BUCKETS: u64 = 256;

/// Whole partitions on disk, with their rows in input order.
pub struct Part {
    pub rows: u64,
    pub bytes: u64,
    pub read: Box<dyn Fn() -> Batches + Send>,
}

/// The parts that wait, with the next one last. Each has the seed with which to deal it, unless
/// dealing it again is unlikely to shrink it.
#[derive(Default)]
pub struct Parts(Vec<(Part, Option<u64>)>);

impl Parts {
    pub fn of(whole: Part) -> Self {
        Self(vec![(whole, Some(0))])
    }

    /// Adds the runs that were dealt with this seed.
    pub fn add_buckets(&mut self, runs: Vec<Run>, seed: u64, schedule: Schedule) {
        let rows: u64 = runs.iter().map(|run| run.rows).sum();
        // One that kept most of the rows, or far more than its share, is mostly one partition.
        let max_rows = (rows / 4 * 3).min(8 * rows / runs.len() as u64);
        for run in runs.into_iter().rev().filter(|run| run.rows > 0) {
            let next_seed = (run.rows <= max_rows).then_some(seed + 1);
            let part = Part {
                rows: run.rows,
                bytes: run.bytes,
                read: Box::new(move || run.batches(schedule)),
            };
            self.0.push((part, next_seed));
        }
    }
}

/// One part's carried columns and results.
pub struct EvaluatedPart {
    pub batches: Batches,
    /// If not, its rows are in the windows' order.
    keeps_order: bool,
}

/// The windows that can share a sort. `cume_dist` needs its rows in reverse.
pub fn windows_by_stage(plan: &Plan) -> Vec<Vec<usize>> {
    group_by(0..plan.windows.len(), |index| {
        let window = &plan.windows[index];
        (&window.keys, NeedsPartitionSize::of(&window.call) == Some(NeedsPartitionSize::CumeDist))
    })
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

    /// The one stage that gives whole finished rows, if there is one and they may change places.
    pub fn in_any_order(plan: &Plan, external: &External, account: &Account) -> Option<Self> {
        let keeps_order = account.budget.as_ref().is_none_or(|budget| budget.keeps_order);
        // Rows that are dealt or sorted are decoded, which columns that pass through must not be.
        let is_plain = !plan.schema.fields().iter().any(|field| has_dictionary(field.data_type()));
        match &windows_by_stage(plan)[..] {
            [windows] if is_plain && !keeps_order => {
                Some(Self::carrying_rows(plan, windows, external))
            }
            _ => None,
        }
    }

    /// For parts that have all of the input's columns.
    fn carrying_rows(plan: &Plan, windows: &[usize], external: &External) -> Self {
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

    pub fn partition_keys(&self) -> &[Operand] {
        &self.windows[0].keys.partition
    }

    pub fn row_number_key() -> OrderKey {
        let operand = Operand {
            source: Source::Column { index: 0, name: String::new() },
            data_type: DataType::UInt64,
        };
        OrderKey { operand, descending: false, nulls_first: false }
    }

    /// Runs of the carried columns and the results. If rows have numbers, each is sorted by those.
    pub fn evaluate(&self, mut parts: Parts, account: &mut Account) -> Result<Vec<Run>> {
        let mut sorted = Vec::new();
        // The runs that need no sort share a file.
        let mut writer = None;
        let mut written = 0;
        while let Some(part) = self.evaluate_next(&mut parts, account)? {
            if let Some(merging) = self.merging.as_ref().filter(|_| !part.keeps_order) {
                let keys = [Self::row_number_key()];
                sorted.extend(self.external.sorted_runs(part.batches, &keys, merging)?);
                continue;
            }
            for batch in part.batches {
                let batch = batch?;
                self.writer(&batch, &mut writer)?.write(written, batch)?;
            }
            writer.as_mut().map_or(Ok(()), RunWriter::flush)?;
            written += 1;
        }
        if let Some(writer) = writer {
            sorted.extend(writer.finish(written)?);
        }
        Ok(sorted)
    }

    /// Evaluates the next part, and first deals any that are too large.
    pub fn evaluate_next(
        &self,
        parts: &mut Parts,
        account: &mut Account,
    ) -> Result<Option<EvaluatedPart>> {
        let room = (self.external.memory as u64 / 4 * 3).max(1);
        while let Some((part, seed)) = parts.0.pop() {
            let mut cost = self.cost.of_rows(part.rows, part.bytes);
            if cost <= room && part.rows <= MAX_ROWS as u64 {
                // Only what has given no row may start over, or rows would come out twice.
                match self.evaluate_in_memory(&part) {
                    Err(error) if error.excess().is_some() => cost = 8 * room,
                    batches => {
                        return Ok(Some(EvaluatedPart { batches: batches?, keeps_order: true }));
                    }
                }
            }
            let rows = (part.read)();
            let Some(seed) = seed.filter(|_| !self.partition_keys().is_empty()) else {
                let Self { windows, carried, external, .. } = self;
                let batches =
                    large_partition::evaluate(windows, rows, *carried, external, account)?;
                return Ok(Some(EvaluatedPart { batches, keeps_order: false }));
            };
            // A quarter more buckets than the mean needs leaves room for uneven ones.
            let buckets = ((cost + cost / 4) / room + 1).clamp(2, MAX_BUCKETS) as usize;
            let mut dealer = Dealer::new(&self.external, self.partition_keys(), buckets, seed)?;
            self.external.in_small_batches(rows).try_for_each(|batch| dealer.push(batch?))?;
            parts.add_buckets(dealer.finish()?, seed, self.external.schedule());
        }
        Ok(None)
    }

    fn evaluate_in_memory(&self, part: &Part) -> Result<Batches> {
        let batches: Vec<_> = (part.read)().collect::<Result<_>>()?;
        let mut table = Table::new(&batches, batches[0].num_columns())?;
        let max_bytes = self.external.memory / 16;
        let delivery = Delivery::InPieces(max_bytes / self.windows.len());
        let columns = batch::evaluate(&self.windows, &mut table, delivery, &self.external.options)?;
        let columns = columns.into_iter().map(|result| result.column).collect();
        let mut ranges = Vec::new();
        let mut end = 0;
        for batch in &batches {
            ranges.push(end..end + batch.num_rows());
            end += batch.num_rows();
        }
        let pieces = Pieces::new(columns, ranges, max_bytes, self.external.schedule());
        let count = self.carried;
        let carried = batches
            .into_iter()
            .map(move |batch| batch_of(batch.columns()[..count].to_vec(), batch.num_rows()));
        Ok(zip(vec![Box::new(carried), pieces.into_batches()]))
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
}
