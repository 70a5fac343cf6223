//! One view of all the array types that hold byte strings.

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryViewArray, StringViewArray};
use arrow_schema::DataType;

#[derive(Clone, Copy)]
pub enum Bytes<'a> {
    Short(&'a [i32], &'a [u8]),
    Long(&'a [i64], &'a [u8]),
    TextViews(&'a StringViewArray),
    BinaryViews(&'a BinaryViewArray),
}

pub fn is_bytes(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
}

impl<'a> Bytes<'a> {
    /// The array's type must be one that [`is_bytes`].
    #[inline]
    pub fn of(array: &'a dyn Array) -> Self {
        macro_rules! offsets {
            ($variant:ident, $array:expr) => {
                Self::$variant($array.value_offsets(), $array.value_data())
            };
        }
        match array.data_type() {
            DataType::Utf8 => offsets!(Short, array.as_string::<i32>()),
            DataType::Binary => offsets!(Short, array.as_binary::<i32>()),
            DataType::LargeUtf8 => offsets!(Long, array.as_string::<i64>()),
            DataType::Utf8View => Self::TextViews(array.as_string_view()),
            DataType::BinaryView => Self::BinaryViews(array.as_binary_view()),
            _ => offsets!(Long, array.as_binary::<i64>()),
        }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> &'a [u8] {
        match self {
            Self::Short(offsets, data) => &data[offsets[row] as usize..offsets[row + 1] as usize],
            Self::Long(offsets, data) => &data[offsets[row] as usize..offsets[row + 1] as usize],
            Self::TextViews(array) => array.value(row).as_bytes(),
            Self::BinaryViews(array) => array.value(row),
        }
    }
}

/// `a == b`, but keys of common lengths are compared in place, with no call and no early exit.
#[inline(always)]
pub fn equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn by_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk::<N>())
            & (a.last_chunk::<N>() == b.last_chunk::<N>())
    }
    a.len() == b.len()
        && match a.len() {
            4..8 => by_ends::<4>(a, b),
            8..16 => by_ends::<8>(a, b),
            16..=32 => by_ends::<16>(a, b),
            _ => a == b,
        }
}
