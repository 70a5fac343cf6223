//! A partition or order key of one batch, in a form whose rows compare quickly.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::cast::AsArray;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, SortOptions};

use super::hash_key::{Key, KeyHasher};
use crate::columns::bytes::{Bytes, equal, is_bytes};
use crate::columns::compact::compact_views;
use crate::columns::decode::{as_comparable, decode, dictionary_keys};
use crate::columns::number::{Number, Numbers, is_number, values_of, with_number};
use crate::columns::take::take;
use crate::kernels::bitmap::bits::{Bits, pack};
use crate::runtime::schedule::{Schedule, chunk_ranges, scratch_slice};
use crate::runtime::simd::vectorized;
use crate::spec::{FloatOrder, Operand, Options, Result};

pub struct Sortable {
    /// Numbers or byte strings: one per row, or the dictionary's values if `places` is set.
    pub values: ArrayRef,
    numbers: Buffer,
    /// Each row's dictionary code. A dictionary of byte strings stays encoded, since decoding is
    /// slow.
    places: Option<ScalarBuffer<u32>>,
    pub nulls: Option<NullBuffer>,
    pub float_order: FloatOrder,
}

pub enum KeyValues<'a> {
    Narrow(Numbers<'a>),
    Wide(&'a [i128]),
    Bytes(Bytes<'a>),
    Dictionary(&'a [u32], Bytes<'a>, usize),
}

/// One row's normalized key, which has the same order as the original value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyValue<'a> {
    Number(i128),
    Bytes(&'a [u8]),
}

/// A [`KeyValue`] that outlives its batch.
#[derive(Debug, PartialEq)]
enum OwnedValue {
    Number(i128),
    Bytes(Vec<u8>),
}

/// One row's value in each of some keys, copied out of its batch.
#[derive(Debug, PartialEq)]
pub struct OwnedRow(Vec<Option<OwnedValue>>);

impl OwnedRow {
    pub fn of(keys: &[Sortable], row: usize) -> Self {
        let owned = |value| match value {
            KeyValue::Number(number) => OwnedValue::Number(number),
            KeyValue::Bytes(bytes) => OwnedValue::Bytes(bytes.to_vec()),
        };
        Self(keys.iter().map(|key| key.value(row).map(owned)).collect())
    }

    /// `None` for a null.
    pub fn value(&self, key: usize) -> Option<KeyValue<'_>> {
        self.0[key].as_ref().map(|value| match value {
            OwnedValue::Number(number) => KeyValue::Number(*number),
            OwnedValue::Bytes(bytes) => KeyValue::Bytes(bytes),
        })
    }
}

/// A predicate on each row and the previous row.
#[derive(Clone, Copy)]
pub enum Test<'a> {
    Differs,
    /// Like `Differs`, for input that is grouped by all of these keys. A block whose first and last
    /// rows are equal in all of them can be skipped.
    DiffersAmongGroups(&'a [Sortable]),
    /// The row sorts before the previous row.
    OutOfOrder(SortOptions),
}

impl Test<'_> {
    /// Evaluates the predicate on the previous row's key and this row's. `None` is null.
    pub fn passes(self, before: Option<KeyValue>, this: Option<KeyValue>) -> bool {
        match self {
            Self::Differs | Self::DiffersAmongGroups(_) => before != this,
            Self::OutOfOrder(order) => compare(before, this, order).is_gt(),
        }
    }
}

pub fn compare(a: Option<KeyValue>, b: Option<KeyValue>, order: SortOptions) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) if order.descending => b.cmp(&a),
        (Some(a), Some(b)) => a.cmp(&b),
        _ if order.nulls_first => a.is_some().cmp(&b.is_some()),
        _ => b.is_some().cmp(&a.is_some()),
    }
}

impl Sortable {
    pub fn of(key: &Operand, columns: &[ArrayRef], options: &Options) -> Result<Self> {
        Self::new(&columns[key.index().unwrap_or(0)], options)
            .map_err(|error| key.with_column(error))
    }

    /// Copies the keys of `rows`, so that the result doesn't keep the batch's buffers alive.
    pub fn of_rows(array: &ArrayRef, rows: &[u32], options: &Options) -> Result<Self> {
        Self::new(&compact_views(decode(&take(array, rows.to_vec())?)?)?, options)
    }

    pub fn new(array: &ArrayRef, options: &Options) -> Result<Self> {
        let dictionary = array.as_any_dictionary_opt();
        let (values, places, nulls) = match dictionary
            .filter(|it| is_bytes(it.values().data_type()) && !it.values().is_empty())
        {
            Some(dictionary) => {
                (dictionary.values().clone(), Some(dictionary_keys(array)?), array.logical_nulls())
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

    pub fn len(&self) -> usize {
        self.places.as_ref().map_or(self.values.len(), |places| places.len())
    }

    /// Its memory use in bytes, assuming that `values` shares no buffers.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.values.get_array_memory_size()
    }

    /// Empty unless its values are numbers.
    pub fn numbers(&self) -> Numbers<'_> {
        Numbers { data_type: self.values.data_type(), bytes: &self.numbers }
    }

    pub fn view(&self) -> KeyValues<'_> {
        let numbers = self.numbers();
        match (&self.places, numbers.data_type) {
            (Some(places), _) => {
                KeyValues::Dictionary(places, Bytes::of(&self.values), self.values.len())
            }
            (None, DataType::Decimal128(..)) => KeyValues::Wide(numbers.typed()),
            (None, other) if is_number(other) => KeyValues::Narrow(numbers),
            _ => KeyValues::Bytes(Bytes::of(&self.values)),
        }
    }

    /// Writes the words of the keys from row `first` on, if those are all inlined and none is null.
    pub fn load_words(&self, first: usize, out: &mut [u64]) -> bool {
        if self.nulls.as_ref().is_some_and(|it| it.slice(first, out.len()).null_count() > 0) {
            return false;
        }
        match self.view() {
            KeyValues::Bytes(bytes) => bytes.short_words(first, out),
            KeyValues::Narrow(numbers) => with_number!(numbers.data_type, T => {
                for (word, value) in out.iter_mut().zip(&numbers.typed::<T>()[first..]) {
                    *word = value.key(self.float_order) as u64;
                }
                true
            }),
            KeyValues::Dictionary(..) | KeyValues::Wide(_) => false,
        }
    }

    /// Writes the hash table key of each row from `first` on.
    pub fn load_keys<'a>(&'a self, first: usize, hasher: &KeyHasher, out: &mut [Key<'a>]) {
        match self.view() {
            KeyValues::Bytes(bytes) => bytes.for_each(
                first,
                out,
                #[inline(always)]
                |bytes| hasher.key_of_bytes(bytes),
            ),
            KeyValues::Dictionary(places, bytes, count) => {
                for (key, &place) in out.iter_mut().zip(&places[first..]) {
                    *key = hasher.key_of_bytes(bytes.get((place as usize).min(count - 1)));
                }
            }
            KeyValues::Narrow(numbers) => with_number!(numbers.data_type, T => {
                for (key, value) in out.iter_mut().zip(&numbers.typed::<T>()[first..]) {
                    *key = Key::number(value.key(self.float_order) as u64);
                }
            }),
            KeyValues::Wide(values) => {
                let pairs = out.iter_mut().zip(&values[first..]);
                pairs.for_each(|(key, value)| *key = hasher.key_of_wide(value));
            }
        }
        if let Some(nulls) = &self.nulls {
            let are_null = !&nulls.inner().slice(first, out.len());
            are_null.set_indices().for_each(|row| out[row] = Key::NULL);
        }
    }

    /// Whether rows `a` and `b` are equal, which in grouped input implies that the rows between
    /// them are too. Always false for floats: an engine that sorts by bits puts NaNs at both ends.
    fn surely_encloses_equals(&self, a: usize, b: usize) -> bool {
        !self.values.data_type().is_floating() && self.value(a) == self.value(b)
    }

    /// `None` for a null.
    pub fn value(&self, row: usize) -> Option<KeyValue<'_>> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        Some(match self.view() {
            KeyValues::Narrow(numbers) => {
                let ordinal = with_number!(numbers.data_type, T => numbers.typed::<T>()[row].key(self.float_order));
                KeyValue::Number(ordinal.into())
            }
            KeyValues::Wide(values) => KeyValue::Number(values[row]),
            KeyValues::Bytes(bytes) => KeyValue::Bytes(bytes.get(row)),
            KeyValues::Dictionary(places, bytes, _) => {
                KeyValue::Bytes(bytes.get(places[row] as usize))
            }
        })
    }

    /// For each of the first `len` rows, whether `test` holds against the previous row. False for
    /// row 0.
    pub fn test_neighbors(&self, test: Test, len: usize, schedule: Schedule) -> Bits {
        let test_task = |rows: Range<usize>| {
            if let Some(bits) = self.test_plain_numbers(test, &rows) {
                return bits;
            }
            let mut bits = Bits::default();
            let mut scratch = Vec::new();
            bits.reserve(rows.len());
            for rows in schedule.blocks(rows) {
                let later = rows.start.max(1)..rows.end;
                let ends_match =
                    |key: &Self| key.surely_encloses_equals(later.start - 1, later.end - 1);
                let is_one_group =
                    matches!(test, Test::DiffersAmongGroups(keys) if keys.iter().all(ends_match));
                if is_one_group || self.is_one_value(later.start - 1..later.end) {
                    bits.extend_with(false, rows.len());
                } else {
                    bits.extend_with(false, later.start - rows.start);
                    self.test_block(test, later, &mut scratch, &mut bits);
                }
            }
            bits
        };
        let bits = match len <= schedule.task_rows() {
            true => test_task(0..len),
            false => Bits::concat(&schedule.map(schedule.tasks(0..len), test_task)),
        };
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

    /// For the commonest keys, which can be compared as they are stored.
    fn test_plain_numbers(&self, test: Test, rows: &Range<usize>) -> Option<Bits> {
        let KeyValues::Narrow(numbers) = self.view() else { return None };
        let all = (numbers.are_ordinals() && !rows.is_empty()).then(|| numbers.typed::<i64>())?;
        let before = &all[rows.start.saturating_sub(1)];
        let keys = &all[rows.clone()];
        Some(match test {
            Test::DiffersAmongGroups(_) => return None,
            Test::Differs => {
                vectorized!(Bits::of_pairs(before, keys, |before, this| before != this))
            }
            Test::OutOfOrder(order) if order.descending => {
                vectorized!(Bits::of_pairs(before, keys, |before, this| before < this))
            }
            Test::OutOfOrder(_) => {
                vectorized!(Bits::of_pairs(before, keys, |before, this| before > this))
            }
        })
    }

    /// Whether rows have the same number or dictionary code. Comparing memory with itself, shifted
    /// by a row, finds that at full speed for any width.
    fn is_one_value(&self, rows: Range<usize>) -> bool {
        let (bytes, width) = match (&self.places, self.values.data_type().primitive_width()) {
            (Some(places), _) => (places.inner(), size_of::<u32>()),
            (None, Some(width)) if !self.numbers.is_empty() => (&self.numbers, width),
            (None, _) => return false,
        };
        let bytes = &bytes[width * rows.start..width * rows.end];
        bytes[width..] == bytes[..bytes.len() - width]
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
            KeyValues::Narrow(numbers) => {
                let flip = if wrong_way == Some(Ordering::Less) { !0 } else { 0 };
                let keys = if flip == 0 && numbers.are_ordinals() {
                    &numbers.typed()[rows.start - 1..rows.end]
                } else {
                    let keys = scratch_slice(scratch, rows.len() + 1, 0);
                    numbers.load_keys(rows.start - 1, self.float_order, flip, keys);
                    &*keys
                };
                vectorized!(match wrong_way {
                    None => out.extend_pairs(keys, |before, this| before != this),
                    Some(_) => out.extend_pairs(keys, |before, this| before > this),
                });
            }
            KeyValues::Wide(values) => {
                out.extend_pairs(&values[rows.start - 1..rows.end], |before, this| {
                    before != this && wrong_way.is_none_or(|wrong| before.cmp(this) == wrong)
                })
            }
            KeyValues::Bytes(bytes) if wrong_way.is_none() => bytes.add_changes(rows, out),
            KeyValues::Bytes(bytes) => {
                for rows in chunk_ranges(rows, 64) {
                    let passes =
                        rows.clone().map(|row| test_bytes(bytes.get(row - 1), bytes.get(row)));
                    out.push_word(pack(passes), rows.len());
                }
            }
            KeyValues::Dictionary(places, bytes, count) => vectorized!({
                let text = |row: usize| bytes.get((places[row] as usize).min(count - 1));
                for rows in chunk_ranges(rows, 64) {
                    let pairs = places[rows.start - 1..].iter().zip(&places[rows.clone()]);
                    let mut moved = pack(pairs.map(|(before, this)| before != this));
                    let mut passes = 0;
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
