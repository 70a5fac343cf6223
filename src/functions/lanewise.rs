//! min and max of numbers, and the bool and bit aggregates: all folds of plain integer lanes.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt8Type;
use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::DataType;

use super::answers::null_where_empty;
use super::folding::{Counting, Folding};
use super::{Evaluator, View, float_lanes};
use crate::columns::number::{Number, Numbers, with_number};
use crate::kernels::fold::{Fold, Folded, Greatest, Lane, Or, Xor};
use crate::kernels::memory::Sink;
use crate::kernels::simd::vectorized;
use crate::spec::{FloatOrder, Function, Options, Result};

pub fn evaluator(function: Function, input: &DataType, options: &Options) -> Box<dyn Evaluator> {
    fn boxed<L: Coded, F: Fold<Value = L, State = L> + Default + Send + 'static>(
        flip: i64,
        options: &Options,
    ) -> Box<dyn Evaluator> {
        Box::new(Lanewise { fold: F::default(), flip: flip.into(), folding: Folding::new(options) })
    }
    let flip = if matches!(function, Function::Min | Function::BoolAnd | Function::BitAnd) {
        !0
    } else {
        0
    };
    // An ordinal is an integer's bits with those of its zero's ordinal flipped.
    let to_bits = with_number!(input, T => T::default().ordinal());
    match function {
        Function::BitAnd | Function::BitOr => boxed::<i64, Or>(flip ^ to_bits, options),
        Function::BitXor => boxed::<i64, Xor>(to_bits, options),
        _ if matches!(input, DataType::Decimal128(..)) => {
            boxed::<i128, Greatest<i128>>(flip, options)
        }
        _ => {
            float_lanes::before(boxed::<i64, Greatest<i64>>(flip, options), (input, flip), options)
        }
    }
}

struct Lanewise<F: Fold> {
    fold: F,
    /// The bits that are flipped on the way in and on the way out.
    flip: F::State,
    folding: Folding<F::State>,
}

/// A lane that a column's values can be turned into, and back.
trait Coded: Lane {
    fn encode(numbers: Numbers, first: usize, order: FloatOrder, flip: Self, out: &mut [Self]);
    fn decode(lanes: &[Self], flip: Self, data_type: &DataType, out: &mut Sink);
}

impl Coded for i64 {
    fn encode(numbers: Numbers, first: usize, order: FloatOrder, flip: i64, out: &mut [i64]) {
        with_number!(numbers.data_type, T => {
            let pairs = out.iter_mut().zip(&numbers.typed::<T>()[first..]);
            // The zeros stay apart, so that the result is one of the frame's own values.
            let ordinal = move |value: T| if order == FloatOrder::Sql { value.with_one_nan() } else { value }.ordinal();
            vectorized!(pairs.for_each(|(slot, &value)| *slot = ordinal(value) ^ flip));
        });
    }

    fn decode(lanes: &[i64], flip: i64, data_type: &DataType, out: &mut Sink) {
        with_number!(data_type, T => vectorized!(out.extend(lanes.iter().map(|lane| T::from_ordinal(lane ^ flip)))));
    }
}

impl Coded for i128 {
    fn encode(numbers: Numbers, first: usize, _: FloatOrder, flip: i128, out: &mut [i128]) {
        out.iter_mut()
            .zip(&numbers.typed::<i128>()[first..])
            .for_each(|(slot, value)| *slot = value ^ flip);
    }

    fn decode(lanes: &[i128], flip: i128, _: &DataType, out: &mut Sink) {
        out.extend(lanes.iter().map(|lane| lane ^ flip));
    }
}

fn loader<L: Coded>(view: View, flip: L, blank: L) -> impl Fn(usize, &mut [L]) + Sync {
    move |first, out| {
        view.inputs.column(0).load(first, out, |numbers, first, out| {
            L::encode(numbers, first, view.options.float_order, flip, out)
        });
        vectorized!(view.inputs.mask.blank_numbers(first, out, blank));
    }
}

impl<L: Coded, F: Fold<Value = L, State = L> + Send> Evaluator for Lanewise<F> {
    fn evaluate(&mut self, view: View, rows: Range<usize>) -> Result<ArrayRef> {
        let (flip, data_type) = (self.flip, view.inputs.column(0).data_type());
        let column = Folded { fold: &self.fold, load: &loader(view, flip, self.fold.blank()) };
        let answers = self.folding.answers(&column, view, rows, Counting::ForNulls);
        let array = answers.into_numbers(data_type, &|lanes, counts, writer| {
            L::decode(lanes, flip, data_type, writer.values);
            null_where_empty(counts, writer);
            Ok(())
        })?;
        Ok(match view.call.result_type {
            DataType::Boolean => {
                Arc::new(BooleanArray::from_unary(array.as_primitive::<UInt8Type>(), |flag| {
                    flag != 0
                }))
            }
            _ => array,
        })
    }

    fn retire(&mut self, view: View, history: Range<usize>) -> Vec<Range<usize>> {
        let column = Folded { fold: &self.fold, load: &loader(view, self.flip, self.fold.blank()) };
        self.folding.retire(&column, view, history)
    }

    fn bytes(&self) -> usize {
        self.folding.bytes()
    }
}
