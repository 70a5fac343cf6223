//! What a fold is, and how it reads its column.

use std::ops::Range;

use crate::kernels::strategy::Properties;
use crate::runtime::schedule::scratch_slice;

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
    /// It has [`Self::near`].
    const HAS_NEAR: bool = false;
    /// Its loops are faster with AVX2, and so are worth compiling a second time.
    const GAINS_FROM_AVX2: bool = Self::VECTORIZES;

    const PROPERTIES: Properties = Properties {
        vectorizes: Self::VECTORIZES,
        idempotent: Self::IDEMPOTENT,
        invertible: Self::INVERTIBLE,
        has_anchored_stripes: false,
    };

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

    /// A cheaper operation for frames that all hold the rows of `core`, if there is one.
    #[inline(always)]
    fn near(
        &self,
        _core: &Self::State,
    ) -> Option<impl Fold<Value = Self::Value, State = Self::State>> {
        None::<Self>
    }

    /// The same state in a form that loses less precision when it grows. Called about once a block.
    #[inline(always)]
    fn settle(&self, state: Self::State) -> Self::State {
        state
    }
}

/// Writes the values of the rows from a first one on.
type Load<'a, V> = dyn Fn(usize, &mut [V]) + Sync + 'a;

/// A column as an operation sees it.
pub struct FoldInput<'a, F: Fold> {
    pub fold: F,
    pub load: Box<Load<'a, F::Value>>,
}

impl<F: Fold> FoldInput<'_, F> {
    #[inline(always)]
    pub fn values<'b>(&self, rows: Range<usize>, scratch: &'b mut Vec<F::Value>) -> &'b [F::Value] {
        let values = scratch_slice(scratch, rows.len(), self.fold.blank());
        if !values.is_empty() {
            (self.load)(rows.start, values);
        }
        values
    }
}
