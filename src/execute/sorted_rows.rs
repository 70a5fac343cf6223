//! The kernel level: the index vectors of rows that are already in a window's order.

use arrow_array::{ArrayRef, RecordBatch};

use super::frame_ranges::FrameRanges;
use super::one_batch::{evaluate_call, reader};
use crate::frames::{Boundaries, BoundaryFinder, FrameResolver, Frames, SortedKeys};
use crate::kernels::bitmap::Bitmap;
use crate::keys::ranker::Ranker;
use crate::runtime::interrupt::interruptible;
use crate::spec::{
    Call, CheckedBound, CheckedFrame, CheckedWindow, Error, Options, OrderKey, Over, RankedColumns,
    Result, WindowKeys, check_row_limit,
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
    first_key: Option<OrderKey>,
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
            first_key: keys.order.first().cloned(),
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
        interruptible(|| self.ranges_of(&self.frame))
    }

    /// Each row's RANGE frame, where an engine has computed its bounds as values of the first order key.
    ///
    /// A frame has the rows of its partition whose keys sort neither before its start nor after its end.
    /// A row with a null key has the other such rows. Where `starts` or `ends` is absent, the window's own
    /// bound holds.
    ///
    /// ```
    /// # use arrow_array::record_batch;
    /// # use windrow::{Options, Over, SortedRows};
    /// let batch = record_batch!(("day", Int64, [1, 2, 4]), ("since", Int64, [0, 2, 1]))?;
    /// let rows = SortedRows::new(&batch, &Over::new().order_by("day"), &Options::default())?;
    /// let frames = rows.frame_ranges_between(Some(batch.column(1)), None)?;
    /// assert_eq!((frames.starts(), frames.ends()), (&[0, 1, 0][..], &[1, 2, 3][..]));
    /// # Ok::<(), arrow_schema::ArrowError>(())
    /// ```
    pub fn frame_ranges_between(
        &self,
        starts: Option<&ArrayRef>,
        ends: Option<&ArrayRef>,
    ) -> Result<FrameRanges> {
        // An ordered dictionary's key is a hidden column of ranks, which no value of a caller's compares with.
        let is_input = |key: &&OrderKey| key.operand.index() < Some(self.batch.num_columns());
        let Some(key) = self.first_key.as_ref().filter(is_input) else {
            return Err(Error::invalid_window("RANGE bounds need ORDER BY a number or a time"));
        };
        interruptible(|| {
            let column = reader(&self.batch)(&key.operand)?;
            let keys = SortedKeys::new(key, column, &self.boundaries, &self.options)?;
            let starts = match starts {
                Some(values) => keys.starts(values)?,
                None => self.ranges_of(&self.frame)?.starts().to_vec(),
            };
            let mut ends = match ends {
                Some(values) => keys.ends(values)?,
                None => {
                    // The window's own start would hold an end back that lies before it.
                    let mut frame = self.frame.clone();
                    frame.start = CheckedBound::Unbounded;
                    frame.ends.open_start = false;
                    frame.ends.include_prevailing = false;
                    self.ranges_of(&frame)?.ends().to_vec()
                }
            };
            ends.iter_mut().zip(&starts).for_each(|(end, start)| *end = (*end).max(*start));
            FrameRanges::new(starts, ends)
        })
    }

    fn ranges_of(&self, frame: &CheckedFrame) -> Result<FrameRanges> {
        let bounds = FrameResolver::over(frame, &reader(&self.with_ranks), &self.options)?;
        let frames = Frames::new(&self.boundaries, &bounds);
        Ok(FrameRanges(frames.list(0..self.batch.num_rows(), self.options.schedule())))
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
