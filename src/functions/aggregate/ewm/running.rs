//! EWM over frames that start at the partition's first row, in one pass with the state in
//! registers.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice::from_ref;

use super::clock::{Clock, WeightStep};
use super::span::{Decaying, Row, Span};
use super::statistic::{EwmStatistic, Quotient};
use super::weighted::Weighted;
use crate::eval::{EvalContext, FillBlock, RangeTotal};
use crate::functions::aggregate::moments::real::Real;
use crate::kernels::fold::{Fold, FoldInput};
use crate::kernels::run::{Edge, Run};
use crate::runtime::read_ahead;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

/// The number of rows scanned between two prefetch requests.
const CHUNK_ROWS: usize = 128;

/// The fold of a partition's first rows.
#[derive(Clone, Copy)]
struct Prefix<R: Real, C: Clock, const D: usize, const P: usize> {
    moments: Weighted<R, D, P>,
    gap: C::Gap,
}

impl<R: Real, C: Clock, const D: usize, const P: usize> Prefix<R, C, D, P> {
    #[inline(always)]
    fn empty() -> Self {
        Self { moments: Weighted::empty(), gap: C::Gap::default() }
    }

    /// Adds rows of the same partition, and writes the result after each.
    #[inline(always)]
    fn scan(
        self,
        clock: C,
        statistic: EwmStatistic,
        rows: &[Row<R, C, D>],
        out: &mut [Quotient<R>],
    ) -> Self {
        let Self { mut moments, mut gap } = self;
        let mut pairs = rows.iter().zip(out);
        while moments.total == 0.0
            && let Some((row, slot)) = pairs.next()
        {
            if row.has_value() {
                moments = moments.push(WeightStep::FIRST, &row.values);
                gap = C::after_value(&row.key);
            }
            *slot = statistic.quotient_or_null(&moments);
        }
        for (row, slot) in pairs {
            if row.has_value() {
                moments = moments.push(clock.step(&gap, &row.key), &row.values);
                gap = C::after_value(&row.key);
            } else {
                gap = row.extend(&gap);
            }
            *slot = statistic.quotient(&moments);
        }
        Self { moments, gap }
    }
}

/// Adds a row to its key's total, which is then [closed](Span::close), and gives its result.
#[inline(always)]
pub fn add_row<R: Real, C: Clock, const D: usize, const P: usize>(
    total: &mut Span<R, C, D, P>,
    row: &Row<R, C, D>,
    clock: C,
    statistic: EwmStatistic,
) -> Quotient<R> {
    let prefix = Prefix { moments: *total.close(), gap: total.trail };
    let mut result = [Quotient::null()];
    let Prefix { moments, gap } = prefix.scan(clock, statistic, from_ref(row), &mut result);
    *total.close() = moments;
    total.trail = gap;
    result[0]
}

/// The scan state of one task.
pub struct Running<'a, R: Real, C: Clock, const D: usize, const P: usize> {
    context: EvalContext<'a>,
    column: FoldInput<'a, Decaying<R, C, D, P>>,
    statistic: EwmStatistic,
    total: RangeTotal<'a, Span<R, C, D, P>>,
    /// The last frame, and its fold.
    last: Option<(Range<usize>, Prefix<R, C, D, P>)>,
    /// The end of the previous row's frame. This task or another loads every value of that frame.
    loaded: usize,
    rows: Vec<Row<R, C, D>>,
    table: Vec<Quotient<R>>,
}

impl<'a, R: Real, C: Clock, const D: usize, const P: usize> Running<'a, R, C, D, P> {
    pub fn new(
        context: EvalContext<'a>,
        first_row: usize,
        clock: C,
        statistic: EwmStatistic,
        load: impl Fn(usize, &mut [Row<R, C, D>]) + Sync + 'a,
        total: RangeTotal<'a, Span<R, C, D, P>>,
    ) -> Self {
        let column = FoldInput { fold: Decaying(clock, PhantomData), load: Box::new(load) };
        let previous = first_row.checked_sub(1);
        let loaded = previous.map_or(0, |row| context.frames.span(row..first_row).end);
        let rows = Vec::new();
        Self { context, column, statistic, total, last: None, loaded, rows, table: Vec::new() }
    }

    pub fn into_task(mut self) -> FillBlock<'a> {
        let mut by_frame = Vec::new();
        let mut by_row = Vec::new();
        Box::new(move |block, writer| {
            let block = block.compact();
            let quotients = scratch_slice(&mut by_frame, block.frame_count(), Quotient::null());
            block.for_each_run(0, !block.moves_forward, &mut |places, run| {
                self.fold(run, &mut quotients[places]);
            });
            self.statistic.write(block.spread(quotients, &mut by_row), writer);
            Ok(())
        })
    }

    /// Evaluates a run of frames in groups whose ends lie within one block of each other.
    fn fold(&mut self, mut run: Run, mut out: &mut [Quotient<R>]) {
        while !out.is_empty() {
            let near = ending_within(run, self.context.schedule().block);
            let now;
            (now, out) = out.split_at_mut(near.len);
            self.fold_near(near, now);
            run = run.without_first(near.len);
        }
    }

    fn fold_near(&mut self, run: Run, out: &mut [Quotient<R>]) {
        let first = run.start.at(0)..run.end.at(0);
        let rows = first.end..run.end.at(run.len - 1);
        let mut table = std::mem::take(&mut self.table);
        let prefix = self.prefix(first.clone(), &mut table);
        let is_row_by_row = matches!(run.end, Edge::Moving(_));
        let results = if is_row_by_row {
            &mut *out
        } else {
            scratch_slice(&mut table, rows.len() + 1, Quotient::null())
        };
        results[0] = self.statistic.quotient_or_null(&prefix.moments);
        let prefix = self.scan(prefix, rows.clone(), &mut results[1..]);
        if !is_row_by_row {
            run.end.look_up(&table[..=rows.len()], first.end, out);
        }
        self.table = table;
        // An empty frame ends where the previous partition does, so the scan gave it that
        // partition's result. It must be null.
        for_each_later_empty_frame(run, &mut |row| out[row] = Quotient::null());
        let last = run.start.at(run.len - 1)..rows.end;
        self.loaded = last.end;
        self.last = (!last.is_empty()).then_some((last, prefix));
    }

    /// The fold of `frame`. Extends the previous frame's fold if that has the same start and ends
    /// at most a block earlier.
    fn prefix(
        &mut self,
        frame: Range<usize>,
        scratch: &mut Vec<Quotient<R>>,
    ) -> Prefix<R, C, D, P> {
        let block = self.context.schedule().block;
        if let Some((last, prefix)) = self.last.take()
            && last.start == frame.start
            && (last.end..=last.end + block).contains(&frame.end)
        {
            let unused = scratch_slice(scratch, frame.end - last.end, Quotient::null());
            return self.scan(prefix, last.end..frame.end, unused);
        }
        // Look back only until the earlier weights are negligible. Rows may be skipped only if
        // another task loads them: a value that needs the wide arithmetic is never negligible, and
        // only loading detects it.
        let mut from = self.loaded.clamp(frame.start, frame.end);
        let mut span = (self.total)(from..frame.end);
        let mut length = block;
        while from > frame.start && !span.outweighs_earlier_rows() {
            let earlier = from.saturating_sub(length).max(frame.start)..from;
            from = earlier.start;
            span = self.column.fold.combine(&(self.total)(earlier), &span);
            length += length / 2;
        }
        Prefix { moments: span.closed(), gap: span.trail }
    }

    /// Adds rows, starting over with each partition, and writes the result after each.
    fn scan(
        &mut self,
        mut prefix: Prefix<R, C, D, P>,
        rows: Range<usize>,
        out: &mut [Quotient<R>],
    ) -> Prefix<R, C, D, P> {
        let values = self.column.values(rows.clone(), &mut self.rows);
        let partitions = &self.context.frames.boundaries.partitions;
        let clock = self.column.fold.0;
        let statistic = self.statistic;
        // Row 0 may continue a partition whose earlier rows were evicted.
        let mut next_partition = partitions.next_one(rows.start.max(1));
        vectorized!(only_if !R::IS_WIDE => {
            let mut row = rows.start;
            while row < rows.end {
                if row == next_partition {
                    prefix = Prefix::empty();
                    next_partition = partitions.next_one(row + 1);
                }
                let end = next_partition.min(rows.end).min(row + CHUNK_ROWS);
                let places = row - rows.start..end - rows.start;
                read_ahead::fetch(places.len());
                prefix = prefix.scan(clock, statistic, &values[places.clone()], &mut out[places]);
                row = end;
            }
            prefix
        })
    }
}

/// The first frames that end within so many rows of each other.
#[inline(never)]
fn ending_within(run: Run, rows: usize) -> Run {
    run.slice(0..run.end.rows_up_to(run.end.at(0) + rows, run.len))
}

/// Visits the rows with an empty frame, but for those in the partition of the first.
#[inline(never)]
fn for_each_later_empty_frame(run: Run, visit: &mut dyn FnMut(usize)) {
    if matches!(run.start, Edge::Fixed(_)) {
        return;
    }
    let first_start = run.start.at(0);
    (0..run.len)
        .filter(|&row| run.width(row) == 0 && run.start.at(row) != first_start)
        .for_each(visit);
}
