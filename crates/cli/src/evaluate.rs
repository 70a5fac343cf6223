//! Runs batches through the library's streaming operator, once or against the clock.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use windrow::sql::{BoundQuery, SelectItem};
use windrow::{ErrorKind, InputOrder, Options, Plan, Stream, TopN};

use crate::failure::{Failure, Result};
use crate::memory::Memory;
use crate::row_filter::RowFilter;

/// Batches are pushed until they come to this many rows, so that small ones too keep threads busy.
const ROWS_AT_ONCE: u64 = 1 << 20;

pub struct Evaluation<'a> {
    pub query: &'a BoundQuery,
    /// The columns of the file that the query was bound to.
    pub source_width: usize,
    /// That of the batches to come.
    pub schema: SchemaRef,
    pub options: Options,
    pub promised_order: Option<InputOrder>,
    pub memory: &'a Memory,
}

pub enum Operator {
    Stream(Box<Stream>),
    /// For a statement whose only window is the rank that QUALIFY tests.
    TopN(Box<TopN>),
}

impl Operator {
    pub fn schema(&self) -> SchemaRef {
        match self {
            Self::Stream(stream) => stream.schema(),
            Self::TopN(top) => top.schema(),
        }
    }
}

impl Evaluation<'_> {
    /// Checks the windows.
    pub fn start(&self) -> Result<Operator> {
        let windows = &self.query.select.windows;
        let schema = self.schema.clone();
        let operator = match (&windows[..], &self.query.qualify) {
            ([rank], Some(qualify)) if self.promised_order.is_none() => {
                let n = usize::try_from(*qualify.ranks.end()).unwrap_or(usize::MAX);
                TopN::new(schema, rank, n, &self.options).map(Box::new).map(Operator::TopN)
            }
            _ => {
                let usual = if windows.is_empty() { InputOrder::sorted } else { InputOrder::any };
                let order = self.promised_order.clone().unwrap_or_else(usual);
                let plan = Plan::new(schema, windows, &self.options);
                let stream = plan.and_then(|plan| plan.stream(order));
                let stream = stream.map(|stream| stream.with_budget(self.memory.for_windows()));
                stream.map(Box::new).map(Operator::Stream)
            }
        };
        operator.map_err(|error| self.locate(error))
    }

    /// Hands each batch of the result to `emit`.
    pub fn run(
        &self,
        operator: Operator,
        mut batches: impl Iterator<Item = Result<RecordBatch>>,
        mut emit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let locate = |error| self.locate(error);
        let mut filter = RowFilter::new(self.query, self.schema.fields().len());
        // Says whether more rows are wanted.
        let mut keep = |batch| -> Result<bool> {
            filter.apply(batch)?.map(&mut emit).transpose()?;
            Ok(!filter.is_done())
        };
        let mut stream = match operator {
            Operator::Stream(stream) => stream,
            Operator::TopN(mut top) => {
                batches.try_for_each(|batch| top.push(batch?).map_err(locate))?;
                let kept = top.finish().map_err(locate)?;
                return kept.into_iter().try_for_each(|batch| keep(batch).map(drop));
            }
        };
        let mut drain = |stream: &mut Stream| -> Result<bool> {
            while let Some(batch) = stream.next_batch().map_err(locate)? {
                if !keep(batch)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let rows_at_once = self.query.limit.map_or(ROWS_AT_ONCE, |limit| limit.min(ROWS_AT_ONCE));
        let mut rows = 0;
        let mut bytes = 0;
        for batch in batches {
            let batch = batch?;
            rows += batch.num_rows() as u64;
            stream.push(batch).map_err(locate)?;
            if rows >= rows_at_once || stream.retained_bytes() >= bytes + self.memory.for_a_batch()
            {
                if !drain(&mut stream)? {
                    return Ok(());
                }
                rows = 0;
                bytes = stream.retained_bytes();
            }
        }
        stream.finish().map_err(locate)?;
        drain(&mut stream).map(drop)
    }

    /// Evaluates from scratch, again and again. Gives the median time and the last results.
    pub fn time(
        &self,
        input: &[RecordBatch],
        repeats: NonZeroUsize,
    ) -> Result<(Duration, Vec<RecordBatch>)> {
        let mut times = Vec::new();
        let mut results = Vec::new();
        for _ in 0..repeats.get() {
            results.clear();
            let start = Instant::now();
            self.run(self.start()?, input.iter().cloned().map(Ok), |batch| {
                results.push(batch);
                Ok(())
            })?;
            times.push(start.elapsed());
        }
        times.sort();
        Ok(((times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2, results))
    }

    /// Points an error at the call that it names.
    fn locate(&self, error: windrow::Error) -> Failure {
        let select = &self.query.select;
        let is_call = |item: &&SelectItem| item.column >= self.source_width;
        let calls = select.items.iter().filter(is_call);
        let mut named = calls.filter(|call| Some(call.name.as_str()) == error.window());
        let message = match error.kind() {
            ErrorKind::Unsorted => format!("{error}; sort the input, or leave out --sorted"),
            _ => error.to_string(),
        };
        match (named.next(), named.next()) {
            (Some(call), None) => Failure::at(call.span.clone(), message),
            _ => Failure::new(message),
        }
    }
}
