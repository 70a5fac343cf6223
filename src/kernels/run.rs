//! The frames of consecutive rows, in the cheapest form that describes them.

use std::ops::Range;

use super::memory::look_up;
use super::pace::room;
use super::simd::vectorized;

/// Where one end of the frame lies for each row of a run.
#[derive(Clone, Copy, Debug)]
pub enum Edge<'a> {
    /// Here for all rows.
    Fixed(usize),
    /// Here for the first row, and one further for each next row.
    Moving(usize),
    /// Wherever the index vector says.
    Listed(&'a [u32]),
}

/// The half-open frames of at least one row. No frame ends before it starts.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub len: usize,
    pub start: Edge<'a>,
    pub end: Edge<'a>,
}

impl<'a> Edge<'a> {
    #[inline(always)]
    pub fn at(self, row: usize) -> usize {
        match self {
            Self::Fixed(position) => position,
            Self::Moving(first) => first + row,
            Self::Listed(positions) => positions[row] as usize,
        }
    }

    /// How many of the first `len` rows have this edge at or before `limit`, if it never moves back.
    #[inline(always)]
    pub fn rows_up_to(self, limit: usize, len: usize) -> usize {
        match self {
            Self::Fixed(position) => {
                if position <= limit {
                    len
                } else {
                    0
                }
            }
            Self::Moving(first) => (limit + 1).saturating_sub(first).min(len),
            Self::Listed(positions) if positions[len - 1] as usize <= limit => len,
            Self::Listed(positions) => positions[..len].partition_point(|&at| at as usize <= limit),
        }
    }

    #[inline(always)]
    fn slice(self, rows: Range<usize>) -> Self {
        match self {
            Self::Fixed(_) => self,
            Self::Moving(first) => Self::Moving(first + rows.start),
            Self::Listed(positions) => Self::Listed(&positions[rows]),
        }
    }

    /// Writes the edge out as an index vector.
    #[inline(always)]
    pub fn list(self, out: &mut [u32]) {
        match self {
            Self::Fixed(position) => out.fill(position as u32),
            Self::Moving(first) => {
                out.iter_mut().enumerate().for_each(|(row, slot)| *slot = (first + row) as u32);
            }
            Self::Listed(positions) => out.copy_from_slice(positions),
        }
    }

    /// The edge of `len` rows as an index vector, which it may be already.
    pub fn listed(self, len: usize, scratch: &'a mut Vec<u32>) -> &'a [u32] {
        if let Self::Listed(positions) = self {
            return positions;
        }
        let positions = room(scratch, len, || 0);
        vectorized!({
            self.list(positions);
            positions
        })
    }

    /// Copies each row's entry of a table that starts at position `base`.
    #[inline(always)]
    pub fn look_up<T: Clone>(self, table: &[T], base: usize, out: &mut [T]) {
        match self {
            Self::Fixed(position) => out.fill(table[position - base].clone()),
            Self::Moving(first) => out.clone_from_slice(&table[first - base..][..out.len()]),
            Self::Listed(positions) => {
                out.iter_mut()
                    .zip(look_up(table, base, positions))
                    .for_each(|(slot, entry)| *slot = entry.clone());
            }
        }
    }
}

impl<'a> Run<'a> {
    pub fn listed(starts: &'a [u32], ends: &'a [u32]) -> Self {
        Self { len: starts.len(), start: Edge::Listed(starts), end: Edge::Listed(ends) }
    }

    #[inline(always)]
    pub fn slice(self, rows: Range<usize>) -> Self {
        Self { len: rows.len(), start: self.start.slice(rows.clone()), end: self.end.slice(rows) }
    }

    /// The rows that its frames cover, if no edge moves back.
    #[inline(always)]
    pub fn span(self) -> Range<usize> {
        self.start.at(0)..self.end.at(self.len - 1)
    }

    /// Joins each row's entries of two tables: one at its start and one at its end. Each table
    /// comes with the position of its first entry.
    #[inline(always)]
    pub fn join<T, R>(
        self,
        (at_start, start_base): (&[T], usize),
        (at_end, end_base): (&[T], usize),
        out: &mut [R],
        join: impl Fn(&T, &T) -> R,
    ) {
        match (self.start, self.end) {
            (Edge::Moving(start), Edge::Moving(end)) => {
                let pairs = at_start[start - start_base..].iter().zip(&at_end[end - end_base..]);
                out.iter_mut()
                    .zip(pairs)
                    .for_each(|(slot, (left, right))| *slot = join(left, right));
            }
            (Edge::Listed(starts), Edge::Listed(ends)) => {
                let pairs =
                    look_up(at_start, start_base, starts).zip(look_up(at_end, end_base, ends));
                out.iter_mut()
                    .zip(pairs)
                    .for_each(|(slot, (left, right))| *slot = join(left, right));
            }
            (Edge::Listed(starts), Edge::Moving(end)) => {
                let pairs = look_up(at_start, start_base, starts).zip(&at_end[end - end_base..]);
                out.iter_mut()
                    .zip(pairs)
                    .for_each(|(slot, (left, right))| *slot = join(left, right));
            }
            (start, end) => {
                for (row, slot) in out.iter_mut().enumerate() {
                    *slot = join(
                        &at_start[start.at(row) - start_base],
                        &at_end[end.at(row) - end_base],
                    );
                }
            }
        }
    }
}

/// How many frames come before the first whose start or end moves back.
#[inline(always)]
pub fn forward_prefix(starts: &[u32], ends: &[u32]) -> usize {
    rising_prefix(&ends[..rising_prefix(starts)])
}

/// How many edges come before the first that moves back.
pub fn rising_prefix(edges: &[u32]) -> usize {
    vectorized!({
        let mut checked = 0;
        // Whole chunks are tested without a branch, which lets the test be vectorized.
        while let Some(chunk) = edges[checked..].first_chunk::<129>() {
            if (0..128).fold(0, |falls, at| falls | chunk[at].saturating_sub(chunk[at + 1])) != 0 {
                break;
            }
            checked += 128;
        }
        let fall = edges[checked..].windows(2).position(|pair| pair[0] > pair[1]);
        fall.map_or(edges.len(), |at| checked + at + 1)
    })
}

/// Whether each position is one more than the one before it.
#[inline(always)]
pub fn counts_up(positions: &[u32]) -> bool {
    let pairs = positions.iter().zip(positions.get(1..).unwrap_or_default());
    positions
        .last()
        .is_some_and(|last| last.wrapping_sub(positions[0]) == positions.len() as u32 - 1)
        && pairs.fold(0, |other, (a, b)| other | (b.wrapping_sub(*a) ^ 1)) == 0
}

/// Replaces the contents of `out` with these numbers.
pub fn count_up(numbers: Range<usize>, out: &mut Vec<u32>) {
    out.clear();
    vectorized!(out.extend(numbers.start as u32..numbers.end as u32));
}
