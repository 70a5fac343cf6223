//! Weighted means and second moments, for weights that decay.

use std::array::from_fn;

use super::clock::WeightStep;
use super::steady::SteadyMean;
use crate::functions::aggregate::moments::fold::PAIRS;
use crate::functions::aggregate::moments::real::Real;
use crate::functions::aggregate::moments::scaled::Scaled;
use crate::kernels::keyed::persist_fields;
use crate::runtime::simd::inlined_only_if;

/// The weighted means of `D` columns, and the first `P` of their covariances in [`PAIRS`].
///
/// A mean is kept as an offset from the latest value. Only differences of values are ever
/// multiplied, so data far from zero loses nothing, and equal values give exactly that value.
#[derive(Clone, Copy)]
pub struct Weighted<R: Real, const D: usize, const P: usize> {
    pub total: f64,
    latest: [R::Exact; D],
    offsets: [R; D],
    covariances: [R; P],
    /// The bias correction, 1 - Σw² / (Σw)², which an unbiased estimate divides by.
    pub freedom: f64,
}

persist_fields!([R: Real, const D: usize, const P: usize] Weighted<R, D, P> {
    total, latest, offsets, covariances, freedom
});

impl<R: Real, const D: usize, const P: usize> Weighted<R, D, P> {
    #[inline(always)]
    pub fn empty() -> Self {
        let zero = R::from(0.0);
        let latest = [R::exact(0.0); D];
        Self { total: 0.0, latest, offsets: [zero; D], covariances: [zero; P], freedom: 0.0 }
    }

    /// The state that a steady mean stands for.
    pub fn of_steady(mean: &SteadyMean) -> Self {
        Self {
            total: mean.total,
            latest: [R::exact(mean.latest); D],
            offsets: [mean.offset.into(); D],
            ..Self::empty()
        }
    }

    /// Its mean, if further steps of this kind no longer change its total weight.
    pub fn steady(&self, step: WeightStep) -> Option<SteadyMean> {
        let (total, ..) = self.shares(step);
        ((total - self.total).abs() <= 2.0 * f64::EPSILON * total).then(|| SteadyMean {
            keep: step.keep,
            total,
            latest: R::low(&self.latest[0]),
            offset: self.offsets[0].to_f64(),
        })
    }

    /// The new total weight, and the fractions of it that the earlier values and the new one have.
    ///
    /// The next total doesn't depend on the division, which keeps that off the loop-carried
    /// dependency chain.
    #[inline(always)]
    fn shares(&self, step: WeightStep) -> (f64, f64, f64) {
        let earlier = self.total * step.keep;
        let total = earlier + step.weight;
        let inverse = 1.0 / if total > f64::MIN_POSITIVE { total } else { f64::MIN_POSITIVE };
        (total, earlier * inverse, step.weight * inverse)
    }

    /// Each column's mean minus its value in `values`.
    #[inline(always)]
    fn above(&self, values: &[R::Exact; D]) -> [R; D] {
        from_fn(|d| R::difference(&self.latest[d], &values[d]) + self.offsets[d])
    }

    /// [`Self::merge`] for a single value. Each loop-carried dependency chain is one addition and
    /// one multiplication.
    #[inline(always)]
    pub fn push(&self, step: WeightStep, values: &[R::Exact; D]) -> Self {
        inlined_only_if!(!R::IS_WIDE => self.with_value(step, values))
    }

    #[inline(always)]
    fn with_value(&self, step: WeightStep, values: &[R::Exact; D]) -> Self {
        let (total, old, new) = self.shares(step);
        let distances = self.above(values);
        Self {
            total,
            latest: *values,
            offsets: from_fn(|d| R::from(old) * distances[d]),
            covariances: from_fn(|p| {
                let between = R::from(new) * distances[PAIRS[p].0] * distances[PAIRS[p].1];
                R::from(old) * (self.covariances[p] + between)
            }),
            freedom: if P == 0 { 0.0 } else { old * old * self.freedom + 2.0 * old * new },
        }
    }

    /// Decays this state's weights by `keep` and merges in `later`, which must not be empty.
    #[inline(always)]
    pub fn merge(&self, keep: f64, later: &Self) -> Self {
        inlined_only_if!(!R::IS_WIDE && P == 0 => self.with_later(keep, later))
    }

    #[inline(always)]
    fn with_later(&self, keep: f64, later: &Self) -> Self {
        let (total, old, new) = self.shares(WeightStep { keep, weight: later.total });
        let above = self.above(&later.latest);
        let distances: [R; D] = from_fn(|d| above[d] - later.offsets[d]);
        Self {
            total,
            latest: later.latest,
            offsets: from_fn(|d| R::from(old) * above[d] + R::from(new) * later.offsets[d]),
            covariances: from_fn(|p| {
                let between = R::from(new) * distances[PAIRS[p].0] * distances[PAIRS[p].1];
                R::from(old) * (self.covariances[p] + between) + R::from(new) * later.covariances[p]
            }),
            freedom: old * old * self.freedom + new * new * later.freedom + 2.0 * old * new,
        }
    }

    /// An infinite value has an offset that is NaN or the opposite infinity, so this is NaN.
    #[inline(always)]
    pub fn mean(&self) -> R {
        R::rounded(&self.latest[0]) + self.offsets[0]
    }

    #[inline(always)]
    pub fn covariance(&self, pair: usize) -> R {
        let covariance = self.covariances[pair];
        // Non-finite input always switches to the wide arithmetic, so only that must turn it into
        // NaN.
        if R::IS_WIDE { covariance + covariance.poison() } else { covariance }
    }

    pub fn widen(&self) -> Weighted<Scaled, D, P> {
        Weighted {
            total: self.total,
            latest: self.latest.each_ref().map(R::widen_exact),
            offsets: self.offsets.map(R::widen),
            covariances: self.covariances.map(R::widen),
            freedom: self.freedom,
        }
    }
}
