//! Compares, sorts and numbers the values of a stored column, whatever its type.

use std::cmp::Ordering;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use hashbrown::HashMap;

use super::bytes::Bytes;
use super::decode::as_comparable;
use super::number::{Numbers, is_narrow, values_of};
use super::output::array_of;
use super::stored::Stored;
use crate::kernels::memory;
use crate::kernels::pace::{Pace, room};
use crate::kernels::radix::{self, Keyed};
use crate::spec::{Options, Result};

/// Brings a decoded array into the form that [`Keys`] reads.
pub fn as_keys(array: ArrayRef, options: &Options) -> Result<ArrayRef> {
    let array = as_comparable(array, options)?;
    if is_narrow(array.data_type()) { as_ordinals(&array, 0, options) } else { Ok(array) }
}

/// The key ordinals of an array of numbers, with the bits of `flip` flipped.
pub fn as_ordinals(array: &ArrayRef, flip: i64, options: &Options) -> Result<ArrayRef> {
    let (data_type, mut values) = (array.data_type(), values_of(array));
    let (numbers, pace) = (Numbers { data_type, bytes: &values }, options.pace());
    if flip != 0 || !numbers.are_ordinals() {
        let ordinals = memory::collect::<i64>(pace, 0..array.len(), &|rows, sink| {
            let mut scratch = Vec::new();
            for rows in pace.blocks(rows) {
                let ordinals = room(&mut scratch, rows.len(), || 0);
                numbers.load_keys(rows.start, options.float_order, flip, ordinals);
                sink.copy(ordinals);
            }
        });
        values = ordinals.into_inner();
    }
    array_of(&DataType::Int64, values, array.nulls().cloned())
}

/// Each key has a 64-bit prefix that orders it, but for ties, which only long keys have.
#[derive(Clone, Copy)]
pub enum Keys<'a> {
    Narrow(&'a [i64]),
    Wide(&'a [i128]),
    Bytes(&'a Stored),
}

/// A key that outlives a look at its column: its prefix and, if that isn't all, its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnedKey(i64, Option<Box<[u8]>>);

impl<'a> Keys<'a> {
    pub fn of(column: &'a Stored) -> Self {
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

    /// The places in `rows`, in the order of their keys.
    pub fn sort(self, rows: &[u32], pace: Pace) -> Vec<Keyed> {
        let keyed = |prefix: i64, place: u32| Keyed { key: (prefix ^ i64::MIN) as u64, row: place };
        let places = rows.iter().zip(0..rows.len() as u32);
        let mut items: Vec<Keyed> = match self {
            Self::Narrow(keys) => places.map(|(&row, at)| keyed(keys[row as usize], at)).collect(),
            _ => places.map(|(&row, at)| keyed(self.prefix(row as usize), at)).collect(),
        };
        radix::sort(&mut items, &mut Vec::new(), pace);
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

fn bytes_at(column: &Stored, row: usize) -> &[u8] {
    let (chunk, row) = column.locate(row);
    Bytes::of(&column.chunks()[chunk].1).get(row)
}

const RECENT_KEYS: usize = 512;

/// Numbers distinct keys from 0, in order of their first appearance.
#[derive(Default)]
pub struct Coder {
    short: HashMap<i64, u32>,
    long: HashMap<OwnedKey, u32>,
    /// Short keys with their codes plus one, by their low bits. It spares most of them the hash.
    recent: Vec<(i64, u32)>,
    /// The code of each row that it has been given.
    pub codes: Vec<u32>,
    /// A row for each code.
    pub examples: Vec<u32>,
}

impl Coder {
    pub fn extend(&mut self, keys: Keys, rows: &[u32]) {
        self.recent.resize(RECENT_KEYS, (0, 0));
        let Self { short, long, recent, codes, examples } = self;
        let mut code_of = |row: u32| {
            let new_code = || {
                examples.push(row);
                examples.len() as u32 - 1
            };
            match keys.owned(row as usize) {
                OwnedKey(prefix, None) => *short.entry(prefix).or_insert_with(new_code),
                key => *long.entry(key).or_insert_with(new_code),
            }
        };
        let Keys::Narrow(values) = keys else {
            return codes.extend(rows.iter().map(|&row| code_of(row)));
        };
        let (recent, done) = (&mut recent[..RECENT_KEYS], codes.len());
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

    pub fn bytes(&self) -> usize {
        16 * (self.short.capacity() + self.recent.capacity())
            + 48 * self.long.capacity()
            + 4 * (self.codes.capacity() + self.examples.capacity())
    }
}
