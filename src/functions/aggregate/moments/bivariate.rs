//! Statistics of two columns: covariance, correlation and linear regression.

use std::marker::PhantomData;

use super::fold::{Accumulate, AtLeast, EachState, Finisher, Moments, lost_freedom};
use super::loader::{Limits, Loader};
use super::real::Real;
use super::scaled::Scaled;
use super::sliding::{StripedRun, Stripes};
use crate::columns::number::unit_of;
use crate::columns::output::Writer;
use crate::eval::{
    Carry, CarryBounds, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel, WriteStripes,
};
use crate::functions::aggregate::sum::sum_avg;
use crate::kernels::fold::Fold;
use crate::spec::catalog::{Bivariate, Regression};
use crate::spec::{CheckedCall, Options, Result};

/// The indices of a regression's arguments, and of their products among a state's comoments.
const Y: usize = 0;
const X: usize = 1;
const XY: usize = 2;

#[derive(Clone, Copy)]
enum Formula {
    Covariance { lost: f64 },
    Correlation,
    Sxx,
    Syy,
    Sxy,
    Slope,
    Intercept,
    Determination,
}

pub fn kernel(
    member: Bivariate,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    let formula = match member {
        Bivariate::Covariance(estimate) => {
            Formula::Covariance { lost: lost_freedom(estimate, options) }
        }
        Bivariate::Correlation => Formula::Correlation,
    };
    moments_kernel(formula, call, options, inputs)
}

pub fn regression_kernel(
    member: Regression,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    let formula = match member {
        Regression::AvgX => return sum_avg::mean_kernel(X, call, options, inputs),
        Regression::AvgY => return sum_avg::mean_kernel(Y, call, options, inputs),
        Regression::Sxx => Formula::Sxx,
        Regression::Syy => Formula::Syy,
        Regression::Sxy => Formula::Sxy,
        Regression::Slope => Formula::Slope,
        Regression::Intercept => Formula::Intercept,
        Regression::R2 => Formula::Determination,
    };
    moments_kernel(formula, call, options, inputs)
}

fn moments_kernel(
    formula: Formula,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    call.args.iter().for_each(|arg| inputs.require(arg, Form::ChunkedNumbers));
    inputs.defer_nans();
    let units = [Y, X].map(|arg| unit_of(&call.args[arg].data_type));
    FoldKernel::boxed(BivariateStatistic::<f64>::new(formula, units), options)
}

struct BivariateStatistic<R> {
    formula: Formula,
    /// For each column, 10^scale if it is a decimal, and otherwise 1.
    units: [f64; 2],
    loader: Loader,
    real: PhantomData<R>,
}

impl<R> BivariateStatistic<R> {
    fn new(formula: Formula, units: [f64; 2]) -> Self {
        Self { formula, units, loader: Loader::new(Limits::SQUARES), real: PhantomData }
    }
}

type CoMoments<R> = Moments<R, 2, 3>;

#[inline(always)]
fn varies<R: Real>(state: &CoMoments<R>, column: usize) -> bool {
    state.scaled_comoment(column).sign() != 0.0
}

#[inline(always)]
fn x_varies<R: Real>(state: &CoMoments<R>) -> bool {
    varies(state, X)
}

#[inline(always)]
fn both_vary<R: Real>(state: &CoMoments<R>) -> bool {
    varies(state, X) & varies(state, Y)
}

/// The sum of a pair's products about their means.
fn comoment<R: Real, const PAIR: usize>(unit: f64) -> impl Fn(&CoMoments<R>) -> f64 {
    #[inline(always)]
    move |state| (state.scaled_comoment(PAIR) / (state.count * unit).into()).to_f64()
}

#[inline(always)]
fn correlation<R: Real>(state: &CoMoments<R>) -> f64 {
    let deviations = state.scaled_comoment(Y).sqrt() * state.scaled_comoment(X).sqrt();
    (state.scaled_comoment(XY) / deviations).to_f64().clamp(-1.0, 1.0)
}

#[inline(always)]
fn determination<R: Real>(state: &CoMoments<R>) -> f64 {
    let xy = state.scaled_comoment(XY);
    let share = (xy / state.scaled_comoment(X)) * (xy / state.scaled_comoment(Y));
    if varies(state, Y) { share.to_f64().clamp(0.0, 1.0) } else { 1.0 }
}

/// The slope of the unscaled values. The caller applies decimal scales.
#[inline(always)]
fn slope<R: Real>(state: &CoMoments<R>) -> R {
    state.scaled_comoment(XY) / state.scaled_comoment(X)
}

impl<R: Real> BivariateStatistic<R> {
    fn finish<F: Finisher<CoMoments<R>>>(&self, finisher: F) -> F::Output {
        let units = self.units;
        let has_pairs = |state: &CoMoments<R>| state.count > 0.0;
        match self.formula {
            Formula::Covariance { lost } => finisher.finish(
                #[inline(always)]
                move |state| state.covariance(lost, units[Y] * units[X]).to_f64(),
                move |state| state.count > lost,
            ),
            Formula::Correlation => finisher.finish(correlation, both_vary),
            Formula::Sxx => finisher.finish(comoment::<R, X>(units[X] * units[X]), has_pairs),
            Formula::Syy => finisher.finish(comoment::<R, Y>(units[Y] * units[Y]), has_pairs),
            Formula::Sxy => finisher.finish(comoment::<R, XY>(units[Y] * units[X]), has_pairs),
            Formula::Slope => finisher.finish(
                #[inline(always)]
                move |state| (slope(state) * R::from(units[X] / units[Y])).to_f64(),
                x_varies,
            ),
            Formula::Intercept => finisher.finish(
                #[inline(always)]
                move |state| {
                    ((state.mean(Y) - slope(state) * state.mean(X)) / units[Y].into()).to_f64()
                },
                x_varies,
            ),
            Formula::Determination => finisher.finish(determination, x_varies),
        }
    }
}

impl<R: Real> FoldAggregate for BivariateStatistic<R> {
    type Value = [R::Exact; 2];
    type State = CoMoments<R>;

    const HAS_ANCHORED_STRIPES: bool = true;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = Self::Value, State = CoMoments<R>> {
        R::compiled(Accumulate::<R, _, _>(PhantomData))
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [Self::Value]) {
        self.loader.load::<R, 2>(context, first, out);
    }

    fn write(
        &self,
        context: EvalContext,
        states: &[CoMoments<R>],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        self.finish(AtLeast::min_count(context, EachState { states, writer }));
        Ok(())
    }

    fn anchored_stripes<'a>(&'a self, context: EvalContext<'a>) -> WriteStripes<'a, Self::State> {
        let mut stripes = Stripes::new(context, &self.loader);
        Box::new(move |run, core, writer| {
            self.finish(AtLeast::min_count(
                context,
                StripedRun { stripes: &mut stripes, run, core, writer },
            ))
        })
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
        carry: &Carry<CoMoments<R>>,
    ) -> Option<Box<dyn Kernel>> {
        let wider = BivariateStatistic::<Scaled>::new(self.formula, self.units);
        Some(FoldKernel::resuming(wider, carry.map(Moments::widen), context.options))
    }
}
