//! A partition or order key of one batch, in a form whose rows compare quickly.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{Buffer, NullBuffer, ScalarBuffer, ToByteSlice};
use arrow_schema::{DataType, SortOptions};

use super::bytes::{Bytes, equal, is_bytes};
use super::decode::{as_comparable, decode};
use super::number::{Numbers, is_number, values_of};
use crate::kernels::bits::{Bits, pack};
use crate::kernels::pace::{Pace, cut, room};
use crate::kernels::simd::vectorized;
use crate::spec::{FloatOrder, Operand, Options, Result};

pub struct Sortable {
    /// Numbers or byte strings: the rows' own, or a dictionary's.
    values: ArrayRef,
    numbers: Buffer,
    /// Each row's place in a dictionary of byte strings, which would be slow to decode.
    places: Option<ScalarBuffer<u32>>,
    pub nulls: Option<NullBuffer>,
    pub float_order: FloatOrder,
}

pub enum View<'a> {
    Narrow(Numbers<'a>),
    Wide(&'a [i128]),
    Bytes(Bytes<'a>),
    Dictionary(&'a [u32], Bytes<'a>, usize),
}

/// What to ask of each row and the one before it.
#[derive(Clone, Copy)]
pub enum Test<'a> {
    Differs,
    /// The same, if rows that are equal in all of these keys come together. A block whose two
    /// ends are equal then needn't be read.
    DiffersAmongGroups(&'a [Sortable]),
    /// Whether it belongs before that one.
    OutOfOrder(SortOptions),
}

impl Sortable {
    pub fn of(key: &Operand, columns: &[ArrayRef], options: &Options) -> Result<Self> {
        Self::new(&columns[key.index().unwrap_or(0)], options).map_err(|error| key.blame(error))
    }

    pub fn new(array: &ArrayRef, options: &Options) -> Result<Self> {
        let dictionary = array.as_any_dictionary_opt();
        let (values, places, nulls) = match dictionary
            .filter(|it| is_bytes(it.values().data_type()) && !it.values().is_empty())
        {
            Some(dictionary) => {
                let places = match dictionary.keys().data_type() {
                    DataType::Int32 => values_of(dictionary.keys()).into(),
                    _ => arrow_cast::cast(dictionary.keys(), &DataType::UInt32)?
                        .as_primitive::<UInt32Type>()
                        .values()
                        .clone(),
                };
                (dictionary.values().clone(), Some(places), array.logical_nulls())
            }
            None => {
                let values = as_comparable(decode(array)?, options)?;
                (values.clone(), None, values.nulls().cloned())
            }
        };
        let numbers =
            if is_number(values.data_type()) { values_of(&values) } else { Buffer::default() };
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        Ok(Self { values, numbers, places, nulls, float_order: options.float_order })
    }

    pub fn view(&self) -> View<'_> {
        let numbers = Numbers { data_type: self.values.data_type(), bytes: &self.numbers };
        match (&self.places, numbers.data_type) {
            (Some(places), _) => {
                View::Dictionary(places, Bytes::of(&self.values), self.values.len())
            }
            (None, DataType::Decimal128(..)) => View::Wide(numbers.typed()),
            (None, other) if is_number(other) => View::Narrow(numbers),
            _ => View::Bytes(Bytes::of(&self.values)),
        }
    }

    /// Bytes that are equal for equal keys, also in another batch. Nothing for a null.
    pub fn fingerprint(&self, row: usize) -> Option<Vec<u8>> {
        self.key_bytes(row, &mut [0]).map(<[u8]>::to_vec)
    }

    /// Whether two rows are equal, and so those between them. Never for floats, since an engine
    /// that sorts by their bits has NaNs at both ends.
    fn surely_encloses_equals(&self, a: usize, b: usize) -> bool {
        !self.values.data_type().is_floating()
            && self.key_bytes(a, &mut [0]) == self.key_bytes(b, &mut [0])
    }

    fn key_bytes<'a>(&'a self, row: usize, ordinal: &'a mut [i64; 1]) -> Option<&'a [u8]> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        Some(match self.view() {
            View::Narrow(numbers) => {
                numbers.load_keys(row, self.float_order, 0, ordinal);
                ordinal[0].to_byte_slice()
            }
            View::Wide(values) => values[row].to_byte_slice(),
            View::Bytes(bytes) => bytes.get(row),
            View::Dictionary(places, bytes, _) => bytes.get(places[row] as usize),
        })
    }

    /// For each of the first `len` rows, whether it passes the test. The first row doesn't.
    pub fn test_neighbors(&self, test: Test, len: usize, pace: Pace) -> Bits {
        let parts = pace.map(pace.tasks(0..len), |rows| {
            let (mut bits, mut scratch) = (Bits::default(), Vec::new());
            bits.extend_with(false, usize::from(rows.start == 0));
            for rows in pace.blocks(rows).map(|rows| rows.start.max(1)..rows.end) {
                let ends_match =
                    |key: &Self| key.surely_encloses_equals(rows.start - 1, rows.end - 1);
                match test {
                    Test::DiffersAmongGroups(keys) if keys.iter().all(ends_match) => {
                        bits.extend_with(false, rows.len())
                    }
                    _ => self.test_block(test, rows, &mut scratch, &mut bits),
                }
            }
            bits
        });
        let bits = Bits::concat(&parts);
        let Some(nulls) = &self.nulls else { return bits };
        let valid = Bits::from(nulls.inner());
        let words = bits.words().iter().enumerate().map(|(index, passes)| {
            let this = valid.word_at(64 * index);
            let before =
                if index == 0 { this << 1 | this & 1 } else { valid.word_at(64 * index - 1) };
            passes & this & before
                | match test {
                    Test::Differs | Test::DiffersAmongGroups(_) => this ^ before,
                    Test::OutOfOrder(order) if order.nulls_first => before & !this,
                    Test::OutOfOrder(_) => this & !before,
                }
        });
        let mut with_nulls = Bits::default();
        with_nulls.extend(words, len);
        with_nulls
    }

    fn test_block(&self, test: Test, rows: Range<usize>, scratch: &mut Vec<i64>, out: &mut Bits) {
        let wrong_way = match test {
            Test::Differs | Test::DiffersAmongGroups(_) => None,
            Test::OutOfOrder(order) if order.descending => Some(Ordering::Less),
            Test::OutOfOrder(_) => Some(Ordering::Greater),
        };
        let test_bytes = |before: &[u8], this: &[u8]| {
            !equal(before, this) && wrong_way.is_none_or(|wrong| before.cmp(this) == wrong)
        };
        match self.view() {
            View::Narrow(numbers) => {
                let flip = if wrong_way == Some(Ordering::Less) { !0 } else { 0 };
                let keys = if flip == 0 && numbers.are_ordinals() {
                    &numbers.typed()[rows.start - 1..rows.end]
                } else {
                    let keys = room(scratch, rows.len() + 1, || 0);
                    numbers.load_keys(rows.start - 1, self.float_order, flip, keys);
                    &*keys
                };
                vectorized!(match wrong_way {
                    None => out.extend_pairs(keys, |before, this| before != this),
                    Some(_) => out.extend_pairs(keys, |before, this| before > this),
                });
            }
            View::Wide(values) => {
                out.extend_pairs(&values[rows.start - 1..rows.end], |before, this| {
                    before != this && wrong_way.is_none_or(|wrong| before.cmp(this) == wrong)
                })
            }
            View::Bytes(bytes) if wrong_way.is_none() => bytes.add_changes(rows, out),
            View::Bytes(bytes) => {
                for rows in cut(rows, 64) {
                    let passes =
                        rows.clone().map(|row| test_bytes(bytes.get(row - 1), bytes.get(row)));
                    out.push_word(pack(passes), rows.len());
                }
            }
            View::Dictionary(places, bytes, count) => vectorized!({
                let text = |row: usize| bytes.get((places[row] as usize).min(count - 1));
                for rows in cut(rows, 64) {
                    let pairs = places[rows.start - 1..].iter().zip(&places[rows.clone()]);
                    let (mut moved, mut passes) =
                        (pack(pairs.map(|(before, this)| before != this)), 0);
                    while moved != 0 {
                        let bit = moved.trailing_zeros() as usize;
                        passes |= u64::from(test_bytes(
                            text(rows.start + bit - 1),
                            text(rows.start + bit),
                        )) << bit;
                        moved &= moved - 1;
                    }
                    out.push_word(passes, rows.len());
                }
            }),
        }
    }
}
