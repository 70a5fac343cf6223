//! The synchronous side of a node.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use datafusion::arrow::record_batch::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use windrow::ErrorKind;

use super::account::Account;
use super::spill::Disk;

/// Takes the batches of one partition of the plan, and gives batches of any size.
pub(crate) trait Operator: Send {
    fn push(&mut self, batch: RecordBatch) -> Result<()>;

    fn finish(&mut self) -> Result<()>;

    /// Nothing, if it needs more input or has ended.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;
}

/// What an operator is given to work with.
pub(crate) struct Resources {
    pub account: Arc<Account>,
    /// Absent if it may not spill.
    pub disk: Option<Arc<Disk>>,
    /// Whether to split work over the current thread pool.
    pub parallel: bool,
    /// Whether the whole input is so few rows that they are handled on the polling task.
    pub is_small: bool,
    pub batch_rows: usize,
}

impl Resources {
    /// The error of the kind that DataFusion's own operators give for the same cause.
    pub fn convert(&self, error: windrow::Error) -> DataFusionError {
        match error.kind() {
            ErrorKind::Limit => {
                let advice = if self.disk.is_some() { "" } else { " (spilling is disabled)" };
                DataFusionError::ResourcesExhausted(
                    self.account.explain(&format!("{error}{advice}")),
                )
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
