//! The kernel level: the index vectors of rows that are already in a window's order.

use arrow_array::{ArrayRef, RecordBatch};

use super::frame_ranges::FrameRanges;
use super::one_batch::{evaluate_call, reader};
use crate::frames::{Boundaries, BoundaryFinder, FrameResolver, Frames};
use crate::kernels::bitmap::Bitmap;
use crate::keys::ranker::Ranker;
use crate::runtime::interrupt::interruptible;
use crate::spec::{
    Call, CheckedFrame, CheckedWindow, Options, Over, RankedColumns, Result, WindowKeys,
    check_row_limit,
};

/// A batch that is already in a window's order, with its partitions, peer groups and frames.
///
/// For an engine with its own window operator. The rows must be grouped by the partition keys and
/// ordered by the order keys. That isn't verified: if they aren't, results are unspecified.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Bound, Call, Frame, Function, Options, Over, SortedRows};
///
/// let batch = record_batch!(("shop", Utf8, ["a", "a", "a", "b"]), ("day", Int64, [1, 2, 4, 1]))?;
/// let two_days = Frame::range(Bound::preceding(1), Bound::CurrentRow);
/// let over = Over::new().partition_by("shop").order_by("day").frame(two_days);
///
/// let rows = SortedRows::new(&batch, &over, &Options::default())?;
/// assert_eq!(rows.partition_offsets(), [0, 3, 4]);
/// assert_eq!(rows.frame_ranges()?.starts(), [0, 0, 2, 3]);
/// let counts = rows.evaluate(&Call::new(Function::Count))?;
/// assert_eq!(counts.as_primitive::<Int64Type>().values(), &[1, 2, 1, 1]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Debug)]
pub struct SortedRows {
    batch: RecordBatch,
    /// The batch with the ranks of its keys' ordered categories.
    with_ranks: RecordBatch,
    boundaries: Boundaries,
    over: Over,
    frame: CheckedFrame,
    options: Options,
}

impl SortedRows {
    /// Checks the clause against the batch's schema, and finds the boundaries.
    pub fn new(batch: &RecordBatch, over: &Over, options: &Options) -> Result<Self> {
        check_row_limit(batch.num_rows())?;
        let mut keys = WindowKeys::new(over, batch.schema_ref(), options)?;
        let mut ranked = RankedColumns::new(batch.schema());
        ranked.rank_keys(&mut keys.order, over.has_range_offset(), None);
        let frame = CheckedFrame::new(over, &keys, batch.schema_ref())?;
        let with_ranks = Ranker::new(&ranked)?.with_ranks(batch.clone())?;
        let starts = interruptible(|| {
            BoundaryFinder::new(&keys, true).next(with_ranks.columns(), batch.num_rows(), options)
        })?;
        Ok(Self {
            batch: batch.clone(),
            with_ranks,
            boundaries: starts.into(),
            over: over.clone(),
            frame,
            options: options.clone(),
        })
    }

    /// The first row of each partition, and then the number of rows.
    pub fn partition_offsets(&self) -> Vec<u32> {
        offsets(&self.boundaries.partitions)
    }

    /// The first row of each peer group, and then the number of rows.
    pub fn peer_offsets(&self) -> Vec<u32> {
        offsets(&self.boundaries.peers)
    }

    /// Each row's frame, before any EXCLUDE.
    pub fn frame_ranges(&self) -> Result<FrameRanges> {
        interruptible(|| {
            let rows = self.batch.num_rows();
            let bounds =
                FrameResolver::over(&self.frame, &reader(&self.with_ranks), &self.options)?;
            Ok(FrameRanges(
                Frames::new(&self.boundaries, &bounds).list(0..rows, self.options.schedule()),
            ))
        })
    }

    /// One function's value for each row.
    pub fn evaluate(&self, call: &Call) -> Result<ArrayRef> {
        let rows = self.batch.num_rows();
        let options = &self.options;
        let name = call.to_string();
        let evaluate = || {
            let window = call.clone().over(self.over.clone()).alias(&name);
            let mut ranked = RankedColumns::new(self.batch.schema());
            let CheckedWindow { call, frame, .. } =
                CheckedWindow::new(&window, &mut ranked, options)?;
            let mut ranker = Ranker::new(&ranked)?;
            let batch = ranker.with_ranks(self.batch.clone())?;
            let bounds = FrameResolver::over(&frame, &reader(&batch), options)?;
            let frames = Frames::new(&self.boundaries, &bounds);
            ranker.decode(&call, evaluate_call(&call, Some(&frame), &batch, frames, rows, options)?)
        };
        interruptible(evaluate).map_err(|error| error.in_window(&name))
    }
}

fn offsets(starts: &Bitmap) -> Vec<u32> {
    let mut offsets = Vec::new();
    starts.selects(0..starts.ones() + 1, &mut offsets);
    offsets
}
