//! Folds of plain integer lanes: the bit aggregates, and min and max of numbers and booleans.

use std::marker::PhantomData;

use arrow_schema::DataType;

use super::best_row;
use crate::columns::number::{Number, Numbers, with_number};
use crate::columns::output::Writer;
use crate::eval::{CountPolicy, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel};
use crate::kernels::fold::{Fold, Lane, Or, Xor};
use crate::kernels::keyed::Persist;
use crate::runtime::buffers::Sink;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::{Bitwise, Extreme};
use crate::spec::{CheckedCall, FloatOrder, Function, Options, Result};

pub fn bitwise_kernel(
    member: Bitwise,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    let arg = &call.args[0];
    if arg.data_type.is_null() {
        // Every result is a null of the null type, which has no lanes.
        return best_row::kernel(Extreme::Least, arg, call, options, inputs);
    }
    inputs.require(arg, Form::ChunkedNumbers);
    // XOR with the ordinal of zero turns an integer's ordinal back into its bits.
    let to_bits = with_number!(&arg.data_type, T => T::default().ordinal());
    match member {
        Bitwise::And => FoldKernel::boxed(Lanewise::<Or>::flipping(!to_bits), options),
        Bitwise::Or => FoldKernel::boxed(Lanewise::<Or>::flipping(to_bits), options),
        Bitwise::Xor => FoldKernel::boxed(Lanewise::<Xor>::flipping(to_bits), options),
    }
}

pub struct Lanewise<F: Fold> {
    /// The bits that are flipped on the way in and on the way out.
    flip: F::State,
    operation: PhantomData<fn() -> F>,
}

impl<F: Fold<State: LaneEncoding>> Lanewise<F> {
    pub fn flipping(bits: i64) -> Self {
        Self { flip: bits.into(), operation: PhantomData }
    }
}

/// Where NaN sorts for `min` and `max`.
#[derive(Clone, Copy)]
pub enum Nans {
    Greatest,
    Least,
    ByBits,
}

impl Nans {
    pub fn of(call: &CheckedCall, options: &Options) -> Self {
        match options.float_order {
            _ if options.nan_least_in_max && call.function() == Some(Function::Max) => Self::Least,
            FloatOrder::Sql => Self::Greatest,
            FloatOrder::Total => Self::ByBits,
        }
    }

    /// Keeps -0.0 and 0.0 distinct, so that a result is one of the frame's own values.
    #[inline(always)]
    pub fn ordinal<T: Number>(self, value: T) -> i64 {
        match self {
            // The ordinal of the negative NaN, which sorts below all numbers.
            Self::Least if T::IS_FLOAT && value.to_f64().is_nan() => {
                !value.with_one_nan().ordinal()
            }
            Self::Greatest => value.with_one_nan().ordinal(),
            Self::Least | Self::ByBits => value.ordinal(),
        }
    }
}

/// A lane that a column's values can be turned into, and back.
pub trait LaneEncoding: Lane + Persist {
    fn encode(numbers: Numbers, first: usize, nans: Nans, flip: Self, out: &mut [Self]);
    fn decode(lanes: &[Self], flip: Self, data_type: &DataType, out: &mut Sink);
}

impl LaneEncoding for i64 {
    fn encode(numbers: Numbers, first: usize, nans: Nans, flip: i64, out: &mut [i64]) {
        with_number!(numbers.data_type, T => {
            let pairs = out.iter_mut().zip(&numbers.typed::<T>()[first..]);
            vectorized!(pairs.for_each(|(slot, &value)| *slot = nans.ordinal(value) ^ flip));
        });
    }

    fn decode(lanes: &[i64], flip: i64, data_type: &DataType, out: &mut Sink) {
        with_number!(data_type, T => vectorized!(out.extend(lanes.iter().map(|lane| T::from_ordinal(lane ^ flip)))));
    }
}

impl LaneEncoding for i128 {
    fn encode(numbers: Numbers, first: usize, _: Nans, flip: i128, out: &mut [i128]) {
        out.iter_mut()
            .zip(&numbers.typed::<i128>()[first..])
            .for_each(|(slot, value)| *slot = value ^ flip);
    }

    fn decode(lanes: &[i128], flip: i128, _: &DataType, out: &mut Sink) {
        out.extend(lanes.iter().map(|lane| lane ^ flip));
    }
}

impl<L: LaneEncoding, F: Fold<Value = L, State = L> + Default + 'static> FoldAggregate
    for Lanewise<F>
{
    type Value = L;
    type State = L;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = L, State = L> {
        F::default()
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [L]) {
        let nans = Nans::of(context.call, context.options);
        context.inputs.column(0).load(first, out, |numbers, first, out| {
            L::encode(numbers, first, nans, self.flip, out)
        });
        vectorized!(context.inputs.mask.blank_numbers(first, out, F::default().blank()));
    }

    fn write(
        &self,
        context: EvalContext,
        lanes: &[L],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        L::decode(lanes, self.flip, context.inputs.column(0).data_type(), writer.values);
        writer.null_where_empty(counts);
        Ok(())
    }

    fn count_policy(&self) -> CountPolicy {
        CountPolicy::ForNulls
    }
}
