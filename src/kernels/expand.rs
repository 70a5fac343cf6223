//! Turns a stretch of a bitmap into an index vector, eight rows for each table look-up.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::bitmap::Bitmap;
use super::run::{Edge, counts_up};
use super::simd::vectorized;

/// For each byte, a number for each of its bits.
type Table = [[u8; 8]; 256];

struct Tables {
    /// The ones below the bit.
    rank: Table,
    /// The place of the last one at or below the bit, or `NONE`.
    last: Table,
    /// The place of the first one at or above the bit, or `NONE`.
    next: Table,
    /// The places of the ones, in order.
    select: Table,
}

const NONE: u8 = 8;

static TABLES: Tables = {
    let empty = [[NONE; 8]; 256];
    let mut tables = Tables { rank: empty, last: empty, next: empty, select: empty };
    let mut cell = 0;
    while cell < 256 * 8 {
        let (byte, bit) = (cell / 8, cell % 8);
        let rank = (byte & ((1_usize << bit) - 1)).count_ones();
        tables.rank[byte][bit] = rank as u8;
        if let Some(place) = (byte & ((2 << bit) - 1)).checked_ilog2() {
            tables.last[byte][bit] = place as u8;
        }
        if byte >> bit != 0 {
            tables.next[byte][bit] = (bit as u32 + (byte >> bit).trailing_zeros()) as u8;
        }
        if byte >> bit & 1 == 1 {
            tables.select[byte][rank as usize] = bit as u8;
        }
        cell += 1;
    }
    tables
};

impl Bitmap {
    /// Sizes `out` for `len` bits from `first`, and calls `fill` with each byte of them, its
    /// position, the carry and its eight slots. It gives the next carry. A stretch without ones
    /// just repeats the carry.
    #[inline(always)]
    fn expand(
        &self,
        (first, len): (usize, usize),
        backwards: bool,
        out: &mut Vec<u32>,
        mut carry: u32,
        fill: impl Fn(usize, u32, u32, &mut [u32; 8]) -> u32,
    ) {
        let words = len.div_ceil(64);
        out.resize(64 * words, 0);
        for step in 0..words {
            let index = if backwards { words - 1 - step } else { step };
            let position = first + 64 * index;
            let (word, slots) = (self.bits().word_at(position), &mut out[64 * index..][..64]);
            if word == 0 {
                slots.fill(carry);
                continue;
            }
            for step in 0..8 {
                let byte = if backwards { 7 - step } else { step };
                let slots = &mut slots.as_chunks_mut::<8>().0[byte];
                carry = fill(
                    (word >> (8 * byte) & 255) as usize,
                    (position + 8 * byte) as u32,
                    carry,
                    slots,
                );
            }
        }
        out.truncate(len);
    }

    /// The rank of each of `positions`.
    pub fn ranks(&self, positions: Range<usize>, out: &mut Vec<u32>) {
        let (bits, before) =
            ((positions.start, positions.len()), self.rank(positions.start) as u32);
        vectorized!(self.expand(
            bits,
            false,
            out,
            before,
            #[inline(always)]
            |byte, _, before, slots| {
                *slots = TABLES.rank[byte].map(|rank| before + u32::from(rank));
                before + byte.count_ones()
            }
        ));
    }

    /// Replaces each position by its rank.
    pub fn rank_each(&self, positions: &mut [u32], scratch: &mut Vec<u32>) {
        vectorized!({
            let least =
                positions.iter().fold(u32::MAX, |least, &position| least.min(position)) as usize;
            let most = positions.iter().fold(0, |most, &position| most.max(position)) as usize;
            if least >= most {
                positions.fill(self.rank(most) as u32);
            } else if most - least > 4 * positions.len() {
                positions
                    .iter_mut()
                    .for_each(|position| *position = self.rank(*position as usize) as u32);
            } else {
                self.ranks(least..most + 1, scratch);
                if counts_up(positions) {
                    return positions.copy_from_slice(scratch);
                }
                scratch.extend_from_slice(positions);
                let (ranks, asked) = scratch.split_at(most + 1 - least);
                Edge::Listed(asked).look_up(ranks, least, positions);
            }
        });
    }

    /// The start of each row's segment.
    pub fn segment_starts(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        let (bits, start) = ((rows.start, rows.len()), self.last_one(rows.start) as u32);
        vectorized!(self.expand(
            bits,
            false,
            out,
            start,
            #[inline(always)]
            |byte, base, start, slots| {
                *slots = places(&TABLES.last[byte], base, start);
                select_unpredictable(byte == 0, start, base + u32::from(TABLES.last[byte][7]))
            }
        ));
    }

    /// The end of each row's segment.
    pub fn segment_ends(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        let bits = (rows.start + 1, rows.len());
        let end = self.next_one(bits.0 + rows.len().next_multiple_of(64)) as u32;
        vectorized!(self.expand(
            bits,
            true,
            out,
            end,
            #[inline(always)]
            |byte, base, end, slots| {
                *slots = places(&TABLES.next[byte], base, end);
                select_unpredictable(byte == 0, end, base + u32::from(TABLES.next[byte][0]))
            }
        ));
    }

    /// The positions of the ones with these ranks, and the length for ranks past the last.
    pub fn selects(&self, ranks: Range<usize>, out: &mut Vec<u32>) {
        vectorized!({
            let present = ranks.end.min(self.ones()).saturating_sub(ranks.start);
            out.resize(present + 72, 0);
            let (mut found, mut position) = (0, 0);
            while found < present {
                if found == 0 || self.bits().word_at(position) == 0 {
                    position = self.select(ranks.start + found);
                }
                for byte in self.bits().word_at(position).to_le_bytes() {
                    let slots = TABLES.select[usize::from(byte)]
                        .map(|bit| position as u32 + u32::from(bit));
                    out[found..found + 8].copy_from_slice(&slots);
                    found += byte.count_ones() as usize;
                    position += 8;
                }
            }
            out.truncate(present);
            out.resize(ranks.len(), self.len() as u32);
        });
    }

    /// Replaces each rank by the position of its one. The two largest numbers are markers, and stay.
    pub fn select_each(&self, ranks: &mut [u32], scratch: &mut Vec<u32>) {
        const SKIP: u32 = u32::MAX - 1;
        vectorized!({
            let least = ranks.iter().fold(u32::MAX, |least, &rank| least.min(rank));
            if least >= SKIP {
                return;
            }
            let most = ranks.iter().fold(0, |most, &rank| most.max(rank.wrapping_add(2))) - 2;
            if (most - least) as usize > 16 * ranks.len() {
                let wanted = ranks.iter_mut().filter(|rank| **rank < SKIP);
                return wanted.for_each(|rank| *rank = self.select(*rank as usize) as u32);
            }
            self.selects(least as usize..most as usize + 1, scratch);
            // The ranks, made safe to look up, go after the table, and then the positions found.
            let entries = scratch.len();
            scratch.extend(ranks.iter().map(|&rank| rank.min(most)));
            scratch.resize(entries + 2 * ranks.len(), 0);
            let (table, rest) = scratch.split_at_mut(entries);
            let (safe, found) = rest.split_at_mut(ranks.len());
            Edge::Listed(safe).look_up(table, least as usize, found);
            // A marker is larger than any position.
            ranks.iter_mut().zip(found).for_each(|(rank, found)| {
                *rank = (*found).max(*rank & ((*rank as i32) >> 31) as u32)
            });
        });
    }
}

#[inline(always)]
fn places(bits: &[u8; 8], base: u32, otherwise: u32) -> [u32; 8] {
    let mut places = [0; 8];
    for (place, &bit) in places.iter_mut().zip(bits) {
        let bit = u32::from(bit);
        *place = if bit == u32::from(NONE) { otherwise } else { base + bit };
    }
    places
}
