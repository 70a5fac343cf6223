//! Applies `min_count`: the result is null if its frame has too few non-null, unfiltered rows.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use arrow_select::nullif::nullif;

use super::amend::Amendment;
use super::context::EvalContext;
use super::counter::{CountScratch, FrameCounter};
use crate::columns::take::take_nullable;
use crate::frames::{Block, BlockFrames};
use crate::kernels::bitmap::bits::Bits;
use crate::kernels::keyed::KeyStates;
use crate::kernels::run::Run;
use crate::spec::Result;

#[derive(Clone, Default)]
pub struct MinCount {
    counter: FrameCounter,
    /// For each block of the current run that may have frames with too few rows: its first row, and
    /// which frames those are.
    blocks: Arc<Mutex<Vec<(usize, Bits)>>>,
}

impl Amendment for MinCount {
    fn prepare(&mut self) {
        self.blocks = Arc::default();
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>) -> impl FnMut(&mut BlockFrames) + 'a {
        let least = context.call.min_count as u64;
        let mut scratch = CountScratch::default();
        move |block: &mut BlockFrames| {
            let rows = block.rows();
            if surely_have(least, context, block.compact()) {
                return;
            }
            let counts = self.counter.count(context, &rows, block.compact(), &mut scratch);
            let too_few = Bits::passing(counts, |&count| count < least);
            self.blocks.lock().unwrap_or_else(PoisonError::into_inner).push((rows.start, too_few));
        }
    }

    fn amend(&self, _: EvalContext, first_row: usize, results: ArrayRef) -> Result<ArrayRef> {
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        null_where(results, first_row, std::mem::take(&mut blocks))
    }

    fn evict(
        &mut self,
        context: EvalContext,
        history: Range<usize>,
        retained_rows: &[Range<usize>],
    ) {
        self.counter.evict(context, history, retained_rows);
    }

    fn key_states(&mut self) -> Option<&mut dyn KeyStates> {
        Some(&mut self.counter.carried)
    }
}

/// Makes some of the results from `first_row` on null. Each block has its first row, and a bit for each
/// of its rows.
pub(super) fn null_where(
    results: ArrayRef,
    first_row: usize,
    mut blocks: Vec<(usize, Bits)>,
) -> Result<ArrayRef> {
    if blocks.is_empty() {
        return Ok(results);
    }
    blocks.sort_unstable_by_key(|(start, _)| *start);
    let mut too_few = Bits::default();
    for (start, block) in blocks {
        too_few.extend_with(false, start - first_row - too_few.len());
        too_few.extend_from(&block, 0..block.len());
    }
    too_few.extend_with(false, results.len() - too_few.len());
    let too_few = BooleanBuffer::from(too_few);
    if let DataType::Union(..) = results.data_type() {
        // A union has no validity of its own, so its nulls must go into a child.
        let rows = (0..results.len() as u32).collect();
        return take_nullable(&results, &UInt32Array::new(rows, Some(NullBuffer::new(!&too_few))));
    }
    Ok(nullif(&results, &BooleanArray::new(too_few, None))?)
}

/// Whether a block's frames are runs that skip no row, and that are wide enough at both ends. The
/// widths in a run are monotonic, so its other frames are wide enough too.
fn surely_have(least: u64, context: EvalContext, block: &Block) -> bool {
    let has_enough = |run: &Run| {
        run.width(0).min(run.width(run.len - 1)) as u64 >= least
            && context.inputs.mask.selects_all(&run.span())
    };
    !block.runs().is_empty() && block.runs().iter().all(has_enough)
}
