//! Finds the two rows from which `fill` interpolates or extrapolates a null.
//!
//! An anchor is a row whose value and key are both finite. The input mask marks the anchors.

use std::ops::Range;

use crate::columns::buffer::NO_ROW;
use crate::eval::EvalContext;
use crate::functions::order_stats::call_order::CallOrder;

/// The ranks of the two anchors for a row that has `before` of its partition's `count` anchors
/// before it. They are equal if there is only one.
fn nearest(context: EvalContext, before: usize, count: usize) -> Option<[usize; 2]> {
    if 0 < before && before < count {
        Some([before - 1, before])
    } else if count == 0 || !context.options.fill_extrapolates {
        None
    } else if before == 0 {
        Some([0, 1.min(count - 1)])
    } else {
        Some([count.saturating_sub(2), count - 1])
    }
}

/// A row's anchors along the window's order, by rank and select on the mask.
pub fn in_window_order(context: EvalContext, row: usize) -> Option<[usize; 2]> {
    let mask = &context.inputs.mask;
    let partition = context.frames.boundaries.partitions.segment(row);
    if let Some(anchors) = mask.bitmap() {
        let before = anchors.last_one(row);
        let after = anchors.next_one(row);
        if mask.get(before) && partition.start <= before && after < partition.end {
            return Some([before, after]);
        }
    }
    let first = mask.rank(partition.start);
    let ranks = nearest(context, mask.rank(row) - first, mask.rank(partition.end) - first)?;
    Some(ranks.map(|rank| mask.select(first + rank)))
}

/// The anchors of some whole partitions' rows, along a call's own order.
#[derive(Default)]
pub struct AnchorTable {
    first_row: usize,
    anchors: Vec<[u32; 2]>,
}

impl AnchorTable {
    /// Sorts the partitions that hold `rows`, in parallel tasks of whole partitions.
    pub fn new(context: EvalContext, order: &CallOrder, rows: &Range<usize>) -> Self {
        let partitions = &context.frames.boundaries.partitions;
        let schedule = context.schedule();
        let first_row = partitions.last_one(rows.start);
        let end = partitions.next_one(rows.end);
        let mut anchors = vec![[NO_ROW; 2]; end - first_row];
        let mut tasks = Vec::new();
        let mut rest = &mut anchors[..];
        while !rest.is_empty() {
            let start = end - rest.len();
            let task_end = partitions.next_one(end.min(start + schedule.task_rows()));
            let part;
            (part, rest) = rest.split_at_mut(task_end - start);
            tasks.push((start..task_end, part));
        }
        schedule.map(tasks, |(rows, part)| find_anchors(context, order, rows, part));
        Self { first_row, anchors }
    }

    pub fn get(&self, row: usize) -> Option<[usize; 2]> {
        let anchors = self.anchors[row - self.first_row];
        (anchors[0] != NO_ROW).then(|| anchors.map(|row| row as usize))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.anchors[..])
    }
}

/// Writes the anchors of each of `rows` that isn't one itself. All partitions share one sort, which
/// wouldn't pay for a short one alone.
fn find_anchors(context: EvalContext, order: &CallOrder, rows: Range<usize>, out: &mut [[u32; 2]]) {
    let mask = &context.inputs.mask;
    let partitions = &context.frames.boundaries.partitions;
    let first_rank = mask.rank(rows.start);
    let anchor_count = mask.rank(rows.end) - first_rank;
    if anchor_count == rows.len() {
        return;
    }
    // Each partition's anchors go to a range of `sorted_anchors`, which starts at its rank here.
    let first_partition = partitions.rank(rows.start);
    let starts = (first_partition..=partitions.rank(rows.end)).map(|it| partitions.select(it));
    let ranks = Vec::from_iter(starts.map(|start| (mask.rank(start) - first_rank) as u32));
    let partition_of = |row: usize| partitions.rank(row + 1) - 1 - first_partition;

    let mut next_ranks = ranks.clone();
    let mut sorted_anchors = vec![NO_ROW; anchor_count];
    // Each row that isn't an anchor, with the rank of the next anchor in the order.
    let mut others = Vec::with_capacity(rows.len() - anchor_count);
    for place in order.read(context).sort(&Vec::from_iter(rows.start as u32..rows.end as u32)) {
        let row = rows.start + place.row as usize;
        let next_rank = &mut next_ranks[partition_of(row)];
        if mask.get(row) {
            sorted_anchors[*next_rank as usize] = row as u32;
            *next_rank += 1;
        } else {
            others.push((row as u32, *next_rank));
        }
    }
    for (row, next_rank) in others {
        let partition = partition_of(row as usize);
        let first = ranks[partition] as usize;
        let anchors = &sorted_anchors[first..ranks[partition + 1] as usize];
        if let Some(pair) = nearest(context, next_rank as usize - first, anchors.len()) {
            out[row as usize - rows.start] = pair.map(|rank| anchors[rank]);
        }
    }
}
