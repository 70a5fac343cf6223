//! What kernels take and give.

use std::sync::Arc;

use arrow_arith::arity::binary;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, Datum, PrimitiveArray};
use arrow_buffer::BooleanBuffer;
use arrow_select::nullif::nullif;

use crate::columns::decode::repeat;
use crate::spec::Result;

/// A decoded value for each row of a block, or one for all.
#[derive(Clone)]
pub struct Value {
    pub array: ArrayRef,
    pub is_scalar: bool,
}

impl Value {
    pub fn column(array: ArrayRef) -> Self {
        Self { array, is_scalar: false }
    }

    pub fn broadcast(&self, rows: usize) -> Result<ArrayRef> {
        if self.is_scalar { repeat(&self.array, rows) } else { Ok(self.array.clone()) }
    }

    pub fn row(&self, row: usize) -> ArrayRef {
        self.array.slice(if self.is_scalar { 0 } else { row }, 1)
    }

    pub fn is_null_scalar(&self) -> bool {
        self.is_scalar && self.array.logical_null_count() > 0
    }

    pub fn map(&self, convert: impl FnOnce(&ArrayRef) -> Result<ArrayRef>) -> Result<Self> {
        Ok(Self { array: convert(&self.array)?, is_scalar: self.is_scalar })
    }
}

impl Datum for Value {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_scalar)
    }
}

/// Combines the values of each row, of which at most one is a scalar. `combine` also gets the
/// arbitrary values under nulls.
#[inline(always)]
pub fn zip_with<T: ArrowPrimitiveType, R: ArrowPrimitiveType>(
    a: &Value,
    b: &Value,
    combine: impl Fn(T::Native, T::Native) -> R::Native,
) -> Result<PrimitiveArray<R>> {
    let left = a.array.as_primitive::<T>();
    let right = b.array.as_primitive::<T>();
    Ok(if a.is_null_scalar() || b.is_null_scalar() {
        PrimitiveArray::new_null(if a.is_scalar { right.len() } else { left.len() })
    } else if a.is_scalar {
        let x = left.value(0);
        right.unary(|y| combine(x, y))
    } else if b.is_scalar {
        let y = right.value(0);
        left.unary(|x| combine(x, y))
    } else {
        binary(left, right, combine)?
    })
}

pub struct Outcome {
    /// They wrap where they don't fit.
    pub values: ArrayRef,
    /// The rows whose operands aren't null, and whose results don't fit.
    misfits: Option<BooleanBuffer>,
}

impl Outcome {
    /// `misfits` may have any bit where a value is null.
    pub fn new(values: ArrayRef, misfits: BooleanBuffer) -> Self {
        let misfits = match values.nulls() {
            Some(nulls) => &misfits & nulls.inner(),
            None => misfits,
        };
        Self { values, misfits: Some(misfits) }
    }

    /// The same values, with these rows as misfits too.
    pub fn with_more_misfits(self, more: BooleanBuffer) -> Self {
        Self::new(self.values, self.misfits.iter().fold(more, |more, known| &more | known))
    }

    /// For a conversion that gives null for a value that it can't convert.
    pub fn null_where_unfit(input: &ArrayRef, values: ArrayRef) -> Self {
        let misfits = values.nulls().map(|after| match input.logical_nulls() {
            Some(before) => &!after.inner() & before.inner(),
            None => !after.inner(),
        });
        Self { values, misfits }
    }

    /// The values with null for each misfit, and the misfits if there are any.
    pub fn without_misfits(self) -> Result<(ArrayRef, Option<BooleanBuffer>)> {
        match self.misfits.filter(|misfits| misfits.count_set_bits() > 0) {
            Some(misfits) => Ok((
                nullif(&self.values, &BooleanArray::new(misfits.clone(), None))?,
                Some(misfits),
            )),
            None => Ok((self.values, None)),
        }
    }
}

impl From<ArrayRef> for Outcome {
    fn from(values: ArrayRef) -> Self {
        Self { values, misfits: None }
    }
}

impl From<BooleanArray> for Outcome {
    fn from(values: BooleanArray) -> Self {
        Self { values: Arc::new(values), misfits: None }
    }
}
