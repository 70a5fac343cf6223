//! Variance, standard deviation and the standard error of the mean.

use std::marker::PhantomData;

use arrow_schema::DataType;

use super::fold::{Accumulate, AtLeast, EachState, Finisher, Moments, lost_freedom, write_each};
use super::loader::{Limits, Loader};
use super::real::Real;
use super::scaled::Scaled;
use super::sliding::{StripedRun, Stripes};
use crate::columns::number::unit_of;
use crate::columns::output::Writer;
use crate::eval::{
    Carry, CarryBounds, EvalContext, FoldAggregate, FoldKernel, Form, Inputs, Kernel, WriteStripes,
};
use crate::kernels::fold::Fold;
use crate::spec::catalog::{Estimate, Spread};
use crate::spec::{CheckedCall, Error, Options, Result};

pub fn kernel(
    member: Spread,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    inputs.require(&call.args[0], Form::ChunkedNumbers);
    let (form, estimate) = match member {
        Spread::Variance(estimate) => (ResultForm::Variance, estimate),
        Spread::Deviation(estimate) if matches!(call.result_type, DataType::Duration(_)) => {
            (ResultForm::Duration, estimate)
        }
        Spread::Deviation(estimate) => (ResultForm::Deviation, estimate),
        Spread::StandardError => (ResultForm::StandardError, Estimate::Population),
    };
    if matches!(form, ResultForm::Variance | ResultForm::Deviation) {
        inputs.defer_nans();
    }
    let lost = lost_freedom(estimate, options);
    let divisor = Divisor { lost, unit: unit_of(&call.args[0].data_type).powi(2) };
    FoldKernel::boxed(Variance::<f64>::new(form, divisor), options)
}

#[derive(Clone, Copy)]
enum ResultForm {
    Variance,
    Deviation,
    /// The standard deviation, rounded to the nearest tick.
    Duration,
    StandardError,
}

#[derive(Clone, Copy)]
struct Divisor {
    lost: f64,
    /// 10^(2 × scale) for a decimal argument, and otherwise 1.
    unit: f64,
}

impl Divisor {
    #[inline(always)]
    fn variance<R: Real>(self, state: &Moments<R, 1, 1>) -> f64 {
        state.covariance(self.lost, self.unit).to_f64()
    }

    #[inline(always)]
    fn deviation<R: Real>(self, state: &Moments<R, 1, 1>) -> f64 {
        state.covariance(self.lost, self.unit).sqrt().to_f64()
    }
}

struct Variance<R> {
    form: ResultForm,
    divisor: Divisor,
    loader: Loader,
    real: PhantomData<R>,
}

impl<R: Real> Variance<R> {
    fn new(form: ResultForm, divisor: Divisor) -> Self {
        Self { form, divisor, loader: Loader::new(Limits::SQUARES), real: PhantomData }
    }

    fn write_durations(
        &self,
        context: EvalContext,
        states: &[Moments<R, 1, 1>],
        writer: &mut Writer,
    ) -> Result<()> {
        let is_defined = |state: &Moments<R, 1, 1>| state.count > self.divisor.lost;
        let mut overflows = false;
        writer.values.extend(states.iter().map(|state| {
            let ticks = self.divisor.deviation(state).round();
            overflows |= is_defined(state) && ticks > i64::MAX as f64;
            ticks as i64
        }));
        writer.validity.extend_where(states, is_defined);
        if overflows {
            let data_type = &context.call.result_type;
            return Err(Error::overflow("a frame's standard deviation", data_type));
        }
        Ok(())
    }

    fn write_standard_errors(&self, states: &[Moments<R, 1, 1>], writer: &mut Writer) {
        let divisor = self.divisor;
        let error = move |state: &Moments<R, 1, 1>| {
            Divisor { unit: divisor.unit * state.count, ..divisor }.deviation(state)
        };
        write_each::<R, _>(states, writer, error, |state| state.count > 0.0);
    }

    /// For the forms that have anchored stripes.
    fn finish<F: Finisher<Moments<R, 1, 1>>>(&self, finisher: F) -> F::Output {
        let divisor = self.divisor;
        let is_defined = move |state: &Moments<R, 1, 1>| state.count > divisor.lost;
        match self.form {
            ResultForm::Variance => finisher.finish(
                #[inline(always)]
                move |state| divisor.variance(state),
                is_defined,
            ),
            ResultForm::Deviation | ResultForm::Duration | ResultForm::StandardError => finisher
                .finish(
                    #[inline(always)]
                    move |state| divisor.deviation(state),
                    is_defined,
                ),
        }
    }
}

impl<R: Real> FoldAggregate for Variance<R> {
    type Value = [R::Exact; 1];
    type State = Moments<R, 1, 1>;

    const HAS_ANCHORED_STRIPES: bool = true;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = Self::Value, State = Self::State> {
        R::compiled(Accumulate::<R, _, _>(PhantomData))
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [Self::Value]) {
        self.loader.load::<R, 1>(context, first, out);
    }

    fn write(
        &self,
        context: EvalContext,
        states: &[Self::State],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        match self.form {
            ResultForm::Variance | ResultForm::Deviation => {
                self.finish(AtLeast::min_count(context, EachState { states, writer }))
            }
            ResultForm::Duration => return self.write_durations(context, states, writer),
            ResultForm::StandardError => self.write_standard_errors(states, writer),
        }
        Ok(())
    }

    fn is_too_narrow(&self, _: EvalContext, _: CarryBounds) -> bool {
        self.loader.needs_wide_arithmetic()
    }

    fn forget_magnitudes(&mut self) {
        self.loader.reset();
    }

    fn widened(&self, context: EvalContext, carry: &Carry<Self::State>) -> Option<Box<dyn Kernel>> {
        let wider = Variance::<Scaled>::new(self.form, self.divisor);
        Some(FoldKernel::resuming(wider, carry.map(Moments::widen), context.options))
    }

    fn anchored_stripes<'a>(&'a self, context: EvalContext<'a>) -> WriteStripes<'a, Self::State> {
        let mut stripes = Stripes::new(context, &self.loader);
        Box::new(move |run, core, writer| match self.form {
            ResultForm::Variance | ResultForm::Deviation => self.finish(AtLeast::min_count(
                context,
                StripedRun { stripes: &mut stripes, run, core, writer },
            )),
            ResultForm::Duration | ResultForm::StandardError => false,
        })
    }
}
