//! sum and avg, and their compensated forms fsum and favg.
//!
//! Sums start in the fastest accumulator type. Loading tracks the largest magnitude, and if a frame
//! of such values could overflow, evaluation restarts in a wider type. So overflow is judged on
//! each frame's true sum.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow_schema::DataType;

use super::compensated::Compensated;
use super::result::SumResult;
use super::totals::Total;
use crate::columns::output::Writer;
use crate::eval::{
    Carry, CarryBounds, CountPolicy, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel,
};
use crate::kernels::fold::Fold;
use crate::runtime::simd::vectorized;
use crate::spec::catalog::Summation;
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(
    member: Summation,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::ChunkedNumbers);
    adding(member, &call.args[0].data_type, call, options)
}

/// Integers and decimals need no compensation, since they add exactly.
pub fn compensated_kernel(
    member: Summation,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    if !call.args[0].data_type.is_floating() {
        return kernel(member, call, options, inputs);
    }
    inputs.require(&call.args[0], Form::ChunkedNumbers);
    let result = SumResult::new(member, call, options);
    FoldKernel::boxed(Sum::<Compensated>::new(result, Magnitude::default()), options)
}

/// The mean of one of two arguments, over the rows that have both.
pub fn mean_kernel(
    arg: usize,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    inputs.require(&call.args[arg], Form::ChunkedNumbers);
    inputs.require(&call.args[1 - arg], Form::Presence);
    adding(Summation::Mean, &call.args[arg].data_type, call, options)
}

fn adding(
    member: Summation,
    input: &DataType,
    call: &CheckedCall,
    options: &Options,
) -> Box<dyn Kernel> {
    let result = SumResult::of_input(member, input, call, options);
    if input.is_floating() {
        FoldKernel::boxed(Sum::<f64>::new(result, Magnitude::default()), options)
    } else {
        FoldKernel::boxed(Sum::<i64>::new(result, Magnitude::default()), options)
    }
}

/// The bit length of the largest magnitude loaded so far.
#[derive(Default)]
pub struct Magnitude(AtomicU32);

impl Magnitude {
    /// Loads an input's values from row `first` on, with 0 in null and filtered rows.
    pub fn load<T: Total>(&self, context: EvalContext, input: usize, first: usize, out: &mut [T]) {
        let mut bits = 0;
        context.inputs.column(input).load(first, out, |numbers, first, out| {
            bits = bits.max(T::load_values(numbers, first, out))
        });
        // Most loads only read, so threads don't fight over the cache line.
        if bits > self.0.load(Relaxed) {
            self.0.fetch_max(bits, Relaxed);
        }
        vectorized!(only_if size_of::<T>() == 8 => T::blank(&context.inputs.mask, first, out));
    }

    pub fn bits(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Whether the widest frame, with the values that are carried from evicted rows, could overflow
    /// `T`.
    pub fn may_overflow<T: Total>(&self, context: EvalContext, carried: CarryBounds) -> bool {
        let buffered = context.frames.widest().min(context.inputs.mask.len());
        let count_bits = u64::BITS - (buffered as u64 + carried.values).leading_zeros();
        let has_wider_type = size_of::<T::Wider>() > size_of::<T>();
        has_wider_type && self.bits().max(carried.magnitude_bits) > T::BITS - 1 - count_bits
    }
}

/// A sum that is added in `T`.
struct Sum<T> {
    result: SumResult,
    magnitude: Magnitude,
    total: PhantomData<T>,
}

impl<T> Sum<T> {
    fn new(result: SumResult, magnitude: Magnitude) -> Self {
        Self { result, magnitude, total: PhantomData }
    }
}

impl<T: Total> FoldAggregate for Sum<T> {
    type Value = T;
    type State = T;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = T, State = T> {
        T::addition()
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [T]) {
        self.magnitude.load(context, 0, first, out);
    }

    fn write(
        &self,
        _: EvalContext,
        totals: &[T],
        counts: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        self.result.write(totals, counts, writer)
    }

    fn count_policy(&self) -> CountPolicy {
        if self.result.is_mean { CountPolicy::Always } else { CountPolicy::ForNulls }
    }

    fn is_too_narrow(&self, context: EvalContext, carried: CarryBounds) -> bool {
        self.magnitude.may_overflow::<T>(context, carried)
    }

    fn forget_magnitudes(&mut self) {
        self.magnitude = Magnitude::default();
    }

    fn widened(&self, context: EvalContext, carry: &Carry<T>) -> Option<Box<dyn Kernel>> {
        let magnitude = Magnitude(self.magnitude.bits().into());
        let wider = Sum::<T::Wider>::new(self.result.clone(), magnitude);
        Some(FoldKernel::resuming(wider, carry.map(|total| total.widen()), context.options))
    }

    fn magnitude_bits(&self) -> u32 {
        self.magnitude.bits()
    }
}
