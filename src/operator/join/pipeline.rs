//! Puts the operators of a window join together.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;

use super::columns::{JoinColumns, without_columns};
use super::hash_join::HashJoin;
use super::merge_join::MergeJoin;
use crate::columns::deep_copy::BatchCopier;
use crate::join::{JoinOrder, JoinPlan, JoinedTable};
use crate::memory::{MemoryContext, max_threads};
use crate::operator::chain::Chain;
use crate::operator::input_order::InputOrder;
use crate::operator::interface::{Metrics, Operator};
use crate::operator::pipeline::{StreamSettings, pipeline};
use crate::operator::stream::Stream;
use crate::plan::Plan;
use crate::spec::{Column, Result, SortKey, with_fields};

/// The batches of a right table.
pub type RightInput = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// What stands before a stream's own plan, if that is the outer plan of a join.
#[derive(Debug)]
pub struct JoinSettings {
    left: StreamSettings,
    tables: Vec<TableSettings>,
    order: JoinOrder,
}

struct TableSettings {
    table: JoinedTable,
    operands: StreamSettings,
    /// It is shared, since a stream makes its operators anew when a setting changes.
    input: Arc<Mutex<RightInput>>,
}

impl fmt::Debug for TableSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.fmt(f)
    }
}

impl JoinPlan {
    /// A stream that the left table is pushed into. Its batches have the left table's columns and then one
    /// for each result, in the left table's order.
    ///
    /// The stream reads `right` itself, as far as it needs to, while it is asked for a batch.
    pub fn stream<R>(&self, right: R, order: JoinOrder) -> Result<Stream>
    where
        R: IntoIterator<Item = Result<RecordBatch, ArrowError>, IntoIter: Send + 'static>,
    {
        self.stream_of_tables(vec![Box::new(right.into_iter())], order)
    }

    /// There is an input for each of its tables.
    pub(crate) fn stream_of_tables(
        &self,
        inputs: Vec<RightInput>,
        order: JoinOrder,
    ) -> Result<Stream> {
        let mut tables = Vec::new();
        for (table, input) in self.tables.iter().zip(inputs) {
            let operands = match order {
                JoinOrder::Any => None,
                JoinOrder::Time => operands_in_time_order(table)?,
            };
            let operands = operands
                .map_or_else(|| StreamSettings::new(&table.operands, &InputOrder::any()), Ok)?;
            tables.push(TableSettings {
                table: table.clone(),
                operands,
                input: Arc::new(Mutex::new(input)),
            });
        }
        let left = StreamSettings::new(&self.left_keys, &InputOrder::any())?;
        let schema = with_fields(self.left_keys.input_schema(), self.fields().iter().cloned());
        let joins = Some(Box::new(JoinSettings { left, tables, order }));
        Ok(Stream::new(
            StreamSettings { joins, ..StreamSettings::new(&self.outer, &InputOrder::any())? },
            schema,
        ))
    }
}

/// Nested windows keep a state for each key, if they are in the same order and can. Otherwise they hold
/// the right table.
fn operands_in_time_order(table: &JoinedTable) -> Result<Option<StreamSettings>> {
    let key = table.join.time_key()?;
    let Some(column) = key.operand.index().and_then(|index| table.key_columns[index]) else {
        return Ok(None);
    };
    let mut windows =
        table.operands.levels.iter().flat_map(|level| &level.stages.windows).peekable();
    let has_windows = windows.peek().is_some();
    // Nothing is promised of the rows that share a time, so a further order key needs a sort.
    let are_in_time_order = windows.all(|window| match &window.keys.order[..] {
        [own] => own.operand.index() == Some(column) && own.descending == key.descending,
        _ => false,
    });
    if !(has_windows && are_in_time_order) {
        return Ok(None);
    }
    let time = SortKey {
        column: Column::at(column),
        descending: key.descending,
        nulls_first: Some(key.nulls_first),
    };
    Ok(StreamSettings::new(&table.operands, &InputOrder::any().sorted_by([time]).interleaved())
        .ok())
}

impl JoinSettings {
    /// The plan that pushed batches go into.
    pub fn input_plan(&self) -> &Plan {
        &self.left.plan
    }

    /// How many memory contexts its operators need, and how many of those may hold rows at once.
    pub fn memory_parts(&self) -> (usize, usize) {
        let plans =
            || [&self.left].into_iter().chain(self.tables.iter().map(|table| &table.operands));
        let levels: usize = plans().map(|settings| settings.levels.len()).sum();
        let holding: usize = plans().map(StreamSettings::levels_at_once).sum();
        (levels + self.tables.len(), holding + self.tables.len())
    }

    /// Puts the joins before the operator of the outer plan. `memory` has the contexts that
    /// [`Self::memory_parts`] counts, and then at least one of `outer`.
    pub fn before(
        &self,
        outer: Box<dyn Operator>,
        mut memory: &[MemoryContext],
        is_imported: bool,
    ) -> Result<Box<dyn Operator>> {
        let mut next_contexts = |count| memory.split_off(..count).expect("they were counted");
        let width = self.left.plan.input_schema().fields().len();
        let mut operator = pipeline(&self.left, next_contexts(self.left.levels.len()))?;
        let mut results = 0;
        for TableSettings { table, operands, input } in &self.tables {
            let right = OperandBatches {
                operator: pipeline(operands, next_contexts(operands.levels.len()))?,
                plan: table.operands.clone(),
                input: Some(input.clone()),
                copier: is_imported.then(BatchCopier::default),
            };
            let memory = &next_contexts(1)[0];
            let mut join = table.join.clone();
            if let Some(limit) = memory.limit() {
                join.level.options.max_threads = max_threads(limit, join.options());
            }
            results += join.level.fields.len();
            let columns = JoinColumns::new(join, width)?;
            let right = columns.with_ranks(Box::new(right));
            let join: Box<dyn Operator> = match self.order {
                JoinOrder::Any => Box::new(HashJoin::new(columns, right, memory)),
                JoinOrder::Time => Box::new(MergeJoin::new(columns, right, memory)?),
            };
            operator = Box::new(Chain::new(operator, join, memory).eager());
        }
        let inner = Box::new(Chain::new(operator, outer, &memory[0]));
        Ok(Box::new(WithoutColumns { inner, dropped: width..width + results }))
    }
}

/// A right table's keys and arguments, computed as they are asked for.
struct OperandBatches {
    operator: Box<dyn Operator>,
    plan: Plan,
    /// Absent once it has ended.
    input: Option<Arc<Mutex<RightInput>>>,
    /// Present if the sizes of the input's buffers are hidden. A join keeps right rows, so all are copied.
    copier: Option<BatchCopier>,
}

impl OperandBatches {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.operator.next_batch()? {
                return without_columns(&batch, &(0..self.plan.input_schema().fields().len()))
                    .map(Some);
            }
            let Some(input) = &self.input else { return Ok(None) };
            let batch = input.lock().unwrap_or_else(PoisonError::into_inner).next();
            match batch.transpose()? {
                Some(mut batch) => {
                    self.plan
                        .check_batch(&batch)
                        .map_err(|error| error.in_expression("in the right table"))?;
                    if let Some(copier) = &mut self.copier {
                        batch = copier.copy(&batch)?;
                    }
                    if batch.num_rows() > 0 {
                        self.operator.push(batch)?;
                    }
                }
                None => {
                    self.input = None;
                    self.operator.finish()?;
                }
            }
        }
    }
}

impl Iterator for OperandBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

/// Drops the joined windows' own results, which the outer plan has read.
struct WithoutColumns {
    inner: Box<dyn Operator>,
    dropped: Range<usize>,
}

impl Operator for WithoutColumns {
    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.inner.push(batch)
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.inner.next_batch()?.map(|batch| without_columns(&batch, &self.dropped)).transpose()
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
