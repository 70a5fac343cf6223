//! Packs each row's keys into one string of bits that sorts as the row does.
//!
//! A key takes only the bits that its range needs, so most rows fit in one word.

use std::ops::Range;

use super::sort::Key;
use super::text_codes::text_codes;
use crate::columns::sortable::View;
use crate::kernels::bitmap::Mask;
use crate::kernels::pace::{Pace, room};
use crate::kernels::simd::vectorized;

type Load<'a> = Box<dyn Fn(usize, &mut [i64]) + Sync + 'a>;

/// Up to 64 bits of one key.
struct Field<'a> {
    load: Load<'a>,
    least: i64,
    /// Its place in the string, from the most significant bit.
    bits: Range<usize>,
}

pub struct Packing<'a> {
    fields: Vec<Field<'a>>,
    rows: usize,
    pace: Pace,
}

impl<'a> Packing<'a> {
    pub fn new(rows: usize, pace: Pace) -> Self {
        Self { fields: Vec::new(), rows, pace }
    }

    pub fn bits(&self) -> usize {
        self.fields.last().map_or(0, |field| field.bits.end)
    }

    pub fn push(&mut self, key: &'a Key) {
        let (column, pace, rows) = (&key.column, self.pace, self.rows);
        let order = key.order.unwrap_or_default();
        let flip = if order.descending { !0 } else { 0 };
        let mut valid = Mask::default();
        valid.append(column.nulls.as_ref().map(|nulls| nulls.inner().into()), rows);
        if valid.bitmap().is_some() {
            let valid = valid.clone();
            let load = move |first, out: &mut [i64]| {
                out.fill(order.nulls_first.into());
                valid.blank(first, out, (!order.nulls_first).into());
            };
            self.push_field(Box::new(load), &Mask::default());
        }
        let from_codes = |codes: Vec<u32>| -> Load {
            Box::new(move |first, out| {
                let pairs = out.iter_mut().zip(&codes[first..]);
                vectorized!(pairs.for_each(|(slot, code)| *slot = i64::from(*code) ^ flip));
            })
        };
        match column.view() {
            View::Narrow(numbers) => {
                self.push_field(
                    Box::new(move |first, out| {
                        numbers.load_keys(first, column.float_order, flip, out)
                    }),
                    &valid,
                );
            }
            View::Wide(values) => {
                // The low half is signed, so that small values of both signs share their high half.
                let halves: [fn(i128) -> i64; 2] = [
                    |value| (((value >> 63) + 1) >> 1).min(i64::MAX.into()) as i64,
                    |value| value as i64,
                ];
                for half in halves {
                    let load = move |first: usize, out: &mut [i64]| {
                        out.iter_mut()
                            .zip(&values[first..])
                            .for_each(|(slot, value)| *slot = half(*value) ^ flip);
                    };
                    self.push_field(Box::new(load), &valid);
                }
            }
            View::Bytes(bytes) => {
                self.push_field(
                    from_codes(text_codes(
                        bytes,
                        rows,
                        column.nulls.as_ref(),
                        key.order.is_some(),
                        pace,
                    )),
                    &valid,
                );
            }
            View::Dictionary(places, bytes, count) => {
                let codes = text_codes(bytes, count, None, key.order.is_some(), pace);
                let load = move |first: usize, out: &mut [i64]| {
                    for (slot, &place) in out.iter_mut().zip(&places[first..]) {
                        *slot = i64::from(codes[(place as usize).min(count - 1)]) ^ flip;
                    }
                };
                self.push_field(Box::new(load), &valid);
            }
        }
    }

    /// Nulls take the value of the first row that isn't one, and so don't widen the range.
    fn push_field(&mut self, mut load: Load<'a>, valid: &Mask) {
        if valid.bitmap().is_some() {
            let (valid, mut blank, raw) = (valid.clone(), [0], load);
            raw(valid.select(0).min(self.rows - 1), &mut blank);
            load = Box::new(move |first, out| {
                raw(first, out);
                let valid = &valid;
                vectorized!(valid.blank_numbers(first, out, blank[0]));
            });
        }
        let widen =
            |(least, most): (i64, i64), (low, high): (i64, i64)| (least.min(low), most.max(high));
        let ranges = self.pace.map(self.pace.tasks(0..self.rows), |rows| {
            let mut scratch = Vec::new();
            self.pace.blocks(rows).fold((i64::MAX, i64::MIN), |range, rows| {
                let values = room(&mut scratch, rows.len(), || 0);
                load(rows.start, values);
                vectorized!(values.iter().fold(range, |range, &value| widen(range, (value, value))))
            })
        });
        let (least, most) = ranges.into_iter().fold((i64::MAX, i64::MIN), widen);
        if let Some(top_bit) = most.abs_diff(least).checked_ilog2() {
            let bits = self.bits()..self.bits() + top_bit as usize + 1;
            self.fields.push(Field { load, least, bits });
        }
    }

    /// Calls `visit` with one word of the strings of each block of `rows`: the word that starts
    /// with the `wanted` bits. Its other bits may be missing.
    pub fn for_each_block(
        &self,
        wanted: Range<usize>,
        rows: Range<usize>,
        mut visit: impl FnMut(&[u64]),
    ) {
        let (start, end) = (wanted.start, wanted.start + 64);
        let (mut values, mut words) = (Vec::new(), Vec::new());
        for rows in self.pace.blocks(rows) {
            let words = room(&mut words, rows.len(), || 0);
            words.fill(0);
            for field in self
                .fields
                .iter()
                .filter(|field| field.bits.start < wanted.end && field.bits.end > start)
            {
                let values = room(&mut values, rows.len(), || 0);
                (field.load)(rows.start, values);
                let (least, up, down) = (
                    field.least,
                    end.saturating_sub(field.bits.end),
                    field.bits.end.saturating_sub(end),
                );
                let pairs = words.iter_mut().zip(values.iter());
                vectorized!(pairs.for_each(
                    |(word, value)| *word |= (value.wrapping_sub(least) as u64) << up >> down
                ));
            }
            visit(words);
        }
    }
}
