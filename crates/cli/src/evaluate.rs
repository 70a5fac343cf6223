//! Runs batches through the library's streaming operator, once or against the clock.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use windrow::sql::{SelectItem, Statement};
use windrow::{ErrorKind, InputOrder, JoinOrder, Options, Stream};

use crate::failure::{Failure, Result};
use crate::joined::{JoinedScan, read_failure};
use crate::memory::{self, Memory};

/// Batches are pushed until they come to this many rows, so that small ones too keep threads busy.
const ROWS_AT_ONCE: u64 = 1 << 20;

pub struct Evaluation<'a> {
    pub statement: &'a Statement,
    /// The columns of the file that the statement was prepared for.
    pub source_width: usize,
    /// That of the batches to come.
    pub schema: SchemaRef,
    pub joined: Vec<JoinedScan>,
    pub options: Options,
    pub promised_order: Option<InputOrder>,
    pub memory: &'a Memory,
}

impl Evaluation<'_> {
    /// Checks the types.
    pub fn start(&self) -> Result<Stream> {
        let schema = self.schema.clone();
        let stream = if self.joined.is_empty() {
            let order = self.promised_order.clone().unwrap_or_else(InputOrder::any);
            self.statement.stream(schema, order, &self.options)
        } else {
            let order =
                if self.promised_order.is_some() { JoinOrder::Time } else { JoinOrder::Any };
            let joined = self.joined.iter().map(JoinedScan::reader).collect();
            self.statement.joined_stream(schema, joined, order, &self.options)
        };
        Ok(stream.map_err(|error| self.locate(error))?.with_budget(self.memory.for_windows()))
    }

    /// Hands each batch of the result to `emit`.
    pub fn run(
        &self,
        mut stream: Stream,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        mut emit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let locate = |error| self.locate(error);
        let mut drain = |stream: &mut Stream| -> Result<()> {
            while let Some(batch) = stream.next_batch().map_err(locate)? {
                emit(batch)?;
            }
            Ok(())
        };
        let rows_at_once =
            self.statement.limit.map_or(ROWS_AT_ONCE, |limit| limit.min(ROWS_AT_ONCE));
        let mut rows = 0;
        let mut bytes = 0;
        for batch in batches {
            let batch = batch?;
            rows += batch.num_rows() as u64;
            stream.push(batch).map_err(locate)?;
            if rows >= rows_at_once || stream.retained_bytes() >= bytes + self.memory.for_a_batch()
            {
                drain(&mut stream)?;
                if stream.is_done() {
                    return Ok(());
                }
                rows = 0;
                bytes = stream.retained_bytes();
            }
        }
        stream.finish().map_err(locate)?;
        drain(&mut stream)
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

    /// Points an error at the expression or the item that it names.
    fn locate(&self, error: windrow::Error) -> Failure {
        if let Some(failure) = read_failure(&error) {
            return failure;
        }
        let is_call = |item: &&SelectItem| item.column >= self.source_width;
        let calls = self.statement.items.iter().filter(is_call);
        let mut named = calls.filter(|call| Some(call.name.as_str()) == error.window());
        let message = match (error.kind(), error.needed_budget()) {
            (ErrorKind::Unsorted, _) => format!("{error}; sort the input, or leave out --sorted"),
            (_, Some(bytes)) => {
                format!("{error}; --memory-limit {} will do", memory::limit_for(bytes))
            }
            // Only all of the input shows how large a partition gets.
            (ErrorKind::Limit, None) if self.promised_order.is_some() => {
                format!("{error}; raise --memory-limit, or leave out --sorted to learn how far")
            }
            _ => error.to_string(),
        };
        match (error.span(), named.next(), named.next()) {
            (Some(span), _, _) => Failure::at(span, message),
            (None, Some(call), None) => Failure::at(call.span.clone(), message),
            _ => Failure::new(message),
        }
    }
}
