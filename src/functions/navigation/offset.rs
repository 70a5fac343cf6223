//! lag and lead.

use std::ops::Range;

use super::value::rows_with_ranks;
use crate::columns::buffer::{DEFAULT_ROW, NO_ROW};
use crate::eval::{EvalContext, FillBlock, Inputs, IntegerArg, Kernel, Output, Picker};
use crate::kernels::sort::merge::first_where;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Direction;
use crate::spec::{CheckedCall, Function, Result, Side};

pub fn kernel(
    direction: Direction,
    function: Function,
    call: &CheckedCall,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    inputs.add_values(&call.args[0], &call.result_type, call.ignore_nulls);
    if let Some(default) = call.args.get(2) {
        inputs.add_default(default, &call.result_type)?;
    }
    let offsets = inputs.add_counts(&call.args[1], function)?;
    Ok(Box::new(Offset { offsets, is_lag: direction == Direction::Backward }))
}

#[derive(Clone, Copy)]
pub struct Offset {
    pub offsets: IntegerArg,
    pub is_lag: bool,
}

/// Scratch for each row of a block. Positions are ranks among the rows that IGNORE NULLS and FILTER
/// keep.
#[derive(Default)]
pub struct RowRanks {
    partition_starts: Vec<u32>,
    partition_ends: Vec<u32>,
    /// The rank of each row of the block, and of the row after the block. In a window join: those of
    /// the current rows, and then those of the rows after them.
    own: Vec<u32>,
    /// In a window join, the current rows. One that doesn't exist is `DEFAULT_ROW`.
    current: Vec<u32>,
    wanted: Vec<u32>,
    scratch: Vec<u32>,
}

impl Offset {
    /// Converts an offset to a signed distance: positive is forward, negative is backward.
    #[inline(always)]
    fn ahead(self, offset: i64) -> i64 {
        let offset = offset.clamp(-i64::from(u32::MAX), u32::MAX.into());
        if self.is_lag { -offset } else { offset }
    }

    /// The source row for each of `rows`: `DEFAULT_ROW` if the offset leaves the partition, and
    /// `NO_ROW` if the offset is null.
    pub fn find<'a>(
        self,
        context: EvalContext,
        rows: Range<usize>,
        ranks: &'a mut RowRanks,
    ) -> &'a [u32] {
        let RowRanks {
            partition_starts: starts,
            partition_ends: ends,
            own,
            current,
            wanted,
            scratch,
        } = ranks;
        let mask = &context.inputs.mask;
        let frames = context.frames;
        let offsets = context.inputs.counts(self.offsets);
        let constant = if let IntegerArg::Constant(Some(offset)) = self.offsets {
            self.ahead(offset)
        } else {
            0
        };
        if let Some(joined) = frames.joined {
            frames.partition_edges(Side::Preceding, rows.clone(), starts);
            joined.past_current_rows(rows.clone(), current);
            own.clear();
            own.extend(
                current.iter().zip(&*starts).map(|(&past, &start)| past - u32::from(past > start)),
            );
            own.extend_from_slice(current);
            mask.rank_each(own, scratch);
            for (row, &start) in current.iter_mut().zip(&*starts) {
                *row = if *row > start { *row - 1 } else { DEFAULT_ROW };
            }
        } else {
            mask.ranks(rows.start..rows.end + 1, own);
        }
        let own = &own[..];
        let after = &own[own.len() - rows.len()..];
        if constant <= 0 {
            frames.partition_edges(Side::Preceding, rows.clone(), starts);
            mask.rank_each(starts, scratch);
        }
        if constant >= 0 {
            frames.partition_edges(Side::Following, rows.clone(), ends);
            mask.rank_each(ends, scratch);
        }
        wanted.resize(rows.len(), 0);
        let back = |own: u32, start: u32, steps: u32| {
            if steps <= own - start { own - steps } else { DEFAULT_ROW }
        };
        let forth = |next: u32, end: u32, steps: u32| {
            if steps <= end - next { next + steps - 1 } else { DEFAULT_ROW }
        };
        let slots = wanted.iter_mut();
        let steps = constant.unsigned_abs() as u32;
        vectorized!(match constant {
            ..0 => slots
                .zip(own.iter().zip(starts.iter()))
                .for_each(|(slot, (&own, &start))| *slot = back(own, start, steps)),
            1.. => slots
                .zip(after.iter().zip(ends.iter()))
                .for_each(|(slot, (&next, &end))| *slot = forth(next, end, steps)),
            0 => slots.enumerate().for_each(|(place, slot)| {
                *slot = match offsets(rows.start + place).map(|offset| self.ahead(offset)) {
                    Some(steps @ ..=-1) => back(own[place], starts[place], -steps as u32),
                    Some(steps @ 1..) => forth(after[place], ends[place], steps as u32),
                    _ => NO_ROW,
                };
            }),
        });
        mask.select_each(wanted, scratch);
        if constant == 0 {
            // Offset 0 is the current row, even if IGNORE NULLS or FILTER would skip it.
            for (place, row) in rows.enumerate().filter(|(_, row)| offsets(*row) == Some(0)) {
                wanted[place] = if frames.joined.is_some() { current[place] } else { row as u32 };
            }
        }
        wanted
    }

    /// How many values back a constant offset reaches.
    fn steps_back(self) -> Option<usize> {
        let IntegerArg::Constant(offset) = self.offsets else { return None };
        Some(offset.map_or(0, |offset| (-self.ahead(offset)).max(0) as usize))
    }
}

fn picker(context: EvalContext<'_>) -> Picker<'_> {
    let default = (context.call.args.len() > 2).then(|| context.inputs.column(1));
    Picker::new(context.inputs.column(0)).with_default(default)
}

impl Kernel for Offset {
    fn start_task<'a>(&'a self, context: EvalContext<'a>, _: Range<usize>) -> FillBlock<'a> {
        let mut ranks = RowRanks::default();
        Box::new(move |block, writer| {
            let wanted = self.find(context, block.rows(), &mut ranks);
            picker(context).write(wanted, block.rows().start, writer);
            Ok(())
        })
    }

    fn output<'a>(&self, context: EvalContext<'a>) -> Output<'a> {
        picker(context).output()
    }

    fn first_incomplete(&self, context: EvalContext, mut rows: Range<usize>) -> usize {
        let mask = &context.inputs.mask;
        let offsets = context.inputs.counts(self.offsets);
        let end = rows.end;
        if context.frames.joined.is_some() {
            let mut ranks = RowRanks::default();
            let mut found = rows.clone().zip(self.find(context, rows, &mut ranks));
            let looks_ahead = |row| offsets(row).is_some_and(|offset| self.ahead(offset) > 0);
            let first = found.find(|&(row, &source)| source == DEFAULT_ROW && looks_ahead(row));
            return first.map_or(end, |(row, _)| row);
        }
        let values = mask.rank(context.frames.boundaries.partitions.next_one(rows.start + 1));
        let values_after = |row: usize| (values - mask.rank(row + 1)) as i64;
        let waits = |row| offsets(row).is_some_and(|offset| self.ahead(offset) > values_after(row));
        match self.offsets {
            IntegerArg::Constant(_) => first_where(rows, waits),
            IntegerArg::Column(_) => rows.find(|&row| waits(row)).unwrap_or(end),
        }
    }

    fn first_needed(&self, context: EvalContext, row: usize) -> usize {
        match self.steps_back() {
            // `evict` retains the values that are still in reach, so a long run of nulls needn't
            // stay buffered.
            Some(_) if context.inputs.mask.bitmap().is_some() => row,
            Some(steps) => row.saturating_sub(steps),
            None if !self.is_lag && !context.options.negative_offsets => row,
            None => context.partition_start(row),
        }
    }

    fn evict(&mut self, context: EvalContext, history: Range<usize>) -> Vec<Range<usize>> {
        let mask = &context.inputs.mask;
        let steps = self.steps_back().filter(|_| mask.bitmap().is_some()).unwrap_or(0);
        let first = mask.rank(history.start);
        let end = mask.rank(history.end);
        rows_with_ranks(mask, first.max(end.saturating_sub(steps))..end)
    }
}
