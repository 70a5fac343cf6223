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
    /// The partitions that go on from evicted rows, in order. Without any, the first partition may do
    /// so, as in a sorted stream, and its key is 0.
    pub resumed: &'a [Resumed],
}

/// A buffered partition that has a key, under which kernels keep what they carry of its evicted rows.
#[derive(Clone, Debug)]
pub struct Resumed {
    pub key: u32,
    pub rows: Range<usize>,
    /// The rows whose results are needed. In a window join these are left rows.
    pub wanted: Range<usize>,
}

impl<'a> EvalContext<'a> {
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

    /// The key of a row's partition, if that may have begun in evicted rows.
    pub fn key_at(self, row: usize) -> Option<u32> {
        if self.resumed.is_empty() {
            return (self.partition_start(row) == 0).then_some(0);
        }
        Some(self.resumed[self.resumed.partition_point(|it| it.rows.end <= row)].key)
    }

    /// The key under which the evicted `history` of an open partition is carried from now on.
    pub fn key_for(self, history: &Range<usize>) -> u32 {
        self.key_at(history.start).unwrap_or(0)
    }

    /// Cuts a block into parts, counted from its first row. A part has a key if its results include
    /// what that key carries.
    pub fn carried_parts(
        self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, Option<u32>)> + use<'a> {
        let first_partition = || (0..self.frames.boundaries.partitions.next_one(1), 0);
        let resumed =
            &self.resumed[self.resumed.partition_point(|it| it.wanted.end <= rows.start)..];
        let carried = resumed.iter().map(|it| (it.wanted.clone(), it.key));
        let mut carried = carried.chain(self.resumed.is_empty().then(first_partition)).peekable();
        let mut next = rows.start;
        std::iter::from_fn(move || {
            while carried.next_if(|(wanted, _)| wanted.end <= next).is_some() {}
            let (end, key) = match carried.peek() {
                Some((wanted, key)) if wanted.start <= next => (wanted.end, Some(*key)),
                Some((wanted, _)) => (wanted.start, None),
                None => (rows.end, None),
            };
            let part = next..end.min(rows.end);
            next = part.end;
            (!part.is_empty()).then(|| (part.start - rows.start..part.end - rows.start, key))
        })
    }
}
