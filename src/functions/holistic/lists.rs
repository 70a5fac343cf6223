//! array_agg, collect_list, collect_set and string_agg, whose output grows with the sum of all
//! frame sizes.
//!
//! The first pass records only frame bounds (late materialization), so that a result that is too
//! large is refused before any of it is allocated.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::joined::Joined;
use super::listing::Listing;
use crate::columns::fit::{Fit, fit_bytes, fit_offsets, fits};
use crate::columns::output::{self, Written};
use crate::eval::{EvalContext, FillBlock, Inputs, Kernel, Layout, Output, Picker};
use crate::frames::RankScratch;
use crate::kernels::sides::{Sides, ranges, sides_of};
use crate::runtime::buffers;
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Box<dyn Kernel> {
    let arg = &call.args[0];
    inputs.add_values(arg, &arg.data_type, call.ignore_nulls || call.is_list_or_empty());
    Box::new(Lists { listing: Listing::declare(call, options, inputs), text: None })
}

pub fn text_kernel(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Box<dyn Kernel> {
    inputs.add_values(&call.args[0], &call.result_type, true);
    let text = Some(Joined::new(call.separator()));
    Box::new(Lists { listing: Listing::declare(call, options, inputs), text })
}

struct Lists {
    listing: Listing,
    /// Present if each list is joined into one string.
    text: Option<Joined>,
}

impl Kernel for Lists {
    fn prepare(&mut self, context: EvalContext, _: &Range<usize>) -> Layout {
        let admitted = self.listing.rows.len();
        self.listing.admit(context);
        if let Some(text) = &mut self.text {
            text.extend(context.inputs.column(0), &self.listing.rows[admitted..]);
        }
        Layout::Blocks(context.schedule().block)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        record_frames(context)
    }

    fn output<'a>(&'a self, context: EvalContext<'a>) -> Output<'a> {
        output_of_frames(move |frames, max_bytes| match &self.text {
            Some(text) => self.strings(context, text, frames, max_bytes),
            None => self.lists(context, frames, max_bytes),
        })
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        context.whole_history(row)
    }

    fn renumber(&mut self, _: &[Range<usize>]) {
        self.listing.forget();
        if let Some(text) = &mut self.text {
            text.forget();
        }
    }

    fn bytes(&self) -> usize {
        self.listing.bytes() + self.text.as_ref().map_or(0, Joined::bytes)
    }
}

impl Lists {
    fn lists(
        &self,
        context: EvalContext,
        frames: &[Sides],
        max_bytes: usize,
    ) -> Result<Fit<ArrayRef>> {
        let sizes = self.listing.sizes(context, frames, |items| items.len());
        let item_bytes = Picker::new(context.inputs.column(0)).output().width;
        let offsets = fits!(offsets_of(sizes, item_bytes, max_bytes));
        let items = pick_items(context, &tasks(context, &offsets), max_bytes, &|task, emit| {
            let mut rows = Vec::new();
            self.listing.for_each(context, &frames[lists_in(&offsets, task)], |items| {
                rows.extend(items.iter().map(|&item| self.listing.rows[item as usize]));
                if rows.len() >= context.schedule().block {
                    emit(&rows);
                    rows.clear();
                }
            });
            emit(&rows);
        })?;
        let nulls = (!context.call.is_list_or_empty()).then(|| null_where_empty(frames));
        list_array(context.call, offsets, fits!(items), nulls).map(Fit::Fits)
    }

    fn strings(
        &self,
        context: EvalContext,
        text: &Joined,
        frames: &[Sides],
        max_bytes: usize,
    ) -> Result<Fit<ArrayRef>> {
        let mut sizes = self.listing.sizes(context, frames, |items| text.of(items).len());
        sizes.iter_mut().for_each(|size| *size = size.saturating_sub(text.separator_len()));
        let offsets = fits!(offsets_of(sizes, 1, max_bytes));
        let (bytes, _) =
            buffers::build(context.schedule(), 1, &tasks(context, &offsets), |task, sink| {
                let frames = &frames[lists_in(&offsets, task)];
                let mut scratch = Vec::new();
                if self.listing.is_plain() {
                    frames
                        .iter()
                        .for_each(|frame| sink.copy(text.join(ranges(frame), &mut scratch)));
                } else {
                    self.listing.for_each(context, frames, |items| {
                        let ranges = items.iter().map(|&item| item as usize..item as usize + 1);
                        sink.copy(text.join(ranges, &mut scratch));
                    });
                }
            });
        let strings = StringArray::try_new(offsets, bytes, Some(null_where_empty(frames)))?;
        Ok(Fit::Fits(arrow_cast::cast(&strings, &context.call.result_type)?))
    }
}

/// The first pass, which writes each frame's bounds among the items.
pub fn record_frames(context: EvalContext<'_>) -> FillBlock<'_> {
    let mut ranks = RankScratch::default();
    let mut frames: Vec<Sides> = Vec::new();
    Box::new(move |block, writer| {
        let rows = block.rows().len();
        let pieces = block.ranked(&context.inputs.mask, &mut ranks);
        frames.clear();
        frames.extend((0..rows).map(|row| sides_of(pieces, row)));
        writer.values.copy(frames.as_flattened().as_flattened());
        Ok(())
    })
}

/// The second pass, which builds the result from the recorded frames, in at most so many bytes.
pub fn output_of_frames<'a>(
    build: impl FnOnce(&[Sides], usize) -> Result<Fit<ArrayRef>> + 'a,
) -> Output<'a> {
    Output::varying(size_of::<Sides>(), move |written| {
        build(written.values.typed_data::<u32>().as_chunks().0.as_chunks().0, written.max_bytes)
    })
}

pub fn null_where_empty(frames: &[Sides]) -> NullBuffer {
    frames.iter().map(|frame| frame.iter().any(|[start, end]| start < end)).collect()
}

pub fn offsets_of(
    sizes: Vec<usize>,
    item_bytes: usize,
    max_bytes: usize,
) -> Fit<OffsetBuffer<i32>> {
    let total = sizes.iter().copied().fold(0, usize::saturating_add);
    fit_offsets(total)
        .and_then(|()| fit_bytes(total * item_bytes, max_bytes))
        .and_then(|()| Fit::Fits(OffsetBuffer::from_lengths(sizes)))
}

/// Splits the output elements into tasks of about the usual size, at list boundaries.
pub fn tasks(context: EvalContext, offsets: &[i32]) -> Vec<Range<usize>> {
    let total = offsets[offsets.len() - 1] as usize;
    let list_start =
        |least: usize| offsets[offsets.partition_point(|&it| (it as usize) < least)] as usize;
    let tasks = context.schedule().tasks(0..total).into_iter();
    tasks
        .map(|task| list_start(task.start)..list_start(task.end))
        .filter(|task| !task.is_empty())
        .collect()
}

/// The lists that start in a task.
pub fn lists_in(offsets: &[i32], task: Range<usize>) -> Range<usize> {
    let first_from = |least: usize| offsets.partition_point(|&it| (it as usize) < least);
    first_from(task.start)..first_from(task.end)
}

/// Passes the source rows of a task's list elements to the callback, in any number of chunks.
type FindRows<'a> = dyn Fn(Range<usize>, &mut dyn FnMut(&[u32])) + Sync + 'a;

/// Gathers the elements of all lists from the first input.
pub fn pick_items(
    context: EvalContext,
    tasks: &[Range<usize>],
    max_bytes: usize,
    find: &FindRows,
) -> Result<Fit<ArrayRef>> {
    let picker = Picker::new(context.inputs.column(0));
    let Output { width, finish } = picker.output();
    let mut written =
        output::build_several(context.schedule(), &[width], tasks, &|task, writers| {
            find(task, &mut |rows| picker.write(rows, 0, &mut writers[0]));
            vec![Ok(())]
        });
    finish(Written { max_bytes, ..written.remove(0)? })
}

pub fn list_array(
    call: &CheckedCall,
    offsets: OffsetBuffer<i32>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let DataType::List(field) = &call.result_type else { unreachable!("the result is a list") };
    Ok(Arc::new(ListArray::try_new(field.clone(), offsets, items, nulls)?))
}
