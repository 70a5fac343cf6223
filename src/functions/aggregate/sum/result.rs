//! Turns totals into the results of sum and avg, by the dialect's rules.

use arrow_buffer::i256;
use arrow_schema::DataType;

use super::totals::Total;
use crate::columns::number::{Number, unit_of};
use crate::columns::output::Writer;
use crate::runtime::simd::{inlined_only_if, vectorized};
use crate::spec::catalog::{Family, Summation};
use crate::spec::{CheckedCall, Error, Options, Overflow, Result, Rounding, Tick, decimal_parts};

#[derive(Clone)]
pub struct SumResult {
    pub is_mean: bool,
    data_type: DataType,
    /// 10^scale for a decimal input, and otherwise 1. A float result is divided by it.
    unit: f64,
    /// The factor that rescales a mean from the input's decimal scale or time unit to the result's.
    more_digits: i128,
    limits: (i256, i256),
    overflow: Overflow,
    rounding: Rounding,
    /// A point in time has no true zero, so it is rounded to the nearest, with ties up.
    is_instant: bool,
}

impl SumResult {
    pub fn new(member: Summation, call: &CheckedCall, options: &Options) -> Self {
        Self::of_input(member, &call.args[0].data_type, call, options)
    }

    pub fn of_input(
        member: Summation,
        input: &DataType,
        call: &CheckedCall,
        options: &Options,
    ) -> Self {
        let data_type = &call.result_type;
        let is_instant = matches!(
            data_type,
            DataType::Timestamp(..) | DataType::Time32(_) | DataType::Time64(_)
        );

        let (limits, overflow, more_scale) = match (decimal_parts(data_type), decimal_parts(input))
        {
            (Some((precision, scale)), Some((_, input_scale))) => {
                let most =
                    i256::from_i128(10).wrapping_pow(precision as u32).wrapping_sub(i256::ONE);
                (
                    (most.wrapping_neg(), most),
                    options.decimal_overflow,
                    (scale - input_scale).max(0),
                )
            }
            _ if *data_type == DataType::UInt64 => {
                ((i256::ZERO, u64::MAX.to_i256()), options.integer_overflow, 0)
            }
            _ if is_instant => ((i64::MIN.to_i256(), i64::MAX.to_i256()), Overflow::Error, 0),
            _ => ((i64::MIN.to_i256(), i64::MAX.to_i256()), options.integer_overflow, 0),
        };
        // The mean of dates is a timestamp.
        let finer_ticks =
            if is_instant { Tick::of(input).nanos / Tick::of(data_type).nanos } else { 1 };
        // A decimal's scale cancels in a ratio.
        let is_ratio = matches!(call.family(), Some(Family::Ratio(_)));
        Self {
            is_mean: member == Summation::Mean,
            data_type: data_type.clone(),
            unit: if is_ratio { 1.0 } else { unit_of(input) },
            more_digits: 10_i128.pow(more_scale as u32) * finer_ticks,
            limits,
            overflow,
            rounding: options.decimal_rounding,
            is_instant,
        }
    }

    /// A mean needs `counts`; a sum needs them if a frame may have no values.
    pub fn write<T: Total>(
        &self,
        totals: &[T],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        if const { !T::IS_FLOAT } && !self.data_type.is_floating() {
            return match self.data_type.primitive_width() {
                Some(4) => self.write_exact::<T, i32>(totals, counts, writer),
                Some(8) => self.write_exact::<T, i64>(totals, counts, writer),
                Some(16) => self.write_exact::<T, i128>(totals, counts, writer),
                _ => self.write_exact::<T, i256>(totals, counts, writer),
            };
        }
        let values = &mut *writer.values;
        let unit = self.unit;
        // Which NaN payload an addition keeps depends on the instructions, so NaNs are
        // canonicalized.
        vectorized!(only_if size_of::<T>() == 8 => match counts {
            Some(counts) if self.is_mean && self.data_type == DataType::Float32 => {
                values.extend(totals.iter().zip(counts).map(|(total, &count)| {
                    (total.over(small_to_f64(count)) as f32).with_one_nan()
                }));
            }
            Some(counts) if self.is_mean => {
                values.extend(
                    totals.iter().zip(counts).map(|(total, &count)| {
                        total.over(small_to_f64(count) * unit).with_one_nan()
                    }),
                );
            }
            _ if self.data_type == DataType::Float32 =>
                values.extend(totals.iter().map(|total| (total.over(1.0) as f32).with_one_nan())),
            _ if const { !T::IS_FLOAT } && unit != 1.0 =>
                values.extend(totals.iter().map(|total| total.over(unit))),
            _ => values.extend(totals.iter().map(|total| total.over(1.0).with_one_nan())),
        });
        writer.null_where_empty(counts);
        Ok(())
    }

    fn write_exact<T: Total, R: Number>(
        &self,
        totals: &[T],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let (least, most) = self.limits;
        let holds_any_i64 = least <= i64::MIN.to_i256() && most >= i64::MAX.to_i256();
        if !self.is_mean && (self.overflow == Overflow::Wrap || (T::BITS == 64 && holds_any_i64)) {
            let values = &mut *writer.values;
            match T::as_i64s(totals).filter(|_| size_of::<R>() == 8) {
                Some(sums) => values.copy(sums),
                None => vectorized!(
                    only_if size_of::<T>() == 8 =>
                    values.extend(totals.iter().map(|total| R::from_i256(total.exact().0)))
                ),
            }
            writer.null_where_empty(counts);
            return Ok(());
        }
        let mut overflowed = false;
        for (chunk, totals) in totals.chunks(64).enumerate() {
            let mut valid = 0;
            writer.values.extend(totals.iter().enumerate().map(|(bit, &total)| {
                let count = counts.map_or(1, |counts| counts[64 * chunk + bit]);
                let (value, is_whole) =
                    if self.is_mean { self.mean(total, count.max(1)) } else { total.exact() };
                let fits = (is_whole && least <= value && value <= most)
                    || self.overflow == Overflow::Wrap;
                overflowed |= !fits;
                valid |= u64::from(fits && count > 0) << bit;
                R::from_i256(value)
            }));
            writer.validity.push_word(valid, totals.len());
        }
        if overflowed && self.overflow == Overflow::Error {
            let what = if self.is_mean { "average" } else { "sum" };
            return Err(Error::overflow(format_args!("a frame's {what}"), &self.data_type));
        }
        Ok(())
    }

    /// The mean as an unscaled integer at the result's scale, and whether it fits 256 bits.
    #[inline(always)]
    fn mean<T: Total>(&self, total: T, count: u64) -> (i256, bool) {
        inlined_only_if!(size_of::<T>() == 8 => self.rounded_mean(total, count))
    }

    #[inline(always)]
    fn rounded_mean<T: Total>(&self, total: T, count: u64) -> (i256, bool) {
        let (whole, rest) = total.floor_div(count);
        let (fraction, rest) = match i64::try_from(self.more_digits)
            .ok()
            .and_then(|more| more.checked_mul(rest as i64))
        {
            Some(scaled) => Total::floor_div(scaled, count),
            None => {
                super::totals::Halves::of(rest.to_i256().wrapping_mul(self.more_digits.to_i256()))
                    .floor_div(count)
            }
        };
        let rounds_up = match (self.rounding, whole.is_negative()) {
            _ if self.is_instant => 2 * rest >= count,
            (Rounding::HalfUp, false) => 2 * rest >= count,
            (Rounding::HalfUp, true) => 2 * rest > count,
            (Rounding::Truncate, is_negative) => is_negative && rest > 0,
        };
        let more = self.more_digits.to_i256();
        let is_whole = whole.to_i128().is_some() || whole.checked_mul(more).is_some();
        (
            whole
                .wrapping_mul(more)
                .wrapping_add(fraction)
                .wrapping_add(u8::from(rounds_up).to_i256()),
            is_whole,
        )
    }
}

/// A number below 2^52 as a float, by way of its mantissa. AVX2 has no such conversion.
#[inline(always)]
fn small_to_f64(number: u64) -> f64 {
    const MANTISSA_UNIT: f64 = (1_u64 << 52) as f64;
    f64::from_bits(MANTISSA_UNIT.to_bits() | number) - MANTISSA_UNIT
}
