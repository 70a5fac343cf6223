//! Frames with EXCLUDE, as the ranges of items before and after the excluded rows.

use std::ops::Range;

use super::slide::Piece;

/// The start and end of three ranges of items, in order: those before the excluded ones, the
/// current row if EXCLUDE TIES keeps it, and those after the excluded ones.
pub type Sides = [[u32; 2]; 3];

#[inline(always)]
pub fn sides_of(pieces: &[Piece], row: usize) -> Sides {
    let piece = |index: usize| [pieces[index].0[row], pieces[index].1[row]];
    let before = piece(0);
    let nothing = [before[1]; 2];
    match pieces.len() {
        1 => [before, nothing, nothing],
        2 => [before, nothing, piece(1)],
        _ => [before, piece(1), piece(2)],
    }
}

pub fn all_sides(pieces: &[Piece]) -> Vec<Sides> {
    (0..pieces[0].0.len()).map(|row| sides_of(pieces, row)).collect()
}

#[inline(always)]
pub fn ranges(sides: &Sides) -> [Range<usize>; 3] {
    sides.map(|[start, end]| start as usize..end as usize)
}

/// A frame without its current row: the items from `start` to `end`, but for those in the gap.
///
/// A gap that isn't empty has items on both sides, so the frame's bounds haven't clipped it. It is
/// then a whole peer group, or one row, and the gaps of any two frames are equal or disjoint.
#[derive(Clone, Copy)]
pub struct Outline {
    pub start: u32,
    pub gap_start: u32,
    pub gap_end: u32,
    pub end: u32,
}

impl Outline {
    pub fn of(sides: &Sides) -> Self {
        let [[start, gap_start], _, [gap_end, end]] = *sides;
        let whole = |start, end| Self { start, gap_start: end, gap_end: end, end };
        match (start < gap_start, gap_end < end) {
            (true, true) => Self { start, gap_start, gap_end, end },
            (true, false) => whole(start, gap_start),
            (false, true) => whole(gap_end, end),
            (false, false) => whole(0, 0),
        }
    }

    pub fn gap(self) -> Range<usize> {
        self.gap_start as usize..self.gap_end as usize
    }

    pub fn before_gap(self) -> Range<usize> {
        self.start as usize..self.gap_start as usize
    }

    pub fn after_gap(self) -> Range<usize> {
        self.gap_end as usize..self.end as usize
    }
}

/// For each non-empty gap, calls `visit` with the indices of the frames that share it.
pub fn for_each_gap(frames: &[Sides], visit: impl FnMut(&mut [u32])) {
    let gap = |frame: &u32| Outline::of(&frames[*frame as usize]).gap();
    let mut split = Vec::from_iter((0..frames.len() as u32).filter(|it| !gap(it).is_empty()));
    split.chunk_by_mut(|a, b| gap(a) == gap(b)).for_each(visit);
}

#[cfg(test)]
pub mod samples {
    use rand::prelude::*;

    use super::*;

    /// A frame for each of `rows`, with random offsets of up to `reach` rows back and forth. It
    /// leaves out its row's group of `peers`, but for the row itself if it `keeps_own`.
    pub fn scattered(rows: u32, reach: [u32; 2], peers: u32, keeps_own: bool) -> Vec<Sides> {
        let mut rng = StdRng::seed_from_u64(24);
        let frame = |row: u32| {
            let start = row.saturating_sub(rng.random_range(0..=reach[0]));
            let end = rows.min(row + 1 + rng.random_range(0..=reach[1]));
            let group = row.checked_rem(peers).map_or(row, |place| row - place);
            let own = [row, row + u32::from(keeps_own)];
            [[start, group.max(start)], own, [end.min(group + peers), end]]
        };
        (0..rows).map(frame).collect()
    }
}
