//! Comparisons and choices.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_ord::cmp;
use arrow_schema::DataType;

use super::value::Value;
use crate::columns::decode::{as_comparable, with_equal_floats_merged};
use crate::columns::number::{is_number, values_of};
use crate::columns::output::array_of;
use crate::columns::take::{Room, interleave};
use crate::spec::{FloatOrder, Options, Result};

/// The other three are these with their operands swapped, or negated.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
}

impl Comparison {
    /// Values compare as keys do. Both have one type.
    pub fn apply(self, a: &Value, b: &Value, options: &Options) -> Result<BooleanArray> {
        let comparable = |array: &ArrayRef| match array.data_type() {
            float if float.is_floating() && options.float_order == FloatOrder::Sql => {
                Ok(with_equal_floats_merged(array).unwrap_or_else(|| array.clone()))
            }
            plain if is_number(plain) || *plain == DataType::Boolean => Ok(array.clone()),
            _ => as_comparable(array.clone(), options),
        };
        let test = match self {
            Self::Equal => cmp::eq,
            Self::Less => cmp::lt,
            Self::LessOrEqual => cmp::lt_eq,
        };
        Ok(test(&a.map(comparable)?, &b.map(comparable)?)?)
    }
}

/// The rows of a column of booleans that have this value, and aren't null.
pub fn rows_where(flags: &ArrayRef, wanted: bool) -> BooleanBuffer {
    let values = flags.as_boolean().values();
    let values = if wanted { values.clone() } else { !values };
    match flags.nulls() {
        Some(nulls) => &values & nulls.inner(),
        None => values,
    }
}

/// A value that isn't chosen is not left under a null, from where a file would still show it.
pub fn choose(test: &ArrayRef, then: &Value, otherwise: &Value) -> Result<ArrayRef> {
    let rows = test.len();
    let taken = rows_where(test, true);
    let data_type = then.array.data_type();
    match taken.count_set_bits() {
        0 => return otherwise.broadcast(rows),
        all if all == rows => return then.broadcast(rows),
        _ => {}
    }
    if data_type.primitive_width() == Some(8) && is_number(data_type) {
        let nulls = select_bits(&taken, &validity(then, rows), &validity(otherwise, rows));
        let nulls = Some(NullBuffer::new(nulls)).filter(|nulls| nulls.null_count() > 0);
        return array_of(data_type, select_words(&taken, then, otherwise), nulls);
    }
    if *data_type == DataType::Boolean {
        let [a, b] = [then, otherwise].map(|value| value.broadcast(rows));
        let values = select_bits(&taken, a?.as_boolean().values(), b?.as_boolean().values());
        let nulls = select_bits(&taken, &validity(then, rows), &validity(otherwise, rows));
        return Ok(Arc::new(BooleanArray::new(values, Some(NullBuffer::new(nulls)))));
    }
    let branches = [otherwise, then];
    let pick = |(row, is_taken): (usize, bool)| {
        let branch = usize::from(is_taken);
        (branch, if branches[branch].is_scalar { 0 } else { row })
    };
    let picks = Vec::from_iter(taken.iter().enumerate().map(pick));
    interleave(&[&otherwise.array, &then.array], &picks, Room::ANY)?.or_refuse()
}

fn validity(value: &Value, rows: usize) -> BooleanBuffer {
    match value.array.nulls() {
        _ if value.is_null_scalar() => BooleanBuffer::new_unset(rows),
        Some(nulls) if !value.is_scalar => nulls.inner().clone(),
        Some(_) | None => BooleanBuffer::new_set(rows),
    }
}

fn select_bits(
    taken: &BooleanBuffer,
    then: &BooleanBuffer,
    otherwise: &BooleanBuffer,
) -> BooleanBuffer {
    &(taken & then) | &(&!taken & otherwise)
}

/// Arrow's `zip` copies runs of rows, which are short where a test follows the data. This has no branch.
fn select_words(taken: &BooleanBuffer, then: &Value, otherwise: &Value) -> Buffer {
    let buffers = [then, otherwise].map(|value| values_of(&value.array));
    let [a, b] = [0, 1].map(|branch| buffers[branch].typed_data::<u64>());
    let [a_step, b_step] = [then, otherwise].map(|value| usize::from(!value.is_scalar));
    let select = |row: usize| {
        let mask = u64::from(taken.value(row)).wrapping_neg();
        (a[row * a_step] & mask) | (b[row * b_step] & !mask)
    };
    Buffer::from_vec(Vec::from_iter((0..taken.len()).map(select)))
}
