//! Compares, sorts and dictionary encodes the values of a stored column of any type.

use std::cmp::Ordering;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::coder::Coder;
use super::hash_key::{Key, KeyHasher};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::bytes::Bytes;
use crate::columns::decode::as_comparable;
use crate::columns::number::{Numbers, is_narrow, values_of};
use crate::columns::output::array_of;
use crate::kernels::sort::radix::{self, Keyed};
use crate::runtime::buffers;
use crate::runtime::interrupt::checkpointed_chunks;
use crate::runtime::schedule::{Schedule, scratch_slice};
use crate::spec::{Options, Result};

/// Brings a decoded array into the form that [`ComparableColumn`] reads.
pub fn as_keys(array: ArrayRef, options: &Options) -> Result<ArrayRef> {
    let array = as_comparable(array, options)?;
    if is_narrow(array.data_type()) { as_ordinals(&array, 0, options) } else { Ok(array) }
}

/// Normalizes numbers to order-preserving i64 keys, each XORed with `flip`.
pub fn as_ordinals(array: &ArrayRef, flip: i64, options: &Options) -> Result<ArrayRef> {
    let data_type = array.data_type();
    let mut values = values_of(array);
    let numbers = Numbers { data_type, bytes: &values };
    let schedule = options.schedule();
    if flip != 0 || !numbers.are_ordinals() {
        let ordinals = buffers::collect::<i64>(schedule, 0..array.len(), &|rows, sink| {
            let mut scratch = Vec::new();
            for rows in schedule.blocks(rows) {
                let ordinals = scratch_slice(&mut scratch, rows.len(), 0);
                numbers.load_keys(rows.start, options.float_order, flip, ordinals);
                sink.copy(ordinals);
            }
        });
        values = ordinals.into_inner();
    }
    array_of(&DataType::Int64, values, array.nulls().cloned())
}

/// A column of normalized keys. Keys are ordered by a 64-bit prefix; only wide numbers and byte
/// strings need a full comparison to break ties.
#[derive(Clone, Copy)]
pub enum ComparableColumn<'a> {
    Narrow(&'a [i64]),
    Wide(&'a [i128]),
    Bytes(&'a ColumnBuffer),
}

/// A key copied out of its column: its prefix and, unless the prefix determines it, all its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnedKey(i64, Option<Box<[u8]>>);

impl<'a> ComparableColumn<'a> {
    pub fn of(column: &'a ColumnBuffer) -> Self {
        match column.data_type() {
            DataType::Int64 => Self::Narrow(column.typed()),
            DataType::Decimal128(..) => Self::Wide(column.typed()),
            _ => Self::Bytes(column),
        }
    }

    #[inline(always)]
    pub fn prefix(self, row: usize) -> i64 {
        match self {
            Self::Narrow(keys) => keys[row],
            Self::Wide(keys) => keys[row].clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            Self::Bytes(column) => byte_prefix(bytes_at(column, row)) as i64 ^ i64::MIN,
        }
    }

    /// Orders two rows whose prefixes are equal.
    #[inline(always)]
    pub fn break_tie(self, a: usize, b: usize) -> Ordering {
        match self {
            Self::Narrow(_) => Ordering::Equal,
            Self::Wide(keys) => keys[a].cmp(&keys[b]),
            Self::Bytes(column) => bytes_at(column, a).cmp(bytes_at(column, b)),
        }
    }

    #[inline(always)]
    pub fn owned(self, row: usize) -> OwnedKey {
        let prefix = self.prefix(row);
        let rest = match self {
            Self::Wide(keys) if matches!(prefix, i64::MIN | i64::MAX) => {
                Some((keys[row] ^ i128::MIN).to_be_bytes().into())
            }
            Self::Bytes(column) => Some(bytes_at(column, row).into()),
            _ => None,
        };
        OwnedKey(prefix, rest)
    }

    /// Sorts by key. The `row` field of each result is a position in `rows`, not a row number.
    pub fn sort(self, rows: &[u32], schedule: Schedule) -> Vec<Keyed> {
        let keyed = |prefix: i64, place: u32| Keyed { key: (prefix ^ i64::MIN) as u64, row: place };
        let places = rows.iter().zip(0..rows.len() as u32);
        let mut items: Vec<Keyed> = match self {
            Self::Narrow(keys) => places.map(|(&row, at)| keyed(keys[row as usize], at)).collect(),
            _ => places.map(|(&row, at)| keyed(self.prefix(row as usize), at)).collect(),
        };
        radix::sort(&mut items, &mut Vec::new(), schedule);
        if !matches!(self, Self::Narrow(_)) {
            let row = |item: &Keyed| rows[item.row as usize] as usize;
            for tied in items.chunk_by_mut(|a, b| a.key == b.key) {
                tied.sort_by(|a, b| self.break_tie(row(a), row(b)));
            }
        }
        items
    }
}

/// The first eight bytes, as a number that orders as they do.
#[inline(always)]
pub fn byte_prefix(bytes: &[u8]) -> u64 {
    let short = || {
        bytes
            .iter()
            .enumerate()
            .fold(0, |prefix, (at, &byte)| prefix | u64::from(byte) << (56 - 8 * at))
    };
    bytes.first_chunk().map_or_else(short, |head| u64::from_be_bytes(*head))
}

fn bytes_at(column: &ColumnBuffer, row: usize) -> &[u8] {
    let (chunk, row) = column.locate(row);
    Bytes::of(&column.chunks()[chunk].1).get(row)
}

const RECENT_KEYS: usize = 512;

/// A dictionary encoding of some of a column's rows. Codes are dense, and equal for equal keys.
#[derive(Default)]
pub struct RowCodes {
    coder: Option<Coder>,
    /// A direct-mapped cache of `(key, code + 1)` for narrow keys, indexed by their low bits. A hit
    /// skips the hash table.
    recent: Vec<(i64, u32)>,
    /// The dictionary code of each row added so far.
    pub codes: Vec<u32>,
    /// For each code, the first row added that has it.
    pub examples: Vec<u32>,
}

impl RowCodes {
    pub fn extend(&mut self, keys: ComparableColumn, rows: &[u32], options: &Options) {
        self.recent.resize(RECENT_KEYS, (0, 0));
        let Self { coder, recent, codes, examples } = self;
        let coder = coder.get_or_insert_with(|| Coder::new(KeyHasher::new(options)));
        let mut code_of = |row: u32| {
            let key = match keys {
                ComparableColumn::Narrow(keys) => Key::number(keys[row as usize] as u64),
                ComparableColumn::Wide(keys) => coder.hasher().key_of_wide(&keys[row as usize]),
                ComparableColumn::Bytes(column) => {
                    coder.hasher().key_of_bytes(bytes_at(column, row as usize))
                }
            };
            let code = coder.code(key);
            if code as usize == examples.len() {
                examples.push(row);
            }
            code
        };
        let ComparableColumn::Narrow(values) = keys else {
            return checkpointed_chunks(rows)
                .for_each(|rows| codes.extend(rows.iter().map(|&row| code_of(row))));
        };
        let recent = &mut recent[..RECENT_KEYS];
        codes.reserve(rows.len());
        for rows in checkpointed_chunks(rows) {
            let done = codes.len();
            codes.resize(done + rows.len(), 0);
            for (code, &row) in codes[done..].iter_mut().zip(rows) {
                let key = values[row as usize];
                let entry = &mut recent[key as usize % RECENT_KEYS];
                if entry.0 != key || entry.1 == 0 {
                    *entry = (key, code_of(row) + 1);
                }
                *code = entry.1 - 1;
            }
        }
    }

    /// Adds null rows, which share a code that no value has. `rows` must not be empty.
    pub fn extend_with_nulls(&mut self, rows: &[u32], options: &Options) {
        let coder = self.coder.get_or_insert_with(|| Coder::new(KeyHasher::new(options)));
        let code = coder.code(Key::NULL);
        if code as usize == self.examples.len() {
            self.examples.push(rows[0]);
        }
        self.codes.extend(std::iter::repeat_n(code, rows.len()));
    }

    pub fn bytes(&self) -> usize {
        self.coder.as_ref().map_or(0, Coder::bytes)
            + size_of::<(i64, u32)>() * self.recent.capacity()
            + size_of::<u32>() * (self.codes.capacity() + self.examples.capacity())
    }
}
