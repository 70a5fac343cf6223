//! weighted_avg.
//!
//! The weights are added as `sum` adds them, so integers and decimals that cancel give exactly 0.

use std::marker::PhantomData;

use super::fold::write_each;
use super::loader::{CHUNK_ROWS, Limits, Loader};
use super::real::Real;
use super::scaled::{Scaled, power_of_two};
use crate::columns::number::unit_of;
use crate::columns::output::Writer;
use crate::eval::{
    Carry, CarryBounds, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel,
};
use crate::functions::aggregate::sum::sum_avg::Magnitude;
use crate::functions::aggregate::sum::totals::Total;
use crate::kernels::fold::Fold;
use crate::kernels::keyed::persist_fields;
use crate::runtime::simd::vectorized;
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(call: &CheckedCall, options: &Options, inputs: &mut Inputs) -> Box<dyn Kernel> {
    call.args.iter().for_each(|arg| inputs.require(arg, Form::ChunkedNumbers));
    let unit = unit_of(&call.args[0].data_type);
    if call.args[1].data_type.is_floating() {
        FoldKernel::boxed(WeightedAvg::<f64, f64>::new(unit), options)
    } else {
        FoldKernel::boxed(WeightedAvg::<f64, i64>::new(unit), options)
    }
}

/// The sum of values times their weights, and the sum of the weights.
#[derive(Clone, Copy)]
struct WeightedSums<R, T> {
    weighted: R,
    weight: T,
}

persist_fields!([R: Real, T: Total] WeightedSums<R, T> { weighted, weight });

impl<R: Real, T: Total> WeightedSums<R, T> {
    #[inline(always)]
    fn total_weight(&self) -> R {
        const SCALE: f64 = power_of_two(128);
        let weight = self.weight.over(1.0);
        if R::IS_WIDE && weight.is_infinite() {
            R::from(self.weight.over(SCALE)) * SCALE.into()
        } else {
            weight.into()
        }
    }
}

struct AddBoth<R, T>(PhantomData<(R, T)>);

impl<R: Real, T: Total> Fold for AddBoth<R, T> {
    type Value = WeightedSums<R, T>;
    type State = WeightedSums<R, T>;
    const GAINS_FROM_AVX2: bool = true;

    #[inline(always)]
    fn blank(&self) -> WeightedSums<R, T> {
        WeightedSums { weighted: 0.0.into(), weight: T::default() }
    }

    #[inline(always)]
    fn lift(&self, value: &WeightedSums<R, T>) -> WeightedSums<R, T> {
        *value
    }

    #[inline(always)]
    fn combine(&self, a: &WeightedSums<R, T>, b: &WeightedSums<R, T>) -> WeightedSums<R, T> {
        WeightedSums { weighted: a.weighted + b.weighted, weight: a.weight.add(b.weight) }
    }
}

/// Adds products in `R` and weights in `T`.
struct WeightedAvg<R, T> {
    /// 10^scale if the values are decimals, and otherwise 1. The weights' scale cancels out.
    unit: f64,
    loader: Loader,
    weights: Magnitude,
    types: PhantomData<(R, T)>,
}

impl<R: Real, T: Total> WeightedAvg<R, T> {
    fn new(unit: f64) -> Self {
        let loader = Loader::new(Limits::SQUARES);
        Self { unit, loader, weights: Magnitude::default(), types: PhantomData }
    }

    /// Loads one argument as floats, with 0 in null and filtered rows.
    fn load_factors(&self, context: EvalContext, arg: usize, first: usize, out: &mut [f64]) {
        let column = context.inputs.column(arg);
        column.load(first, out, |numbers, first, out| numbers.load_floats(first, out));
        let slots = &mut *out;
        vectorized!(context.inputs.mask.blank_numbers(first, slots, 0.0));
        self.loader.check(out);
    }
}

impl<R: Real, T: Total> FoldAggregate for WeightedAvg<R, T> {
    type Value = WeightedSums<R, T>;
    type State = WeightedSums<R, T>;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = Self::Value, State = Self::State> {
        R::compiled(AddBoth(PhantomData))
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [WeightedSums<R, T>]) {
        let mut values = [0.0; CHUNK_ROWS];
        let mut factors = [0.0; CHUNK_ROWS];
        let mut weights = [T::default(); CHUNK_ROWS];
        for (chunk, out) in out.chunks_mut(CHUNK_ROWS).enumerate() {
            let first = first + chunk * CHUNK_ROWS;
            self.load_factors(context, 0, first, &mut values[..out.len()]);
            self.load_factors(context, 1, first, &mut factors[..out.len()]);
            self.weights.load(context, 1, first, &mut weights[..out.len()]);
            for (row, slot) in out.iter_mut().enumerate() {
                let weighted = R::from(values[row]) * factors[row].into();
                *slot = WeightedSums { weighted, weight: weights[row] };
            }
        }
    }

    fn write(
        &self,
        _: EvalContext,
        states: &[WeightedSums<R, T>],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let unit = R::from(self.unit);
        let mean = move |sums: &WeightedSums<R, T>| {
            (sums.weighted / (sums.total_weight() * unit)).to_f64()
        };
        write_each::<R, _>(states, writer, mean, |sums| sums.total_weight().sign() != 0.0);
        Ok(())
    }

    fn is_too_narrow(&self, context: EvalContext, carried: CarryBounds) -> bool {
        let may_overflow = self.weights.may_overflow::<T>(context, carried);
        !R::IS_WIDE && (may_overflow || self.loader.needs_wide_arithmetic())
    }

    fn forget_magnitudes(&mut self) {
        self.loader.reset();
        self.weights = Magnitude::default();
    }

    fn widened(&self, context: EvalContext, carry: &Carry<Self::State>) -> Option<Box<dyn Kernel>> {
        let carry = carry.map(|sums| WeightedSums {
            weighted: sums.weighted.widen(),
            weight: sums.weight.widen().widen(),
        });
        Some(FoldKernel::resuming(WeightedAvg::<Scaled, _>::new(self.unit), carry, context.options))
    }

    fn magnitude_bits(&self) -> u32 {
        self.weights.bits()
    }
}
