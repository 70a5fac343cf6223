//! Folds every range of one width with shifted SIMD passes, which need no scan and no
//! transposition.
//!
//! Each table holds the folds of ranges that are four times as wide as those of the table below it.
//! A frame is then a few entries end to end, as the digits of its width in base 4 say:
//!
//! ```text
//! values   a b c d e f g h i j
//! fours    abcd bcde cdef defg efgh fghi ghij
//! width 9  a + bcde + fghi        b + cdef + ghij
//! ```
//!
//! Only a frame's own values touch its result, and always in the same order.

use std::array::from_fn;

use crate::runtime::schedule::aligned_scratch;

/// Wider frames need a fourth table, and their counts don't fit a byte.
pub const MAX_WIDTH: usize = 255;
/// The frames that are folded side by side: eight vectors of Float64, or one of bytes.
pub const CHUNK: usize = 32;
/// Up to this many entries of the top table cost less than one more table.
const MAX_TOP_TERMS: usize = 6;
const MAX_TERMS: usize = 12;

/// How many tables the frames of this width need.
pub fn table_count(width: usize) -> usize {
    (0..).take_while(|level| width >> (2 * level) > MAX_TOP_TERMS).count()
}

/// Scratch that lasts from block to block.
#[derive(Default)]
pub struct Tables<T>([Vec<T>; 3]);

/// Slices with an entry for each frame. A frame's fold is that of its entries.
pub struct Terms<'a, T> {
    slices: [&'a [T]; MAX_TERMS],
    count: usize,
}

impl<T: Copy + Default> Tables<T> {
    /// The terms of each range of `width` values, for a commutative operation. It calls
    /// `after_chunk` for each chunk of each table that it fills.
    #[inline(always)]
    pub fn terms<'a>(
        &'a mut self,
        values: &'a [T],
        width: usize,
        combine: impl Fn(T, T) -> T,
        mut after_chunk: impl FnMut(),
    ) -> Terms<'a, T> {
        debug_assert!((1..=MAX_WIDTH).contains(&width));
        let frames = values.len() + 1 - width;
        let mut terms = Terms { slices: [&[]; MAX_TERMS], count: 0 };
        let mut tables = self.0.iter_mut();
        let mut level = values;
        let mut entry_width = 1;
        let mut covered = 0;
        loop {
            let entries = width / entry_width;
            let is_top = entries <= MAX_TOP_TERMS;
            for _ in 0..if is_top { entries } else { entries % 4 } {
                terms.slices[terms.count] = &level[covered..][..frames];
                terms.count += 1;
                covered += entry_width;
            }
            let Some(table) = tables.next().filter(|_| !is_top) else { return terms };
            let len = level.len() - 3 * entry_width;
            let table = aligned_scratch(table, len);
            let quarters = from_fn(|quarter| &level[quarter * entry_width..][..len]);
            fold_quarters(quarters, &combine, &mut after_chunk, table);
            level = table;
            entry_width *= 4;
        }
    }
}

#[inline(always)]
fn fold_quarters<T: Copy>(
    quarters: [&[T]; 4],
    combine: impl Fn(T, T) -> T,
    mut after_chunk: impl FnMut(),
    out: &mut [T],
) {
    let [a, b, c, d] = quarters;
    let (chunks, rest) = out.as_chunks_mut::<CHUNK>();
    let [chunks_a, chunks_b, chunks_c, chunks_d] =
        from_fn(|at| quarters[at].as_chunks::<CHUNK>().0);
    let inputs = chunks_a.iter().zip(chunks_b).zip(chunks_c.iter().zip(chunks_d));
    for (out, ((a, b), (c, d))) in chunks.iter_mut().zip(inputs) {
        after_chunk();
        let mut totals = *a;
        for at in 0..CHUNK {
            totals[at] = combine(combine(a[at], b[at]), combine(c[at], d[at]));
        }
        *out = totals;
    }
    for (at, slot) in (chunks.len() * CHUNK..).zip(rest) {
        *slot = combine(combine(a[at], b[at]), combine(c[at], d[at]));
    }
}

impl<T: Copy> Terms<'_, T> {
    /// The folds of `N` frames from `first` on.
    #[inline(always)]
    pub fn fold<const N: usize>(&self, first: usize, combine: impl Fn(T, T) -> T) -> [T; N] {
        let mut totals = *chunk_at::<T, N>(self.slices[0], first);
        for slice in &self.slices[1..self.count] {
            let entries = chunk_at::<T, N>(slice, first);
            for at in 0..N {
                totals[at] = combine(totals[at], entries[at]);
            }
        }
        totals
    }

    /// The folds of all frames.
    #[inline(always)]
    pub fn fold_all(&self, combine: impl Fn(T, T) -> T, out: &mut [T]) {
        let (chunks, rest) = out.as_chunks_mut::<CHUNK>();
        for (chunk, out) in chunks.iter_mut().enumerate() {
            *out = self.fold(chunk * CHUNK, &combine);
        }
        for (frame, slot) in (chunks.len() * CHUNK..).zip(rest) {
            [*slot] = self.fold(frame, &combine);
        }
    }
}

#[inline(always)]
pub fn chunk_at<T, const N: usize>(values: &[T], first: usize) -> &[T; N] {
    values[first..first + N].try_into().expect("the slice has N values")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_matches_a_plain_loop() {
        let values = Vec::from_iter((0..400_u64).map(|at| at.wrapping_mul(0x9e37_79b9) % 1000));
        let mut tables = Tables::default();
        for width in 1..=MAX_WIDTH {
            let sums = Vec::from_iter(values.windows(width).map(|it| it.iter().sum::<u64>()));
            let mut chunks = 0;
            let terms = tables.terms(&values, width, u64::wrapping_add, || chunks += 1);
            assert_eq!(terms.fold::<CHUNK>(7, u64::wrapping_add), sums[7..][..CHUNK]);
            assert_eq!(chunks == 0, table_count(width) == 0);
            let mut all = vec![0; sums.len()];
            terms.fold_all(u64::wrapping_add, &mut all);
            assert_eq!(all, sums);
            for (frame, &sum) in sums.iter().enumerate() {
                assert_eq!(terms.fold(frame, u64::wrapping_add), [sum], "width {width}");
            }
        }
    }
}
