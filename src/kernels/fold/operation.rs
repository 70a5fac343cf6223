//! The monoid that the fold kernels are generic over, and how it reads its column.

use std::ops::Range;

use crate::kernels::strategy::Properties;
use crate::runtime::schedule::scratch_slice;

/// A monoid: an associative operation with an identity. It needn't be commutative.
pub trait Fold: Sized + Sync {
    /// One row's input. A null or filtered row has the value `blank`, which lifts to the identity.
    type Value: Clone;
    type State: Clone + Send + Sync;

    /// The operation is commutative, and takes one or two SIMD instructions.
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

    /// Renormalizes a state so that it loses less precision as it grows. Called about once a block.
    #[inline(always)]
    fn settle(&self, state: Self::State) -> Self::State {
        state
    }
}

/// Fills the slice with the values of consecutive rows, starting at the given row.
type Load<'a, V> = dyn Fn(usize, &mut [V]) + Sync + 'a;

/// An operation, with a loader for its input column.
pub struct FoldInput<'a, F: Fold> {
    pub fold: F,
    pub load: Box<Load<'a, F::Value>>,
}

impl<F: Fold> FoldInput<'_, F> {
    #[inline(never)]
    pub fn values<'b>(&self, rows: Range<usize>, scratch: &'b mut Vec<F::Value>) -> &'b [F::Value] {
        let values = scratch_slice(scratch, rows.len(), self.fold.blank());
        if !values.is_empty() {
            (self.load)(rows.start, values);
        }
        values
    }
}
