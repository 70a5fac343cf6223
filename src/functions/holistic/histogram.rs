//! histogram: a map from each of a frame's distinct values to its count.
//!
//! The keys are listed as those of `collect_set` are. A key's count is a binary search among the
//! items that have its value, so an entry costs O(log rows) however often its value occurs.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, MapArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;

use super::listing::Listing;
use super::lists::{
    lists_in, null_where_empty, offsets_of, output_of_frames, record_frames, tasks,
};
use crate::columns::fit::{Fit, fits};
use crate::columns::output::{self, Writer, Written};
use crate::eval::{EvalContext, FillBlock, Inputs, Kernel, Layout, Output, Picker};
use crate::kernels::sides::Sides;
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Box<dyn Kernel> {
    let arg = &call.args[0];
    inputs.add_values(arg, &arg.data_type, true);
    let listing = Listing::declare_distinct(call, options, inputs);
    Box::new(Histograms { listing, occurrences: Vec::new() })
}

struct Histograms {
    listing: Listing,
    /// For each dictionary code, the items that have it, in ascending order.
    occurrences: Vec<Vec<u32>>,
}

impl Kernel for Histograms {
    fn prepare(&mut self, context: EvalContext, _: &Range<usize>) -> Layout {
        let admitted = self.listing.rows.len();
        self.listing.admit(context);
        for (&code, item) in self.listing.codes()[admitted..].iter().zip(admitted as u32..) {
            // Codes are numbered in order of first appearance.
            match self.occurrences.get_mut(code as usize) {
                Some(items) => items.push(item),
                None => self.occurrences.push(vec![item]),
            }
        }
        Layout::Blocks(context.schedule().block)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        record_frames(context)
    }

    fn output<'a>(&'a self, context: EvalContext<'a>) -> Output<'a> {
        output_of_frames(move |frames, max_bytes| self.maps(context, frames, max_bytes))
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        context.whole_history(row)
    }

    fn renumber(&mut self, _: &[Range<usize>]) {
        self.listing.forget();
        self.occurrences = Vec::new();
    }

    fn bytes(&self) -> usize {
        // A list of occurrences has room for up to twice its items.
        self.listing.bytes()
            + size_of::<Vec<u32>>() * self.occurrences.capacity()
            + 2 * size_of_val(&self.listing.rows[..])
    }
}

impl Histograms {
    /// How many of a frame's items have the value of this one.
    fn count(&self, item: u32, frame: &Sides) -> u64 {
        let items = &self.occurrences[self.listing.codes()[item as usize] as usize];
        let before = |bound: u32| items.partition_point(|&item| item < bound) as u64;
        let pieces = frame.iter().filter(|[start, end]| start < end);
        pieces.map(|&[start, end]| before(end) - before(start)).sum()
    }

    /// Writes the keys of these frames to the first writer, and their counts to the second.
    fn write_entries(&self, context: EvalContext, frames: &[Sides], writers: &mut [Writer]) {
        let picker = Picker::new(context.inputs.column(0));
        let mut rows = Vec::new();
        let mut done = 0;
        self.listing.for_each(context, frames, |items| {
            writers[1].values.extend(items.iter().map(|&item| self.count(item, &frames[done])));
            rows.extend(items.iter().map(|&item| self.listing.rows[item as usize]));
            done += 1;
            if rows.len() >= context.schedule().block || done == frames.len() {
                picker.write(&rows, 0, &mut writers[0]);
                rows.clear();
            }
        });
    }

    fn maps(
        &self,
        context: EvalContext,
        frames: &[Sides],
        max_bytes: usize,
    ) -> Result<Fit<ArrayRef>> {
        let sizes = self.listing.sizes(context, frames, |items| items.len());
        let keys = Picker::new(context.inputs.column(0)).output();
        let widths = [keys.width, size_of::<u64>()];
        let offsets = fits!(offsets_of(sizes, widths.iter().sum(), max_bytes));
        let tasks = tasks(context, &offsets);
        let mut written =
            output::build_several(context.schedule(), &widths, &tasks, &|task, writers| {
                self.write_entries(context, &frames[lists_in(&offsets, task)], writers);
                vec![Ok(()), Ok(())]
            });
        let counts = written.remove(1)?.into_array(&DataType::UInt64)?;
        let keys = fits!((keys.finish)(Written { max_bytes, ..written.remove(0)? })?);
        map_array(context.call, offsets, vec![keys, counts], frames).map(Fit::Fits)
    }
}

fn map_array(
    call: &CheckedCall,
    offsets: OffsetBuffer<i32>,
    columns: Vec<ArrayRef>,
    frames: &[Sides],
) -> Result<ArrayRef> {
    let DataType::Map(field, is_sorted) = &call.result_type else {
        unreachable!("the result is a map")
    };
    let DataType::Struct(fields) = field.data_type() else { unreachable!("entries are structs") };
    let entries = StructArray::try_new(fields.clone(), columns, None)?;
    let nulls = Some(null_where_empty(frames));
    Ok(Arc::new(MapArray::try_new(field.clone(), offsets, entries, nulls, *is_sorted)?))
}
