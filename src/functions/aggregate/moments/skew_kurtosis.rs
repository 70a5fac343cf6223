//! Skewness and kurtosis.

use std::marker::PhantomData;

use super::fold::{Accumulate, Moments, write_each};
use super::loader::{Limits, Loader};
use super::real::Real;
use super::scaled::Scaled;
use crate::columns::output::Writer;
use crate::eval::{
    Carry, CarryBounds, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel,
};
use crate::kernels::fold::Fold;
use crate::spec::catalog::{Estimate, HigherMoment};
use crate::spec::{CheckedCall, Options, Result};

pub fn kernel(
    member: HigherMoment,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::ChunkedNumbers);
    FoldKernel::boxed(Standardized::<f64>::new(member), options)
}

/// The sums of the first four powers of deviations.
type PowerSums<R> = Moments<R, 1, 3>;

/// n² times the sum of cubes about the mean.
#[inline(always)]
fn third<R: Real>(state: &PowerSums<R>) -> R {
    let [sum] = state.sums;
    let [squares, cubes, _] = state.products;
    let n = R::from(state.count);
    n * (n * cubes - R::from(3.0) * sum * squares) + R::from(2.0) * sum * sum * sum
}

/// n³ times the sum of fourth powers about the mean.
#[inline(always)]
fn fourth<R: Real>(state: &PowerSums<R>) -> R {
    let [sum] = state.sums;
    let [squares, cubes, fourths] = state.products;
    let n = R::from(state.count);
    n * n * (n * fourths - R::from(4.0) * sum * cubes)
        + R::from(3.0) * sum * sum * (R::from(2.0) * n * squares - sum * sum)
}

#[inline(always)]
fn population_skewness<R: Real>(state: &PowerSums<R>) -> f64 {
    let second = state.scaled_comoment(0);
    (third(state) / (second * second.sqrt())).to_f64()
}

/// The population's times √(n (n - 1)) / (n - 2), arranged to take one root and one division.
#[inline(always)]
fn sample_skewness<R: Real>(state: &PowerSums<R>) -> f64 {
    let n = state.count;
    let pairs = R::from(n * (n - 1.0));
    let second = state.scaled_comoment(0);
    (third(state) * pairs / (second * (second * pairs).sqrt() * (n - 2.0).into())).to_f64()
}

#[inline(always)]
fn population_kurtosis<R: Real>(state: &PowerSums<R>) -> f64 {
    let second = state.scaled_comoment(0);
    (fourth(state) / (second * second)).to_f64() - 3.0
}

#[inline(always)]
fn sample_kurtosis<R: Real>(state: &PowerSums<R>) -> f64 {
    let n = state.count;
    ((n + 1.0) * population_kurtosis(state) + 6.0) * (n - 1.0) / ((n - 2.0) * (n - 3.0))
}

/// A standardized moment, which doesn't depend on a decimal's scale.
struct Standardized<R> {
    member: HigherMoment,
    loader: Loader,
    real: PhantomData<R>,
}

impl<R> Standardized<R> {
    fn new(member: HigherMoment) -> Self {
        Self { member, loader: Loader::new(Limits::FOURTH_POWERS), real: PhantomData }
    }
}

impl<R: Real> FoldAggregate for Standardized<R> {
    type Value = [R::Exact; 1];
    type State = PowerSums<R>;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = Self::Value, State = PowerSums<R>> {
        R::compiled(Accumulate::<R, _, _>(PhantomData))
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [Self::Value]) {
        self.loader.load::<R, 1>(context, first, out);
    }

    fn write(
        &self,
        context: EvalContext,
        states: &[PowerSums<R>],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let is_population = |estimate: Estimate, by_dialect: bool| match estimate {
            Estimate::Sample => false,
            Estimate::Population => true,
            Estimate::ByDialect => by_dialect,
        };
        let varies_among = |fewest: f64| {
            move |state: &PowerSums<R>| {
                (state.count >= fewest) & (state.scaled_comoment(0).sign() != 0.0)
            }
        };
        let options = context.options;
        match self.member {
            HigherMoment::Skewness(estimate)
                if is_population(estimate, options.population_skewness) =>
            {
                write_each::<R, _>(states, writer, population_skewness, varies_among(1.0));
            }
            HigherMoment::Skewness(_) => {
                write_each::<R, _>(states, writer, sample_skewness, varies_among(3.0))
            }
            HigherMoment::Kurtosis(estimate)
                if is_population(estimate, options.population_kurtosis) =>
            {
                write_each::<R, _>(states, writer, population_kurtosis, varies_among(1.0));
            }
            HigherMoment::Kurtosis(_) => {
                write_each::<R, _>(states, writer, sample_kurtosis, varies_among(4.0))
            }
        }
        Ok(())
    }

    fn is_too_narrow(&self, _: EvalContext, _: CarryBounds) -> bool {
        self.loader.needs_wide_arithmetic()
    }

    fn forget_magnitudes(&mut self) {
        self.loader.reset();
    }

    fn widened(
        &self,
        context: EvalContext,
        carry: &Carry<PowerSums<R>>,
    ) -> Option<Box<dyn Kernel>> {
        let wider = Standardized::<Scaled>::new(self.member);
        Some(FoldKernel::resuming(wider, carry.map(Moments::widen), context.options))
    }
}
