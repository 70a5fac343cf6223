//! Sums, means and extremes of floats, over narrow frames of one width.

use std::marker::PhantomData;
use std::ops::Range;

use super::across::Across;
use super::column::{Argument, FloatColumn, WithGaps};
use super::float::Float;
use super::{Algorithm, WriteMatrixRows, WriteRows};
use crate::columns::number::HUGE;
use crate::columns::output::Writer;
use crate::kernels::fixed_width::{CHUNK, Tables, Terms, chunk_at, table_count};
use crate::runtime::buffers::Sink;
use crate::runtime::read_ahead::NextBlock;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

/// More than twice the most values in a frame.
const UNSCALE: f64 = 512.0;

/// A commutative monoid that is one SIMD instruction.
pub trait Operation: Send + Sync + 'static {
    type Lane: Float;
    type Result: Float;

    const IDENTITY: Self::Lane;
    /// A greater magnitude is a rare value, as is a NaN.
    const MAX_MAGNITUDE: Self::Lane;
    /// For a sum: a power of two by which no frame's values overflow. Without one, a rare value
    /// needs the general kernel.
    const SCALE: Option<Self::Lane> = None;

    fn combine(a: Self::Lane, b: Self::Lane) -> Self::Lane;
    fn finish(total: Self::Lane, count: Self::Lane) -> Self::Result;

    /// As [`Self::finish`] for a frame that may have rare values. `scaled` gives the total of its
    /// values times [`Self::SCALE`].
    fn finish_rare(
        total: Self::Lane,
        _scaled: impl FnOnce() -> Self::Lane,
        count: Self::Lane,
    ) -> Self::Result {
        Self::finish(total, count)
    }

    /// Whether a value is rare, or has a greater magnitude than `limit`.
    #[inline(always)]
    fn refuses(value: Self::Lane, limit: Self::Lane) -> <Self::Lane as Float>::Bits {
        value.exceeds(limit)
    }
}

/// A sum or a mean that is added in Float64, and given as `R`.
pub struct Total<R, const IS_MEAN: bool>(PhantomData<R>);

impl<R: Float, const IS_MEAN: bool> Operation for Total<R, IS_MEAN> {
    type Lane = f64;
    type Result = R;

    const IDENTITY: f64 = 0.0;
    const MAX_MAGNITUDE: f64 = HUGE;
    const SCALE: Option<f64> = Some(1.0 / UNSCALE);

    #[inline(always)]
    fn combine(a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn finish(total: f64, count: f64) -> R {
        R::rounded(if IS_MEAN { total / count } else { total })
    }

    fn finish_rare(total: f64, scaled: impl FnOnce() -> f64, count: f64) -> R {
        if total.is_finite() {
            return Self::finish(total, count);
        }
        R::rounded(Total::<f64, IS_MEAN>::finish(scaled(), count) * UNSCALE).with_one_nan()
    }
}

/// The greatest or the least value.
pub struct Best<T, const IS_GREATEST: bool>(PhantomData<T>);

impl<T: Float, const IS_GREATEST: bool> Operation for Best<T, IS_GREATEST> {
    type Lane = T;
    type Result = T;

    const IDENTITY: T = if IS_GREATEST { T::NEG_INFINITY } else { T::INFINITY };
    const MAX_MAGNITUDE: T = T::INFINITY;

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        let is_better = if IS_GREATEST { a > b } else { a < b };
        if is_better { a } else { b }
    }

    #[inline(always)]
    fn finish(best: T, _: T) -> T {
        best
    }

    /// The instruction takes -0.0 for 0.0, and the general kernel doesn't.
    #[inline(always)]
    fn refuses(value: T, limit: T) -> T::Bits {
        value.exceeds(limit) | value.is_negative_zero()
    }
}

pub struct Moving<O> {
    /// A frame's rows, counted from the current row.
    offsets: Range<i64>,
    operation: PhantomData<O>,
}

impl<O: Operation> Moving<O> {
    pub(super) fn boxed(offsets: Range<i64>) -> Box<dyn Algorithm> {
        Box::new(Self { offsets, operation: PhantomData })
    }
}

impl<O: Operation> Algorithm for Moving<O> {
    fn padding(&self) -> usize {
        (self.offsets.end - self.offsets.start) as usize
    }

    fn start_task<'a>(&'a self, argument: Argument<'a>) -> WriteRows<'a> {
        let mut task = MovingTask::<O> {
            argument,
            offsets: self.offsets.clone(),
            width: self.padding(),
            passes: 1 + table_count(self.padding()),
            column: FloatColumn::new(argument),
            totals: Tables::default(),
            count_tables: Tables::default(),
            counts: Vec::new(),
            expects_gaps: false,
        };
        Box::new(move |rows, partition, writer| task.write(rows, partition, writer))
    }

    fn across<'a>(&'a self, argument: Argument<'a>, columns: usize) -> Option<WriteMatrixRows<'a>> {
        Some(Box::new(move |rows, writer| {
            Across::<O>::new(argument, columns).write(rows, &self.offsets, writer)
        }))
    }
}

struct MovingTask<'a, O: Operation> {
    argument: Argument<'a>,
    offsets: Range<i64>,
    width: usize,
    /// Those over a block that prefetch: one for each table, and one for the results.
    passes: usize,
    column: FloatColumn<'a, O::Lane>,
    totals: Tables<O::Lane>,
    count_tables: Tables<u8>,
    counts: Vec<u8>,
    /// Whether the last whole frames had missing values, so that the next aren't tested for none.
    expects_gaps: bool,
}

impl<O: Operation> MovingTask<'_, O> {
    /// Frames that the partition clips are taken apart from the others, and have gaps in its place.
    fn write(&mut self, rows: Range<usize>, partition: &Range<usize>, writer: &mut Writer) -> bool {
        let clamp = |row: i64, least: usize| row.clamp(least as i64, rows.end as i64) as usize;
        let start = clamp(partition.start as i64 - self.offsets.start, rows.start);
        let end = clamp(partition.end as i64 + 1 - self.offsets.end, start);
        self.write_with_gaps(rows.start..start, partition, writer)
            && (self.write_without_gaps(start..end, writer)
                || self.write_with_gaps(start..end, partition, writer))
            && self.write_with_gaps(end..rows.end, partition, writer)
    }

    fn span(&self, rows: &Range<usize>) -> Range<i64> {
        rows.start as i64 + self.offsets.start..rows.end as i64 - 1 + self.offsets.end
    }

    /// Returns false, and writes nothing, unless every frame has a value in each of its rows.
    fn write_without_gaps(&mut self, rows: Range<usize>, writer: &mut Writer) -> bool {
        let Argument { call, mask, .. } = self.argument;
        let Self { width, passes, .. } = *self;
        if rows.is_empty() || self.expects_gaps || width < call.min_count {
            return false;
        }
        let span = self.span(&rows);
        let span = span.start as usize..span.end as usize;
        if !mask.selects_all(&span) {
            return false;
        }
        let max_present = O::Lane::limit(call.max_magnitude.unwrap_or(f64::INFINITY));
        let limit = if max_present < O::MAX_MAGNITUDE { max_present } else { O::MAX_MAGNITUDE };
        let values = self.column.values(span);
        let tables = &mut self.totals;
        let sink = &mut *writer.values;
        let frames = rows.len();
        let is_written = vectorized!({
            let none = <O::Lane as Float>::Bits::default();
            let mut next_block = NextBlock::after(values, passes, CHUNK);
            if values.iter().fold(none, |any, &value| any | O::refuses(value, limit)) < none {
                return false;
            }
            let terms = tables.terms(values, width, O::combine, || next_block.step());
            let results = Full::<O> { terms, count: (width as u8).into() };
            write_chunks(&results, frames, next_block, sink);
            true
        });
        if is_written && !writer.may_write_nan_for_null {
            writer.validity.extend_with(true, frames);
        }
        is_written
    }

    /// Returns false if a value needs the general kernel.
    fn write_with_gaps(
        &mut self,
        rows: Range<usize>,
        partition: &Range<usize>,
        writer: &mut Writer,
    ) -> bool {
        if rows.is_empty() {
            return true;
        }
        let Self { width, passes, .. } = *self;
        let span = self.span(&rows);
        let is_whole = partition.start as i64 <= span.start && span.end <= partition.end as i64;
        let refuses = |value| O::refuses(value, O::MAX_MAGNITUDE);
        let WithGaps { values, present, read, is_refused } =
            self.column.with_gaps(span, partition, O::IDENTITY, refuses);
        if is_refused && O::SCALE.is_none() {
            return false;
        }
        if is_whole {
            self.expects_gaps = present.contains(&0);
        }
        // No count reaches a minimum past the width, and one more than the width is such a minimum.
        let least = self.argument.call.min_count.clamp(1, width + 1);
        let frames = rows.len();
        let counts = scratch_slice(&mut self.counts, frames, 0);
        let count_tables = &mut self.count_tables;
        let tables = &mut self.totals;
        vectorized!({
            let count_terms = count_tables.terms(present, width, u8::wrapping_add, || ());
            count_terms.fold_all(u8::wrapping_add, counts);
            let mut next_block = NextBlock::after(read, passes, CHUNK);
            let terms = tables.terms(values, width, O::combine, || next_block.step());
            let least_count = O::Lane::rounded(least as f64);
            let results = Partial::<O> { terms, counts, least_count };
            match O::SCALE.filter(|_| is_refused) {
                Some(scale) => results.write_with_rare_values(values, scale, writer.values),
                None => write_chunks(&results, frames, next_block, writer.values),
            }
            if !writer.may_write_nan_for_null {
                let too_few = (least - 1) as u8;
                writer.validity.extend_where(counts, |&count| count > too_few);
            }
        });
        true
    }
}

/// The results of consecutive frames, any number of them at a time.
trait Results<O: Operation> {
    fn chunk<const N: usize>(&self, first: usize) -> [O::Result; N];
}

/// Frames that have a value in each row.
struct Full<'a, O: Operation> {
    terms: Terms<'a, O::Lane>,
    count: O::Lane,
}

impl<O: Operation> Results<O> for Full<'_, O> {
    #[inline(always)]
    fn chunk<const N: usize>(&self, first: usize) -> [O::Result; N] {
        let totals = self.terms.fold::<N>(first, O::combine);
        let mut results = [O::Result::NAN; N];
        for at in 0..N {
            results[at] = O::finish(totals[at], self.count);
        }
        results
    }
}

/// Frames with gaps, whose results are NaN below a minimum count.
struct Partial<'a, O: Operation> {
    terms: Terms<'a, O::Lane>,
    counts: &'a [u8],
    least_count: O::Lane,
}

impl<O: Operation> Partial<'_, O> {
    #[inline(never)]
    fn write_with_rare_values(&self, values: &[O::Lane], scale: O::Lane, sink: &mut Sink) {
        let scaled = Vec::from_iter(values.iter().map(|&value| value * scale));
        let mut tables = Tables::default();
        let width = values.len() + 1 - self.counts.len();
        let scaled = tables.terms(&scaled, width, O::combine, || ());
        sink.extend(self.counts.iter().enumerate().map(|(frame, &count)| {
            let count = O::Lane::from(count);
            let [total] = self.terms.fold(frame, O::combine);
            let result = O::finish_rare(total, || scaled.fold::<1>(frame, O::combine)[0], count);
            if count >= self.least_count { result } else { O::Result::NAN }
        }));
    }
}

impl<O: Operation> Results<O> for Partial<'_, O> {
    #[inline(always)]
    fn chunk<const N: usize>(&self, first: usize) -> [O::Result; N] {
        let totals = self.terms.fold::<N>(first, O::combine);
        let counts = chunk_at::<u8, N>(self.counts, first);
        let mut results = [O::Result::NAN; N];
        for at in 0..N {
            let count = O::Lane::from(counts[at]);
            let result = O::finish(totals[at], count);
            results[at] = if count >= self.least_count { result } else { O::Result::NAN };
        }
        results
    }
}

#[inline(always)]
fn write_chunks<O: Operation>(
    results: &impl Results<O>,
    frames: usize,
    mut next_block: NextBlock,
    sink: &mut Sink,
) {
    let chunks = frames / CHUNK;
    sink.extend_chunks(
        chunks,
        #[inline(always)]
        |chunk| {
            next_block.step();
            results.chunk::<CHUNK>(chunk * CHUNK)
        },
    );
    if frames > chunks * CHUNK {
        sink.extend_chunks(frames % CHUNK, |frame| results.chunk::<1>(chunks * CHUNK + frame));
    }
}
