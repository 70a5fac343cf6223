//! The frames of consecutive rows, in the cheapest form that describes them.

use std::ops::Range;

use crate::runtime::buffers::look_up;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

const ROWS_LISTED_AT_ONCE: usize = 128;

/// One frame bound (start or end) for each row of a run.
#[derive(Clone, Copy, Debug)]
pub enum Edge<'a> {
    /// The same position for all rows.
    Fixed(usize),
    /// This position for the first row, advancing by one per row.
    Moving(usize),
    /// An explicit position for each row.
    Listed(&'a [u32]),
}

/// The half-open frames of at least one row. No frame ends before it starts.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub len: usize,
    pub start: Edge<'a>,
    pub end: Edge<'a>,
}

/// A slice indexed by absolute position: `entries[0]` belongs to position `base`.
pub struct OffsetSlice<'a, T> {
    entries: &'a [T],
    base: usize,
}

impl<'a, T> OffsetSlice<'a, T> {
    #[inline(always)]
    pub fn new(entries: &'a [T], base: usize) -> Self {
        Self { entries, base }
    }

    #[inline(always)]
    fn at(&self, position: u32) -> &T {
        &self.entries[position as usize - self.base]
    }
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

    /// How many of the first `len` rows have this edge at or before `limit`, if it never moves
    /// back.
    #[inline]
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
            Self::Listed(positions) => count_up_to(&positions[..len], limit),
        }
    }

    #[inline]
    fn slice(self, rows: Range<usize>) -> Self {
        match self {
            Self::Fixed(_) => self,
            Self::Moving(first) => Self::Moving(first + rows.start),
            Self::Listed(positions) => Self::Listed(&positions[rows]),
        }
    }

    /// The minimum and maximum of `self.at(row) - row` over the first `len` rows.
    #[inline(always)]
    fn distances(self, len: usize) -> (i64, i64) {
        match self {
            Self::Fixed(position) => (position as i64 + 1 - len as i64, position as i64),
            Self::Moving(first) => (first as i64, first as i64),
            Self::Listed(positions) => {
                let each = positions.iter().enumerate().map(|(row, &at)| at as i32 - row as i32);
                let least = each.clone().fold(i32::MAX, i32::min);
                (least.into(), each.fold(i32::MIN, i32::max).into())
            }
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

    /// The bounds of `len` rows as an index vector. Uses `scratch` unless they are listed already.
    pub fn listed(self, len: usize, scratch: &'a mut Vec<u32>) -> &'a [u32] {
        if let Self::Listed(positions) = self {
            return positions;
        }
        let positions = scratch_slice(scratch, len, 0);
        vectorized!({
            self.list(positions);
            positions
        })
    }

    /// Gathers each row's entry from `table`, whose first entry belongs to position `base`.
    #[inline(never)]
    pub fn look_up<T: Clone>(self, table: &[T], base: usize, out: &mut [T]) {
        vectorized!(only_if size_of::<T>() <= 32 => match self {
            Self::Fixed(position) => out.fill(table[position - base].clone()),
            Self::Moving(first) => out.clone_from_slice(&table[first - base..][..out.len()]),
            Self::Listed(positions) => {
                out.iter_mut()
                    .zip(look_up(table, base, positions))
                    .for_each(|(slot, entry)| *slot = entry.clone());
            }
        })
    }
}

impl<'a> Run<'a> {
    pub fn listed(starts: &'a [u32], ends: &'a [u32]) -> Self {
        Self { len: starts.len(), start: Edge::Listed(starts), end: Edge::Listed(ends) }
    }

    #[inline]
    pub fn slice(self, rows: Range<usize>) -> Self {
        Self { len: rows.len(), start: self.start.slice(rows.clone()), end: self.end.slice(rows) }
    }

    /// The rows that its frames cover, if no edge moves back.
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.start.at(0)..self.end.at(self.len - 1)
    }

    #[inline(always)]
    pub fn width(self, row: usize) -> usize {
        self.end.at(row) - self.start.at(row)
    }

    /// The later frames, of which there may be none.
    #[inline(never)]
    pub fn without_first(self, count: usize) -> Self {
        self.slice(count..self.len)
    }

    pub fn widest(self) -> usize {
        vectorized!(match (self.start, self.end) {
            (Edge::Listed(starts), Edge::Listed(ends)) => {
                starts.iter().zip(ends).fold(0, |most, (start, end)| most.max(end - start)) as usize
            }
            (Edge::Listed(_), Edge::Moving(first)) => {
                (first as i64 - self.start.distances(self.len).0) as usize
            }
            _ => (0..self.len).fold(0, |most, row| most.max(self.width(row))),
        })
    }

    /// The offsets that frames cover, relative to the first frame's start plus their own index:
    /// frame `i` lies within `start.at(0) + i + reach`.
    pub fn reach(self) -> Range<i64> {
        let first = self.start.at(0) as i64;
        vectorized!(
            self.start.distances(self.len).0 - first..self.end.distances(self.len).1 - first
        )
    }

    /// Whether each frame starts where the one before it ends.
    pub fn lies_end_to_end(self) -> bool {
        matches!((self.start, self.end), (Edge::Listed(starts), Edge::Listed(ends))
            if starts[1..] == ends[..self.len - 1])
    }

    /// As [`Self::join`], but with one loop for all kinds of edges. That is for an operation so long
    /// that listing the edges costs nothing beside it.
    #[inline(always)]
    pub fn join_listed<T, R>(
        self,
        at_start: OffsetSlice<T>,
        at_end: OffsetSlice<T>,
        out: &mut [R],
        join: impl Fn(&T, &T) -> R,
    ) {
        let mut edges = [[0; ROWS_LISTED_AT_ONCE]; 2];
        let mut first = 0;
        while first < self.len {
            let count = self.list_from(first, &mut edges);
            let [starts, ends] = &edges;
            for row in 0..count.min(ROWS_LISTED_AT_ONCE) {
                out[first + row] = join(at_start.at(starts[row]), at_end.at(ends[row]));
            }
            first += count;
        }
    }

    /// Lists the edges of as many rows from `first` on as there is room for, and gives their number.
    #[inline(never)]
    fn list_from(self, first: usize, edges: &mut [[u32; ROWS_LISTED_AT_ONCE]; 2]) -> usize {
        let part = self.slice(first..self.len.min(first + ROWS_LISTED_AT_ONCE));
        part.start.list(&mut edges[0][..part.len]);
        part.end.list(&mut edges[1][..part.len]);
        part.len
    }

    /// For each frame, combines the entry of `at_start` at its start with that of `at_end` at its
    /// end.
    #[inline(always)]
    pub fn join<T, R>(
        self,
        at_start: OffsetSlice<T>,
        at_end: OffsetSlice<T>,
        out: &mut [R],
        join: impl Fn(&T, &T) -> R,
    ) {
        debug_assert_eq!(out.len(), self.len);
        let OffsetSlice { entries: at_start, base: start_base } = at_start;
        let OffsetSlice { entries: at_end, base: end_base } = at_end;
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

#[inline(never)]
fn count_up_to(rising: &[u32], limit: usize) -> usize {
    rising.partition_point(|&at| at as usize <= limit)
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

#[cfg(test)]
pub mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// The starts and ends of frames that move forward, by steps and widths of many sizes.
    pub fn forward_frames(rng: &mut StdRng, max_rows: usize) -> (Vec<u32>, Vec<u32>) {
        let widest = [1, 4, 20, 150][rng.random_range(0..4)];
        let longest_step = rng.random_range(1..4);
        let mut start = rng.random_range(0..9);
        let mut end = start;
        let frame = |_| {
            start += rng.random_range(0..=longest_step);
            end = end.max(start + rng.random_range(0..=widest));
            (start, end)
        };
        (0..max_rows).map(frame).unzip()
    }

    /// The run with each kind of edge that its frames can be turned into.
    pub fn with_each_edge<'a>(starts: &'a [u32], ends: &'a [u32]) -> Vec<Run<'a>> {
        let len = starts.len();
        let first = starts[0] as usize;
        let past_starts = Edge::Listed(starts).distances(len).1 as usize;
        let width = ends[0] as usize - first;
        let edges = [
            (Edge::Listed(starts), Edge::Listed(ends)),
            (Edge::Listed(starts), Edge::Moving(past_starts + width)),
            (Edge::Moving(first), Edge::Moving(first + width)),
            (Edge::Fixed(first), Edge::Moving(first + width)),
            (Edge::Fixed(first), Edge::Listed(ends)),
            (Edge::Moving(first), Edge::Fixed(first + len + width)),
        ];
        edges.into_iter().map(|(start, end)| Run { len, start, end }).collect()
    }

    #[test]
    fn measures_of_a_run_match_a_look_at_each_frame() {
        let mut rng = StdRng::seed_from_u64(1);
        for len in [1, 2, 7, 64, 300] {
            let (starts, ends) = forward_frames(&mut rng, len);
            for run in with_each_edge(&starts, &ends) {
                let past_own =
                    |edge: Edge, row| (edge.at(row) as i64) - (run.start.at(0) + row) as i64;
                let least = (0..len).map(|row| past_own(run.start, row)).min().unwrap();
                let most = (0..len).map(|row| past_own(run.end, row)).max().unwrap();
                assert_eq!(run.reach(), least..most);
                assert_eq!(Some(run.widest()), (0..len).map(|row| run.width(row)).max());
                for limit in 0..run.span().end + 2 {
                    let rows = (0..len).filter(|&row| run.end.at(row) <= limit).count();
                    assert_eq!(run.end.rows_up_to(limit, len), rows);
                }
            }
        }
    }

    #[test]
    fn a_fall_is_found_wherever_it_is() {
        let rising = Vec::from_iter(10..310);
        assert!(counts_up(&rising));
        assert_eq!(rising_prefix(&rising), 300);
        for fall in 1..300 {
            let mut edges = rising.clone();
            edges[fall] -= 2;
            assert!(!counts_up(&edges));
            assert_eq!(forward_prefix(&rising, &edges), fall);
            assert_eq!(forward_prefix(&edges, &rising), fall);
        }
    }
}
