//! lag and lead.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::answers::Answers;
use super::inputs::{Counts, Inputs};
use super::value::rows_with_ranks;
use super::{Evaluator, View};
use crate::columns::stored::{DEFAULT_ROW, NO_ROW};
use crate::kernels::merge::first_where;
use crate::kernels::simd::vectorized;
use crate::spec::{CheckedCall, Function, Result};

pub fn evaluator(
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Evaluator>> {
    inputs.add_values(&call.args[0], &call.result_type, call.ignore_nulls);
    if let Some(default) = call.args.get(2) {
        inputs.add_default(default, &call.result_type);
    }
    let offsets = inputs.add_counts(&call.args[1], function)?;
    Ok(Box::new(Offset { offsets, is_lag: function == Function::Lag }))
}

#[derive(Clone, Copy)]
struct Offset {
    offsets: Counts,
    is_lag: bool,
}

/// For each row of a block, in ranks among the values that count.
#[derive(Default)]
struct Ranks {
    partition_starts: Vec<u32>,
    partition_ends: Vec<u32>,
    /// Of the row itself, and one entry more.
    own: Vec<u32>,
    wanted: Vec<u32>,
    scratch: Vec<u32>,
}

impl Offset {
    /// An offset as steps ahead, which are negative for steps back.
    #[inline(always)]
    fn ahead(self, offset: i64) -> i64 {
        let offset = offset.clamp(-i64::from(u32::MAX), u32::MAX.into());
        if self.is_lag { -offset } else { offset }
    }

    /// Leaves in `wanted` the row that each row takes its value from.
    fn find(self, view: View, rows: Range<usize>, ranks: &mut Ranks) {
        let Ranks { partition_starts: starts, partition_ends: ends, own, wanted, scratch } = ranks;
        let (mask, partitions, offsets) = (
            &view.inputs.mask,
            &view.frames.boundaries.partitions,
            view.inputs.counts(self.offsets),
        );
        let constant =
            if let Counts::Constant(Some(offset)) = self.offsets { self.ahead(offset) } else { 0 };
        if constant <= 0 {
            partitions.segment_starts(rows.clone(), starts);
            mask.rank_each(starts, scratch);
        }
        if constant >= 0 {
            partitions.segment_ends(rows.clone(), ends);
            mask.rank_each(ends, scratch);
        }
        mask.ranks(rows.start..rows.end + 1, own);
        wanted.resize(rows.len(), 0);
        let back = |own: u32, start: u32, steps: u32| {
            if steps <= own - start { own - steps } else { DEFAULT_ROW }
        };
        let forth = |next: u32, end: u32, steps: u32| {
            if steps <= end - next { next + steps - 1 } else { DEFAULT_ROW }
        };
        let (slots, steps) = (wanted.iter_mut(), constant.unsigned_abs() as u32);
        vectorized!(match constant {
            ..0 => slots
                .zip(own.iter().zip(starts.iter()))
                .for_each(|(slot, (&own, &start))| *slot = back(own, start, steps)),
            1.. => slots
                .zip(own[1..].iter().zip(ends.iter()))
                .for_each(|(slot, (&next, &end))| *slot = forth(next, end, steps)),
            0 => slots.enumerate().for_each(|(place, slot)| {
                *slot = match offsets(rows.start + place).map(|offset| self.ahead(offset)) {
                    Some(steps @ ..=-1) => back(own[place], starts[place], -steps as u32),
                    Some(steps @ 1..) => forth(own[place + 1], ends[place], steps as u32),
                    _ => NO_ROW,
                };
            }),
        });
        mask.select_each(wanted, scratch);
        if constant == 0 {
            // Offset 0 is the row itself, even if it doesn't count.
            wanted
                .iter_mut()
                .zip(rows.start..)
                .filter(|(_, row)| offsets(*row) == Some(0))
                .for_each(|(slot, row)| *slot = row as u32);
        }
    }

    /// How many values back a constant offset reaches.
    fn steps_back(self) -> Option<usize> {
        let Counts::Constant(offset) = self.offsets else { return None };
        Some(offset.map_or(0, |offset| (-self.ahead(offset)).max(0) as usize))
    }
}

impl Evaluator for Offset {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let (pace, offset) = (view.pace(), *self);
        let answers = Answers::new(pace, pace.tasks(rows), move |task, emit| {
            let mut ranks = Ranks::default();
            pace.blocks(task).try_for_each(|rows| {
                offset.find(view, rows, &mut ranks);
                emit(&ranks.wanted, None)
            })
        });
        answers
            .pick(view.inputs.column(0), (view.call.args.len() > 2).then(|| view.inputs.column(1)))
    }

    fn first_incomplete(&self, view: View, mut rows: Range<usize>) -> usize {
        let (mask, offsets, end) = (&view.inputs.mask, view.inputs.counts(self.offsets), rows.end);
        let values_after = |row: usize| (mask.rank(mask.len()) - mask.rank(row + 1)) as i64;
        let waits = |row| offsets(row).is_some_and(|offset| self.ahead(offset) > values_after(row));
        match self.offsets {
            Counts::Constant(_) => first_where(rows, waits),
            Counts::Column(_) => rows.find(|&row| waits(row)).unwrap_or(end),
        }
    }

    fn first_needed(&self, view: View, row: usize) -> usize {
        match self.steps_back() {
            // The values before a long stretch of nulls stay as stand-ins, and the nulls go.
            Some(_) if view.inputs.mask.bitmap().is_some() => row,
            Some(steps) => row.saturating_sub(steps),
            None if !self.is_lag && !view.options.negative_offsets => row,
            None => view.partition_start(row),
        }
    }

    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        let mask = &view.inputs.mask;
        let steps = self.steps_back().filter(|_| mask.bitmap().is_some()).unwrap_or(0);
        let (first, end) = (mask.rank(history.start), mask.rank(history.end));
        rows_with_ranks(mask, first.max(end.saturating_sub(steps))..end)
    }
}
