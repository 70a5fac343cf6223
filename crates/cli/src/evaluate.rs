//! Runs batches through the library's streaming operator, once or against the clock.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use windrow::sql::BoundSelect;
use windrow::{InputOrder, Options, Plan, Stream};

use crate::failure::{Failure, Result};

/// Batches are pushed until they come to this much, so that small ones too keep threads busy.
const ROWS_AT_ONCE: usize = 1 << 20;
const BYTES_AT_ONCE: usize = 32 << 20;

pub struct Evaluation<'a> {
    pub select: &'a BoundSelect,
    /// That of the batches to come.
    pub schema: SchemaRef,
    pub options: Options,
    pub is_sorted: bool,
}

impl Evaluation<'_> {
    /// Checks the windows.
    pub fn start(&self) -> Result<Stream> {
        let windows = &self.select.windows;
        let order = if self.is_sorted || windows.is_empty() {
            InputOrder::sorted()
        } else {
            InputOrder::any()
        };
        let plan = Plan::new(self.schema.clone(), windows, &self.options);
        plan.and_then(|plan| plan.stream(order)).map_err(|error| self.locate(error))
    }

    /// Hands each finished batch to `emit`.
    pub fn run(
        &self,
        mut stream: Stream,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        mut emit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let locate = |error| self.locate(error);
        let mut drain = |stream: &mut Stream| {
            while let Some(batch) = stream.next_batch().map_err(locate)? {
                emit(batch)?;
            }
            Ok(())
        };
        let (mut rows, mut bytes) = (0, 0);
        for batch in batches {
            let batch = batch?;
            rows += batch.num_rows();
            stream.push(batch).map_err(locate)?;
            if rows >= ROWS_AT_ONCE || stream.retained_bytes() >= bytes + BYTES_AT_ONCE {
                drain(&mut stream)?;
                (rows, bytes) = (0, stream.retained_bytes());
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
        let (mut times, mut results) = (Vec::new(), Vec::new());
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
        // Windows take the last columns, in the order of their calls.
        let mut items: Vec<_> = self.select.items.iter().collect();
        items.sort_by_key(|item| item.column);
        let calls = &items[items.len() - self.select.windows.len()..];
        let mut named = calls.iter().filter(|call| Some(call.name.as_str()) == error.window());
        match (named.next(), named.next()) {
            (Some(call), None) => Failure::at(call.span.clone(), error),
            _ => Failure::new(error),
        }
    }
}
