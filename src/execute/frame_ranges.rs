//! The kernel level: frames as two index vectors.

use arrow_array::{ArrayRef, RecordBatch};

use super::one_batch::evaluate_call;
use crate::frames::{Boundaries, Frames, Listed};
use crate::keys::ranker::Ranker;
use crate::runtime::interrupt::interruptible;
use crate::spec::{Call, CheckedCall, Error, Options, RankedColumns, Result, check_row_limit};

/// Half-open ranges of rows, from [`SortedRows`](crate::SortedRows) or of your own making.
///
/// ```
/// use arrow_array::{cast::AsArray, record_batch, types::Int64Type};
/// use windrow::{Call, FrameRanges, Function, Options};
///
/// let batch = record_batch!(("x", Int64, [5, 1, 7, 3]))?;
/// let ranges = FrameRanges::new(vec![2, 0], vec![4, 2])?;
/// let most = ranges.evaluate(&Call::new(Function::Max).arg("x"), &batch, &Options::default())?;
/// assert_eq!(most.as_primitive::<Int64Type>().values(), &[7, 5]);
/// # Ok::<(), arrow_schema::ArrowError>(())
/// ```
#[derive(Clone, Debug)]
pub struct FrameRanges(pub(super) Listed);

impl FrameRanges {
    /// Any number of ranges, in any order. It is an error if one ends before it starts.
    pub fn new(starts: Vec<u32>, ends: Vec<u32>) -> Result<Self> {
        if starts.len() != ends.len() {
            return Err(Error::invalid_data(format!(
                "there are {} starts, but {} ends",
                starts.len(),
                ends.len()
            )));
        }
        check_row_limit(starts.len())?;
        match starts.iter().zip(&ends).position(|(start, end)| start > end) {
            Some(at) => Err(Error::invalid_data(format!(
                "range {at} starts at {}, after its end at {}",
                starts[at], ends[at]
            ))),
            None => Ok(Self(Listed::new(starts, ends))),
        }
    }

    /// Each range's first row.
    pub fn starts(&self) -> &[u32] {
        &self.0.starts
    }

    /// The row after each range's last. An empty range ends where it starts.
    pub fn ends(&self) -> &[u32] {
        &self.0.ends
    }

    /// One value for each range, of any function that uses its frame.
    pub fn evaluate(
        &self,
        call: &Call,
        batch: &RecordBatch,
        options: &Options,
    ) -> Result<ArrayRef> {
        let rows = batch.num_rows();
        let count = self.starts().len();
        let evaluate = || {
            check_row_limit(rows)?;
            let mut checked = CheckedCall::new(call, batch.schema_ref(), options)?.along(&[])?;
            let mut ranked = RankedColumns::new(batch.schema());
            ranked.rank_call(&mut checked, options, None);
            if !checked.uses_frame() {
                return Err(Error::invalid_window(
                    "this function ignores frames, so it can't be given ranges",
                ));
            }
            if checked.reads_current_row() && count != rows {
                return Err(Error::invalid_data(format!(
                    "a call that reads the current row needs one range for each of the {rows} rows, not {count}"
                )));
            }
            if let Some(end) = self.ends().iter().find(|&&end| end as usize > rows) {
                return Err(Error::invalid_data(format!(
                    "a range ends at {end}, but there are {rows} rows"
                )));
            }
            let no_boundaries = Boundaries::default();
            let frames = Frames::of_ranges(&no_boundaries, &self.0);
            let mut ranker = Ranker::new(&ranked)?;
            let batch = ranker.with_ranks(batch.clone())?;
            ranker.decode(&checked, evaluate_call(&checked, None, &batch, frames, count, options)?)
        };
        interruptible(evaluate).map_err(|error| error.in_window(&call.to_string()))
    }
}
