//! Turns weighted moments into results.

use super::weighted::Weighted;
use crate::columns::output::Writer;
use crate::functions::aggregate::moments::fold::write_each;
use crate::functions::aggregate::moments::real::Real;
use crate::runtime::simd::inlined_only_if;

/// A result before its division and square root, which are slow and so run in a later, vectorized
/// loop. It is null if the denominator is 0.
#[derive(Clone, Copy)]
pub struct Quotient<R> {
    numerator: R,
    denominator: R,
}

impl<R: Real> Quotient<R> {
    #[inline(always)]
    pub fn null() -> Self {
        Self { numerator: 0.0.into(), denominator: 0.0.into() }
    }

    #[inline(always)]
    fn value(&self) -> R {
        self.numerator / self.denominator
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    AsItIs,
    Root,
    Correlation,
}

/// The statistic to compute: the mean if `P` is 0, and otherwise a function of the last covariance.
#[derive(Clone, Copy)]
pub struct EwmStatistic {
    pub finish: Finish,
    pub is_biased: bool,
    /// The divisor that applies the scales of decimal arguments to the result.
    pub unit: f64,
}

impl EwmStatistic {
    /// For moments of at least one value.
    #[inline(always)]
    pub fn quotient<R: Real, const D: usize, const P: usize>(
        &self,
        moments: &Weighted<R, D, P>,
    ) -> Quotient<R> {
        let unit = R::from(self.unit);
        if P == 0 {
            return Quotient { numerator: moments.mean(), denominator: unit };
        }
        let denominator = if D == 2 && self.finish == Finish::Correlation {
            moments.covariance(0).sqrt() * moments.covariance(1).sqrt()
        } else if self.is_biased {
            unit
        } else {
            unit * moments.freedom.into()
        };
        Quotient { numerator: moments.covariance(P - 1), denominator }
    }

    #[inline(always)]
    pub fn quotient_or_null<R: Real, const D: usize, const P: usize>(
        &self,
        moments: &Weighted<R, D, P>,
    ) -> Quotient<R> {
        inlined_only_if!(!R::IS_WIDE => if moments.total > 0.0 { self.quotient(moments) } else { Quotient::null() })
    }

    pub fn write<R: Real>(&self, quotients: &[Quotient<R>], writer: &mut Writer) {
        let is_defined = |it: &Quotient<R>| it.denominator.sign() != 0.0;
        match self.finish {
            Finish::AsItIs => {
                write_each::<R, _>(quotients, writer, |it| it.value().to_f64(), is_defined)
            }
            Finish::Root => {
                write_each::<R, _>(quotients, writer, |it| it.value().sqrt().to_f64(), is_defined);
            }
            Finish::Correlation => {
                let clamped = |it: &Quotient<R>| it.value().to_f64().clamp(-1.0, 1.0);
                write_each::<R, _>(quotients, writer, clamped, is_defined);
            }
        }
    }
}
