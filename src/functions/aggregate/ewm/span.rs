//! Exponential weighting as a monoid.
//!
//! A value's weight step depends on the gap before it. For the first value of a row range, part of
//! that gap may lie before the range. So that value, the head, is kept apart until an earlier range
//! is combined with this one, or the range turns out to start the frame:
//!
//! ```text
//!   .  .  x  .  x  x  .  x  .  .        x a value, . a missing one
//!  |lead|head|---- tail ----|trail|
//! ```

use std::marker::PhantomData;

use super::clock::{Clock, WeightStep};
use super::weighted::Weighted;
use crate::functions::aggregate::moments::fold::counts;
use crate::functions::aggregate::moments::loader::Limits;
use crate::functions::aggregate::moments::real::Real;
use crate::functions::aggregate::moments::scaled::{Scaled, power_of_two};
use crate::kernels::fold::Fold;
use crate::kernels::keyed::persist_fields;

/// Below this decay factor, values within the loader's Float64 limits contribute less than the
/// error bound.
const FORGOTTEN: f64 = power_of_two(-FORGOTTEN_BITS);
pub const FORGOTTEN_BITS: i32 = 600;
/// The values for which that holds. Any other needs the wide arithmetic.
pub const LIMITS: Limits = Limits::FOURTH_POWERS.only_finite();

/// The NaN that marks a row with no effect on the weights, such as a filtered row.
pub const ABSENT: f64 = f64::NAN.copysign(1.0);
/// The NaN that marks a null row that does affect the decay.
pub const MISSING: f64 = f64::NAN.copysign(-1.0);

#[derive(Clone, Copy)]
pub struct Row<R: Real, C: Clock, const D: usize> {
    pub values: [R::Exact; D],
    pub key: C::Key,
}

persist_fields!([R: Real, C: Clock, const D: usize] Row<R, C, D> { values, key });

impl<R: Real, C: Clock, const D: usize> Row<R, C, D> {
    #[inline(always)]
    pub fn absent() -> Self {
        Self { values: [R::exact(ABSENT); D], key: C::Key::default() }
    }

    #[inline(always)]
    pub fn has_value(&self) -> bool {
        counts::<R>(&self.values[0])
    }

    /// Extends `gap` by this row, which has no value.
    #[inline(always)]
    pub fn extend(&self, gap: &C::Gap) -> C::Gap {
        let is_missing = R::low(&self.values[0]).is_sign_negative();
        if is_missing { C::join(gap, &C::missing(&self.key)) } else { *gap }
    }
}

/// The fold of a range of rows. If none has a value, the whole range is in `trail`.
#[derive(Clone, Copy)]
pub struct Span<R: Real, C: Clock, const D: usize, const P: usize> {
    lead: C::Gap,
    head: Row<R, C, D>,
    has_tail: bool,
    tail: Weighted<R, D, P>,
    /// What the tail's steps multiply earlier weights by.
    keep: f64,
    pub trail: C::Gap,
}

persist_fields!([R: Real, C: Clock, const D: usize, const P: usize] Span<R, C, D, P> {
    lead, head, has_tail, tail, keep, trail
});

impl<R: Real, C: Clock, const D: usize, const P: usize> Span<R, C, D, P> {
    /// Its moments, if it is a whole frame.
    #[inline(always)]
    pub fn closed(&self) -> Weighted<R, D, P> {
        if !self.head.has_value() {
            return Weighted::empty();
        }
        self.before_tail(Weighted::empty().push(WeightStep::FIRST, &self.head.values))
    }

    /// Whether earlier rows are negligible, provided that their values are within the Float64
    /// limits.
    pub fn outweighs_earlier_rows(&self) -> bool {
        !R::IS_WIDE && self.keep <= FORGOTTEN
    }

    /// Its moments, for a span that starts its frame and will only have rows added to these. The head is
    /// merged into the tail for good, so the span can't be combined with another any more.
    #[inline(always)]
    pub fn close(&mut self) -> &mut Weighted<R, D, P> {
        if self.head.has_value() {
            self.tail = self.closed();
            self.head = Row::absent();
        }
        &mut self.tail
    }

    #[inline(always)]
    fn before_tail(&self, earlier: Weighted<R, D, P>) -> Weighted<R, D, P> {
        if self.has_tail { earlier.merge(self.keep, &self.tail) } else { earlier }
    }

    pub fn widen(&self) -> Span<Scaled, C, D, P> {
        let values = self.head.values.each_ref().map(R::widen_exact);
        Span {
            lead: self.lead,
            head: Row { values, key: self.head.key },
            has_tail: self.has_tail,
            tail: self.tail.widen(),
            keep: self.keep,
            trail: self.trail,
        }
    }
}

pub struct Decaying<R, C, const D: usize, const P: usize>(pub C, pub PhantomData<R>);

impl<R: Real, C: Clock, const D: usize, const P: usize> Fold for Decaying<R, C, D, P> {
    type Value = Row<R, C, D>;
    type State = Span<R, C, D, P>;

    #[inline]
    fn blank(&self) -> Self::Value {
        Row::absent()
    }

    #[inline]
    fn identity(&self) -> Self::State {
        let no_gap = C::Gap::default();
        let tail = Weighted::empty();
        Span { lead: no_gap, head: Row::absent(), has_tail: false, tail, keep: 1.0, trail: no_gap }
    }

    #[inline]
    fn lift(&self, row: &Self::Value) -> Self::State {
        self.append(&self.identity(), row)
    }

    #[inline(always)]
    fn append(&self, span: &Self::State, row: &Self::Value) -> Self::State {
        if !row.has_value() {
            return Span { trail: row.extend(&span.trail), ..*span };
        }
        let trail = C::after_value(&row.key);
        if !span.head.has_value() {
            return Span { lead: span.trail, head: *row, trail, ..*span };
        }
        let step = self.0.step(&span.trail, &row.key);
        let tail = span.tail.push(step, &row.values);
        Span { has_tail: true, tail, keep: span.keep * step.keep, trail, ..*span }
    }

    fn combine(&self, earlier: &Self::State, later: &Self::State) -> Self::State {
        if !later.head.has_value() {
            return Span { trail: C::join(&earlier.trail, &later.trail), ..*earlier };
        }
        let gap = C::join(&earlier.trail, &later.lead);
        if !earlier.head.has_value() {
            return Span { lead: gap, ..*later };
        }
        let joined = self.append(&Span { trail: gap, ..*earlier }, &later.head);
        let tail = later.before_tail(joined.tail);
        Span { tail, keep: joined.keep * later.keep, trail: later.trail, ..joined }
    }

    /// A weight that shrinks row by row can stay at the least subnormal number, which is slow.
    #[inline]
    fn settle(&self, span: Self::State) -> Self::State {
        Span { keep: if span.keep < f64::MIN_POSITIVE { 0.0 } else { span.keep }, ..span }
    }
}
