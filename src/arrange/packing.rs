//! Normalized keys: packs each row's keys into one bit string that sorts as the row does.
//!
//! A key takes only the bits that its range needs, so most rows fit in one word.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;
use arrow_schema::SortOptions;
use wide::bytemuck::cast_slice_mut;

use super::key_range::{KeyRange, close_gap};
use crate::kernels::bitmap::Mask;
use crate::keys::hash_ids::hash_ids;
use crate::keys::hash_key::KeyHasher;
use crate::keys::ids::Ids;
use crate::keys::key_block::KeyLoader;
use crate::keys::key_column::KeyColumn;
use crate::keys::sortable::KeyValues;
use crate::runtime::buffers;
use crate::runtime::schedule::{Schedule, scratch_slice};
use crate::runtime::simd::vectorized;
use crate::spec::Options;

type LoadSortKeys<'a> = dyn Fn(usize, &mut [i64]) + Sync + 'a;

/// Up to 64 bits of one key.
struct Field<'a> {
    load: Box<LoadSortKeys<'a>>,
    least: i64,
    /// Its bit range in the normalized key, counted from the most significant bit.
    bits: Range<usize>,
}

pub struct Packing<'a> {
    fields: Vec<Field<'a>>,
    pub rows: usize,
    options: &'a Options,
    pub schedule: Schedule,
}

impl<'a> Packing<'a> {
    pub fn new(rows: usize, options: &'a Options) -> Self {
        Self { fields: Vec::new(), rows, options, schedule: options.schedule() }
    }

    pub fn bits(&self) -> usize {
        self.fields.last().map_or(0, |field| field.bits.end)
    }

    /// Appends a key. Without an `order`, equal values need only sort next to each other.
    pub fn push(&mut self, column: &'a KeyColumn, order: Option<SortOptions>) {
        let chunks = &column.chunks;
        let first_chunk = chunks.parts()[0].view();
        if let (KeyValues::Bytes(_) | KeyValues::Dictionary(..), None) = (&first_chunk, order) {
            return self.push_ids(column.text_ids(self.options).clone(), false);
        }
        let order = order.unwrap_or_default();
        let flip = if order.descending { !0 } else { 0 };
        let mut valid = Mask::default();
        valid.append(column.nulls.as_ref().map(|nulls| nulls.inner().into()), self.rows);
        match first_chunk {
            KeyValues::Narrow(numbers) => {
                let load = move |first, out: &mut [i64]| {
                    chunks.load(first, out, |chunk, first, out| {
                        chunk.numbers().load_keys(first, chunk.float_order, flip, out)
                    })
                };
                let range = self.measure(&load, &valid, numbers.data_type.is_floating());
                self.push_numbers(Box::new(load), range, &valid, order.nulls_first);
            }
            KeyValues::Wide(_) => {
                // The low half is signed, so that small values of both signs share their high half.
                let halves: [fn(i128) -> i64; 2] = [
                    |value| (((value >> 63) + 1) >> 1).min(i64::MAX.into()) as i64,
                    |value| value as i64,
                ];
                for half in halves {
                    let load = move |first: usize, out: &mut [i64]| {
                        chunks.load(first, out, |chunk, first, out| {
                            let pairs = out.iter_mut().zip(&chunk.numbers().typed()[first..]);
                            pairs.for_each(|(slot, value)| *slot = half(*value) ^ flip);
                        })
                    };
                    let range = self.measure(&load, &valid, false);
                    self.push_numbers(Box::new(load), range, &valid, order.nulls_first);
                }
            }
            KeyValues::Bytes(_) | KeyValues::Dictionary(..) => {
                self.push_null_bit(&valid, order.nulls_first);
                self.push_ids(column.text_ranks(self.options).clone(), order.descending);
            }
        }
    }

    pub fn push_ids(&mut self, ids: Ids, descending: bool) {
        let most = ids.count as i64 - 1;
        let flip = if descending { !0 } else { 0 };
        let load = move |first: usize, out: &mut [i64]| {
            let pairs = out.iter_mut().zip(&ids.of_row[first..]);
            vectorized!(pairs.for_each(|(slot, id)| *slot = i64::from(*id) ^ flip));
        };
        self.push_within(Box::new(load), flip.min(most ^ flip), most.unsigned_abs());
    }

    /// Nulls take the value of the first non-null row, so that they don't widen the range.
    fn measure(&self, load: &LoadSortKeys, valid: &Mask, are_floats: bool) -> KeyRange {
        let mut blank = [0];
        if valid.bitmap().is_some() {
            load(valid.select(0).min(self.rows - 1), &mut blank);
        }
        let ranges = self.schedule.map(self.schedule.tasks(0..self.rows), |rows| {
            let mut scratch = Vec::new();
            self.schedule.blocks(rows).fold(KeyRange::EMPTY, |range, rows| {
                let keys = scratch_slice(&mut scratch, rows.len(), 0);
                load(rows.start, keys);
                let slots = &mut *keys;
                vectorized!(valid.blank_numbers(rows.start, slots, blank[0]));
                range.union(KeyRange::of(keys, are_floats))
            })
        });
        ranges.into_iter().fold(KeyRange::EMPTY, KeyRange::union)
    }

    /// Null is the value next to the range. Only beside a range of all 64 bits does it take a bit.
    fn push_numbers(
        &mut self,
        mut load: Box<LoadSortKeys<'a>>,
        mut range: KeyRange,
        valid: &Mask,
        nulls_first: bool,
    ) {
        if let Some((closed, gap)) = range.without_gap() {
            range = closed;
            load = Box::new(move |first, out| {
                load(first, out);
                vectorized!(out.iter_mut().for_each(|key| *key = close_gap(*key, gap)));
            });
        }
        if valid.bitmap().is_none() {
            return self.push_within(load, range.least, range.width());
        }
        let mut least = range.least;
        let mut null = range.least;
        match range.width() {
            u64::MAX => self.push_null_bit(valid, nulls_first),
            _ if nulls_first => {
                null = range.least.wrapping_sub(1);
                least = null;
            }
            _ => null = range.most.wrapping_add(1),
        }
        let valid = valid.clone();
        let with_nulls = move |first, out: &mut [i64]| {
            load(first, out);
            let valid = &valid;
            vectorized!(valid.blank_numbers(first, out, null));
        };
        self.push_within(Box::new(with_nulls), least, range.width().saturating_add(1));
    }

    fn push_null_bit(&mut self, valid: &Mask, nulls_first: bool) {
        if valid.bitmap().is_some() {
            let valid = valid.clone();
            let load = move |first, out: &mut [i64]| {
                out.fill(nulls_first.into());
                valid.blank(first, out, (!nulls_first).into());
            };
            self.push_within(Box::new(load), 0, 1);
        }
    }

    /// The values are `least` plus at most `width`, which may wrap.
    fn push_within(&mut self, load: Box<LoadSortKeys<'a>>, least: i64, width: u64) {
        if let Some(top_bit) = width.checked_ilog2() {
            let bits = self.bits()..self.bits() + top_bit as usize + 1;
            self.fields.push(Field { load, least, bits });
        }
    }

    /// The 64 bits of each row's normalized key that start at `bit`.
    pub fn words(&self, bit: usize) -> ScalarBuffer<u64> {
        buffers::collect(self.schedule, 0..self.rows, &|rows, sink| {
            self.for_each_block(bit..bit + 64, rows, |words| sink.copy(words));
        })
    }

    /// A group id for each row: rows with equal normalized keys get equal ids.
    pub fn ids(&self) -> Ids {
        let bits = self.bits();
        if bits < 32 && 1 << bits <= (self.rows / 4).max(2) {
            // A short key serves as its own id, with no hash table.
            let of_row = buffers::collect(self.schedule, 0..self.rows, &|rows, sink| {
                self.for_each_block(0..bits, rows, |words| {
                    let sink = &mut *sink;
                    vectorized!(
                        sink.extend(words.iter().map(|word| (word >> 32 >> (32 - bits)) as u32))
                    )
                });
            });
            return Ids { of_row, count: 1 << bits };
        }
        // After the first word, each step hashes the ids so far together with 32 more bits.
        let hasher = KeyHasher::new(self.options);
        let step = |wanted: Range<usize>, so_far: Option<&Ids>| {
            let words = &|first: usize, out: &mut [u64]| {
                let rows = first..first + out.len();
                self.for_each_block(wanted.clone(), rows, |words| out.copy_from_slice(words));
                if let Some(ids) = so_far {
                    let pairs = out.iter_mut().zip(&ids.of_row[first..]);
                    pairs.for_each(|(word, &id)| *word = *word >> 32 << 32 | u64::from(id));
                }
                true
            };
            hash_ids(self.rows, KeyLoader::of_words(words), &hasher, self.schedule)
        };
        (64..bits).step_by(32).fold(step(0..64, None), |ids, bit| step(bit..bit + 32, Some(&ids)))
    }

    /// For each block of `rows`, calls `visit` with the 64 bits of each normalized key that start
    /// at `wanted.start`. Bits past `wanted.end` may be left zero.
    pub fn for_each_block(
        &self,
        wanted: Range<usize>,
        rows: Range<usize>,
        mut visit: impl FnMut(&[u64]),
    ) {
        let start = wanted.start;
        let end = wanted.start + 64;
        let is_wanted = |field: &&Field| field.bits.start < wanted.end && field.bits.end > start;
        let mut values = Vec::new();
        let mut words = Vec::new();
        for rows in self.schedule.blocks(rows) {
            // Without a field, the words stay 0.
            let words = scratch_slice(&mut words, rows.len(), 0);
            for (index, field) in self.fields.iter().filter(is_wanted).enumerate() {
                let least = field.least;
                let up = end.saturating_sub(field.bits.end);
                let down = field.bits.end.saturating_sub(end);
                let placed = move |value: i64| (value.wrapping_sub(least) as u64) << up >> down;
                if index == 0 {
                    (field.load)(rows.start, cast_slice_mut(words));
                    let words = words.iter_mut();
                    vectorized!(words.for_each(|word| *word = placed(*word as i64)));
                } else {
                    let values = scratch_slice(&mut values, rows.len(), 0);
                    (field.load)(rows.start, values);
                    let pairs = words.iter_mut().zip(values.iter());
                    vectorized!(pairs.for_each(|(word, value)| *word |= placed(*value)));
                }
            }
            visit(words);
        }
    }
}
