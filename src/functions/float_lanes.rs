//! min and max in Float64 lanes, whose maximum is one instruction where that of integers is two.
//!
//! A Float64 is its own lane, unless it is NaN or -0.0. Any other number's ordinal becomes the bits
//! of a positive float, which order as it does, if it is within ±2^61. From the first value that
//! has no lane, the work starts over in integer lanes.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::answers::null_where_empty;
use super::folding::{Counting, Folding};
use super::{Evaluator, View};
use crate::columns::number::{Number, Numbers, is_narrow, with_number};
use crate::kernels::fold::{Fold, Folded, GreatestFloat};
use crate::kernels::memory::Sink;
use crate::kernels::simd::vectorized;
use crate::spec::{Error, FloatOrder, Options, Result};

/// Puts float lanes in front of an evaluator of integer lanes, if the type has use for them.
pub fn before(
    exact: Box<dyn Evaluator>,
    (input, flip): (&DataType, i64),
    options: &Options,
) -> Box<dyn Evaluator> {
    // The ordinals of small UInt64 values are far from 0.
    if !is_narrow(input) || *input == DataType::UInt64 {
        return exact;
    }
    let code = Code { flip, is_float64: *input == DataType::Float64, order: options.float_order };
    Box::new(FloatLanes { code, folding: Folding::new(options), has_given_up: false.into(), exact })
}

struct FloatLanes {
    code: Code,
    folding: Folding<f64>,
    has_given_up: AtomicBool,
    exact: Box<dyn Evaluator>,
}

#[derive(Clone, Copy)]
struct Code {
    /// All ones for min.
    flip: i64,
    is_float64: bool,
    order: FloatOrder,
}

/// The bits of the lane of ordinal 0.
const BIAS: i64 = 1 << 62;

impl Code {
    #[inline(always)]
    fn lane<T: Number>(self, value: T) -> f64 {
        if const { T::IS_FLOAT && size_of::<T>() == 8 } {
            return self.with_sign_flipped(Number::to_f64(value));
        }
        let value = if self.order == FloatOrder::Sql { value.with_one_nan() } else { value };
        f64::from_bits((value.ordinal() ^ self.flip).wrapping_add(BIAS) as u64)
    }

    #[inline(always)]
    fn value<T: Number>(self, lane: f64) -> T {
        T::from_ordinal((lane.to_bits() as i64).wrapping_sub(BIAS) ^ self.flip)
    }

    #[inline(always)]
    fn with_sign_flipped(self, value: f64) -> f64 {
        f64::from_bits(value.to_bits() ^ (self.flip & i64::MIN) as u64)
    }

    /// Whether each lane stands for its value.
    #[inline(always)]
    fn all_hold(self, is_float64: bool, lanes: impl Iterator<Item = f64>) -> bool {
        if is_float64 {
            // The sign of either term tells. Comparisons here would not be vectorized.
            let fails = |bits: i64| {
                let (nan, negative_zero) = (
                    f64::INFINITY.to_bits() as i64 - (bits & i64::MAX),
                    bits & !bits.wrapping_sub(1),
                );
                nan | negative_zero
            };
            lanes.fold(0, |any, lane| any | fails(self.with_sign_flipped(lane).to_bits() as i64))
                >= 0
        } else {
            lanes.fold(0, |all, lane| all | lane.to_bits().wrapping_sub(BIAS as u64 / 2))
                < BIAS as u64
        }
    }

    /// Writes the lanes of the rows from `first` on, and gives whether all hold.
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

impl Evaluator for FloatLanes {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let (code, has_given_up, mask) = (self.code, &self.has_given_up, &view.inputs.mask);
        if !has_given_up.load(Relaxed) {
            let load = |first, out: &mut [f64]| {
                let mut hold = true;
                view.inputs.column(0).load(first, out, |numbers, first, out| {
                    hold &= code.encode(numbers, first, out)
                });
                vectorized!({
                    if !hold {
                        // What lies under a null is no reason to give up.
                        mask.blank_numbers(first, out, f64::from_bits(BIAS as u64));
                        if !code.all_hold(code.is_float64, out.iter().copied()) {
                            has_given_up.store(true, Relaxed);
                        }
                    }
                    mask.blank_numbers(first, out, GreatestFloat.blank())
                });
            };
            let (column, data_type) =
                (Folded { fold: &GreatestFloat, load: &load }, view.inputs.column(0).data_type());
            let answers = self.folding.answers(&column, view, rows.clone(), Counting::ForNulls);
            let array = answers.into_numbers(data_type, &|lanes, counts, writer| {
                if has_given_up.load(Relaxed) {
                    return Err(Error::invalid_data("a value has no float lane"));
                }
                code.decode(lanes, data_type, writer.values);
                null_where_empty(counts, writer);
                Ok(())
            });
            if !has_given_up.load(Relaxed) {
                return array;
            }
        }
        self.exact.evaluate(view, rows)
    }

    /// Only integer lanes carry a history.
    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        *self.has_given_up.get_mut() = view.frames.starts_unbounded();
        self.folding = Folding::new(view.options);
        self.exact.retire(view, history)
    }

    fn bytes(&self) -> usize {
        self.folding.bytes() + self.exact.bytes()
    }
}
