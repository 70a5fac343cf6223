//! Which right rows a join in time order must keep for the left rows that are yet to come.

use std::ops::Range;

use arrow_buffer::i256;

use super::time_check::Instant;
use crate::frames::JoinedRows;
use crate::spec::{
    CheckedBound, CheckedWindow, Distance, Exclude, FrameUnit, Options, Result, Side,
};

/// How far back one window reaches from any left row at or after some time.
pub struct Lookback {
    reach: Reach,
    /// Whether it also has the row before that.
    has_prevailing: bool,
    /// Whether it needs the current row, even if that lies outside its frames.
    reads_current_row: bool,
    /// Whether it carries the rows before its reach, which then ends before its partition does.
    starts_unbounded: bool,
}

enum Reach {
    PartitionStart,
    Rows(usize),
    Groups(usize),
    /// The first row at or after this point on the axis.
    From(i256),
    OwnTime,
    PartitionEnd,
}

impl Lookback {
    /// A frame that starts unbounded is followed by its end instead, since all rows before that can be
    /// summarized.
    pub fn new(
        window: &CheckedWindow,
        rows: &JoinedRows,
        time: Option<&Instant>,
        options: &Options,
    ) -> Result<Self> {
        let CheckedWindow { call, frame, .. } = window;
        let starts_unbounded = frame.start == CheckedBound::Unbounded;
        let bound = if starts_unbounded { &frame.end } else { &frame.start };
        let offset = bound.offset().filter(|_| bound.side() == Some(Side::Preceding));
        let distance = offset
            .map(|it| it.literal().map(|it| Distance::read(it, 0)).transpose())
            .transpose()?;
        let excludes_peers = matches!(frame.exclude, Exclude::Group | Exclude::Ties);
        let reach = match (distance, frame.unit) {
            // All of its rows are peers, so none may go into a summary.
            _ if excludes_peers && window.keys.order.is_empty() => Reach::PartitionStart,
            _ if *bound == CheckedBound::Unbounded => Reach::PartitionEnd,
            (None, FrameUnit::Range) => Reach::OwnTime,
            (None, FrameUnit::Rows) => Reach::Rows(0),
            (None, FrameUnit::Groups) => Reach::Groups(0),
            // A later row's offset may be of any size.
            (Some(None), _) => Reach::PartitionStart,
            (Some(Some(distance)), FrameUnit::Rows) => Reach::Rows(distance.count()? as usize),
            (Some(Some(distance)), FrameUnit::Groups) => Reach::Groups(distance.count()? as usize),
            (Some(Some(distance)), FrameUnit::Range) => {
                let earliest = time.map(|it| rows.earliest_within(distance, &it.array, options));
                earliest.transpose()?.flatten().map_or(Reach::PartitionStart, Reach::From)
            }
        };
        let mut offsets = [&frame.start, &frame.end].into_iter().filter_map(CheckedBound::offset);
        let counts_from_current_row = frame.unit != FrameUnit::Range && !frame.covers_partition();
        Ok(Self {
            reach,
            has_prevailing: frame.ends.include_prevailing,
            reads_current_row: counts_from_current_row
                || call.reads_current_row()
                || frame.exclude != Exclude::NoOthers
                || offsets.any(|offset| offset.index().is_some()),
            starts_unbounded,
        })
    }

    /// The first of a partition's right rows to keep. No later left row is before the row `next`.
    pub fn first_needed(&self, rows: &JoinedRows, partition: &Range<usize>, next: usize) -> usize {
        let peers = &rows.right.peers;
        let current = next.max(partition.start + 1) - 1;
        let mut first = match self.reach {
            Reach::PartitionStart => partition.start,
            Reach::Rows(count) => current.saturating_sub(count),
            Reach::Groups(count) => {
                peers.select((peers.rank(current + 1) - 1).saturating_sub(count))
            }
            Reach::From(point) => rows.first_from(partition.clone(), point),
            Reach::OwnTime => next,
            Reach::PartitionEnd => partition.end,
        };
        first = first.saturating_sub(usize::from(self.has_prevailing));
        if self.reads_current_row {
            first = first.min(if peers.len() > 0 { peers.last_one(current) } else { current });
        }
        first.clamp(partition.start, partition.end - usize::from(self.starts_unbounded))
    }
}
