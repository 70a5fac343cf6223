//! How one bound of a frame follows from its row.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, Int64Array};

use super::boundaries::Boundaries;
use super::targets::{Axis, Targets};
use crate::columns::stored::Stored;
use crate::kernels::pace::Pace;
use crate::kernels::read_ahead;
use crate::kernels::run::count_up;
use crate::kernels::simd::vectorized;
use crate::spec::{CheckedBound, CheckedCall, Distance, Operand, Result, Side, Unit};

/// Farther than any partition reaches.
pub const UNBOUNDED: i64 = 1 << 41;

#[derive(Debug)]
pub enum Rule {
    /// So many rows from the current one, clipped to the partition. An end's count is one more
    /// than its offset, which makes the frame half-open.
    Rows(Count),
    /// The start of the group so many from the current one, counted and clipped likewise.
    Groups(Count),
    Range(Targets),
}

#[derive(Debug)]
pub enum Count {
    Constant(i64),
    /// `past` plus or minus each row's offset.
    Column {
        operand: Operand,
        side: Side,
        past: i64,
        offsets: Box<Stored>,
        /// No offset so far is above this.
        largest: i64,
    },
}

#[derive(Default)]
pub struct Scratch {
    pub partition_starts: Vec<u32>,
    pub partition_ends: Vec<u32>,
    pub positions: Vec<u32>,
    pub targets: (Vec<i64>, Vec<i32>),
}

impl Rule {
    pub fn new(
        bound: &CheckedBound,
        unit: Unit,
        axis: Option<&Axis>,
        is_end: bool,
    ) -> Result<Self> {
        let past = i64::from(is_end);
        let count = match (bound, axis) {
            (CheckedBound::Unbounded, _) => {
                return Ok(Self::Rows(Count::Constant(if is_end {
                    UNBOUNDED
                } else {
                    -UNBOUNDED
                })));
            }
            (CheckedBound::Current, Some(axis)) => {
                return axis.targets(None, Side::Following, is_end).map(Self::Range);
            }
            (CheckedBound::Offset(side, offset), Some(axis)) => {
                return axis.targets(Some(offset), *side, is_end).map(Self::Range);
            }
            (CheckedBound::Current, None) => Count::Constant(past),
            (CheckedBound::Offset(side, operand), None) => match operand.literal() {
                Some(literal) => {
                    Count::Constant(past + sign(*side) * Distance::read(literal, 0)?.count()?)
                }
                None => Count::Column {
                    operand: operand.clone(),
                    side: *side,
                    past,
                    offsets: Box::default(),
                    largest: 0,
                },
            },
        };
        Ok(if unit == Unit::Rows { Self::Rows(count) } else { Self::Groups(count) })
    }

    /// The column that it keeps for each row, if any.
    pub fn stored(&mut self) -> Option<&mut Stored> {
        match self {
            Self::Rows(Count::Column { offsets, .. })
            | Self::Groups(Count::Column { offsets, .. }) => Some(offsets),
            Self::Range(Targets::Stored { targets, .. }) => Some(targets),
            _ => None,
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Rows(Count::Column { offsets, .. })
            | Self::Groups(Count::Column { offsets, .. }) => offsets.bytes(),
            Self::Range(Targets::Stored { targets, .. }) => targets.bytes(),
            _ => 0,
        }
    }
}

fn sign(side: Side) -> i64 {
    if side == Side::Preceding { -1 } else { 1 }
}

/// A column of ROWS or GROUPS offsets as Int64, if all are whole and none is null or negative, and
/// a number that none is above.
pub fn checked_counts(array: &ArrayRef, pace: Pace) -> Result<(Int64Array, i64)> {
    let with_bound = |counts: Int64Array| {
        let parts = pace.map(counts.values().chunks(pace.task_rows()).collect(), |values| {
            vectorized!(values.iter().fold(0, |all, count| all | count))
        });
        (counts, parts.into_iter().fold(0, |all, bits| all | bits))
    };
    if array.data_type().is_integer()
        && array.null_count() == 0
        && let checked @ (_, 0..) = with_bound(CheckedCall::counts(array)?)
    {
        return Ok(checked);
    }
    let counts = (0..array.len()).map(|row| Distance::read(array, row)?.count());
    Ok(with_bound(counts.collect::<Result<Vec<_>>>()?.into()))
}

impl Count {
    #[inline(always)]
    pub fn at(&self, row: usize) -> i64 {
        match self {
            Self::Constant(count) => *count,
            Self::Column { side, past, offsets, .. } => {
                past + sign(*side) * offsets.typed::<i64>()[row].min(UNBOUNDED)
            }
        }
    }

    pub fn is_current(&self, is_end: bool) -> bool {
        matches!(*self, Self::Constant(count) if count == i64::from(is_end))
    }

    /// The side on which it can pass its partition's edge.
    pub fn heading(&self) -> Option<Side> {
        match *self {
            Self::Constant(..0) => Some(Side::Preceding),
            Self::Constant(0 | 1) => None,
            Self::Constant(2..) => Some(Side::Following),
            Self::Column { side, .. } => Some(side),
        }
    }

    /// No row's count is outside these two.
    pub fn extremes(&self) -> (i64, i64) {
        match *self {
            Self::Constant(count) => (count, count),
            Self::Column { side, past, largest, .. } => {
                let farthest = past + sign(side) * largest.min(UNBOUNDED);
                (farthest.min(past), farthest.max(past))
            }
        }
    }

    /// Moves each position by its row's count, but no further than its limit on that side.
    #[inline(always)]
    fn advance(
        &self,
        rows: Range<usize>,
        positions: &mut [u32],
        limits: impl Iterator<Item = u32>,
    ) {
        let size = |count: i64| count.min(i64::from(u32::MAX - 1)) as u32;
        let pairs = positions.iter_mut().zip(limits);
        match *self {
            Self::Constant(count @ ..0) => {
                pairs.for_each(|(at, least)| *at -= size(-count).min(*at - least))
            }
            Self::Constant(count) => {
                pairs.for_each(|(at, most)| *at += size(count).min(most - *at))
            }
            Self::Column { side, past, ref offsets, .. } => {
                let (past, offsets) = (past as u32, &offsets.typed::<i64>()[rows]);
                read_ahead::expect_after(offsets);
                let triples = pairs.zip(offsets.iter().map(|it| size(*it)));
                match side {
                    Side::Preceding => triples.for_each(|((at, least), offset)| {
                        *at = *at + past - offset.min(*at + past - least)
                    }),
                    Side::Following => triples
                        .for_each(|((at, most), offset)| *at += (offset + past).min(most - *at)),
                }
            }
        }
    }

    /// Writes ROWS bounds. `scratch` holds the partition edges on the side of its heading.
    pub fn fill_rows(&self, rows: Range<usize>, scratch: &Scratch, out: &mut Vec<u32>) {
        let Some(side) = self.heading() else {
            let past = usize::from(self.is_current(true));
            return count_up(rows.start + past..rows.end + past, out);
        };
        let limits = scratch.partition_edges(side);
        if matches!(self, Self::Constant(count) if count.abs() == UNBOUNDED) {
            return limits.clone_into(out);
        }
        count_up(rows.clone(), out);
        vectorized!(self.advance(rows, out, limits.iter().copied()));
    }

    /// Writes GROUPS bounds, and RANGE's CURRENT ROW. `scratch` is as for ROWS.
    pub fn fill_groups(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        scratch: &mut Scratch,
        out: &mut Vec<u32>,
    ) {
        let peers = &boundaries.peers;
        let side = match self.heading() {
            None if self.is_current(true) => return peers.segment_ends(rows, out),
            None => return peers.segment_starts(rows, out),
            Some(side) => side,
        };
        // One more than each row's group number, then the number of the group that it reaches.
        peers.ranks(rows.start + 1..rows.end + 1, out);
        let limit = if side == Side::Preceding { 0 } else { peers.ones() as u32 };
        let numbers = &mut out[..];
        vectorized!({
            numbers.iter_mut().for_each(|number| *number -= 1);
            let limits = (0..numbers.len()).map(|_| limit);
            self.advance(rows, numbers, limits);
        });
        peers.select_each(out, &mut scratch.positions);
        let pairs = out.iter_mut().zip(scratch.partition_edges(side));
        vectorized!(match side {
            Side::Preceding => pairs.for_each(|(bound, start)| *bound = (*bound).max(*start)),
            Side::Following => pairs.for_each(|(bound, end)| *bound = (*bound).min(*end)),
        });
    }
}

impl Scratch {
    fn partition_edges(&self, side: Side) -> &[u32] {
        if side == Side::Preceding { &self.partition_starts } else { &self.partition_ends }
    }
}
