//! The first rows of each partition, from a stream in any order.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, SchemaRef};
use arrow_select::dictionary::garbage_collect_any_dictionary;
use arrow_select::filter::filter_record_batch;

use super::Plan;
use super::batch::{self, Delivery};
use crate::arrange::{Arranger, Candidates, Wanted};
use crate::columns::compact::compact_views;
use crate::columns::footprint::own_bytes_of_all;
use crate::columns::take::{concat, has_dictionary};
use crate::keys::ranker::Ranker;
use crate::runtime::interrupt::interruptible;
use crate::spec::catalog::{Family, Ranking};
use crate::spec::{Error, Options, Result, Window};

/// Rows are sifted once this many tasks of them have come, or this many bytes.
const TASKS_AT_ONCE: usize = 8;
const BYTES_AT_ONCE: usize = 64 << 20;
/// They must also be this many times the rows that were kept, which are sifted again with them.
const NEW_ROWS_PER_KEPT_ROW: usize = 7;

/// Keeps the rows whose `row_number`, `rank` or `dense_rank` is at most `n`.
///
/// Rows come in any order. It holds those that may still be among the first `n` of their partition,
/// and sifts the new ones in bulk, so its memory follows the result and not the input. It takes no
/// [`Budget`](crate::Budget) and never spills, and with many partitions or many ties the result can
/// be as large as the input: watch [`retained_bytes`](Self::retained_bytes). After an error, every
/// call gives that error.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Call, Function, Options, Over, SortKey, TopN};
///
/// let batch = record_batch!(("shop", Utf8, ["a", "b", "a"]), ("sales", Int64, [10, 20, 30]))?;
/// let by_sales = Over::new().partition_by("shop").order_by(SortKey::desc("sales"));
/// let place = Call::new(Function::RowNumber).over(by_sales);
///
/// let mut best = TopN::new(batch.schema(), &place, 1, &Options::default())?;
/// best.push(batch)?;
/// let batches = best.finish()?;
/// assert_eq!(batches[0].column(1).as_primitive::<Int64Type>().values(), &[20, 30]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Debug)]
pub struct TopN {
    plan: Plan,
    ranker: Ranker,
    n: usize,
    is_dense: bool,
    /// The rows that were kept, and then the new ones, all in input order.
    held: Vec<RecordBatch>,
    kept: Size,
    new: Size,
    failure: Option<Error>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Size {
    rows: usize,
    bytes: usize,
}

impl Size {
    fn add(&mut self, batch: &RecordBatch) {
        self.rows += batch.num_rows();
        self.bytes += own_bytes_of_all(batch.columns());
    }
}

impl TopN {
    /// Checks the window against the schema. Its function must be one of the three.
    pub fn new(schema: SchemaRef, window: &Window, n: usize, options: &Options) -> Result<Self> {
        let plan = Plan::new(schema, std::slice::from_ref(window), options)?;
        let call = &plan.windows[0].call;
        let is_dense = match call.family().filter(|_| call.order_by.is_empty()) {
            Some(Family::Ranking(Ranking::RowNumber | Ranking::Rank)) => false,
            Some(Family::Ranking(Ranking::DenseRank)) => true,
            _ => {
                let cause = "the first rows are found by row_number, rank or dense_rank, with nothing in their brackets";
                return Err(Error::invalid_window(cause).in_window(&window.name()));
            }
        };
        Ok(Self {
            ranker: Ranker::new(&plan.ranked)?,
            plan,
            n,
            is_dense,
            held: Vec::new(),
            kept: Size::default(),
            new: Size::default(),
            failure: None,
        })
    }

    /// The output's schema: the input's fields, then the window's.
    pub fn schema(&self) -> SchemaRef {
        self.plan.output_schema()
    }

    /// Takes the next rows.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let pushed = interruptible(|| self.try_push(batch));
        if let Err(error) = &pushed {
            self.failure = Some(error.clone());
            self.hold(Vec::new());
        }
        pushed
    }

    /// The rows that it holds.
    pub fn retained_rows(&self) -> usize {
        self.kept.rows + self.new.rows
    }

    /// The bytes of the rows that it holds. A slice counts as its own rows.
    pub fn retained_bytes(&self) -> usize {
        self.kept.bytes + self.new.bytes
    }

    /// Ends the input, and gives the rows that are kept, in input order, each with its rank.
    pub fn finish(mut self) -> Result<Vec<RecordBatch>> {
        self.failure.take().map_or(Ok(()), Err)?;
        interruptible(|| {
            let sifted = (self.new.rows > 0).then(|| self.keep_candidates()).transpose()?;
            let schema = self.schema();
            let kept = self.ranked(sifted.as_ref())?.into_iter();
            kept.map(|batch| self.ranker.without_ranks(batch, &self.plan.windows, &schema))
                .collect()
        })
    }

    fn try_push(&mut self, batch: RecordBatch) -> Result<()> {
        self.plan.check_batch(&batch)?;
        if self.n == 0 || batch.num_rows() == 0 {
            return Ok(());
        }
        let batch = self.ranker.with_ranks(batch)?;
        self.new.add(&batch);
        self.held.push(batch);
        let is_enough = self.new.rows >= TASKS_AT_ONCE * self.plan.options.schedule().task_rows()
            || self.new.bytes >= BYTES_AT_ONCE;
        if is_enough && self.new.rows >= NEW_ROWS_PER_KEPT_ROW * self.kept.rows {
            let sifted = self.keep_candidates()?;
            // Thresholds can't tell rows apart that tie in their first word, so many may be left.
            if self.kept.rows / 2 > self.n.saturating_mul(sifted.full_partitions) {
                let width = self.plan.schema.fields().len();
                let without_rank = |batch: RecordBatch| batch.project(&Vec::from_iter(0..width));
                let ranked = self.ranked(Some(&sifted))?;
                let kept = ranked.into_iter().map(without_rank).collect::<Result<_, _>>()?;
                self.hold(kept);
            }
        }
        Ok(())
    }

    fn hold(&mut self, kept: Vec<RecordBatch>) {
        self.kept = Size::default();
        self.new = Size::default();
        kept.iter().for_each(|batch| self.kept.add(batch));
        self.held = kept;
    }

    /// Drops the rows that a threshold turns away.
    fn keep_candidates(&mut self) -> Result<Candidates> {
        let window = &self.plan.windows[0];
        let options = &self.plan.options;
        let find = || {
            let mut table = self.plan.table(&self.held)?;
            let arranger = Arranger::new(&mut table, &window.keys.partition, options)?;
            let wanted = Wanted { n: self.n, is_dense: self.is_dense, sifted_rows: self.kept.rows };
            arranger.top_candidates(&mut table, &window.keys.order, wanted)
        };
        let candidates = find().map_err(|error| error.in_window(&window.name))?;
        let mut first = 0;
        let with_flags = |batch: &RecordBatch| {
            first += batch.num_rows();
            (batch.clone(), candidates.rows.slice(first - batch.num_rows(), batch.num_rows()))
        };
        let kept = self.filtered(self.held.iter().map(with_flags).collect(), &self.plan.schema)?;
        self.hold(kept);
        Ok(candidates)
    }

    /// Those of the held rows whose rank is at most `n`, with that rank. If they have just been
    /// `sifted`, their keys aren't hashed again.
    fn ranked(&self, sifted: Option<&Candidates>) -> Result<Vec<RecordBatch>> {
        let plan = &self.plan;
        let mut table = plan.table(&self.held)?;
        let mut window = plan.windows[0].clone();
        if let Some(sifted) = sifted {
            window.keys.partition = vec![table.add(Arc::new(sifted.partitions()), "")];
        }
        let results = batch::evaluate(&[window], &mut table, Delivery::Whole, &plan.options)?;
        let ranks = batch::by_batch(&plan.windows, &results, &self.held, &plan.options)?;
        let schema = plan.ranked_output_schema();
        let with_flags = |(batch, ranks): (&RecordBatch, Vec<ArrayRef>)| {
            let numbers = arrow_cast::cast(&ranks[0], &DataType::UInt64)?;
            let numbers = numbers.as_primitive::<UInt64Type>().values();
            let flags =
                BooleanBuffer::collect_bool(numbers.len(), |row| numbers[row] <= self.n as u64);
            Ok((RecordBatch::try_new(schema.clone(), [batch.columns(), &ranks].concat())?, flags))
        };
        let flagged = self.held.iter().zip(ranks).map(with_flags).collect::<Result<_>>()?;
        self.filtered(flagged, &schema)
    }

    /// The flagged rows of each batch, in few batches that pin no large buffer.
    fn filtered(
        &self,
        flagged: Vec<(RecordBatch, BooleanBuffer)>,
        schema: &SchemaRef,
    ) -> Result<Vec<RecordBatch>> {
        let schedule = self.plan.options.schedule().for_rows(self.retained_rows());
        let filtered = schedule.map(flagged, |(batch, flags)| {
            filter_record_batch(&batch, &BooleanArray::new(flags, None))
        });
        let mut runs: Vec<(Size, Vec<RecordBatch>)> = Vec::new();
        // Arrow can't always join dictionaries whose keys are narrow.
        let can_join =
            !self.plan.schema.fields().iter().any(|field| has_dictionary(field.data_type()));
        for batch in filtered {
            let batch = batch?;
            if batch.num_rows() == 0 {
                continue;
            }
            let fits = |size: &Size| {
                let mut joined = *size;
                joined.add(&batch);
                can_join && joined.rows <= 8 * schedule.block && joined.bytes <= BYTES_AT_ONCE
            };
            if !runs.last().is_some_and(|(size, _)| fits(size)) {
                runs.push(Default::default());
            }
            if let Some((size, run)) = runs.last_mut() {
                size.add(&batch);
                run.push(batch);
            }
        }
        let varies =
            Vec::from_iter((0..schema.fields().len()).map(|it| self.dictionary_varies(it)));
        let join = |(size, run): (Size, Vec<RecordBatch>)| {
            let columns = varies.iter().enumerate().map(|(index, &varies)| {
                let parts = Vec::from_iter(run.iter().map(|batch| batch.column(index).clone()));
                let column = compact_views(concat(&parts)?)?;
                if varies { without_unused_entries(&column) } else { Ok(column) }
            });
            let columns = columns.collect::<Result<_>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(size.rows));
            Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
        };
        schedule.map(runs, join).into_iter().collect()
    }

    /// Whether the held batches have more than one dictionary in a column. One that they all share
    /// is held only once, and stays as it is, since an Arrow file can't take a second.
    fn dictionary_varies(&self, column: usize) -> bool {
        let entries = |batch: &RecordBatch| {
            Some(batch.columns().get(column)?.as_any_dictionary_opt()?.values().to_data())
        };
        let mut each = self.held.iter().map_while(entries);
        each.next().is_some_and(|first| each.any(|other| !other.ptr_eq(&first)))
    }
}

fn without_unused_entries(dictionary: &ArrayRef) -> Result<ArrayRef> {
    let used = garbage_collect_any_dictionary(dictionary.as_any_dictionary())?;
    let used = used.as_any_dictionary();
    Ok(used.with_values(compact_views(used.values().clone())?))
}
