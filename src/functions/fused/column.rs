//! Reads the argument of a fused kernel, and finds its missing values.

use std::ops::Range;

use super::float::Float;
use crate::columns::buffer::ColumnBuffer;
use crate::columns::number::Numbers;
use crate::eval::EvalContext;
use crate::kernels::bitmap::Mask;
use crate::runtime::schedule::{Schedule, aligned_scratch, scratch_slice};
use crate::runtime::simd::vectorized;
use crate::spec::CheckedCall;

/// All that a fused kernel reads.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub call: &'a CheckedCall,
    pub column: &'a ColumnBuffer,
    /// The rows that aren't null, and that pass the call's filter.
    pub mask: &'a Mask,
    pub schedule: Schedule,
}

impl<'a> From<EvalContext<'a>> for Argument<'a> {
    fn from(context: EvalContext<'a>) -> Self {
        let EvalContext { call, inputs, .. } = context;
        Self { call, column: inputs.column(0), mask: &inputs.mask, schedule: context.schedule() }
    }
}

/// One task's reader, which gives the values as `T`.
pub struct FloatColumn<'a, T> {
    argument: Argument<'a>,
    copied: Vec<T>,
    filled: Vec<T>,
    present: Vec<u8>,
}

/// Values with a filler in place of each that is null, filtered out, read as null or past the
/// partition's ends.
pub struct WithGaps<'a, T> {
    pub values: &'a [T],
    /// 0 for each filler, and 1 for each other value.
    pub present: &'a [u8],
    /// The stored values that they came from.
    pub read: &'a [T],
    /// Whether the caller's test said yes to any value.
    pub is_refused: bool,
}

impl<'a, T: Float> FloatColumn<'a, T> {
    pub fn new(argument: Argument<'a>) -> Self {
        Self { argument, copied: Vec::new(), filled: Vec::new(), present: Vec::new() }
    }

    /// The stored values of `rows`, whatever the mask says of them.
    pub fn values(&mut self, rows: Range<usize>) -> &[T] {
        read(self.argument.column, rows, &mut self.copied)
    }

    /// The values of `span`, which may reach past `partition`. `test` must say no to the filler.
    #[inline(always)]
    pub fn with_gaps(
        &mut self,
        span: Range<i64>,
        partition: &Range<usize>,
        filler: T,
        test: impl Fn(T) -> T::Bits,
    ) -> WithGaps<'_, T> {
        let clip = |row: i64| row.clamp(partition.start as i64, partition.end as i64);
        let rows = clip(span.start) as usize..clip(span.end) as usize;
        let len = (span.end - span.start) as usize;
        let lead = (rows.start as i64 - span.start).clamp(0, len as i64) as usize;
        let inner = lead..lead + rows.len();
        let filled = aligned_scratch(&mut self.filled, len);
        let present = scratch_slice(&mut self.present, len, 0);
        for padding in [0..inner.start, inner.end..len] {
            filled[padding.clone()].fill(filler);
            present[padding].fill(0);
        }
        let out = &mut filled[inner.clone()];
        let flags = &mut present[inner];
        let mask = self.argument.mask;
        let values = read(self.argument.column, rows.clone(), &mut self.copied);
        let limit = self.argument.call.max_magnitude.map(T::limit);
        let is_refused = match limit {
            Some(limit) if mask.selects_all(&rows) => {
                let is_present = move |value: T, _| value.abs() <= limit;
                vectorized!(fill_gaps(values, filler, out, flags, is_present, test))
            }
            Some(_) | None => {
                mask.flags(rows.start, flags);
                let keeps_all = limit.is_none();
                let limit = limit.unwrap_or_default();
                let is_present =
                    move |value: T, flag| (flag != 0) & (keeps_all | (value.abs() <= limit));
                vectorized!(fill_gaps(values, filler, out, flags, is_present, test))
            }
        };
        WithGaps { values: filled, present, read: values, is_refused }
    }
}

/// Copies only values that are of another type, or in several batches.
fn read<'a, T: Float>(
    column: &'a ColumnBuffer,
    rows: Range<usize>,
    copied: &'a mut Vec<T>,
) -> &'a [T] {
    let has_type = *column.data_type() == T::DATA_TYPE;
    if has_type && let Some(values) = column.contiguous(rows.clone()) {
        return values;
    }
    let copied = scratch_slice(copied, rows.len(), T::default());
    column.load(rows.start, copied, |numbers: Numbers, first, out| {
        if has_type {
            out.copy_from_slice(&numbers.typed()[first..][..out.len()]);
        } else {
            let pairs = out.iter_mut().zip(&numbers.typed::<f32>()[first..]);
            vectorized!(pairs.for_each(|(slot, &value)| *slot = T::rounded(value.into())));
        }
    });
    copied
}

/// `is_present` sees each value with its flag, which is then set to the answer.
#[inline(always)]
fn fill_gaps<T: Float>(
    values: &[T],
    filler: T,
    out: &mut [T],
    flags: &mut [u8],
    is_present: impl Fn(T, u8) -> bool,
    test: impl Fn(T) -> T::Bits,
) -> bool {
    let mut any = T::Bits::default();
    for ((slot, flag), &value) in out.iter_mut().zip(flags).zip(values) {
        let is_present = is_present(value, *flag);
        *flag = is_present.into();
        *slot = if is_present { value } else { filler };
        any = any | test(*slot);
    }
    any < T::Bits::default()
}
