//! Order-preserving integer encodings of numbers, for quantile kernels that select values rather
//! than row numbers.

use std::ops::Range;

use arrow_schema::DataType;

use crate::columns::number::{Number, Numbers, with_number};
use crate::columns::output::Writer;
use crate::eval::EvalContext;
use crate::runtime::simd::vectorized;
use crate::spec::FloatOrder;

/// An order-preserving, reversible integer encoding of a value.
pub trait Ordinal: Ord + Copy + Default + Send + Sync + 'static {
    fn load(numbers: Numbers, first: usize, order: FloatOrder, out: &mut [Self]);
    fn interpolate(pair: [Self; 2], rest: f64, data_type: &DataType) -> f64;
    fn write(
        ordinals: impl ExactSizeIterator<Item = Self>,
        data_type: &DataType,
        writer: &mut Writer,
    );
}

impl Ordinal for i64 {
    fn load(numbers: Numbers, first: usize, order: FloatOrder, out: &mut [i64]) {
        with_number!(numbers.data_type, T => {
            let pairs = out.iter_mut().zip(&numbers.typed::<T>()[first..]);
            // -0.0 and 0.0 stay distinct, so that the result is one of the partition's own values.
            let ordinal = move |value: T| if order == FloatOrder::Sql { value.with_one_nan() } else { value }.ordinal();
            vectorized!(pairs.for_each(|(slot, &value)| *slot = ordinal(value)));
        });
    }

    fn interpolate(pair: [i64; 2], rest: f64, data_type: &DataType) -> f64 {
        with_number!(data_type, T => interpolate(T::from_ordinal(pair[0]), T::from_ordinal(pair[1]), rest))
    }

    fn write(
        ordinals: impl ExactSizeIterator<Item = i64>,
        data_type: &DataType,
        writer: &mut Writer,
    ) {
        with_number!(data_type, T => writer.values.extend(ordinals.map(T::from_ordinal)));
    }
}

impl Ordinal for i128 {
    fn load(numbers: Numbers, first: usize, _: FloatOrder, out: &mut [i128]) {
        out.copy_from_slice(&numbers.typed()[first..][..out.len()]);
    }

    fn interpolate(pair: [i128; 2], rest: f64, _: &DataType) -> f64 {
        interpolate(pair[0], pair[1], rest)
    }

    fn write(ordinals: impl ExactSizeIterator<Item = i128>, _: &DataType, writer: &mut Writer) {
        writer.values.extend(ordinals);
    }
}

/// Appends an input's ordinals for the non-null, unfiltered rows among `rows`.
pub fn load<T: Ordinal>(context: EvalContext, input: usize, rows: Range<usize>, out: &mut Vec<T>) {
    let mut kept = out.len();
    out.resize(kept + rows.len(), T::default());
    context.inputs.column(input).load(rows.start, &mut out[kept..], |numbers, first, out| {
        T::load(numbers, first, context.options.float_order, out)
    });
    if let Some(valid) = context.inputs.mask.bitmap() {
        for (index, row) in (kept..).zip(rows) {
            out[kept] = out[index];
            kept += usize::from(valid.bits().get(row));
        }
        out.truncate(kept);
    }
}

/// The number that lies `rest` of the way from `low` to `high`, without a decimal's scale.
pub fn interpolate<T: Number>(low: T, high: T, rest: f64) -> f64 {
    // Integers of opposite signs cancel before they are rounded.
    if !T::IS_FLOAT
        && rest == 0.5
        && let Some(sum) = low.to_i256().checked_add(high.to_i256())
    {
        return i64::try_from(sum.to_i128().unwrap_or(i128::MAX))
            .map_or_else(|_| Number::to_f64(sum), |sum| sum as f64)
            / 2.0;
    }
    let low = Number::to_f64(low);
    let high = Number::to_f64(high);
    match high - low {
        _ if rest == 0.0 || low == high => low,
        gap if gap.is_finite() => low + gap * rest,
        // `rest` may have been rounded up to 1, and an infinity times 0 would be NaN.
        _ => (low * (1.0 - rest).max(f64::EPSILON / 2.0) + high * rest).with_one_nan(),
    }
}
