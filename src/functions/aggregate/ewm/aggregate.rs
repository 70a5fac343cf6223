//! Picks the kernel for a call, and loads its rows.

use std::marker::PhantomData;
use std::ops::Range;

use super::clock::{ByRows, Clock};
use super::half_life::ByKey;
use super::running::{Running, add_row};
use super::span::{ABSENT, Decaying, LIMITS, MISSING, Row, Span};
use super::statistic::{EwmStatistic, Finish, Quotient};
use crate::columns::number::{is_narrow, unit_of};
use crate::columns::output::Writer;
use crate::eval::{
    Carry, CarryBounds, EvalContext, FillBlock, FoldAggregate, FoldKernel, Form, Inputs, Kernel,
    RangeTotal,
};
use crate::functions::aggregate::moments::loader::{CHUNK_ROWS, Loader};
use crate::functions::aggregate::moments::real::{Limbs, Real};
use crate::functions::aggregate::moments::scaled::Scaled;
use crate::kernels::fold::Fold;
use crate::kernels::keyed::TotalsShard;
use crate::spec::catalog::Ewm;
use crate::spec::{CheckedCall, Decay, Options, Result, Tick};

pub fn kernel(
    member: Ewm,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    call.args.iter().for_each(|arg| inputs.require(arg, Form::ChunkedNumbers));
    match (call.decay, &call.along) {
        (Some(Decay::Alpha(alpha)), _) => {
            // Its state has no count, so a minimum count needs the mask.
            if call.min_count == 0 {
                inputs.defer_nans();
            }
            with_clock::<f64, _>(ByRows::new(alpha, call.adjust), member, call, options, inputs)
        }
        (Some(Decay::HalfLife(half_life)), Some(key)) => {
            inputs.require(&key.operand, Form::ChunkedNumbers);
            let key_type = &key.operand.data_type;
            let half_life = half_life.in_ticks(Tick::of(key_type));
            if is_narrow(key_type) {
                let clock = ByKey::<i64>::new(half_life, key_type, call.adjust);
                with_clock::<f64, _>(clock, member, call, options, inputs)
            } else {
                let clock = ByKey::<Limbs>::new(half_life, key_type, call.adjust);
                with_clock::<Scaled, _>(clock, member, call, options, inputs)
            }
        }
        (None, _) | (_, None) => unreachable!("a checked call has a decay, and a half-life a key"),
    }
}

fn with_clock<R: Real, C: Clock>(
    clock: C,
    member: Ewm,
    call: &CheckedCall,
    options: &Options,
    inputs: &mut Inputs,
) -> Box<dyn Kernel> {
    // With decay by rows, a null row ages the earlier values unless nulls are ignored. With decay
    // by key, time passes anyway, so it is under IGNORE NULLS that null rows must be seen: the time
    // that leads up to them is left out.
    let sees_missing = call.ignore_nulls == C::READS_KEYS;
    let filter = call.filter.as_ref().filter(|_| sees_missing).map(|filter| {
        inputs.add(filter, Form::Numbers);
        inputs.len() - 1
    });
    let unit = |arg: usize| unit_of(&call.args[arg].data_type);
    let (finish, unit) = match member {
        Ewm::Mean => (Finish::AsItIs, unit(0)),
        Ewm::Variance => (Finish::AsItIs, unit(0) * unit(0)),
        Ewm::Deviation => (Finish::Root, unit(0) * unit(0)),
        Ewm::Covariance => (Finish::AsItIs, unit(0) * unit(1)),
        Ewm::Correlation => (Finish::Correlation, 1.0),
    };
    let statistic = EwmStatistic { finish, is_biased: call.bias, unit };
    let series = Series { clock, statistic, sees_missing, filter };
    match member {
        Ewm::Mean => FoldKernel::boxed(Exponential::<R, C, 1, 0>::new(series), options),
        Ewm::Variance | Ewm::Deviation => {
            FoldKernel::boxed(Exponential::<R, C, 1, 1>::new(series), options)
        }
        Ewm::Covariance | Ewm::Correlation => {
            FoldKernel::boxed(Exponential::<R, C, 2, 3>::new(series), options)
        }
    }
}

#[derive(Clone, Copy)]
struct Series<C> {
    clock: C,
    statistic: EwmStatistic,
    /// Whether a row without a value changes the weights.
    sees_missing: bool,
    /// The input index of the FILTER column, which tells null rows from filtered rows.
    filter: Option<usize>,
}

/// A statistic of the first `D` inputs that needs `P` of their covariances. The order key, if the
/// decay uses one, is input `D`.
struct Exponential<R, C, const D: usize, const P: usize> {
    series: Series<C>,
    loader: Loader,
    real: PhantomData<R>,
}

impl<R, C, const D: usize, const P: usize> Exponential<R, C, D, P> {
    fn new(series: Series<C>) -> Self {
        // Tight magnitude limits leave exponent range for small weights, and bound what old values
        // can contribute, so that they can be skipped.
        let loader = Loader::new(LIMITS);
        Self { series, loader, real: PhantomData }
    }
}

impl<R: Real, C: Clock, const D: usize, const P: usize> FoldAggregate for Exponential<R, C, D, P> {
    type Value = Row<R, C, D>;
    type State = Span<R, C, D, P>;

    const CAN_REDUCE: bool = false;

    fn fold(&self, _: EvalContext) -> impl Fold<Value = Self::Value, State = Self::State> {
        R::compiled(Decaying(self.series.clock, PhantomData))
    }

    fn load(&self, context: EvalContext, first: usize, out: &mut [Self::Value]) {
        let inputs = context.inputs;
        let blank = if self.series.sees_missing { MISSING } else { ABSENT };
        self.loader.load_columns::<R, _, D>(context, first, blank, out, |row| &mut row.values);
        if C::READS_KEYS {
            let mut keys = [C::Key::default(); CHUNK_ROWS];
            for (chunk, rows) in out.chunks_mut(CHUNK_ROWS).enumerate() {
                self.series.clock.load_keys(
                    inputs.column(D),
                    first + chunk * CHUNK_ROWS,
                    &mut keys[..rows.len()],
                );
                rows.iter_mut().zip(&keys).for_each(|(row, key)| row.key = *key);
            }
            inputs.column(D).valid.blank(first, out, Row::absent());
        }
        if let Some(filter) = self.series.filter.map(|input| inputs.column(input)) {
            filter.valid.blank(first, out, Row::absent());
            let flags = out.iter_mut().zip(&filter.typed::<u8>()[first..]);
            flags.filter(|(_, flag)| **flag == 0).for_each(|(row, _)| *row = Row::absent());
        }
    }

    fn write(
        &self,
        _: EvalContext,
        spans: &[Self::State],
        _: Option<&[u64]>,
        writer: &mut Writer,
    ) -> Result<()> {
        let statistic = &self.series.statistic;
        let quotients = spans.iter().map(|span| statistic.quotient_or_null(&span.closed()));
        statistic.write(&quotients.collect::<Vec<_>>(), writer);
        Ok(())
    }

    fn is_too_narrow(&self, _: EvalContext, _: CarryBounds) -> bool {
        self.loader.needs_wide_arithmetic()
    }

    fn forget_magnitudes(&mut self) {
        self.loader.reset();
    }

    fn widened(&self, context: EvalContext, carry: &Carry<Self::State>) -> Option<Box<dyn Kernel>> {
        let wider = Exponential::<Scaled, C, D, P>::new(self.series);
        Some(FoldKernel::resuming(wider, carry.map(Span::widen), context.options))
    }

    fn forgets(&self, context: EvalContext, earlier: Range<usize>, later: &Self::State) -> bool {
        if !later.outweighs_earlier_rows() {
            return false;
        }
        // A value outside the limits is never negligible, so the loader must still check every
        // skipped row.
        let schedule = context.schedule();
        schedule.for_each_task(earlier, &|task| {
            let mut values = vec![[R::exact(0.0); D]; schedule.block];
            for rows in schedule.blocks(task) {
                self.loader.load::<R, D>(context, rows.start, &mut values[..rows.len()]);
            }
        });
        true
    }

    fn write_running(
        &self,
        totals: &mut TotalsShard<Self::State>,
        keys: &[u32],
        values: &[Self::Value],
        flags: &[u8],
        counts: &mut [u64],
        writer: &mut Writer,
    ) -> bool {
        let Series { clock, statistic, .. } = self.series;
        let mut quotients = vec![Quotient::null(); values.len()];
        let rows = values.iter().zip(flags).zip(quotients.iter_mut().zip(counts));
        totals.for_each(
            keys,
            rows,
            #[inline(always)]
            |total, ((row, &flag), (quotient, count))| {
                *quotient = add_row(&mut total.state, row, clock, statistic);
                total.count += u64::from(flag);
                *count = total.count;
            },
        );
        statistic.write(&quotients, writer);
        true
    }

    fn running_task<'a>(
        &'a self,
        context: EvalContext<'a>,
        task: &Range<usize>,
        total: RangeTotal<'a, Self::State>,
    ) -> Option<FillBlock<'a>> {
        let Series { clock, statistic, .. } = self.series;
        let load = move |first, out: &mut [Self::Value]| self.load(context, first, out);
        Some(Running::new(context, task.start, clock, statistic, load, total).into_task())
    }
}
