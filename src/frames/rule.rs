//! The rule that computes one frame bound from the current row.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, Int64Array};

use super::bound_kind::BoundKind;
use super::boundaries::Boundaries;
use super::range::SearchScratch;
use super::targets::{Axis, Targets};
use crate::columns::buffer::ColumnBuffer;
use crate::kernels::run::count_up;
use crate::runtime::read_ahead;
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;
use crate::spec::{CheckedBound, Distance, FrameUnit, Operand, Result, Side, counts};

/// The offset that represents UNBOUNDED. It exceeds any partition's size and any literal offset.
pub const UNBOUNDED: i64 = 1 << 41;

#[derive(Debug)]
pub enum Rule {
    /// The current row plus an offset, clipped to the partition.
    Rows(RowOffset),
    /// The start of the peer group at an offset from the current one, clipped to the partition.
    Groups(RowOffset),
    /// The first row whose key isn't below a target.
    Range(Targets),
}

/// A signed number of rows or groups from the current one to a bound. Frames are half-open, so an
/// end's is one more than SQL's: `BETWEEN 2 PRECEDING AND CURRENT ROW` has the offsets -2 and 1.
#[derive(Debug)]
pub enum RowOffset {
    Constant(i64),
    /// `past` plus or minus each row's value in `offsets`. See [`BoundKind::past`].
    Column {
        operand: Operand,
        side: Side,
        past: i64,
        offsets: Box<ColumnBuffer>,
        /// An upper bound on the offsets seen so far.
        largest: i64,
    },
}

/// Buffers that are reused from block to block.
#[derive(Default)]
pub struct FrameScratch {
    pub partition_starts: Vec<u32>,
    pub partition_ends: Vec<u32>,
    pub positions: Vec<u32>,
    pub search: SearchScratch,
}

impl Rule {
    pub fn new(
        bound: &CheckedBound,
        unit: FrameUnit,
        axis: Option<&Axis>,
        kind: BoundKind,
    ) -> Result<Self> {
        let past = kind.past();
        let count = match (bound, axis) {
            (CheckedBound::Unbounded, _) => {
                let count = match kind {
                    BoundKind::Start => -UNBOUNDED,
                    BoundKind::End => UNBOUNDED,
                };
                return Ok(Self::Rows(RowOffset::Constant(count)));
            }
            (CheckedBound::Current, Some(axis)) => {
                return axis.targets(None, Side::Following, kind).map(Self::Range);
            }
            (CheckedBound::Offset(side, offset), Some(axis)) => {
                return axis.targets(Some(offset), *side, kind).map(Self::Range);
            }
            (CheckedBound::Current, None) => RowOffset::Constant(past),
            (CheckedBound::Offset(side, operand), None) => match operand.literal() {
                Some(literal) => {
                    RowOffset::Constant(past + sign(*side) * Distance::read(literal, 0)?.count()?)
                }
                None => RowOffset::Column {
                    operand: operand.clone(),
                    side: *side,
                    past,
                    offsets: Box::default(),
                    largest: 0,
                },
            },
        };
        Ok(match unit {
            FrameUnit::Rows => Self::Rows(count),
            // Without an axis, a RANGE bound is CURRENT ROW, which is the edge of the row's peer
            // group.
            FrameUnit::Groups | FrameUnit::Range => Self::Groups(count),
        })
    }

    /// The offsets or targets that the rule stores for each row, if any.
    pub fn stored(&mut self) -> Option<&mut ColumnBuffer> {
        match self {
            Self::Rows(RowOffset::Column { offsets, .. })
            | Self::Groups(RowOffset::Column { offsets, .. }) => Some(offsets),
            Self::Range(Targets::Stored { targets, .. }) => Some(targets),
            Self::Rows(RowOffset::Constant(_))
            | Self::Groups(RowOffset::Constant(_))
            | Self::Range(Targets::Shifted(_) | Targets::FloatShifted(_) | Targets::Calendar(_)) => {
                None
            }
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Rows(RowOffset::Column { offsets, .. })
            | Self::Groups(RowOffset::Column { offsets, .. }) => offsets.bytes(),
            Self::Range(Targets::Stored { targets, .. }) => targets.bytes(),
            Self::Rows(RowOffset::Constant(_))
            | Self::Groups(RowOffset::Constant(_))
            | Self::Range(Targets::Shifted(_) | Targets::FloatShifted(_) | Targets::Calendar(_)) => {
                0
            }
        }
    }
}

fn sign(side: Side) -> i64 {
    match side {
        Side::Preceding => -1,
        Side::Following => 1,
    }
}

/// Converts a column of ROWS or GROUPS offsets to Int64, and gives an upper bound on them. Fails if
/// any is null, negative or not a whole number.
pub fn checked_counts(array: &ArrayRef, schedule: Schedule) -> Result<(Int64Array, i64)> {
    // The OR of all offsets is at least their maximum, and is negative if any of them is.
    let with_bound = |counts: Int64Array| {
        let parts = schedule
            .map(counts.values().chunks(schedule.task_rows()).collect(), |values| {
                vectorized!(values.iter().fold(0, |all, count| all | count))
            });
        (counts, parts.into_iter().fold(0, |all, bits| all | bits))
    };
    if array.data_type().is_integer()
        && array.null_count() == 0
        && let (counts, bound) = with_bound(counts(array)?)
        && bound >= 0
    {
        return Ok((counts, bound));
    }
    let counts = (0..array.len()).map(|row| Distance::read(array, row)?.count());
    Ok(with_bound(counts.collect::<Result<Vec<_>>>()?.into()))
}

impl RowOffset {
    /// The offset of `row`.
    #[inline(always)]
    pub fn at(&self, row: usize) -> i64 {
        match self {
            Self::Constant(count) => *count,
            Self::Column { side, past, offsets, .. } => {
                past + sign(*side) * offsets.typed::<i64>()[row].min(UNBOUNDED)
            }
        }
    }

    /// Whether it is CURRENT ROW, as a bound of this kind.
    pub fn is_current(&self, kind: BoundKind) -> bool {
        matches!(*self, Self::Constant(count) if count == kind.past())
    }

    /// The side on which the bound may need clipping to its partition. Offsets of 0 and 1 never do.
    pub fn heading(&self) -> Option<Side> {
        match *self {
            Self::Constant(..0) => Some(Side::Preceding),
            Self::Constant(0 | 1) => None,
            Self::Constant(2..) => Some(Side::Following),
            Self::Column { side, .. } => Some(side),
        }
    }

    /// A lower and an upper bound on the offsets of all rows.
    pub fn extremes(&self) -> (i64, i64) {
        match *self {
            Self::Constant(count) => (count, count),
            Self::Column { side, past, largest, .. } => {
                let farthest = past + sign(side) * largest.min(UNBOUNDED);
                (farthest.min(past), farthest.max(past))
            }
        }
    }

    /// Adds each row's offset to its position, clipped to its limit on the side that `heading`
    /// gives.
    ///
    /// It clamps the offset rather than the sum, so that nothing overflows a 32-bit lane.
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
                let past = past as u32;
                let offsets = &offsets.typed::<i64>()[rows];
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

    /// Writes ROWS bounds. `scratch` must hold the rows' partition starts if `heading` is
    /// PRECEDING, and their partition ends if it is FOLLOWING.
    pub fn fill_rows(&self, rows: Range<usize>, scratch: &FrameScratch, out: &mut Vec<u32>) {
        let Some(side) = self.heading() else {
            let past = usize::from(self.is_current(BoundKind::End));
            return count_up(rows.start + past..rows.end + past, out);
        };
        let limits = scratch.partition_edges(side);
        debug_assert_eq!(limits.len(), rows.len());
        if matches!(self, Self::Constant(count) if count.abs() == UNBOUNDED) {
            return limits.clone_into(out);
        }
        count_up(rows.clone(), out);
        vectorized!(self.advance(rows, out, limits.iter().copied()));
    }

    /// Writes GROUPS bounds, and RANGE's CURRENT ROW. `scratch` is as for [`Self::fill_rows`].
    pub fn fill_groups(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        scratch: &mut FrameScratch,
        out: &mut Vec<u32>,
    ) {
        let peers = &boundaries.peers;
        let side = match self.heading() {
            None if self.is_current(BoundKind::End) => return peers.segment_ends(rows, out),
            None => return peers.segment_starts(rows, out),
            Some(side) => side,
        };
        debug_assert_eq!(scratch.partition_edges(side).len(), rows.len());
        // A row's group number is `rank(row + 1) - 1`. Add the offset to that, select the start of
        // the group with the new number, and clip it to the row's partition.
        peers.ranks(rows.start + 1..rows.end + 1, out);
        let limit = match side {
            Side::Preceding => 0,
            Side::Following => peers.ones() as u32,
        };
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

impl FrameScratch {
    fn partition_edges(&self, side: Side) -> &[u32] {
        match side {
            Side::Preceding => &self.partition_starts,
            Side::Following => &self.partition_ends,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_schema::DataType;
    use rand::prelude::*;

    use super::*;
    use crate::kernels::bitmap::bits::samples::{self, to_bits};
    use crate::keys::starts::Starts;
    use crate::spec::Source;

    const ROWS: usize = 300;

    /// Constant offsets, and columns for both sides and bounds, each with every row's offset.
    fn offsets(rng: &mut StdRng) -> Vec<(RowOffset, Vec<i64>)> {
        let constants = [-UNBOUNDED, -1 << 33, -70, -1, 0, 1, 2, 70, 1 << 33, UNBOUNDED];
        let mut all = Vec::from(constants.map(|it| (RowOffset::Constant(it), vec![it; ROWS])));
        for (side, sign) in [(Side::Preceding, -1), (Side::Following, 1)] {
            for past in [0, 1] {
                let draw = |_| *[0, 1, 2, 9, 1 << 32].choose(rng).unwrap();
                let values: Vec<i64> = (0..ROWS).map(draw).collect();
                let signed = values.iter().map(|value| past + sign * value).collect();
                let array: ArrayRef = Arc::new(Int64Array::from(values));
                let schedule = Schedule::with_block(8);
                let largest = checked_counts(&array, schedule).unwrap().1;
                let mut offsets = Box::<ColumnBuffer>::default();
                offsets.append(&array);
                let source = Source::Column { index: 0, name: "n".into() };
                let operand = Operand { source, data_type: DataType::Int64 };
                all.push((RowOffset::Column { operand, side, past, offsets, largest }, signed));
            }
        }
        all
    }

    #[test]
    fn rows_and_groups_match_stepping_through_a_list_of_starts() {
        let mut rng = StdRng::seed_from_u64(12);
        for density in [0.0, 0.02, 0.4] {
            let partitions: Vec<_> =
                (0..ROWS).map(|row| row == 0 || rng.random_bool(density)).collect();
            let peers: Vec<_> =
                partitions.iter().map(|&start| start || rng.random_bool(0.3)).collect();
            let starts = Starts { partitions: to_bits(&partitions), peers: Some(to_bits(&peers)) };
            let boundaries = Boundaries::from(starts);
            let every_row: Vec<_> = (0..=ROWS).collect();
            let groups: Vec<_> = (0..=ROWS).filter(|&row| row == ROWS || peers[row]).collect();
            for (offset, signed) in offsets(&mut rng) {
                let (least, most) = offset.extremes();
                assert!((0..ROWS).all(|row| offset.at(row) == signed[row]));
                assert!(signed.iter().all(|count| (least..=most).contains(count)));
                let naive = |starts: &[usize], row: usize| {
                    let own = starts.partition_point(|&start| start <= row) as i64 - 1;
                    let reached = (own + signed[row]).clamp(0, starts.len() as i64 - 1);
                    let partition = boundaries.partitions.segment(row);
                    starts[reached as usize].clamp(partition.start, partition.end) as u32
                };
                for rows in samples::ranges(ROWS) {
                    let mut scratch = FrameScratch::default();
                    boundaries
                        .partitions
                        .segment_starts(rows.clone(), &mut scratch.partition_starts);
                    boundaries.partitions.segment_ends(rows.clone(), &mut scratch.partition_ends);
                    let mut out = Vec::new();
                    offset.fill_rows(rows.clone(), &scratch, &mut out);
                    assert_eq!(out, Vec::from_iter(rows.clone().map(|row| naive(&every_row, row))));
                    if !rows.is_empty() {
                        offset.fill_groups(&boundaries, rows.clone(), &mut scratch, &mut out);
                        assert_eq!(out, Vec::from_iter(rows.map(|row| naive(&groups, row))));
                    }
                }
            }
        }
    }
}
