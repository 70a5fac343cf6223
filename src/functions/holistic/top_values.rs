//! max(x, n) and min(x, n): a list of a frame's `n` most extreme values, the most extreme first.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::ArrayRef;

use super::lists::{
    list_array, lists_in, null_where_empty, offsets_of, output_of_frames, pick_items,
    record_frames, tasks,
};
use crate::columns::fit::{Fit, fits};
use crate::eval::{EvalContext, FillBlock, Form, Inputs, Kernel, Layout, Output, Picker};
use crate::kernels::sides::{Sides, ranges};
use crate::kernels::top_items::TopItems;
use crate::keys::comparable::ComparableColumn;
use crate::runtime::interrupt::{checkpoint_at, checkpoint_at_query};
use crate::spec::catalog::Extreme;
use crate::spec::{CheckedCall, Result};

const VALUES: usize = 0;
const KEYS: usize = 1;

pub fn kernel(
    extreme: Extreme,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    inputs.require(&call.args[0], Form::Values);
    inputs.add(&call.args[0], Form::Comparable);
    let length = call.list_length()?;
    Ok(Box::new(TopValues { extreme, length, rows: Vec::new(), tree: TopItems::default() }))
}

struct TopValues {
    extreme: Extreme,
    length: usize,
    /// The row of each item.
    rows: Vec<u32>,
    tree: TopItems,
}

/// Orders two items with equal prefixes, the more extreme first.
fn tie_breaker<'a>(
    context: EvalContext<'a>,
    extreme: Extreme,
    rows: &'a [u32],
) -> impl Fn(u32, u32) -> Ordering + 'a {
    let keys = ComparableColumn::of(context.inputs.column(KEYS));
    move |a, b| {
        let order = keys.break_tie(rows[a as usize] as usize, rows[b as usize] as usize);
        match extreme {
            Extreme::Least => order,
            Extreme::Greatest => order.reverse(),
        }
    }
}

impl Kernel for TopValues {
    fn prepare(&mut self, context: EvalContext, _: &Range<usize>) -> Layout {
        let mask = &context.inputs.mask;
        let admitted = self.rows.len();
        self.rows.extend(mask.rows(admitted..mask.rank(mask.len())));
        let keys = ComparableColumn::of(context.inputs.column(KEYS));
        let break_tie = tie_breaker(context, self.extreme, &self.rows);
        let flip = match self.extreme {
            Extreme::Least => 0,
            Extreme::Greatest => !0,
        };
        for (item, &row) in self.rows.iter().enumerate().skip(admitted) {
            checkpoint_at(item);
            self.tree.push(keys.prefix(row as usize) ^ flip, &break_tie);
        }
        Layout::Blocks(context.schedule().block)
    }

    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        record_frames(context)
    }

    fn output<'a>(&'a self, context: EvalContext<'a>) -> Output<'a> {
        output_of_frames(move |frames, max_bytes| self.lists(context, frames, max_bytes))
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        context.whole_history(row)
    }

    fn renumber(&mut self, _: &[Range<usize>]) {
        self.rows = Vec::new();
        self.tree = TopItems::default();
    }

    fn bytes(&self) -> usize {
        4 * self.rows.capacity() + self.tree.bytes()
    }
}

impl TopValues {
    fn lists(
        &self,
        context: EvalContext,
        frames: &[Sides],
        max_bytes: usize,
    ) -> Result<Fit<ArrayRef>> {
        let size =
            |frame: &Sides| ranges(frame).iter().map(Range::len).sum::<usize>().min(self.length);
        let item_bytes = Picker::new(context.inputs.column(VALUES)).output().width;
        let offsets = fits!(offsets_of(frames.iter().map(size).collect(), item_bytes, max_bytes));
        let items = pick_items(context, &tasks(context, &offsets), max_bytes, &|task, emit| {
            self.find_rows(context, &frames[lists_in(&offsets, task)], emit);
        })?;
        list_array(context.call, offsets, fits!(items), Some(null_where_empty(frames)))
            .map(Fit::Fits)
    }

    /// Passes the rows of these frames' lists to `emit`, about a block at a time.
    fn find_rows(&self, context: EvalContext, frames: &[Sides], emit: &mut dyn FnMut(&[u32])) {
        let break_tie = tie_breaker(context, self.extreme, &self.rows);
        let mut find = self.tree.finder(self.length, &break_tie);
        let mut list = Vec::new();
        let mut found = Vec::new();
        for (index, frame) in frames.iter().enumerate() {
            checkpoint_at_query(index);
            // Peers and whole partitions share their frames.
            if index == 0 || *frame != frames[index - 1] {
                list.clear();
                find(&ranges(frame), &mut list);
            }
            found.extend(list.iter().map(|&item| self.rows[item as usize]));
            if found.len() >= context.schedule().block || index + 1 == frames.len() {
                emit(&found);
                found.clear();
            }
        }
    }
}
