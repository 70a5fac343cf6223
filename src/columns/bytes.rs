//! One view of all the array types that hold byte strings.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryViewArray, StringViewArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use wide::u8x16;

use crate::kernels::bits::{Bits, pack};
use crate::kernels::pace::cut;
use crate::kernels::simd::vectorized;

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

    /// Appends whether each of `rows` differs from the row before it.
    pub fn add_changes(self, rows: Range<usize>, out: &mut Bits) {
        vectorized!(for rows in cut(rows, 64) {
            let around = rows.start - 1..=rows.end;
            let quickly = match self {
                Self::Short(offsets, data) => short_changes(&offsets[around], data),
                Self::Long(offsets, data) => short_changes(&offsets[around], data),
                _ => None,
            };
            let changes = rows.clone().map(|row| !equal(self.get(row - 1), self.get(row)));
            out.push_word(quickly.unwrap_or_else(|| pack(changes)), rows.len());
        });
    }
}

/// A bit for each of up to 65 strings but the first: whether it differs from the one before.
///
/// It compares 32 bytes whatever the lengths, and so has no branch to mispredict. It gives up if a
/// string is longer, or starts less than that from the data's end.
#[inline(always)]
fn short_changes<O: ArrowNativeType>(offsets: &[O], data: &[u8]) -> Option<u64> {
    let head = |start: O| {
        let bytes: &[u8; 32] =
            data.get(start.as_usize()..start.as_usize() + 32)?.try_into().ok()?;
        Some(wide::bytemuck::cast::<_, [u8x16; 2]>(*bytes))
    };
    let (mut changes, mut all_lengths) = (0, 0);
    let (mut before, mut before_len) =
        (head(offsets[0])?, offsets[1].as_usize() - offsets[0].as_usize());
    for ends in offsets[1..].windows(2) {
        let (this, len) = (head(ends[0])?, ends[1].as_usize() - ends[0].as_usize());
        let same = |half: usize| this[half].simd_eq(before[half]).to_bitmask();
        let shared = (same(0) | same(1) << 16).trailing_ones() as usize;
        changes = 2 * changes + u64::from((shared < len) | (len != before_len));
        (before, before_len, all_lengths) = (this, len, all_lengths | len);
    }
    (all_lengths < 32).then(|| changes.reverse_bits() >> (66 - offsets.len()))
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
