//! Monoids on plain numbers. Complementing inputs and result turns max into min, and OR into AND.

use std::marker::PhantomData;
use std::ops::BitXor;

use super::operation::Fold;

pub trait Lane:
    wide::bytemuck::Pod + Ord + Send + Sync + BitXor<Output = Self> + From<i64> + 'static
{
    const LEAST: Self;
}

impl Lane for i64 {
    const LEAST: Self = Self::MIN;
}

impl Lane for i128 {
    const LEAST: Self = Self::MIN;
}

#[derive(Default)]
pub struct Greatest<L>(PhantomData<L>);

impl<L: Lane> Fold for Greatest<L> {
    type Value = L;
    type State = L;
    const VECTORIZES: bool = size_of::<L>() == 8;
    const IDEMPOTENT: bool = true;

    #[inline(always)]
    fn blank(&self) -> L {
        L::LEAST
    }

    #[inline(always)]
    fn lift(&self, value: &L) -> L {
        *value
    }

    #[inline(always)]
    fn combine(&self, earlier: &L, later: &L) -> L {
        std::hint::select_unpredictable(later > earlier, *later, *earlier)
    }

    fn same(&self, a: &L, b: &L) -> bool {
        a == b
    }
}

/// For floats that aren't NaN.
pub struct GreatestFloat;

impl Fold for GreatestFloat {
    type Value = f64;
    type State = f64;
    const VECTORIZES: bool = true;
    const IDEMPOTENT: bool = true;

    #[inline(always)]
    fn blank(&self) -> f64 {
        f64::NEG_INFINITY
    }

    #[inline(always)]
    fn lift(&self, value: &f64) -> f64 {
        *value
    }

    #[inline(always)]
    fn combine(&self, earlier: &f64, later: &f64) -> f64 {
        if earlier > later { *earlier } else { *later }
    }

    fn same(&self, a: &f64, b: &f64) -> bool {
        a == b
    }
}

pub type Or = BitwiseFold<false>;
pub type Xor = BitwiseFold<true>;

#[derive(Default)]
pub struct BitwiseFold<const EXCLUSIVE: bool>;

impl<const EXCLUSIVE: bool> Fold for BitwiseFold<EXCLUSIVE> {
    type Value = i64;
    type State = i64;
    const VECTORIZES: bool = true;
    const IDEMPOTENT: bool = !EXCLUSIVE;
    const INVERTIBLE: bool = EXCLUSIVE;

    #[inline(always)]
    fn blank(&self) -> i64 {
        0
    }

    #[inline(always)]
    fn lift(&self, value: &i64) -> i64 {
        *value
    }

    #[inline(always)]
    fn combine(&self, earlier: &i64, later: &i64) -> i64 {
        if EXCLUSIVE { earlier ^ later } else { earlier | later }
    }

    #[inline(always)]
    fn remove(&self, prefix: &i64, whole: &i64) -> i64 {
        prefix ^ whole
    }

    fn same(&self, a: &i64, b: &i64) -> bool {
        a == b
    }
}
