//! The interface between the evaluation loop and a window function.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

use super::context::EvalContext;
use super::in_place::KeyedRows;
use crate::columns::fit::Fit;
use crate::columns::output::{Writer, Written};
use crate::frames::{BlockFrames, TrailingFrame};
use crate::kernels::keyed::KeyStates;
use crate::keys::ids::Ids;
use crate::spec::Result;

/// Writes the results of one block. It owns its task's scratch.
pub type FillBlock<'a> = Box<dyn FnMut(&mut BlockFrames, &mut Writer) -> Result<()> + 'a>;

/// One function's way to compute its results, a block at a time.
///
/// Only [`Self::start_task`] is required. The methods from [`Self::state_bytes`] on are for
/// streaming: they declare what the kernel needs beyond the rows that the frame bounds imply.
pub trait Kernel: Send + Sync {
    /// Gets ready to evaluate `rows`, of which there is at least one.
    fn prepare(&mut self, context: EvalContext, _rows: &Range<usize>) -> Layout {
        Layout::Blocks(context.schedule().block)
    }

    /// Checks the result's size, as far as the row count alone determines it.
    fn fit_rows(&self, _rows: usize) -> Fit<()> {
        Fit::Fits(())
    }

    /// Makes a task's scratch. The closure is then called for each of the task's blocks, in order.
    fn start_task<'a>(&'a self, context: EvalContext<'a>, task: Range<usize>) -> FillBlock<'a>;

    fn output<'a>(&'a self, context: EvalContext<'a>) -> Output<'a> {
        Output::values(context)
    }

    /// Whether the values that it has read don't fit its type. Everything that it has written or
    /// summarized since its last eviction must then be recomputed by the [`Self::widened`] kernel.
    fn is_too_narrow(&self, _context: EvalContext) -> bool {
        false
    }

    /// Forgets how large the values were that it has loaded. No row may be buffered.
    fn forget_magnitudes(&mut self) {}

    /// The same kernel in the next wider type, with all that it carries.
    fn widened(&self, _context: EvalContext) -> Option<Box<dyn Kernel>> {
        None
    }

    /// Aggregates each whole partition in buffer order, giving one result per partition id. `None`
    /// unless the kernel is a fold.
    fn reduce(&self, _context: EvalContext, _partitions: &Ids) -> Option<Result<ArrayRef>> {
        None
    }

    /// The size of a key's running total, if it has [`Self::fold_in_place`].
    fn state_bytes(&self) -> Option<usize> {
        None
    }

    /// Makes the states that it keeps for each key: for frames that it folds in place, or else for
    /// what it carries of evicted rows.
    fn keep_by_key(&mut self, _context: EvalContext, _in_place: Option<TrailingFrame>) {}

    /// Folds each buffered row into its key's state, and gives the results in buffer order.
    fn fold_in_place(&mut self, _context: EvalContext, _rows: &KeyedRows) -> Result<ArrayRef> {
        unreachable!("it doesn't say that it can fold in place")
    }

    /// All that it keeps by key, in the order in which that is saved.
    fn key_states(&mut self) -> Vec<&mut dyn KeyStates> {
        Vec::new()
    }

    /// The first of `rows`, whose frames are incomplete, whose result that leaves open.
    fn first_undecided(&self, _context: EvalContext, rows: Range<usize>) -> usize {
        rows.start
    }

    /// The first of `rows`, which lie in one open partition, whose result future input could change
    /// even though its frame is complete.
    fn first_incomplete(&self, _context: EvalContext, rows: Range<usize>) -> usize {
        rows.end
    }

    /// The first row that must stay buffered to evaluate `row` and all later rows.
    fn first_needed(&self, _context: EvalContext, row: usize) -> usize {
        row
    }

    /// Computes what [`Self::evict`] will need from `history`, without affecting any later result.
    fn summarize(&mut self, _context: EvalContext, _history: Range<usize>) {}

    /// Called for each partition that is still open, before `history`, its first rows, is evicted.
    /// Returns the rows of that to retain.
    fn evict(&mut self, _context: EvalContext, _history: Range<usize>) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// Called when only the `kept` rows are left, and are numbered from 0.
    fn renumber(&mut self, _kept: &[Range<usize>]) {}

    fn bytes(&self) -> usize {
        0
    }
}

/// How a kernel wants rows split into tasks and blocks. Kernels run together only if they agree.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The usual tasks, in blocks of so many rows.
    Blocks(usize),
    /// Short tasks, so that a table over the rows near each stays in cache.
    ShortTasks,
    /// Tasks that grow with the range of rows that their frames cover, which amortizes building an
    /// index over that range.
    Spans,
}

/// What a kernel writes for each row, and how that becomes the result.
pub struct Output<'a> {
    /// In bytes.
    pub width: usize,
    pub finish: Box<dyn FnOnce(Written) -> Result<Fit<ArrayRef>> + 'a>,
}

impl<'a> Output<'a> {
    /// For a result whose size follows from its number of rows.
    pub fn new(width: usize, finish: impl FnOnce(Written) -> Result<ArrayRef> + 'a) -> Self {
        Self::varying(width, |written| finish(written).map(Fit::Fits))
    }

    /// For a result whose size depends on the data, and must be within [`Written::max_bytes`].
    pub fn varying(
        width: usize,
        finish: impl FnOnce(Written) -> Result<Fit<ArrayRef>> + 'a,
    ) -> Self {
        Self { width, finish: Box::new(finish) }
    }

    /// Values of the result's own type, with a byte for a boolean.
    pub fn values(context: EvalContext<'a>) -> Self {
        let data_type = &context.call.result_type;
        Self::new(data_type.primitive_width().unwrap_or(1), move |written| {
            if *data_type != DataType::Boolean {
                return written.into_array(data_type);
            }
            let bytes = written.values.as_slice();
            let flags = BooleanBuffer::collect_bool(bytes.len(), |row| bytes[row] != 0);
            Ok(Arc::new(BooleanArray::new(flags, written.nulls)))
        })
    }
}
