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
use crate::frames::BlockFrames;
use crate::kernels::bitmap::bits::Bits;
use crate::spec::Result;

#[derive(Clone, Default)]
pub struct MinCount {
    counter: FrameCounter,
    /// For each block of the current run, its first row and which of its frames have too few rows.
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
            let counts = self.counter.count(context, &rows, block.compact(), &mut scratch);
            let too_few = Bits::passing(counts, |&count| count < least);
            self.blocks.lock().unwrap_or_else(PoisonError::into_inner).push((rows.start, too_few));
        }
    }

    fn amend(&self, _: EvalContext, _: usize, results: ArrayRef) -> Result<ArrayRef> {
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        blocks.sort_unstable_by_key(|(first_row, _)| *first_row);
        let parts: Vec<Bits> = blocks.drain(..).map(|(_, too_few)| too_few).collect();
        let too_few = BooleanBuffer::from(Bits::concat(&parts));
        if let DataType::Union(..) = results.data_type() {
            // A union has no validity of its own, so its nulls must go into a child.
            let rows = (0..results.len() as u32).collect();
            return take_nullable(
                &results,
                &UInt32Array::new(rows, Some(NullBuffer::new(!&too_few))),
            );
        }
        Ok(nullif(&results, &BooleanArray::new(too_few, None))?)
    }

    fn evict(
        &mut self,
        context: EvalContext,
        history: Range<usize>,
        retained_rows: &[Range<usize>],
    ) {
        self.counter.evict(context, history);
        if context.frames.starts_unbounded() {
            // Retained rows are still counted through the mask, so don't carry them as well.
            let mask = &context.inputs.mask;
            let staying =
                retained_rows.iter().map(|rows| mask.rank(rows.end) - mask.rank(rows.start));
            self.counter.carried -= staying.sum::<usize>() as u64;
        }
    }
}
