//! The synchronous side of a node: windrow's stream, with DataFusion's batches, errors and metrics.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::metrics::SpillMetrics;
use datafusion::physical_plan::sorts::sort::sort_batch;
use windrow::{Budget, ErrorKind, Metrics, Stream};

use super::account::Account;
use super::spill::Disk;
use crate::translate::CompiledWindows;

/// What a stream is given to work with.
pub(crate) struct Resources {
    pub account: Arc<Account>,
    /// Absent if it may not spill.
    pub disk: Option<Arc<Disk>>,
    /// Whether to split work over the current thread pool.
    pub parallel: bool,
    /// Whether the whole input is so few rows that they are handled on the polling task.
    pub is_small: bool,
    pub spill_metrics: SpillMetrics,
    /// What an error about memory adds to its cause.
    pub advice: &'static str,
}

impl Resources {
    /// The error of the kind that DataFusion's own operators give for the same cause.
    pub fn convert(&self, error: windrow::Error) -> DataFusionError {
        match error.kind() {
            ErrorKind::Limit => {
                let mut cause = format!("{error}{}", self.advice);
                if let Some(bytes) = error.needed_budget() {
                    cause += &format!("; {bytes} bytes of the pool for this partition will do");
                }
                DataFusionError::ResourcesExhausted(self.account.explain(&cause))
            }
            ErrorKind::Io => {
                let source = error.source().and_then(|source| source.downcast_ref());
                let kind = source.map_or(io::ErrorKind::Other, io::Error::kind);
                DataFusionError::IoError(io::Error::new(kind, error))
            }
            ErrorKind::InvalidWindow => DataFusionError::Plan(error.to_string()),
            _ => DataFusionError::Execution(error.to_string()),
        }
    }
}

/// Turns a batch of the stream's into one of the node's.
pub(crate) type ToOutput = Box<dyn Fn(&RecordBatch) -> Result<RecordBatch> + Send>;

/// Takes the batches of one partition of the plan, and gives batches of any size.
pub(crate) struct NodeStream {
    stream: Stream,
    compiled: Arc<CompiledWindows>,
    to_output: ToOutput,
    /// A small input waits here to be sorted. SQL promises no order without ORDER BY, but a result
    /// that people read then comes in the window's order, as it does from DataFusion's operator.
    small: Option<(LexOrdering, Vec<RecordBatch>)>,
    /// The stream's metrics, as far as DataFusion has been told of them.
    reported: Metrics,
    resources: Resources,
}

impl NodeStream {
    /// `keeps_order` says whether rows that spill must come out in the order in which they went in.
    pub fn new(
        mut stream: Stream,
        compiled: &Arc<CompiledWindows>,
        to_output: ToOutput,
        keeps_order: bool,
        resources: Resources,
    ) -> Self {
        if !resources.account.is_unlimited() {
            let mut budget = Budget::from_pool(Arc::clone(&resources.account) as _);
            if !keeps_order {
                budget = budget.with_any_output_order();
            }
            if let Some(disk) = &resources.disk {
                budget = budget.with_spill_store(Arc::clone(disk) as _);
            }
            stream = stream.with_budget(budget);
        }
        let compiled = Arc::clone(compiled);
        Self { stream, compiled, to_output, small: None, reported: Metrics::default(), resources }
    }

    /// Has a small input come out in this order.
    pub fn sorting_small_input(self, order: Option<LexOrdering>) -> Self {
        let small = order.filter(|_| self.resources.is_small).map(|order| (order, Vec::new()));
        Self { small, ..self }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if let Some((_, batches)) = &mut self.small {
            batches.push(batch);
            return Ok(());
        }
        let batch = self.compiled.to_input(&batch)?;
        self.call(|stream| stream.push(batch))
    }

    pub fn finish(&mut self) -> Result<()> {
        if let Some((order, batches)) = self.small.take()
            && let Some(first) = batches.first()
        {
            match concat_batches(first.schema_ref(), &batches) {
                Ok(whole) => self.push(sort_batch(&whole, &order, None)?)?,
                // Offsets or a dictionary's keys would overflow, and the order is only a courtesy.
                Err(_) => batches.into_iter().try_for_each(|batch| self.push(batch))?,
            }
        }
        self.call(Stream::finish)
    }

    /// Nothing, if it needs more input or has ended.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.call(Stream::next_batch)?.map(|batch| (self.to_output)(&batch)).transpose()
    }

    fn call<R>(&mut self, step: impl FnOnce(&mut Stream) -> windrow::Result<R>) -> Result<R> {
        let outcome = step(&mut self.stream);
        let now = self.stream.metrics();
        let before = std::mem::replace(&mut self.reported, now);
        let spill = &self.resources.spill_metrics;
        spill.spill_file_count.add((now.spill_files - before.spill_files) as usize);
        spill.spilled_rows.add((now.spilled_rows - before.spilled_rows) as usize);
        spill.spilled_bytes.add((now.spilled_bytes - before.spilled_bytes) as usize);
        // With a limit, the stream does the reserving.
        if self.resources.account.is_unlimited() {
            self.resources.account.try_resize(now.retained_bytes);
        }
        outcome.map_err(|error| self.resources.convert(error))
    }
}
