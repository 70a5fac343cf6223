//! The rows that a function takes in: those that aren't null and that pass its filter.

use std::ops::Range;

use wide::bytemuck::{Pod, cast_slice_mut, try_cast};

use super::bits::{Bits, low_bits};
use super::rank_select::Bitmap;
use crate::kernels::run::count_up;

/// `NIBBLE_MASKS[n][i]` is all ones if bit `i` of the four-bit number `n` is set, and else zero.
static NIBBLE_MASKS: [[u64; 4]; 16] = {
    let mut masks = [[0; 4]; 16];
    let mut cell = 0;
    while cell < 64 {
        masks[cell / 4][cell % 4] = (((cell / 4) >> (cell % 4) & 1) as u64).wrapping_neg();
        cell += 1;
    }
    masks
};

/// `BYTE_FLAGS[n][i]` is bit `i` of the byte `n`.
static BYTE_FLAGS: [[u8; 8]; 256] = {
    let mut flags = [[0; 8]; 256];
    let mut cell = 0;
    while cell < 8 * 256 {
        flags[cell / 8][cell % 8] = ((cell / 8) >> (cell % 8) & 1) as u8;
        cell += 1;
    }
    flags
};

/// A set of selected rows, with rank and select as for [`Bitmap`].
///
/// While every row is selected it stores no bitmap, and each row's rank is its own number.
/// Invariant: a stored bitmap has `len` bits.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    bitmap: Option<Bitmap>,
    len: usize,
}

impl Mask {
    /// Appends `len` rows. `bits` marks the selected ones, and `None` selects all.
    pub fn append(&mut self, bits: Option<Bits>, len: usize) {
        let ones = |count| Bits::filled(true, count);
        match (&mut self.bitmap, bits) {
            (None, None) => {}
            (None, Some(bits)) if self.len == 0 => self.bitmap = Some(Bitmap::new(bits)),
            (None, Some(bits)) => self.bitmap.insert(Bitmap::new(ones(self.len))).append(&bits),
            (Some(bitmap), bits) => bitmap.append(&bits.unwrap_or_else(|| ones(len))),
        }
        self.len += len;
        debug_assert!(self.bitmap().is_none_or(|bitmap| bitmap.len() == self.len));
    }

    /// Drops all rows but those in `ranges`, and the bitmap too if all that remain are selected.
    pub fn keep(&mut self, ranges: &[Range<usize>]) {
        self.len = ranges.iter().map(Range::len).sum();
        let kept = self.bitmap.take().map(|bitmap| Bitmap::new(bitmap.pick(ranges)));
        self.bitmap = kept.filter(|bitmap| bitmap.ones() < bitmap.len());
    }

    /// Deselects the rows that aren't set in `kept`, which has a bit for each row.
    pub fn retain(&mut self, mut kept: Bits) {
        if let Some(bitmap) = self.bitmap() {
            kept.intersect(bitmap.bits());
        }
        self.bitmap = Some(Bitmap::new(kept)).filter(|bitmap| bitmap.ones() < bitmap.len());
    }

    /// Whether all of `rows` are selected.
    #[inline(always)]
    pub fn selects_all(&self, rows: &Range<usize>) -> bool {
        self.rank(rows.end) - self.rank(rows.start) == rows.len()
    }

    /// Writes 1 for each selected row from `first` on, and 0 for each other.
    pub fn flags(&self, first: usize, out: &mut [u8]) {
        let Some(bitmap) = self.bitmap() else { return out.fill(1) };
        for (index, flags) in out.chunks_mut(64).enumerate() {
            let word = bitmap.bits().word_at(first + 64 * index);
            let bytes = word.to_le_bytes().map(|byte| BYTE_FLAGS[usize::from(byte)]);
            flags.copy_from_slice(&bytes.as_flattened()[..flags.len()]);
        }
    }

    #[inline(always)]
    pub fn bitmap(&self) -> Option<&Bitmap> {
        self.bitmap.as_ref()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether `row` is selected. False past the end.
    #[inline(always)]
    pub fn get(&self, row: usize) -> bool {
        self.bitmap().map_or(row < self.len, |bitmap| bitmap.bits().get(row))
    }

    /// The number of selected rows before `row`.
    #[inline(always)]
    pub fn rank(&self, row: usize) -> usize {
        self.bitmap().map_or(row, |bitmap| bitmap.rank(row))
    }

    /// The selected row that has `rank` others before it, or the length if there is none.
    pub fn select(&self, rank: usize) -> usize {
        self.bitmap().map_or(rank.min(self.len), |bitmap| bitmap.select(rank))
    }

    /// The selected rows that have these ranks.
    pub fn rows(&self, ranks: Range<usize>) -> Vec<u32> {
        let mut rows = Vec::new();
        match self.bitmap() {
            Some(bitmap) => bitmap.selects(ranks, &mut rows),
            None => count_up(ranks, &mut rows),
        }
        rows
    }

    /// The rank of each of `rows`.
    pub fn ranks(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        match self.bitmap() {
            Some(bitmap) => bitmap.ranks(rows, out),
            None => count_up(rows, out),
        }
    }

    /// Replaces each rank by its row. `u32::MAX` and `u32::MAX - 1` are markers, and are kept.
    pub fn select_each(&self, ranks: &mut [u32], scratch: &mut Vec<u32>) {
        if let Some(bitmap) = self.bitmap() {
            bitmap.select_each(ranks, scratch);
        }
    }

    /// Replaces each row by its rank.
    pub fn rank_each(&self, rows: &mut [u32], scratch: &mut Vec<u32>) {
        if let Some(bitmap) = self.bitmap() {
            bitmap.rank_each(rows, scratch);
        }
    }

    /// Overwrites the values of unselected rows with `blank`. `values[0]` belongs to row `first`.
    ///
    /// It visits only those rows, so its cost grows with their number.
    #[inline(always)]
    pub fn blank<T: Copy>(&self, first: usize, values: &mut [T], blank: T) {
        let Some(bitmap) = self.bitmap() else { return };
        for (index, chunk) in values.chunks_mut(64).enumerate() {
            let mut nulls = !bitmap.bits().word_at(first + 64 * index) & low_bits(chunk.len());
            while nulls != 0 {
                chunk[nulls.trailing_zeros() as usize] = blank;
                nulls &= nulls - 1;
            }
        }
    }

    /// Like [`Self::blank`], but blends 8-byte values with vector masks, which costs the same for
    /// any share of unselected rows.
    #[inline(always)]
    pub fn blank_numbers<T: Pod>(&self, first: usize, values: &mut [T], blank: T) {
        let (Some(bitmap), Ok(word)) = (self.bitmap(), try_cast::<T, u64>(blank)) else {
            return self.blank(first, values, blank);
        };
        let (whole, rest) = values.as_chunks_mut::<64>();
        for (index, chunk) in whole.iter_mut().enumerate() {
            let kept = bitmap.bits().word_at(first + 64 * index);
            if kept != u64::MAX {
                let fours = cast_slice_mut::<T, u64>(chunk).as_chunks_mut::<4>().0;
                for (nibble, four) in fours.iter_mut().enumerate() {
                    let masks = &NIBBLE_MASKS[(kept >> (4 * nibble) & 15) as usize];
                    // Gives the value where the mask is all ones, and `word` where it is zero.
                    *four = std::array::from_fn(|at| ((four[at] ^ word) & masks[at]) ^ word);
                }
            }
        }
        self.blank(first + 64 * whole.len(), rest, blank);
    }

    pub fn bytes(&self) -> usize {
        self.bitmap().map_or(0, Bitmap::bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::bitmap::bits::samples::{self, to_bits};

    /// Appends in batches, without bits wherever all of a batch is selected.
    fn mask_of(flags: &[bool]) -> Mask {
        let mut mask = Mask::default();
        for batch in flags.chunks(50) {
            mask.append(batch.contains(&false).then(|| to_bits(batch)), batch.len());
        }
        mask
    }

    fn check(mask: &Mask, flags: &[bool]) {
        let len = flags.len();
        assert_eq!(mask.len(), len);
        assert_eq!(mask.bitmap().is_some(), flags.contains(&false));
        assert_eq!(mask.bytes() > 0, flags.contains(&false));
        let selected: Vec<_> = (0..len as u32).filter(|&row| flags[row as usize]).collect();
        let rank = |row: usize| selected.partition_point(|&it| (it as usize) < row);
        for row in 0..=len {
            assert_eq!(mask.get(row), flags.get(row) == Some(&true));
            assert_eq!(mask.rank(row), rank(row));
            assert_eq!(mask.select(row + 1), selected.get(row + 1).map_or(len, |&it| it as usize));
        }
        assert_eq!(mask.rows(0..selected.len()), selected);
        let mut ranks = Vec::new();
        mask.ranks(0..len, &mut ranks);
        assert!(ranks.iter().map(|&it| it as usize).eq((0..len).map(rank)));

        let mut round_trip = selected.clone();
        mask.rank_each(&mut round_trip, &mut Vec::new());
        assert!(round_trip.iter().copied().eq(0..selected.len() as u32));
        mask.select_each(&mut round_trip, &mut Vec::new());
        assert_eq!(round_trip, selected);
    }

    #[test]
    fn matches_flags_after_append_and_keep() {
        for flags in samples::flags() {
            let mut mask = mask_of(&flags);
            check(&mask, &flags);
            let head = 0..flags.len() / 20;
            let tail = flags.len() * 9 / 10..flags.len();
            mask.keep(&[head.clone(), tail.clone()]);
            check(&mask, &[&flags[head], &flags[tail]].concat());
        }
    }

    #[test]
    fn blanks_only_unselected_rows() {
        fn check_blank<T: Pod + From<i32> + PartialEq>(flags: &[bool], rows: Range<usize>) {
            let value = |row: usize| T::from(row as i32);
            let blank = T::from(-77);
            let mut values: Vec<_> = rows.clone().map(value).collect();
            mask_of(flags).blank_numbers(rows.start, &mut values, blank);
            let expected = rows.map(|row| if flags[row] { value(row) } else { blank });
            assert!(values.into_iter().eq(expected));
        }
        for flags in samples::flags() {
            for rows in samples::ranges(flags.len()) {
                check_blank::<i32>(&flags, rows.clone());
                check_blank::<i64>(&flags, rows);
            }
        }
    }
}
