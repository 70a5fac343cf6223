//! All that a kernel reads.

use std::ops::Range;

use super::inputs::Inputs;
use crate::frames::Frames;
use crate::kernels::strategy::Chooser;
use crate::runtime::schedule::Schedule;
use crate::spec::{CheckedCall, Options};

/// A call, with the arguments and frames of all buffered rows.
#[derive(Clone, Copy)]
pub struct EvalContext<'a> {
    pub call: &'a CheckedCall,
    pub options: &'a Options,
    pub inputs: &'a Inputs,
    pub frames: Frames<'a>,
    pub chooser: &'a Chooser,
}

impl EvalContext<'_> {
    pub fn schedule(self) -> Schedule {
        self.options.schedule()
    }

    pub fn partition_start(self, row: usize) -> usize {
        self.frames.boundaries.partitions.last_one(row)
    }

    /// The first row that a stream must keep for `row`, for a function that can't summarize the
    /// rows of a frame that starts unbounded.
    pub fn whole_history(self, row: usize) -> usize {
        if self.frames.starts_unbounded() { self.partition_start(row) } else { row }
    }

    /// How many of `rows` lie in the first partition, which may have begun in evicted rows.
    pub fn continuing(self, rows: &Range<usize>) -> usize {
        self.frames.boundaries.partitions.next_one(1).clamp(rows.start, rows.end) - rows.start
    }
}
