//! Turns a stretch of a bitmap into an index vector, eight rows for each table look-up.

use std::ops::Range;

use super::bitmap::Bitmap;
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
    /// position and its eight slots.
    #[inline(always)]
    fn expand(
        &self,
        (first, len): (usize, usize),
        backwards: bool,
        out: &mut Vec<u32>,
        mut fill: impl FnMut(usize, u32, &mut [u32; 8]),
    ) {
        let words = len.div_ceil(64);
        out.resize(64 * words, 0);
        for step in 0..words {
            let index = if backwards { words - 1 - step } else { step };
            let position = first + 64 * index;
            let bytes = self.bits().word_at(position).to_le_bytes();
            let slots = out[64 * index..][..64].as_chunks_mut::<8>().0;
            for step in 0..8 {
                let byte = if backwards { 7 - step } else { step };
                fill(bytes[byte].into(), (position + 8 * byte) as u32, &mut slots[byte]);
            }
        }
        out.truncate(len);
    }

    /// The rank of each of `positions`.
    pub fn ranks(&self, positions: Range<usize>, out: &mut Vec<u32>) {
        vectorized!({
            let mut before = self.rank(positions.start) as u32;
            self.expand(
                (positions.start, positions.len()),
                false,
                out,
                #[inline(always)]
                |byte, _, slots| {
                    *slots = TABLES.rank[byte].map(|rank| before + u32::from(rank));
                    before += byte.count_ones();
                },
            );
        });
    }

    /// The start of each row's segment.
    pub fn segment_starts(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        vectorized!({
            let mut carry = self.last_one(rows.start) as u32;
            self.expand(
                (rows.start, rows.len()),
                false,
                out,
                #[inline(always)]
                |byte, base, slots| {
                    *slots = places(&TABLES.last[byte], base, carry);
                    let last = (base + 31).wrapping_sub((byte as u32).leading_zeros());
                    carry = std::hint::select_unpredictable(byte == 0, carry, last);
                },
            );
        });
    }

    /// The end of each row's segment.
    pub fn segment_ends(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        vectorized!({
            let first = rows.start + 1;
            let mut carry = self.next_one(first + rows.len().next_multiple_of(64)) as u32;
            self.expand(
                (first, rows.len()),
                true,
                out,
                #[inline(always)]
                |byte, base, slots| {
                    *slots = places(&TABLES.next[byte], base, carry);
                    carry = std::hint::select_unpredictable(
                        byte == 0,
                        carry,
                        base + byte.trailing_zeros(),
                    );
                },
            );
        });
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

    /// Replaces each rank by the position of its one. Those from `skip` up stay as they are.
    pub fn select_each(&self, ranks: &mut [u32], skip: u32, scratch: &mut Vec<u32>) {
        vectorized!({
            let wanted = |rank: u32, otherwise| if rank < skip { rank } else { otherwise };
            let least = ranks.iter().fold(u32::MAX, |least, &rank| least.min(rank));
            let most = ranks.iter().fold(0, |most, &rank| most.max(wanted(rank, 0)));
            if least >= skip {
                return;
            }
            if (most - least) as usize > 16 * ranks.len() {
                let wanted = ranks.iter_mut().filter(|rank| **rank < skip);
                return wanted.for_each(|rank| *rank = self.select(*rank as usize) as u32);
            }
            self.selects(least as usize..most as usize + 1, scratch);
            let positions = &scratch[..=(most - least) as usize];
            for rank in ranks {
                let position = positions[((*rank - least) as usize).min(positions.len() - 1)];
                *rank = std::hint::select_unpredictable(*rank < skip, position, *rank);
            }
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
