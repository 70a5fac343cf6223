//! One view of all the array types that hold byte strings.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryViewArray, StringViewArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use wide::u8x16;

use crate::kernels::bitmap::bits::{Bits, pack};
use crate::runtime::read_ahead::{expect_after, prefetch_after, prefetch_far_after};
use crate::runtime::schedule::chunk_ranges;
use crate::runtime::simd::vectorized;

#[derive(Clone, Copy)]
pub enum Bytes<'a> {
    /// 32-bit offsets, and the data that they point into.
    Short(&'a [i32], &'a [u8]),
    /// The same with 64-bit offsets.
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
            DataType::LargeBinary => offsets!(Long, array.as_binary::<i64>()),
            other => unreachable!("{other} doesn't hold byte strings"),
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

    /// Fills `out` with `convert` of each string from row `first` on.
    #[inline(always)]
    pub fn for_each<T>(self, first: usize, out: &mut [T], convert: impl Fn(&'a [u8]) -> T) {
        #[inline(always)]
        fn by_offsets<'a, O: ArrowNativeType, T>(
            offsets: &[O],
            data: &'a [u8],
            out: &mut [T],
            convert: impl Fn(&'a [u8]) -> T,
        ) {
            for (slot, (start, end)) in out.iter_mut().zip(offsets.iter().zip(&offsets[1..])) {
                *slot = convert(&data[start.as_usize()..end.as_usize()]);
            }
        }
        match self {
            Self::Short(offsets, data) => by_offsets(&offsets[first..], data, out, convert),
            Self::Long(offsets, data) => by_offsets(&offsets[first..], data, out, convert),
            Self::TextViews(_) | Self::BinaryViews(_) => {
                out.iter_mut().zip(first..).for_each(|(slot, row)| *slot = convert(self.get(row)));
            }
        }
    }

    /// Fills `out` with the [`short_word`] of each string from row `first` on, unless one is too long.
    pub fn short_words(self, first: usize, out: &mut [u64]) -> bool {
        #[inline(always)]
        fn by_offsets<O: ArrowNativeType>(offsets: &[O], data: &[u8], out: &mut [u64]) -> bool {
            let offsets = &offsets[..=out.len()];
            let own = &data[offsets[0].as_usize()..offsets[out.len()].as_usize()];
            if own.len() >= 8 * out.len() {
                return false;
            }
            expect_after(offsets);
            expect_after(own);
            for (word, start) in out.iter_mut().zip(offsets) {
                let start = start.as_usize();
                let bytes = data.get(start..start + 8).and_then(|bytes| bytes.try_into().ok());
                *word = u64::from_le_bytes(bytes.unwrap_or_else(|| zero_padded(&data[start..])));
            }
            // Apart from the loads, this loop can be vectorized.
            let mut all_lengths = 0;
            for (word, (start, end)) in out.iter_mut().zip(offsets.iter().zip(&offsets[1..])) {
                let len = end.as_usize() - start.as_usize();
                *word = short_word(*word, len);
                all_lengths |= len;
            }
            all_lengths < 8
        }
        /// A view has its length, and then a short string itself.
        #[inline(always)]
        fn by_views(views: &[u128], out: &mut [u64]) -> bool {
            let views = &views[..out.len()];
            let mut all_lengths = 0;
            for (words, views) in out.chunks_mut(64).zip(views.chunks(64)) {
                prefetch_far_after(views);
                for (word, &view) in words.iter_mut().zip(views) {
                    *word = short_word((view >> 32) as u64, view as u32 as usize);
                    all_lengths |= view as u32;
                }
            }
            all_lengths < 8
        }
        vectorized!(match self {
            Self::Short(offsets, data) => by_offsets(&offsets[first..], data, out),
            Self::Long(offsets, data) => by_offsets(&offsets[first..], data, out),
            Self::TextViews(array) => by_views(&array.views()[first..], out),
            Self::BinaryViews(array) => by_views(&array.views()[first..], out),
        })
    }

    /// Appends whether each of `rows` differs from the row before it. They can't include row 0.
    pub fn add_changes(self, rows: Range<usize>, out: &mut Bits) {
        vectorized!(for rows in chunk_ranges(rows, 64) {
            let around = rows.start - 1..=rows.end;
            let quickly = match self {
                Self::Short(offsets, data) => short_changes(&offsets[around], data),
                Self::Long(offsets, data) => short_changes(&offsets[around], data),
                Self::TextViews(_) | Self::BinaryViews(_) => None,
            };
            let changes = rows.clone().map(|row| !equal(self.get(row - 1), self.get(row)));
            out.push_word(quickly.unwrap_or_else(|| pack(changes)), rows.len());
        });
    }
}

/// A string of under 8 bytes as one word: the first `len` of some little-endian bytes, and its length.
#[inline(always)]
pub fn short_word(bytes: u64, len: usize) -> u64 {
    bytes & !(u64::MAX << (8 * (len % 8))) | (len as u64) << 56
}

#[cold]
fn zero_padded(bytes: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

/// Compares each of 2 to 65 strings with the one before. Bit `i` is set if string `i + 1` differs.
///
/// It compares 32 bytes whatever the lengths, and then asks whether the first difference is inside
/// the string, so it has no branch to mispredict. It gives `None` if a string has 32 bytes or more,
/// or starts fewer than 32 bytes before the end of the data.
#[inline(always)]
fn short_changes<O: ArrowNativeType>(offsets: &[O], data: &[u8]) -> Option<u64> {
    debug_assert!((3..=66).contains(&offsets.len()));
    let head = |start: O| {
        let bytes: &[u8; 32] =
            data.get(start.as_usize()..start.as_usize() + 32)?.try_into().ok()?;
        Some(wide::bytemuck::cast::<_, [u8x16; 2]>(*bytes))
    };
    let mut changes = 0;
    let all = offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize();
    prefetch_after(data.get(all).filter(|all| all.len() <= 32 * offsets.len())?);
    let mut all_lengths = 0;
    let mut before = head(offsets[0])?;
    let mut before_len = offsets[1].as_usize() - offsets[0].as_usize();
    for ends in offsets[1..].windows(2) {
        let this = head(ends[0])?;
        let len = ends[1].as_usize() - ends[0].as_usize();
        let same = |half: usize| this[half].simd_eq(before[half]).to_bitmask();
        let shared = (same(0) | same(1) << 16).trailing_ones() as usize;
        changes = 2 * changes + u64::from((shared < len) | (len != before_len));
        before = this;
        before_len = len;
        all_lengths |= len;
    }
    // Bits were shifted in from the low end, so the first string's is the highest.
    (all_lengths < 32).then(|| changes.reverse_bits() >> (66 - offsets.len()))
}

/// `a == b`, without a call to `memcmp` for lengths from 4 to 32. The first and the last `N` bytes
/// together cover any string of `N` to `2N` bytes.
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
            33..=64 => by_ends::<32>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use arrow_array::StringArray;
    use rand::prelude::*;

    use super::*;
    use crate::kernels::bitmap::bits::samples::to_flags;

    #[test]
    fn equal_sees_a_difference_at_any_place() {
        for len in 0..40 {
            let text = vec![b'a'; len];
            assert!(equal(&text, &text.clone()));
            assert!(!equal(&text, &vec![b'a'; len + 1]));
            for place in 0..len {
                let mut other = text.clone();
                other[place] = b'b';
                assert!(!equal(&text, &other), "byte {place} of {len}");
            }
        }
    }

    #[test]
    fn changes_match_comparing_neighbors_in_every_type() {
        use DataType::*;
        let mut rng = StdRng::seed_from_u64(15);
        for longest in [0, 3, 31, 32, 40] {
            // Neighbors are equal, or differ only in their length or in one byte.
            let mut text = Vec::new();
            let mut texts = Vec::new();
            for _ in 0..400 {
                match rng.random_range(0..3) {
                    0 => text.resize(rng.random_range(0..=longest), b'a'),
                    1 if !text.is_empty() => *text.choose_mut(&mut rng).unwrap() ^= 2,
                    _ => {}
                }
                texts.push(String::from_utf8(text.clone()).unwrap());
            }
            let strings = StringArray::from(texts.clone());
            for data_type in [Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView] {
                assert!(is_bytes(&data_type));
                let array = arrow_cast::cast(&strings, &data_type).unwrap();
                for rows in [1..400, 1..2, 30..95, 399..400] {
                    let mut changes = Bits::default();
                    Bytes::of(&array).add_changes(rows.clone(), &mut changes);
                    let expected = Vec::from_iter(rows.map(|row| texts[row - 1] != texts[row]));
                    assert_eq!(to_flags(&changes), expected, "{data_type}");
                }
            }
        }
    }
}
