//! What every operator can do, and what it reports.

use arrow_array::RecordBatch;

use crate::keys::order_check::CheckedStarts;
use crate::spec::Result;

/// Takes batches and gives batches, none of them empty. After an error it must be dropped.
pub trait Operator: Send {
    fn push(&mut self, batch: RecordBatch) -> Result<()>;

    /// The same for a batch whose order has been checked. An operator gets all of its batches one
    /// way.
    fn push_checked(&mut self, batch: RecordBatch, _starts: &[CheckedStarts]) -> Result<()> {
        self.push(batch)
    }

    /// Ends the input.
    fn finish(&mut self) -> Result<()>;

    /// Nothing, if it needs more input or has ended.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;

    /// Moves to disk what it can, and frees that memory. The budget can spill, and gives no more meanwhile.
    fn spill(&mut self) -> Result<()>;

    /// Its own and those of the operators in it. The stream adds the rows that go in and out, and
    /// the buffers that all operators track together.
    fn metrics(&self) -> Metrics;

    /// Whether no later row could come out.
    fn is_done(&self) -> bool {
        false
    }
}

/// What a [`Stream`](crate::Stream) has done so far, and what it holds now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// The rows that were pushed.
    pub input_rows: u64,
    /// The rows that were taken.
    pub output_rows: u64,
    /// The input rows in memory that wait for their results.
    pub retained_rows: usize,
    /// As [`Stream::retained_bytes`](crate::Stream::retained_bytes).
    pub retained_bytes: usize,
    /// What it has of its budget, for the rows that it holds and for the work on them.
    pub reserved_bytes: usize,
    /// The most that it has had of its budget at once. It is 0 without a budget.
    pub peak_reserved_bytes: usize,
    /// The spill files that it has made.
    pub spill_files: u64,
    /// The input rows that went to disk. Each counts once, however often it was written.
    pub spilled_rows: u64,
    /// All that it has written to spill files.
    pub spilled_bytes: u64,
}

impl Metrics {
    /// Those of an operator that has been dropped.
    pub(super) fn without_retained(self) -> Self {
        Self { retained_rows: 0, retained_bytes: 0, ..self }
    }

    /// Those of two operators together.
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            input_rows: self.input_rows + other.input_rows,
            output_rows: self.output_rows + other.output_rows,
            retained_rows: self.retained_rows + other.retained_rows,
            retained_bytes: self.retained_bytes + other.retained_bytes,
            reserved_bytes: self.reserved_bytes.max(other.reserved_bytes),
            peak_reserved_bytes: self.peak_reserved_bytes.max(other.peak_reserved_bytes),
            spill_files: self.spill_files + other.spill_files,
            spilled_rows: self.spilled_rows + other.spilled_rows,
            spilled_bytes: self.spilled_bytes + other.spilled_bytes,
        }
    }
}
