//! Which rows go into each frame's list, and in which order.

use std::ops::Range;

use arrow_schema::SortOptions;

use crate::eval::{EvalContext, Form, Inputs};
use crate::functions::order_stats::call_order::{CallOrder, RowComparator};
use crate::kernels::distinct_totals::distinct_totals;
use crate::kernels::first_occurrences::FirstOccurrences;
use crate::kernels::sides::{Sides, ranges};
use crate::keys::comparable::{ComparableColumn, RowCodes};
use crate::spec::{CheckedCall, Options};

/// Applies a call's DISTINCT and ORDER BY to frames, at a logarithmic cost per output element.
/// Frame bounds index *items*: the rows that FILTER and IGNORE NULLS keep, numbered from the first
/// buffered one.
pub struct Listing {
    /// The row of each item.
    pub rows: Vec<u32>,
    distinct: Option<DistinctValues>,
    order: Option<CallOrder>,
}

/// The state for DISTINCT: a frame lists only the first occurrence of each value.
#[derive(Default)]
struct DistinctValues {
    input: usize,
    coder: RowCodes,

    firsts: FirstOccurrences,
}

impl Listing {
    pub fn declare(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Self {
        if !call.distinct {
            let is_ordered = !call.order_by.is_empty();
            let order = is_ordered.then(|| CallOrder::declare(&call.order_by, inputs));
            return Self { rows: Vec::new(), distinct: None, order };
        }
        Self::declare_distinct(call, options, inputs)
    }

    /// Lists each value once, whether the call has DISTINCT or not.
    pub fn declare_distinct(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Self {
        let input = inputs.len();
        // Distinct values can be ordered only by themselves, or by their categories' ranks.
        let compared = call.order_by.first().map_or(&call.args[0], |key| &key.operand);
        inputs.add(compared, Form::Comparable);
        let direction = match call.order_by.first() {
            Some(key) => SortOptions::new(key.descending, key.nulls_first),
            None => SortOptions::new(false, options.null_order.nulls_first(false)),
        };
        let distinct = Some(DistinctValues { input, ..DistinctValues::default() });
        let order = Some(CallOrder::by_input(input, direction));
        Self { rows: Vec::new(), distinct, order }
    }

    /// Takes in the rows that have arrived since the last call.
    pub fn admit(&mut self, context: EvalContext) {
        let mask = &context.inputs.mask;
        let rows = mask.rows(self.rows.len()..mask.rank(mask.len()));
        if let Some(distinct) = &mut self.distinct {
            distinct.admit(context, &rows);
        }
        self.rows.extend(rows);
    }

    pub fn forget(&mut self) {
        self.rows = Vec::new();
        if let Some(distinct) = &mut self.distinct {
            *distinct = DistinctValues { input: distinct.input, ..DistinctValues::default() };
        }
    }

    /// The dictionary code of each item, if distinct values are listed.
    pub fn codes(&self) -> &[u32] {
        self.distinct.as_ref().map_or(&[], |distinct| &distinct.coder.codes)
    }

    /// Whether there is no DISTINCT or ORDER BY, so that a list is just its frame's item ranges.
    pub fn is_plain(&self) -> bool {
        self.order.is_none()
    }

    /// The size of each frame's list, where `size` gives that of a range of items.
    pub fn sizes(
        &self,
        context: EvalContext,
        frames: &[Sides],
        size: impl Fn(Range<usize>) -> usize + Sync,
    ) -> Vec<usize> {
        let Some(distinct) = &self.distinct else {
            return frames.iter().map(|frame| ranges(frame).map(&size).iter().sum()).collect();
        };
        let widest = frames.iter().map(|frame| (frame[2][1] - frame[0][0]) as usize).max();
        let schedule = context.schedule();
        let tasks = frames.chunks(schedule.task_rows().max(widest.unwrap_or(0))).collect();
        let size = |item: usize| size(item..item + 1);
        schedule.map(tasks, |frames| distinct.sizes(context, frames, size)).concat()
    }

    /// Visits the items of each frame's list.
    pub fn for_each(&self, context: EvalContext, frames: &[Sides], mut visit: impl FnMut(&[u32])) {
        let order = self.order.as_ref().map(|order| order.read(context));
        let mut items = Vec::new();
        let mut starts = vec![0];
        for (index, frame) in frames.iter().enumerate() {
            match &self.distinct {
                Some(distinct) => distinct.list(frame, &mut items),
                None => frame.iter().for_each(|&[start, end]| items.extend(start..end)),
            }
            starts.push(items.len());
            if items.len() >= context.schedule().block || index + 1 == frames.len() {
                if let Some(order) = &order {
                    self.sort_each(order, &mut items, &starts);
                }
                starts.windows(2).for_each(|list| visit(&items[list[0]..list[1]]));
                items.clear();
                starts.truncate(1);
            }
        }
    }

    /// Sorts many lists in one radix sort, which wouldn't pay for a single short list, and then
    /// scatters the items back to their lists.
    fn sort_each(&self, order: &RowComparator, items: &mut Vec<u32>, starts: &[usize]) {
        let rows = Vec::from_iter(items.iter().map(|&item| self.rows[item as usize]));
        let mut lists = Vec::with_capacity(items.len());
        starts[1..].iter().zip(0_u32..).for_each(|(&end, list)| lists.resize(end, list));
        let mut slots = starts.to_vec();
        let mut sorted = vec![0; items.len()];
        for place in order.sort(&rows) {
            let slot = &mut slots[lists[place.row as usize] as usize];
            sorted[*slot] = items[place.row as usize];
            *slot += 1;
        }
        *items = sorted;
    }

    pub fn bytes(&self) -> usize {
        let distinct = self.distinct.as_ref().map_or(0, |it| it.coder.bytes() + it.firsts.bytes());
        4 * self.rows.capacity() + distinct
    }
}

impl DistinctValues {
    fn admit(&mut self, context: EvalContext, rows: &[u32]) {
        let column = context.inputs.column(self.input);
        let is_valid = |row: &u32| column.valid.get(*row as usize);
        let coder = &mut self.coder;
        let done = coder.codes.len();
        for run in rows.chunk_by(|a, b| is_valid(a) == is_valid(b)) {
            if is_valid(&run[0]) {
                coder.extend(ComparableColumn::of(column), run, context.options);
            } else {
                coder.extend_with_nulls(run, context.options);
            }
        }
        self.firsts.extend(&coder.codes[done..]);
    }

    /// Appends a frame's first item with each value.
    fn list(&self, frame: &Sides, out: &mut Vec<u32>) {
        let done = out.len();
        let ranges = ranges(frame);
        ranges.iter().for_each(|items| self.firsts.list(items.clone(), out));
        if ranges.iter().filter(|items| !items.is_empty()).count() > 1 {
            let code = |item: &u32| self.coder.codes[*item as usize];
            let mut items = out.split_off(done);
            items.sort_by_key(code);
            items.dedup_by_key(|item| code(item));
            out.extend(items);
        }
    }

    /// Computes list sizes by enumerating each list, until that has cost as much as one offline
    /// sweep over all the items covered, and then sweeps for the rest. So short lists of wide
    /// frames are cheap, and so is detecting an oversized result.
    fn sizes(
        &self,
        context: EvalContext,
        frames: &[Sides],
        size: impl Fn(usize) -> usize + Copy,
    ) -> Vec<usize> {
        let first = frames.iter().map(|frame| frame[0][0]).min().unwrap_or(0);
        let end = frames.iter().map(|frame| frame[2][1]).max().unwrap_or(0);
        let codes = &self.coder.codes[first as usize..end as usize];
        let mut sizes = Vec::with_capacity(frames.len());
        let mut items = Vec::new();
        let mut listed = 0;
        while sizes.len() < frames.len() && listed <= codes.len() {
            items.clear();
            self.list(&frames[sizes.len()], &mut items);
            listed += items.len();
            sizes.push(items.iter().map(|&item| size(item as usize)).sum());
        }
        if sizes.len() < frames.len() {
            let shifted = |frame: &Sides| frame.map(|range| range.map(|item| item - first));
            let rest = Vec::from_iter(frames[sizes.len()..].iter().map(shifted));
            let size = |item: usize| size(first as usize + item);
            sizes.extend(distinct_totals(codes, &rest, size, |a, b| a + b, context.schedule()));
        }
        sizes
    }
}
