//! mad: the median absolute deviation.
//!
//! The median lies halfway between the two middle values, which are one if the count is odd. So a
//! value's distance from it is half their gap, plus the value's *offset* from the nearer of them.
//! The median itself is never rounded, and no sum cancels.
//!
//! In sorted order, offsets fall towards the middle and rise after it, so the half of the values
//! with the smallest offsets is contiguous. A galloping search finds its start in O(log distance)
//! steps from the previous row's.

use std::marker::PhantomData;
use std::ops::Range;

use arrow_buffer::{ArrowNativeType, i256};
use arrow_schema::DataType;

use super::call_order::CallOrder;
use super::sorted_frame::SortedFrame;
use super::statistic::OrderStatistic;
use crate::columns::number::{Number, unit_of};
use crate::columns::output::Writer;
use crate::eval::{EvalContext, Form, Inputs, Kernel};
use crate::spec::{CheckedCall, Error, Result, Tick};

pub fn kernel(call: &CheckedCall, inputs: &mut Inputs) -> Box<dyn Kernel> {
    let arg = &call.args[0];
    inputs.require(arg, Form::Comparable);
    if arg.data_type.is_floating() {
        inputs.add(arg, Form::CastTo(DataType::Float64));
        Mad::<f64>::boxed(1, call)
    } else if let DataType::Decimal256(..) = arg.data_type {
        inputs.add(arg, Form::Numbers);
        Mad::<i256>::boxed(1, call)
    } else if let DataType::Decimal128(..) = arg.data_type {
        Mad::<i128>::boxed(0, call)
    } else {
        // The ordinals of integers are as far apart as the integers.
        Mad::<i64>::boxed(0, call)
    }
}

/// A number whose distances from others can be compared and added without overflow.
trait Point: ArrowNativeType {
    type Distance: Ord + Copy + Default;

    fn distance(low: Self, high: Self) -> Self::Distance;
    /// Half the sum of the gap between the middle values and of the two middle offsets.
    fn half_sum(middle: [Self; 2], offsets: [Self::Distance; 2]) -> f64;

    /// Twice the result, for the types that hold times.
    fn exact_sum(_middle: [Self; 2], _offsets: [Self::Distance; 2]) -> u64 {
        0
    }
}

impl Point for i64 {
    type Distance = u64;

    #[inline(always)]
    fn distance(low: Self, high: Self) -> u64 {
        high.abs_diff(low)
    }

    fn half_sum(middle: [Self; 2], offsets: [u64; 2]) -> f64 {
        Self::exact_sum(middle, offsets) as f64 / 2.0
    }

    /// This is at most the distance from the least value to the greatest.
    fn exact_sum([low, high]: [Self; 2], offsets: [u64; 2]) -> u64 {
        high.abs_diff(low) + offsets[0] + offsets[1]
    }
}

impl Point for i128 {
    type Distance = u128;

    #[inline(always)]
    fn distance(low: Self, high: Self) -> u128 {
        high.abs_diff(low)
    }

    fn half_sum([low, high]: [Self; 2], offsets: [u128; 2]) -> f64 {
        (high.abs_diff(low) + offsets[0] + offsets[1]) as f64 / 2.0
    }
}

impl Point for i256 {
    /// The high and the low half, without a sign.
    type Distance = [u128; 2];

    fn distance(low: Self, high: Self) -> [u128; 2] {
        let (low_half, high_half) = high.wrapping_sub(low).to_parts();
        [high_half as u128, low_half]
    }

    fn half_sum([low, high]: [Self; 2], offsets: [[u128; 2]; 2]) -> f64 {
        let float = |[high, low]: [u128; 2]| high as f64 * 2_f64.powi(128) + low as f64;
        (float(Self::distance(low, high)) + float(offsets[0]) + float(offsets[1])) / 2.0
    }
}

/// Adding this to a float's bits doubles it.
const DOUBLED: u64 = 1 << 52;

impl Point for f64 {
    /// A float's bits, which order as it does. The exponent goes one past the finite range for a
    /// distance that overflows.
    type Distance = u64;

    #[inline(always)]
    fn distance(low: Self, high: Self) -> u64 {
        match (high - low).abs() {
            distance if distance.is_finite() => distance.to_bits(),
            _ => (high / 2.0 - low / 2.0).abs().to_bits() + DOUBLED,
        }
    }

    fn half_sum([low, high]: [Self; 2], offsets: [u64; 2]) -> f64 {
        if !low.is_finite() || !high.is_finite() {
            return f64::NAN;
        }
        let terms = [Self::distance(low, high), offsets[0], offsets[1]];
        let whole = |bits: u64| f64::from_bits(bits.min(f64::INFINITY.to_bits()));
        let half = |bits: u64| match whole(bits) {
            f64::INFINITY => f64::from_bits(bits - DOUBLED),
            finite => finite / 2.0,
        };
        match terms.map(whole).iter().sum::<f64>() {
            f64::INFINITY => terms.map(half).iter().sum::<f64>().with_one_nan(),
            sum => sum / 2.0,
        }
    }
}

#[derive(Clone)]
struct Mad<T> {
    /// The input that has the values as `T`.
    input: usize,
    /// 10^scale for a decimal argument, and otherwise 1.
    unit: f64,
    /// The rank at which the previous frame's nearest half started. The next search begins there.
    recent: usize,
    point: PhantomData<T>,
}

#[derive(Clone, Copy, Default)]
struct Middle<T: Point> {
    values: [T; 2],
    offsets: [T::Distance; 2],
    has_values: bool,
}

impl<T: Point> Mad<T> {
    fn boxed(input: usize, call: &CheckedCall) -> Box<dyn Kernel> {
        let unit = unit_of(&call.args[0].data_type);
        Self { input, unit, recent: 0, point: PhantomData }.in_order(CallOrder::ascending(0))
    }

    #[inline(always)]
    fn middle(&mut self, values: &[T], frame: &impl SortedFrame, len: usize) -> Middle<T> {
        let lower = (len - 1) / 2;
        let upper = len / 2;
        let low = values[frame.nth(lower) as usize];
        let high = if lower == upper { low } else { values[frame.nth(upper) as usize] };

        // A start is too low if its value is further from the median than the first value past the
        // half that it begins. The search finds the first start that isn't too low.
        let mut too_low: Option<[T::Distance; 2]> = None;
        let mut not_too_low: Option<[T::Distance; 2]> = None;
        let mut starts = 0..upper;
        let mut guess = self.recent;
        let mut step = 1;
        while !starts.is_empty() {
            let start = guess.clamp(starts.start, starts.end - 1);
            let first = T::distance(values[frame.nth(start) as usize], low);
            let next = T::distance(high, values[frame.nth(start + lower + 1) as usize]);
            if first > next {
                too_low = Some([first, next]);
                starts.start = start + 1;
                guess = start + step;
            } else {
                not_too_low = Some([first, next]);
                starts.end = start;
                guess = start.saturating_sub(step);
            }
            step *= 2;
            if too_low.is_some() && not_too_low.is_some() {
                guess = starts.start.midpoint(starts.end);
            }
        }
        self.recent = starts.start;

        // If either probe is missing, that end of the half is a middle value, whose offset is 0.
        let inside = not_too_low.map(|it| it[0]).max(too_low.map(|it| it[1])).unwrap_or_default();
        let outside = [too_low.map(|it| it[0]), not_too_low.map(|it| it[1])];
        let next = outside.into_iter().flatten().min().filter(|_| lower < upper);
        Middle { values: [low, high], offsets: [inside, next.unwrap_or(inside)], has_values: true }
    }
}

impl<T: Point> OrderStatistic for Mad<T> {
    type Answer = Middle<T>;

    #[inline(always)]
    fn answer(
        &mut self,
        context: EvalContext,
        frame: &impl SortedFrame,
        len: usize,
        _: usize,
        out: &mut Vec<Middle<T>>,
    ) {
        out.push(match len {
            0 => Middle::default(),
            _ => self.middle(context.inputs.column(self.input).typed(), frame, len),
        });
    }

    fn write(
        &self,
        context: EvalContext,
        _: Range<usize>,
        answers: &[Middle<T>],
        writer: &mut Writer,
    ) -> Result<()> {
        writer.validity.extend_where(answers, |it| it.has_values);
        let call = context.call;
        if call.result_type == DataType::Float64 {
            let mad = |it: &Middle<T>| T::half_sum(it.values, it.offsets) / self.unit;
            writer.values.extend(answers.iter().map(mad));
            return Ok(());
        }
        let ticks = Tick::of(&call.args[0].data_type).nanos / Tick::of(&call.result_type).nanos;
        let mad =
            |it: &Middle<T>| (i128::from(T::exact_sum(it.values, it.offsets)) * ticks + 1) / 2;
        if answers.iter().any(|it| mad(it) > i64::MAX.into()) {
            return Err(Error::overflow(&call.callee, &call.result_type));
        }
        writer.values.extend(answers.iter().map(|it| mad(it) as i64));
        Ok(())
    }
}
