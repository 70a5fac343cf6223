//! Rank, select and segment edges for many positions of a bitmap at once.
//!
//! Each byte of the bitmap indexes a table that holds the answers for its eight bits, relative to
//! the byte. One vector add makes them absolute. For the bits `0 1 0 0 1 1 0 0`, lowest first:
//!
//! ```text
//! bit      0 1 2 3 4 5 6 7
//! rank     0 0 1 1 1 2 3 3
//! last     - 1 1 1 4 5 5 5      `-` is NONE: the answer lies in another byte
//! next     1 1 4 4 4 5 - -
//! select   1 4 5 - - - - -
//! ```

use std::hint::select_unpredictable;
use std::ops::Range;

use super::bits::Bits;
use super::rank_select::Bitmap;
use crate::kernels::run::{Edge, counts_up};
use crate::runtime::simd::vectorized;

/// For each byte, a number for each of its bits.
type ByteTable = [[u8; 8]; 256];

struct Tables {
    /// The number of ones below the bit.
    rank: ByteTable,
    /// The bit index of the last one at or below the bit, or `NONE`.
    last: ByteTable,
    /// The bit index of the first one at or above the bit, or `NONE`.
    next: ByteTable,
    /// The bit indices of the ones, in order.
    select: ByteTable,
}

const NONE: u8 = 8;

static TABLES: Tables = {
    let empty = [[NONE; 8]; 256];
    let mut tables = Tables { rank: empty, last: empty, next: empty, select: empty };
    let mut cell = 0;
    while cell < 256 * 8 {
        let byte = cell / 8;
        let bit = cell % 8;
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

/// The order in which bytes are visited, and so the side from which the carry comes.
#[derive(Clone, Copy, PartialEq)]
enum ByteOrder {
    Forward,
    Backward,
}

impl Bits {
    /// [`Self::ones`] as a list.
    pub fn positions(&self) -> Vec<u32> {
        vectorized!({
            let count = self.words().iter().map(|word| word.count_ones() as usize).sum();
            let mut out = vec![0; count + 8];
            let mut found = 0;
            for (index, &word) in self.words().iter().enumerate().filter(|(_, word)| **word != 0) {
                found = write_positions(word, 64 * index, &mut out, found);
            }
            out.truncate(count);
            out
        })
    }
}

/// Writes the positions of a word's ones from slot `found` on, and gives the next slot. Each byte
/// writes eight slots, of which the next byte overwrites the unused ones.
#[inline(always)]
fn write_positions(word: u64, first: usize, out: &mut [u32], mut found: usize) -> usize {
    for (byte, position) in word.to_le_bytes().into_iter().zip((first as u32..).step_by(8)) {
        let slots = TABLES.select[usize::from(byte)].map(|bit| position + u32::from(bit));
        out[found..found + 8].copy_from_slice(&slots);
        found += byte.count_ones() as usize;
    }
    found
}

impl Bitmap {
    /// Writes one number for each of `positions` to `out`, a byte of the bitmap at a time.
    ///
    /// `fill(byte, position, carry, slots)` writes the eight outputs of the byte at `position`, and
    /// returns the carry for the next byte. The carry is the answer for a bit that no set bit in
    /// its own byte affects, so a word of zeros is filled with it.
    #[inline(always)]
    fn expand(
        &self,
        positions: Range<usize>,
        direction: ByteOrder,
        out: &mut Vec<u32>,
        mut carry: u32,
        fill: impl Fn(usize, u32, u32, &mut [u32; 8]) -> u32,
    ) {
        let first = positions.start;
        let len = positions.len();
        let backwards = direction == ByteOrder::Backward;
        let words = len.div_ceil(64);
        out.resize(64 * words, 0);
        for step in 0..words {
            let index = if backwards { words - 1 - step } else { step };
            let position = first + 64 * index;
            let word = self.bits().word_at(position);
            let slots = &mut out[64 * index..][..64];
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

    /// Writes the rank of each of `positions` to `out`.
    pub fn ranks(&self, positions: Range<usize>, out: &mut Vec<u32>) {
        let before = self.rank(positions.start) as u32;
        vectorized!(self.expand(
            positions,
            ByteOrder::Forward,
            out,
            before,
            #[inline(always)]
            |byte, _, before, slots| {
                *slots = TABLES.rank[byte].map(|rank| before + u32::from(rank));
                before + byte.count_ones()
            }
        ));
    }

    /// Replaces each position by its rank. O(positions).
    ///
    /// Positions that lie close together are looked up in a table of all ranks between the least
    /// and the greatest. Sparse ones are ranked one by one.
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

    /// Writes the start of each row's segment to `out`.
    pub fn segment_starts(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        let start = self.last_one(rows.start) as u32;
        vectorized!(self.expand(
            rows,
            ByteOrder::Forward,
            out,
            start,
            #[inline(always)]
            |byte, base, start, slots| {
                *slots = places(&TABLES.last[byte], base, start);
                select_unpredictable(byte == 0, start, base + u32::from(TABLES.last[byte][7]))
            }
        ));
    }

    /// Writes the end of each row's segment to `out`.
    pub fn segment_ends(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        // A segment ends at the first one after the row. Whole words are expanded, so the first
        // carry is the first one after the last word.
        let positions = rows.start + 1..rows.end + 1;
        let end = self.next_one(positions.start + rows.len().next_multiple_of(64)) as u32;
        vectorized!(self.expand(
            positions,
            ByteOrder::Backward,
            out,
            end,
            #[inline(always)]
            |byte, base, end, slots| {
                *slots = places(&TABLES.next[byte], base, end);
                select_unpredictable(byte == 0, end, base + u32::from(TABLES.next[byte][0]))
            }
        ));
    }

    /// Writes the position of the one with each of these ranks, or the length if there is none.
    pub fn selects(&self, ranks: Range<usize>, out: &mut Vec<u32>) {
        vectorized!({
            let present = ranks.end.min(self.ones()).saturating_sub(ranks.start);
            // A word is always finished, so writes reach up to 64 + 8 slots past the last rank.
            out.resize(present + 72, 0);
            let mut found = 0;
            let mut position = 0;
            while found < present {
                // Jump to the first one, and over long gaps.
                if found == 0 || self.bits().word_at(position) == 0 {
                    position = self.select(ranks.start + found);
                }
                found = write_positions(self.bits().word_at(position), position, out, found);
                position += 64;
            }
            out.truncate(present);
            debug_assert!(out.last().is_none_or(|&last| self.bits().get(last as usize)));
            out.resize(ranks.len(), self.len() as u32);
        });
    }

    /// Replaces each rank by the position of its one. `u32::MAX` and `u32::MAX - 1` are markers,
    /// and are kept. Like [`Self::rank_each`], it builds a table unless the ranks are sparse.
    pub fn select_each(&self, ranks: &mut [u32], scratch: &mut Vec<u32>) {
        const FIRST_MARKER: u32 = u32::MAX - 1;
        debug_assert!(ranks.iter().all(|&rank| rank <= i32::MAX as u32 || rank >= FIRST_MARKER));
        vectorized!({
            let least = ranks.iter().fold(u32::MAX, |least, &rank| least.min(rank));
            if least >= FIRST_MARKER {
                return;
            }
            // Adding 2 wraps the markers to 0 and 1, so that the maximum ignores them.
            let most = ranks.iter().fold(0, |most, &rank| most.max(rank.wrapping_add(2))) - 2;
            if (most - least) as usize > 16 * ranks.len() {
                let wanted = ranks.iter_mut().filter(|rank| **rank < FIRST_MARKER);
                return wanted.for_each(|rank| *rank = self.select(*rank as usize) as u32);
            }
            self.selects(least as usize..most as usize + 1, scratch);
            // `scratch` holds three parts: the table, the ranks with markers clamped into the
            // table, and the positions that are found for them.
            let entries = scratch.len();
            scratch.extend(ranks.iter().map(|&rank| rank.min(most)));
            scratch.resize(entries + 2 * ranks.len(), 0);
            let (table, rest) = scratch.split_at_mut(entries);
            let (safe, found) = rest.split_at_mut(ranks.len());
            Edge::Listed(safe).look_up(table, least as usize, found);
            // Restore the markers without a branch. Only they have the top bit set, so the masked
            // rank is either a marker, which exceeds any position, or zero.
            ranks.iter_mut().zip(found).for_each(|(rank, found)| {
                *rank = (*found).max(*rank & ((*rank as i32) >> 31) as u32)
            });
        });
    }
}

/// Converts a table's bit indices to absolute positions, with `otherwise` for `NONE`.
#[inline(always)]
fn places(bits: &[u8; 8], base: u32, otherwise: u32) -> [u32; 8] {
    let mut places = [0; 8];
    for (place, &bit) in places.iter_mut().zip(bits) {
        let bit = u32::from(bit);
        *place = if bit == u32::from(NONE) { otherwise } else { base + bit };
    }
    places
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::kernels::bitmap::bits::samples::{self, to_bits};

    fn each(range: &Range<usize>, answer: impl Fn(usize) -> usize) -> Vec<u32> {
        range.clone().map(|position| answer(position) as u32).collect()
    }

    #[test]
    fn ranges_match_single_queries() {
        let mut out = Vec::new();
        for flags in samples::flags() {
            let bitmap = Bitmap::new(to_bits(&flags));
            for range in samples::ranges(flags.len()) {
                bitmap.ranks(range.clone(), &mut out);
                assert_eq!(out, each(&range, |row| bitmap.rank(row)));
                bitmap.segment_starts(range.clone(), &mut out);
                assert_eq!(out, each(&range, |row| bitmap.segment(row).start));
                bitmap.segment_ends(range.clone(), &mut out);
                assert_eq!(out, each(&range, |row| bitmap.segment(row).end));
                bitmap.selects(range.clone(), &mut out);
                assert_eq!(out, each(&range, |rank| bitmap.select(rank)));
            }
        }
    }

    #[test]
    fn lists_match_single_queries_whether_dense_or_sparse() {
        let mut rng = StdRng::seed_from_u64(3);
        let mut scratch = Vec::new();
        for flags in samples::flags() {
            let bitmap = Bitmap::new(to_bits(&flags));
            for range in samples::ranges(flags.len()) {
                let mut lists = vec![each(&range, |row| row)];
                for count in [1, 3, 100] {
                    lists.push(
                        (0..count)
                            .map(|_| rng.random_range(range.start..=range.end) as u32)
                            .collect(),
                    );
                }
                for mut list in lists {
                    let mut found = list.clone();
                    bitmap.rank_each(&mut found, &mut scratch);
                    let rank = |&row: &u32| bitmap.rank(row as usize) as u32;
                    assert_eq!(found, list.iter().map(rank).collect::<Vec<_>>());

                    list.insert(list.len() / 2, u32::MAX - 1);
                    list.push(u32::MAX);
                    let select = |&rank: &u32| {
                        if rank >= u32::MAX - 1 {
                            rank
                        } else {
                            bitmap.select(rank as usize) as u32
                        }
                    };
                    let expected: Vec<_> = list.iter().map(select).collect();
                    bitmap.select_each(&mut list, &mut scratch);
                    assert_eq!(list, expected);
                }
            }
        }
    }
}
