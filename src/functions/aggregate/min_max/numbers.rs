//! min and max, and with them bool_and and bool_or.
//!
//! Evaluation starts in Float64 SIMD lanes, where max takes one instruction; for integers it takes
//! two. A Float64 is used as it is, unless it is NaN or -0.0. Any other number's ordinal, or a
//! Decimal128's unscaled integer, is biased into the bits of a positive float, which preserves
//! order within ±2^61. If a value has no such encoding, evaluation restarts in integer lanes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_schema::DataType;

use super::best_row;
use super::lanewise::{LaneEncoding, Lanewise, Nans};
use crate::columns::number::{Number, Numbers, is_narrow, with_number};
use crate::columns::output::Writer;
use crate::eval::{
    Carry, CarryBounds, CountPolicy, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel,
};
use crate::kernels::fold::{Fold, Greatest, GreatestFloat};
use crate::runtime::buffers::Sink;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Extreme;
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(
    extreme: Extreme,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    let arg = &call.args[0];
    let flip = match extreme {
        Extreme::Least => !0,
        Extreme::Greatest => 0,
    };
    let kernel = match &call.result_type {
        // The ordinals of small UInt64 values are far from 0, and so have no float lane.
        DataType::Boolean | DataType::UInt64 => {
            FoldKernel::boxed(Lanewise::<Greatest<i64>>::flipping(flip), options)
        }
        number if is_narrow(number) || matches!(number, DataType::Decimal128(..)) => {
            let is_float64 = *number == DataType::Float64;
            let code = Code { flip, is_float64, nans: Nans::of(call, options) };
            FoldKernel::boxed(
                FloatLanes { code, needs_integer_lanes: AtomicBool::new(false) },
                options,
            )
        }
        _ => return best_row::kernel(extreme, arg, call, options, inputs),
    };
    inputs.require(arg, Form::ChunkedNumbers);
    kernel
}

struct FloatLanes {
    code: Code,
    /// Whether a loaded value had no Float64 encoding.
    needs_integer_lanes: AtomicBool,
}

/// The order-preserving encoding of values as Float64 lanes.
#[derive(Clone, Copy)]
struct Code {
    /// All ones for min.
    flip: i64,
    is_float64: bool,
    nans: Nans,
}

/// The bit pattern that encodes ordinal 0.
const BIAS: i64 = 1 << 62;
/// Marks a value that can't be encoded. It is below every valid encoding.
const NO_LANE: f64 = 0.0;

impl Code {
    #[inline(always)]
    fn lane<T: Number>(self, value: T) -> f64 {
        if const { T::IS_FLOAT && size_of::<T>() == 8 } {
            return self.with_sign_flipped(Number::to_f64(value));
        }
        let ordinal = self.nans.ordinal(value);
        if const { size_of::<T>() > 8 } && T::from_ordinal(ordinal) != value {
            return NO_LANE;
        }
        f64::from_bits((ordinal ^ self.flip).wrapping_add(BIAS) as u64)
    }

    #[inline(always)]
    fn value<T: Number>(self, lane: f64) -> T {
        T::from_ordinal((lane.to_bits() as i64).wrapping_sub(BIAS) ^ self.flip)
    }

    #[inline(always)]
    fn with_sign_flipped(self, value: f64) -> f64 {
        f64::from_bits(value.to_bits() ^ (self.flip & i64::MIN) as u64)
    }

    /// The integer lane of the same value.
    fn integer_lane(self, lane: f64) -> i64 {
        if self.is_float64 {
            self.with_sign_flipped(lane).ordinal() ^ self.flip
        } else {
            (lane.to_bits() as i64).wrapping_sub(BIAS)
        }
    }

    /// Whether every lane is a valid encoding of its value.
    #[inline(always)]
    fn all_hold(self, is_float64: bool, lanes: impl Iterator<Item = f64>) -> bool {
        if is_float64 {
            // The first term is negative only for NaN, and the second only for -0.0. Comparisons
            // here would not be vectorized.
            let fails = |bits: i64| {
                let nan = f64::INFINITY.to_bits() as i64 - (bits & i64::MAX);
                let negative_zero = bits & !bits.wrapping_sub(1);
                nan | negative_zero
            };
            lanes.fold(0, |any, lane| any | fails(self.with_sign_flipped(lane).to_bits() as i64))
                >= 0
        } else {
            lanes.fold(0, |all, lane| all | lane.to_bits().wrapping_sub(BIAS as u64 / 2))
                < BIAS as u64
        }
    }

    /// Encodes the rows from `first` on, and returns whether every value could be encoded.
    fn encode(self, numbers: Numbers, first: usize, out: &mut [f64]) -> bool {
        with_number!(numbers.data_type, T => {
            let values = &numbers.typed::<T>()[first..first + out.len()];
            vectorized!(self.all_hold(
                <T as Number>::IS_FLOAT && size_of::<T>() == 8,
                out.iter_mut().zip(values).map(|(slot, &value)| {
                    *slot = self.lane(value);
                    *slot
                }),
            ))
        })
    }

    fn decode(self, lanes: &[f64], data_type: &DataType, out: &mut Sink) {
        match (self.is_float64, self.flip) {
            (true, 0) => out.copy(lanes),
            (true, _) => vectorized!(out.extend(lanes.iter().map(|lane| -lane))),
            _ => {
                with_number!(data_type, T => vectorized!(out.extend(lanes.iter().map(|&lane| self.value::<T>(lane)))))
            }
        }
    }
}

impl FoldAggregate for FloatLanes {
    type Value = f64;
    type State = f64;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = f64, State = f64> {
        GreatestFloat
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [f64]) {
        let code = self.code;
        let mask = &context.inputs.mask;
        let mut all_hold = true;
        context
            .inputs
            .column(0)
            .load(first, out, |numbers, first, out| all_hold &= code.encode(numbers, first, out));
        vectorized!({
            if !all_hold {
                // Values in null or filtered rows must not force a restart.
                mask.blank_numbers(first, out, f64::from_bits(BIAS as u64));
                if !code.all_hold(code.is_float64, out.iter().copied()) {
                    self.needs_integer_lanes.store(true, Relaxed);
                }
            }
            mask.blank_numbers(first, out, GreatestFloat.blank())
        });
    }

    fn write(
        &self,
        context: EvalContext,
        lanes: &[f64],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        self.code.decode(lanes, &context.call.result_type, writer.values);
        writer.null_where_empty(counts);
        Ok(())
    }

    fn count_policy(&self) -> CountPolicy {
        CountPolicy::ForNulls
    }

    fn is_too_narrow(&self, _: EvalContext, _: CarryBounds) -> bool {
        self.needs_integer_lanes.load(Relaxed)
    }

    fn forget_magnitudes(&mut self) {
        *self.needs_integer_lanes.get_mut() = false;
    }

    fn widened(&self, context: EvalContext, carry: &Carry<f64>) -> Option<Box<dyn Kernel>> {
        Some(match context.call.result_type {
            DataType::Decimal128(..) => self.in_integer_lanes::<i128>(carry, context.options),
            _ => self.in_integer_lanes::<i64>(carry, context.options),
        })
    }
}

impl FloatLanes {
    fn in_integer_lanes<L: LaneEncoding + Default>(
        &self,
        carry: &Carry<f64>,
        options: &Options,
    ) -> Box<dyn Kernel> {
        // An empty carry is the identity, which for Float64 would decode as a real infinity.
        let carry = carry.map_counted(&|lane| match lane.count {
            0 => L::LEAST,
            _ => self.code.integer_lane(lane.state).into(),
        });
        FoldKernel::resuming(Lanewise::<Greatest<L>>::flipping(self.code.flip), carry, options)
    }
}
