//! How one bound of a frame follows from its row.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, Int64Array};

use super::boundaries::Boundaries;
use super::targets::{Axis, Targets};
use crate::columns::stored::Stored;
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
        offsets: Stored,
    },
}

#[derive(Default)]
pub struct Scratch {
    pub partition_starts: Vec<u32>,
    pub partition_ends: Vec<u32>,
    pub positions: Vec<u32>,
    pub targets: Vec<i64>,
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
                    offsets: Stored::default(),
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

/// A column of ROWS or GROUPS offsets as Int64, if all are whole and none is null or negative.
pub fn checked_counts(array: &ArrayRef) -> Result<Int64Array> {
    if array.data_type().is_integer() && array.null_count() == 0 {
        let counts = CheckedCall::counts(array)?;
        let values = &counts.values()[..];
        if vectorized!(values.iter().fold(0, |all, count| all | count)) >= 0 {
            return Ok(counts);
        }
    }
    (0..array.len())
        .map(|row| Distance::read(array, row)?.count())
        .collect::<Result<Vec<_>>>()
        .map(Into::into)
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

    /// Moves each position by its row's count, but no further than its two limits.
    #[inline(always)]
    fn advance(
        &self,
        rows: Range<usize>,
        positions: &mut [u32],
        limits: impl Iterator<Item = (u32, u32)>,
    ) {
        let size = |count: i64| count.unsigned_abs().min(u32::MAX.into()) as u32;
        let step = |position: &mut u32, (least, most): (u32, u32), back: u32, forth: u32| {
            *position = *position - back.min(*position - least) + forth.min(most - *position);
        };
        match self {
            Self::Constant(count) => {
                let (back, forth) = (size((*count).min(0)), size((*count).max(0)));
                positions
                    .iter_mut()
                    .zip(limits)
                    .for_each(|(position, limits)| step(position, limits, back, forth));
            }
            Self::Column { side, past, offsets, .. } => {
                let (is_back, past) = (*side == Side::Preceding, *past as u32);
                for ((position, limits), offset) in
                    positions.iter_mut().zip(limits).zip(&offsets.typed::<i64>()[rows])
                {
                    let offset = (*offset).min(i64::from(u32::MAX - 1)) as u32;
                    let (back, forth) = if is_back {
                        (offset.saturating_sub(past), past.saturating_sub(offset))
                    } else {
                        (0, offset + past)
                    };
                    step(position, limits, back, forth);
                }
            }
        }
    }

    /// Writes ROWS bounds. `scratch` holds the rows' partition edges.
    pub fn fill_rows(&self, rows: Range<usize>, scratch: &Scratch, out: &mut Vec<u32>) {
        match self {
            Self::Constant(count) if *count == -UNBOUNDED => {
                return out.clone_from(&scratch.partition_starts);
            }
            Self::Constant(UNBOUNDED) => return out.clone_from(&scratch.partition_ends),
            _ => {}
        }
        count_up(rows.clone(), out);
        if !matches!(self, Self::Constant(0)) {
            vectorized!(self.advance(rows, out, scratch.partition_edges()));
        }
    }

    /// Writes GROUPS bounds, and RANGE's CURRENT ROW. `scratch` holds the rows' partition edges.
    pub fn fill_groups(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        scratch: &mut Scratch,
        out: &mut Vec<u32>,
    ) {
        let peers = &boundaries.peers;
        match self {
            Self::Constant(0) => return peers.segment_starts(rows, out),
            Self::Constant(1) => return peers.segment_ends(rows, out),
            _ => {}
        }
        // One more than each row's group number, then the number of the group that it reaches.
        peers.ranks(rows.start + 1..rows.end + 1, out);
        let (numbers, groups) = (&mut out[..], peers.ones() as u32);
        vectorized!({
            numbers.iter_mut().for_each(|number| *number -= 1);
            let limits = (0..numbers.len()).map(|_| (0, groups));
            self.advance(rows, numbers, limits);
        });
        peers.select_each(out, &mut scratch.positions);
        vectorized!({
            for (bound, (start, end)) in out.iter_mut().zip(scratch.partition_edges()) {
                *bound = (*bound).max(start).min(end);
            }
        });
    }
}

impl Scratch {
    #[inline(always)]
    fn partition_edges(&self) -> impl Iterator<Item = (u32, u32)> {
        self.partition_starts.iter().copied().zip(self.partition_ends.iter().copied())
    }
}
