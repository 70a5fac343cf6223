//! The synchronous side of a node: windrow's stream, with DataFusion's memory, errors and metrics.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use datafusion::arrow::record_batch::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_plan::metrics::SpillMetrics;
use windrow::{Budget, ErrorKind, Metrics, Stream};

use super::account::Account;
use super::spill::Disk;

/// What a stream is given to work with.
#[derive(Clone)]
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

/// A stream of windrow's that reserves from DataFusion's pool, and reports to its metrics.
pub(crate) struct NodeStream {
    stream: Stream,
    /// The stream's metrics, as far as DataFusion has been told of them.
    reported: Metrics,
    /// What it has of a pool without a limit.
    reserved: usize,
    resources: Resources,
}

impl NodeStream {
    /// `keeps_order` says whether rows that spill must come out in the order in which they went in.
    pub fn new(
        stream: windrow::Result<Stream>,
        keeps_order: bool,
        resources: Resources,
    ) -> Result<Self> {
        let mut stream = stream.map_err(|error| resources.convert(error))?;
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
        Ok(Self { stream, reported: Metrics::default(), reserved: 0, resources })
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.call(|stream| stream.push(batch))
    }

    pub fn finish(&mut self) -> Result<()> {
        self.call(Stream::finish)
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.call(Stream::next_batch)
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
            self.reserved = self.resources.account.resize_part(self.reserved, now.retained_bytes);
        }
        outcome.map_err(|error| self.resources.convert(error))
    }
}
