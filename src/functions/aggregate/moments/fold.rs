//! Moments of one or two columns, as a fold.

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::marker::PhantomData;

use wide::f64x2;

use super::real::Real;
use super::scaled::Scaled;
use crate::columns::number::Number;
use crate::columns::output::Writer;
use crate::eval::EvalContext;
use crate::kernels::fold::Fold;
use crate::kernels::keyed::persist_fields;
use crate::runtime::simd::{out_of_line, vectorized};
use crate::spec::Options;
use crate::spec::catalog::Estimate;

/// The columns whose deviations are multiplied: xx, then yy and xy if there is a y.
pub const PAIRS: [(usize, usize); 3] = [(0, 0), (1, 1), (0, 1)];

/// Sums of deviations from an anchor, and of `P` products of them, for `D` columns. The products
/// of two columns are those of [`PAIRS`], and those of one are its powers from the second up.
///
/// The anchor is one of the values or their mean, so it is never far from them: data far from zero
/// loses nothing, equal values give exactly 0, and unlike Welford's update no step divides.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Moments<R: Real, const D: usize, const P: usize> {
    pub count: f64,
    pub anchors: [R::Exact; D],
    pub sums: [R; D],
    pub products: [R; P],
}

persist_fields!([R: Real, const D: usize, const P: usize] Moments<R, D, P> {
    count, anchors, sums, products
});

impl<R: Real, const D: usize, const P: usize> Moments<R, D, P> {
    #[inline(always)]
    fn anchored_at(&self, anchors: [R::Exact; D]) -> Self {
        let count = R::from(self.count);
        let shifts: [R; D] = from_fn(|d| R::difference(&self.anchors[d], &anchors[d]));
        let sums: [R; D] = from_fn(|d| self.sums[d] + count * shifts[d]);
        let products = from_fn(|p| {
            if D == 1 && p > 0 {
                return self.shifted_power(p, shifts[0]);
            }
            let (a, b) = PAIRS[p];
            self.products[p] + (shifts[a] * sums[b] + shifts[b] * self.sums[a])
        });
        Self { count: self.count, anchors, sums, products }
    }

    /// The sum of cubes or of fourth powers once each deviation has grown by `shift`: the binomial
    /// theorem, by Horner's rule.
    #[inline(always)]
    fn shifted_power(&self, product: usize, shift: R) -> R {
        let binomials = if product == 1 { [3.0, 3.0, 1.0, 0.0] } else { [4.0, 6.0, 4.0, 1.0] };
        let mut sum = R::from(self.count) * shift + R::from(binomials[0]) * self.sums[0];
        for lower in 0..=product {
            sum = sum * shift + R::from(binomials[lower + 1]) * self.products[lower];
        }
        sum
    }

    #[inline(always)]
    pub fn mean(&self, column: usize) -> R {
        R::rounded(&self.anchors[column]) + self.sums[column] / self.count.into()
    }

    /// The count times the sum of a pair's products about their means.
    #[inline(always)]
    pub fn scaled_comoment(&self, pair: usize) -> R {
        let (a, b) = PAIRS[pair];
        let value = R::from(self.count) * self.products[pair] - self.sums[a] * self.sums[b];
        // An infinite value makes a sum infinite, and this term NaN.
        let poison = self.sums[a].poison() + self.sums[b].poison();
        poison + if a == b { value.kept_if(value.sign() > 0.0) } else { value }
    }

    /// The last pair's covariance, with `count - lost` degrees of freedom.
    #[inline(always)]
    pub fn covariance(&self, lost: f64, unit: f64) -> R {
        self.scaled_comoment(P - 1) / (self.count * (self.count - lost) * unit).into()
    }

    pub fn widen(&self) -> Moments<Scaled, D, P> {
        Moments {
            count: self.count,
            anchors: self.anchors.each_ref().map(R::widen_exact),
            sums: self.sums.map(R::widen),
            products: self.products.map(R::widen),
        }
    }
}

/// Whether a loaded value belongs to a non-null, unfiltered row.
#[inline(always)]
pub fn counts<R: Real>(value: &R::Exact) -> bool {
    !R::low(value).is_nan()
}

/// Moments that all have one anchor, and so simply add up.
struct AtAnchor<R: Real, const D: usize, const P: usize>([R::Exact; D]);

impl<R: Real, const D: usize, const P: usize> Fold for AtAnchor<R, D, P> {
    type Value = [R::Exact; D];
    type State = Moments<R, D, P>;
    const GAINS_FROM_AVX2: bool = true;

    #[inline(always)]
    fn blank(&self) -> Self::Value {
        [R::exact(f64::NAN); D]
    }

    #[inline(always)]
    fn lift(&self, value: &Self::Value) -> Self::State {
        let sums: [R; D] =
            from_fn(|d| R::difference(&value[d], &self.0[d]).kept_if(counts::<R>(&value[d])));
        let mut power = sums[0];
        let products = from_fn(|p| {
            power = power * sums[0];
            if D == 1 { power } else { sums[PAIRS[p].0] * sums[PAIRS[p].1] }
        });
        Moments { count: 1.0.kept_if(counts::<R>(&value[0])), anchors: self.0, sums, products }
    }

    /// The state of a variance in Float64 is two vectors, which halves the stores of a scan.
    #[inline(always)]
    fn append(&self, state: &Self::State, value: &Self::Value) -> Self::State {
        if const { R::IS_WIDE || P > 1 } {
            return self.combine(state, &self.lift(value));
        }
        let value = f64x2::splat(R::low(&value[0]));
        let counts = value.simd_eq(value);
        let deviation = (value - f64x2::splat(R::low(&self.0[0]))) & counts;
        let powers = deviation * f64x2::from([1.0, deviation.to_array()[1]]);
        let head = f64x2::from([state.count, R::low(&state.anchors[0])]);
        let [count, anchor] = (head + (f64x2::from([1.0, 0.0]) & counts)).to_array();
        let sums = f64x2::from([state.sums[0].to_f64(), state.products[0].to_f64()]);
        let [sum, squares] = (sums + powers).to_array();
        Moments {
            count,
            anchors: [R::exact(anchor); D],
            sums: [sum.into(); D],
            products: [squares.into(); P],
        }
    }

    #[inline(always)]
    fn prepend(&self, value: &Self::Value, state: &Self::State) -> Self::State {
        self.append(state, value)
    }

    #[inline(always)]
    fn combine(&self, a: &Self::State, b: &Self::State) -> Self::State {
        Moments {
            count: a.count + b.count,
            anchors: self.0,
            sums: from_fn(|d| a.sums[d] + b.sums[d]),
            products: from_fn(|p| a.products[p] + b.products[p]),
        }
    }
}

/// The monoid of moments. NaN marks a null or filtered row. A NaN in the data is loaded as
/// infinity, which still makes the result NaN.
pub struct Accumulate<R, const D: usize, const P: usize>(pub PhantomData<R>);

/// Clamps an anchor to the finite range, so that an infinite value has an infinite deviation.
#[inline(always)]
fn finite(value: f64) -> f64 {
    if value > f64::MIN { if value < f64::MAX { value } else { f64::MAX } } else { f64::MIN }
}

impl<R: Real, const D: usize, const P: usize> Fold for Accumulate<R, D, P> {
    type Value = [R::Exact; D];
    type State = Moments<R, D, P>;
    const HAS_NEAR: bool = true;
    const GAINS_FROM_AVX2: bool = true;

    #[inline(always)]
    fn blank(&self) -> Self::Value {
        [R::exact(f64::NAN); D]
    }

    #[inline(always)]
    fn identity(&self) -> Self::State {
        AtAnchor([R::exact(0.0); D]).identity()
    }

    #[inline(always)]
    fn lift(&self, value: &Self::Value) -> Self::State {
        self.append(&self.identity(), value)
    }

    #[inline(always)]
    fn append(&self, state: &Self::State, value: &Self::Value) -> Self::State {
        let first = from_fn(|d| {
            let low = R::low(&value[d]);
            R::with_low(&value[d], if low.is_nan() { 0.0 } else { finite(low) })
        });
        let anchors = if state.count == 0.0 { first } else { state.anchors };
        AtAnchor(anchors).append(&Moments { anchors, ..*state }, value)
    }

    #[inline(always)]
    fn prepend(&self, value: &Self::Value, state: &Self::State) -> Self::State {
        self.append(state, value)
    }

    /// Keeps the anchor of the side with more values, since a lone outlier would be a poor anchor.
    #[inline(always)]
    fn combine(&self, earlier: &Self::State, later: &Self::State) -> Self::State {
        let anchors = from_fn(|d| {
            if earlier.count >= later.count { earlier.anchors[d] } else { later.anchors[d] }
        });
        AtAnchor(anchors).combine(&earlier.anchored_at(anchors), &later.anchored_at(anchors))
    }

    /// Frames that all contain the rows of `core` can share its anchor, so their sums simply add.
    #[inline(always)]
    fn near(
        &self,
        core: &Self::State,
    ) -> Option<impl Fold<Value = Self::Value, State = Self::State>> {
        (core.count > 0.0).then_some(AtAnchor::<R, D, P>(core.anchors))
    }

    #[inline(always)]
    fn settle(&self, state: Self::State) -> Self::State {
        state.anchored_at(from_fn(|d| {
            let anchor = &state.anchors[d];
            let low = R::from(R::low(anchor)) + state.sums[d] / state.count.max(1.0).into();
            R::with_low(anchor, finite(low.to_f64()))
        }))
    }
}

/// Writes a value for each state, and makes it null unless it `is_defined`.
#[inline(always)]
pub fn write_each<R: Real, S>(
    states: &[S],
    writer: &mut Writer,
    value: impl Fn(&S) -> f64,
    is_defined: impl Fn(&S) -> bool,
) {
    if const { R::IS_WIDE } {
        return write_each_by_calls(states, writer, &as_call(value), &as_call(is_defined));
    }
    vectorized!(write_results(states, writer, value, is_defined));
}

/// The same formula, compiled once. A `dyn Fn` would get a copy for each way to call it.
pub fn as_call<S, T>(formula: impl Fn(&S) -> T) -> impl Fn(&S) -> T {
    move |state| out_of_line(|| formula(state))
}

/// A formula in the wide arithmetic is too long to get a loop of its own.
#[inline(never)]
fn write_each_by_calls<S>(
    states: &[S],
    writer: &mut Writer,
    value: &dyn Fn(&S) -> f64,
    is_defined: &dyn Fn(&S) -> bool,
) {
    write_results(states, writer, value, is_defined);
}

#[inline(always)]
fn write_results<S>(
    states: &[S],
    writer: &mut Writer,
    value: impl Fn(&S) -> f64,
    is_defined: impl Fn(&S) -> bool,
) {
    let result = |state| select_unpredictable(is_defined(state), value(state), f64::NAN);
    writer.values.extend(states.iter().map(|state| result(state).with_one_nan()));
    if writer.may_write_nan_for_null {
        writer.validity.extend_with(true, states.len());
    } else {
        writer.validity.extend_where(states, is_defined);
    }
}

/// A loop that turns states into results. It is compiled for each formula that it is given.
pub trait Finisher<S> {
    type Output;

    /// A result is null unless it `is_defined`.
    fn finish(self, value: impl Fn(&S) -> f64, is_defined: impl Fn(&S) -> bool) -> Self::Output;
}

/// [`write_each`] as a [`Finisher`].
pub struct EachState<'s, 'w, 'o, S> {
    pub states: &'s [S],
    pub writer: &'s mut Writer<'w, 'o>,
}

impl<R: Real, const D: usize, const P: usize> Finisher<Moments<R, D, P>>
    for EachState<'_, '_, '_, Moments<R, D, P>>
{
    type Output = ();

    fn finish(
        self,
        value: impl Fn(&Moments<R, D, P>) -> f64,
        is_defined: impl Fn(&Moments<R, D, P>) -> bool,
    ) {
        write_each::<R, _>(self.states, self.writer, value, is_defined);
    }
}

/// Makes the results of another finisher null below a minimum count.
pub struct AtLeast<F> {
    finisher: F,
    min_count: f64,
}

impl<F> AtLeast<F> {
    pub fn min_count(context: EvalContext, finisher: F) -> Self {
        Self { finisher, min_count: context.call.min_count as f64 }
    }
}

impl<R: Real, const D: usize, const P: usize, F: Finisher<Moments<R, D, P>>>
    Finisher<Moments<R, D, P>> for AtLeast<F>
{
    type Output = F::Output;

    fn finish(
        self,
        value: impl Fn(&Moments<R, D, P>) -> f64,
        is_defined: impl Fn(&Moments<R, D, P>) -> bool,
    ) -> F::Output {
        let min_count = self.min_count;
        self.finisher.finish(
            value,
            #[inline(always)]
            move |state| is_defined(state) & (state.count >= min_count),
        )
    }
}

/// The delta degrees of freedom (ddof): 1 for a sample estimate, and 0 for a population.
pub fn lost_freedom(estimate: Estimate, options: &Options) -> f64 {
    match estimate {
        Estimate::Sample => 1.0,
        Estimate::Population => 0.0,
        Estimate::ByDialect => f64::from(!options.population_variance),
    }
}
