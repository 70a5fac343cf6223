//! The area under a frame's values, over the time that the frame covers.

use std::ops::Range;

use super::timeline::{Point, RangeBound, Timeline};
use crate::columns::buffer::NO_ROW;
use crate::columns::number::{Number, unit_of};
use crate::columns::output::Writer;
use crate::eval::{EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel, conditions};
use crate::frames::BlockFrames;
use crate::functions::aggregate::moments::scaled::Scaled;
use crate::kernels::bitmap::Mask;
use crate::kernels::fold::{Fold, OutOfLine};
use crate::kernels::keyed::{KeyStates, KeyedColumn};
use crate::spec::{CheckedBound, CheckedCall, CheckedFrame, FrameUnit, Options, Result};

const VALUES: usize = 0;

pub fn kernel(
    call: &CheckedCall,
    frame: Option<&CheckedFrame>,
    options: &Options,
    inputs: &mut Inputs,
) -> Result<Box<dyn Kernel>> {
    let key = call.along.as_ref().expect("a checked call has a key");
    inputs.require(&call.args[0], Form::Floats);
    inputs.require_where(&key.operand, conditions::is_finite);
    let timeline = Timeline::declare(key, options, inputs)?;
    let (start, end) = match frame.filter(|frame| frame.unit == FrameUnit::Range) {
        Some(frame) => (&frame.start, &frame.end),
        None => (&CheckedBound::Unbounded, &CheckedBound::Unbounded),
    };
    let average = TimeWeightedAvg {
        start: timeline.declare_bound(start, inputs)?,
        end: timeline.declare_bound(end, inputs)?,
        ends_at_own_key: *end == CheckedBound::Current,
        timeline,
        finite_keys: inputs.add_subset(&key.operand, conditions::is_finite),
        unit: unit_of(&call.args[0].data_type),
        evicted_area: KeyedColumn::new(None),
    };
    Ok(FoldKernel::retaining_rows(average, options))
}

struct TimeWeightedAvg {
    timeline: Timeline,
    /// The bounds of a RANGE frame. Without one, time runs from the frame's first value, or until
    /// its last row.
    start: Option<RangeBound>,
    end: Option<RangeBound>,
    ends_at_own_key: bool,
    /// The subset of rows that have a place in time, with or without a value.
    finite_keys: usize,
    /// 10^scale for a decimal argument, and otherwise 1.
    unit: f64,
    /// For each key whose first and last evicted values are retained as its first two rows: the area
    /// between them.
    evicted_area: KeyedColumn<Option<Scaled>>,
}

/// The rows of a range's first and last value, which are `NO_ROW` if it has none, and the area
/// between them.
#[derive(Clone, Copy)]
struct Steps {
    first: u32,
    last: u32,
    area: Scaled,
}

struct JoinSteps<'a, 'b> {
    average: &'a TimeWeightedAvg,
    context: EvalContext<'b>,
}

impl Fold for JoinSteps<'_, '_> {
    /// A row number.
    type Value = u32;
    type State = Steps;

    #[inline(always)]
    fn blank(&self) -> u32 {
        NO_ROW
    }

    #[inline(always)]
    fn lift(&self, &row: &u32) -> Steps {
        Steps { first: row, last: row, area: 0.0.into() }
    }

    #[inline(always)]
    fn combine(&self, earlier: &Steps, later: &Steps) -> Steps {
        let between = match (earlier.last, later.first) {
            (NO_ROW, _) => return *later,
            (_, NO_ROW) => return *earlier,
            (row, next) => self.average.evicted_after(self.context, row).unwrap_or_else(|| {
                let key = |row: u32| self.average.timeline.key(self.context, row as usize);
                held_area(self.context, row as usize, key(row), key(next))
            }),
        };
        Steps { first: earlier.first, last: later.last, area: earlier.area + between + later.area }
    }
}

/// The area under a row's value between two points. Over no time it is 0, even for an infinity.
#[inline(always)]
fn held_area(context: EvalContext, row: usize, from: Point, to: Point) -> Scaled {
    let value = context.inputs.column(VALUES).typed::<f64>()[row];
    from.until(to).map_or(0.0.into(), |time| time * value.into())
}

/// The last of `rows` that is in a mask.
#[inline(always)]
fn last_in(mask: &Mask, rows: Range<usize>) -> Option<usize> {
    let last = rows.clone().next_back()?;
    if mask.get(last) {
        return Some(last);
    }
    let rank = mask.rank(rows.end);
    (rank > mask.rank(rows.start)).then(|| mask.select(rank - 1))
}

impl TimeWeightedAvg {
    /// The area from a row to the next, if rows between them were evicted.
    fn evicted_after(&self, context: EvalContext, row: u32) -> Option<Scaled> {
        let partitions = context.frames.boundaries.partitions.bits();
        if self.evicted_area.is_blank() || !partitions.get(row as usize) {
            return None;
        }
        *self.evicted_area.get(context.key_at(row as usize)?)
    }

    /// The point of the row that a result is for, if its key is finite.
    fn own_key(&self, context: EvalContext, row: usize) -> Option<Point> {
        match context.frames.joined {
            Some(joined) => self.timeline.left_key(joined.left_numbers()?, row),
            None => {
                let is_finite = context.inputs.subset(self.finite_keys).get(row);
                is_finite.then(|| self.timeline.key(context, row))
            }
        }
    }

    /// Where a frame's time ends. The last value of a partition holds for no time, so a bound counts
    /// only if a row lies at or beyond it. The left row of a window join counts as such a row.
    fn end_of(
        &self,
        context: EvalContext,
        row: usize,
        own: Option<Point>,
        frame: Range<usize>,
        partition: &Range<usize>,
    ) -> Result<Option<Point>> {
        let finite_keys = context.inputs.subset(self.finite_keys);
        let has_next_row = frame.end < partition.end && finite_keys.get(frame.end);
        let last = || last_in(finite_keys, frame).map(|it| self.timeline.key(context, it));
        let Some((end, own)) = self.end.as_ref().zip(own) else { return Ok(last()) };
        let bound = self.timeline.bound(context, end, row, own)?;
        if self.ends_at_own_key || has_next_row {
            return Ok(Some(bound));
        }
        if context.frames.joined.is_none() {
            return Ok(last());
        }
        let latest = last().filter(|&last| own.until(last).is_some()).unwrap_or(own);
        Ok(Some(if latest.until(bound).is_some() { latest } else { bound }))
    }

    /// The result of `row`, whose frame before EXCLUDE is `frame`.
    fn mean(
        &self,
        context: EvalContext,
        row: usize,
        frame: Range<usize>,
        partition: &Range<usize>,
        steps: &Steps,
    ) -> Result<Option<f64>> {
        if self.start.iter().chain(&self.end).any(|bound| bound.is_missing(context, row)) {
            return Ok(None);
        }
        let own = self.own_key(context, row);
        let Some(end) = self.end_of(context, row, own, frame.clone(), partition)? else {
            return Ok(None);
        };
        let key = |row: u32| self.timeline.key(context, row as usize);
        let mut start = end;
        let mut area = steps.area;
        if steps.first != NO_ROW {
            start = key(steps.first);
            area = area + held_area(context, steps.last as usize, key(steps.last), end);
        }
        if let Some(bound) = &self.start
            && let Some(own) = own
            && let Some(prevailing) = last_in(&context.inputs.mask, partition.start..frame.start)
        {
            let bound = self.timeline.bound(context, bound, row, own)?;
            area = held_area(context, prevailing, bound, start) + area;
            start = bound;
        }
        Ok(start.until(end).map(|time| (area / (time * self.unit.into())).to_f64().with_one_nan()))
    }
}

impl FoldAggregate for TimeWeightedAvg {
    type Value = u32;
    type State = Steps;

    const CAN_REDUCE: bool = false;

    fn fold(&self, context: EvalContext) -> impl Fold<Value = u32, State = Steps> {
        OutOfLine(JoinSteps { average: self, context })
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [u32]) {
        out.iter_mut().zip(first as u32..).for_each(|(slot, row)| *slot = row);
        context.inputs.mask.blank(first, out, NO_ROW);
    }

    fn write(&self, _: EvalContext, _: &[Steps], _: Option<&[u64]>, _: &mut Writer) -> Result<()> {
        unreachable!("its results are written with their frames")
    }

    fn write_block(
        &self,
        context: EvalContext,
        frames: &mut BlockFrames,
        states: &[Steps],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let rows = frames.rows();
        let pieces = frames.listed();
        let starts = &pieces[0].0;
        let ends = &pieces[pieces.len() - 1].1;
        let mut partition = 0..0;
        let mut means = Vec::with_capacity(rows.len());
        for (place, row) in rows.enumerate() {
            if row >= partition.end || context.frames.joined.is_some() {
                partition = context.frames.partition_of(row);
            }
            let frame = starts[place] as usize..ends[place] as usize;
            means.push(self.mean(context, row, frame, &partition, &states[place])?);
        }
        writer.values.extend(means.iter().map(|mean| mean.unwrap_or_default()));
        writer.validity.extend_where(&means, Option::is_some);
        Ok(())
    }

    /// A frame that starts unbounded needs both ends of the history. A RANGE frame that starts
    /// later needs the value that still holds.
    fn retain_rows(
        &mut self,
        context: EvalContext,
        history: Range<usize>,
        total: Option<&Steps>,
    ) -> Option<Vec<Range<usize>>> {
        let mut rows = Vec::new();
        if let Some(steps) = total {
            let area = (steps.first != steps.last).then_some(steps.area);
            self.evicted_area.set(context.key_for(&history), area);
        }
        match total {
            Some(steps) if steps.first != NO_ROW => {
                rows.extend([steps.first as usize, steps.last as usize]);
                rows.extend(last_in(context.inputs.subset(self.finite_keys), history));
                rows.dedup();
            }
            None if self.start.is_some() => rows.extend(last_in(&context.inputs.mask, history)),
            Some(_) | None => {}
        }
        Some(rows.into_iter().map(|row| row..row + 1).collect())
    }

    fn key_states(&mut self) -> Option<&mut dyn KeyStates> {
        Some(&mut self.evicted_area)
    }
}
