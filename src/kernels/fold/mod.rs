//! Folds an associative operation over many frames, at a cost that doesn't grow with their width.
//!
//! Only a frame's own values touch its result, unless the operation has an exact inverse.

mod forward;
mod lanes;
mod ops;
mod pivots;
mod shifts;
mod stripes;
mod summaries;
mod table;

use std::ops::Range;

pub use forward::ForwardFolder;
pub use ops::{Greatest, GreatestFloat, Lane, Or, Xor};
pub use pivots::{Parts, around_core};
pub use stripes::{Four, rows_in_stripes, slide, stripe, unstripe};
pub use summaries::Summaries;
pub use table::RangeTable;

use super::read_ahead;
use super::run::Run;

/// The values that a scan takes at a time.
const STRETCH: usize = 128;

/// An associative operation with an identity. It needn't be commutative.
pub trait Fold: Sized + Sync {
    /// What one row contributes. A row that doesn't count has a value that changes nothing.
    type Value: Clone;
    type State: Clone + Send + Sync;

    /// Commutative, and one or two vector instructions.
    const VECTORIZES: bool = false;
    /// Combining a state with itself changes nothing, so ranges may overlap.
    const IDEMPOTENT: bool = false;
    /// [`Self::remove`] is exact.
    const INVERTIBLE: bool = false;

    fn blank(&self) -> Self::Value;
    fn lift(&self, value: &Self::Value) -> Self::State;
    fn combine(&self, earlier: &Self::State, later: &Self::State) -> Self::State;

    #[inline(always)]
    fn identity(&self) -> Self::State {
        self.lift(&self.blank())
    }

    #[inline(always)]
    fn append(&self, state: &Self::State, value: &Self::Value) -> Self::State {
        self.combine(state, &self.lift(value))
    }

    #[inline(always)]
    fn prepend(&self, value: &Self::Value, state: &Self::State) -> Self::State {
        self.combine(&self.lift(value), state)
    }

    /// Takes a prefix out of a state. Called only if [`Self::INVERTIBLE`].
    #[inline(always)]
    fn remove(&self, _prefix: &Self::State, whole: &Self::State) -> Self::State {
        whole.clone()
    }

    /// Whether two states are sure to give the same result. Called only if [`Self::IDEMPOTENT`].
    fn same(&self, _a: &Self::State, _b: &Self::State) -> bool {
        false
    }

    /// Lets an operation swap in a cheaper one for frames that all hold the given core.
    #[inline(always)]
    fn around_core(
        &self,
        run: Run,
        parts: Parts<Self>,
        scratch: &mut [Vec<Self::State>; 2],
        out: &mut [Self::State],
    ) {
        around_core(self, run, parts, scratch, out);
    }

    /// The same state in a form that loses less precision when it grows. Called about once a block.
    #[inline(always)]
    fn settle(&self, state: Self::State) -> Self::State {
        state
    }
}

/// Writes the values of the rows from a first one on.
pub type Load<'a, V> = dyn Fn(usize, &mut [V]) + Sync + 'a;

/// A column as an operation sees it.
pub struct Folded<'a, F: Fold> {
    pub fold: &'a F,
    pub load: &'a Load<'a, F::Value>,
}

impl<F: Fold> Folded<'_, F> {
    #[inline(always)]
    fn values<'b>(&self, rows: Range<usize>, scratch: &'b mut Vec<F::Value>) -> &'b [F::Value] {
        let values = super::pace::room(scratch, rows.len(), || self.fold.blank());
        if !values.is_empty() {
            (self.load)(rows.start, values);
        }
        values
    }
}

#[inline(always)]
fn reduce<F: Fold>(fold: &F, values: &[F::Value]) -> F::State {
    let (mut state, mut rest) = (fold.identity(), values);
    if F::VECTORIZES && values.len() >= 32 {
        let (chunks, tail) = values.as_chunks::<16>();
        let mut lanes: [F::State; 16] = std::array::from_fn(|_| fold.identity());
        for chunk in chunks {
            for lane in 0..16 {
                lanes[lane] = fold.append(&lanes[lane], &chunk[lane]);
            }
        }
        for lane in &lanes {
            state = fold.combine(&state, lane);
        }
        rest = tail;
    }
    for value in rest {
        state = fold.append(&state, value);
    }
    state
}

/// Whether a scan of so many values should look for stretches that leave its state as it is, as
/// most do once a maximum is high.
#[inline(always)]
fn scan_skips<F: Fold>(values: usize) -> bool {
    F::IDEMPOTENT && F::VECTORIZES && values >= 2 * STRETCH
}

/// Fills `out` with `state`, if `values` don't change that.
#[inline(always)]
fn skip<F: Fold>(fold: &F, state: &F::State, values: &[F::Value], out: &mut [F::State]) -> bool {
    let is_same = fold.same(state, &fold.combine(state, &reduce(fold, values)));
    if is_same {
        out.fill(state.clone());
    }
    is_same
}

/// `out[i]` = `state`, then `values[..=i]`.
#[inline(always)]
fn scan_forward<F: Fold>(fold: &F, mut state: F::State, values: &[F::Value], out: &mut [F::State]) {
    let may_skip = scan_skips::<F>(values.len());
    for (values, out) in values.chunks(STRETCH).zip(out.chunks_mut(STRETCH)) {
        read_ahead::fetch(values.len());
        if !(may_skip && skip(fold, &state, values, out)) {
            for (slot, value) in out.iter_mut().zip(values) {
                state = fold.append(&state, value);
                *slot = state.clone();
            }
        }
    }
}

/// `out[i]` = `values[i..]`, then `state`.
#[inline(always)]
fn scan_backward<F: Fold>(
    fold: &F,
    mut state: F::State,
    values: &[F::Value],
    out: &mut [F::State],
) {
    let may_skip = scan_skips::<F>(values.len());
    for (values, out) in values.chunks(STRETCH).zip(out.chunks_mut(STRETCH)).rev() {
        if !(may_skip && skip(fold, &state, values, out)) {
            for (slot, value) in out.iter_mut().zip(values).rev() {
                state = fold.prepend(value, &state);
                *slot = state.clone();
            }
        }
    }
}
