//! Tells a stream which frames are complete and which rows it must retain.

use std::ops::Range;

use arrow_buffer::i256;

use super::bound_kind::BoundKind;
use super::boundaries::Boundaries;
use super::motion::Motion;
use super::range::Search;
use super::resolver::FrameResolver;
use super::rule::{FrameScratch, RowOffset, Rule};
use super::source::Listed;
use super::targets::Targets;
use super::time::Time;
use crate::kernels::sort::merge::first_where;
use crate::spec::{Exclude, Side};

/// The most rows whose ends are resolved at once in a scan for an incomplete frame.
const LONGEST_SCAN_STEP: usize = 1024;

/// The frames of some buffered rows, each of whose partitions may go on.
#[derive(Clone, Copy)]
pub struct OpenFrames<'a> {
    resolver: &'a FrameResolver,
    boundaries: &'a Boundaries,
    /// The frames of all rows, if they have been listed anyway.
    listed: Option<&'a Listed>,
}

impl FrameResolver {
    pub fn open_frames<'a>(
        &'a self,
        boundaries: &'a Boundaries,
        listed: Option<&'a Listed>,
    ) -> OpenFrames<'a> {
        OpenFrames { resolver: self, boundaries, listed }
    }
}

impl OpenFrames<'_> {
    /// The first of `rows` whose frame could still gain a row that hasn't arrived, or `rows.end` if
    /// there is none. `rows` must be the last of their partition.
    pub fn first_incomplete(self, rows: Range<usize>) -> usize {
        let len = rows.end;
        match self.resolver.rule(BoundKind::End) {
            Rule::Rows(RowOffset::Constant(count)) => {
                (len as i64 + 1 - count).clamp(rows.start as i64, rows.end as i64) as usize
            }
            Rule::Rows(count @ RowOffset::Column { .. }) => rows
                .clone()
                .find(|&row| row as i64 + count.at(row) > len as i64)
                .unwrap_or(rows.end),
            // These ends are final only once a row beyond the frame has arrived.
            Rule::Groups(_) | Rule::Range(_) => {
                let is_open = |row| self.bound_of(BoundKind::End, row) == len;
                match (self.resolver.motion, self.listed) {
                    (Motion::Forward, _) => first_where(rows, is_open),
                    (_, Some(_)) => rows.into_iter().find(|&row| is_open(row)).unwrap_or(len),
                    (Motion::Drifting | Motion::Scattered, None) => self.scan_for_open_end(rows),
                }
            }
        }
    }

    /// The first of `rows` whose frame includes the last of them. The scan's step size doubles, so it
    /// is cheap when the answer is an early row.
    fn scan_for_open_end(self, rows: Range<usize>) -> usize {
        let Self { resolver, boundaries, .. } = self;
        let mut scratch = FrameScratch::default();
        let mut ends = Vec::new();
        let mut row = rows.start;
        while row < rows.end {
            let next = row..rows.end.min(row + (row - rows.start).clamp(1, LONGEST_SCAN_STEP));
            resolver.find_partitions(boundaries, next.clone(), &mut scratch);
            resolver.fill_bound(BoundKind::End, boundaries, next.clone(), &mut scratch, &mut ends);
            match ends.iter().position(|&end| end as usize == rows.end) {
                Some(place) => return row + place,
                None => row = next.end,
            }
        }
        rows.end
    }

    /// The earliest watermark at which an incomplete frame is complete, as no later row can lie in it.
    /// `last` is the time of its partition's last row.
    pub fn closing_time(self, row: usize, last: Time) -> Time {
        match self.resolver.rule(BoundKind::End) {
            Rule::Rows(_) => Time::NEVER,
            Rule::Groups(count) => {
                let peers = &self.boundaries.peers;
                let end = self.boundaries.partitions.next_one(row + 1);
                let groups_left = (peers.rank(end) - peers.rank(row + 1)) as i64;
                if count.at(row) <= groups_left + 1 { last.next() } else { Time::NEVER }
            }
            // The frame of a null key ends with its peers.
            Rule::Range(_) => {
                self.resolver.closing_key(self.boundaries, row).map_or(last.next(), Time::at)
            }
        }
    }

    /// The first row that must be retained to evaluate `row` and all later rows.
    ///
    /// If frames start at UNBOUNDED PRECEDING, this follows their ends instead. Each of them
    /// includes all of the partition's rows before the returned row, so a summary can replace those
    /// rows.
    pub fn first_needed(self, row: usize) -> usize {
        let kind = if self.resolver.starts_unbounded() { BoundKind::End } else { BoundKind::Start };
        let first_excluded = match self.resolver.exclude {
            Exclude::Group | Exclude::Ties => self.boundaries.peers.last_one(row),
            Exclude::NoOthers | Exclude::CurrentRow => row,
        };
        let mut first = self.least_bound_from(kind, row);
        if self.resolver.past_start.is_some() {
            first = first.saturating_sub(1).max(self.boundaries.partitions.last_one(row));
        }
        first.min(first_excluded)
    }

    /// A lower limit on this frame bound for `row` and all later rows, including future input.
    fn least_bound_from(self, kind: BoundKind, row: usize) -> usize {
        let Self { resolver, boundaries, .. } = self;
        // With per-row PRECEDING offsets, a later row can reach back to the partition's start.
        let partition_start = || boundaries.partitions.last_one(row);
        let with_slack = |target: &dyn Fn(Search) -> i256| {
            let search = resolver.search(boundaries, BoundKind::Start);
            search.map_or_else(partition_start, |search| search.with_slack(target(search), row))
        };
        match resolver.rule(kind) {
            Rule::Rows(RowOffset::Column { side, .. }) => match side {
                Side::Preceding => partition_start(),
                Side::Following => row,
            },
            Rule::Groups(RowOffset::Column { side, .. }) => match side {
                Side::Preceding => partition_start(),
                Side::Following => boundaries.peers.last_one(row),
            },
            Rule::Range(Targets::Calendar(shift)) => {
                with_slack(&|search| search.calendar_target(shift, row))
            }
            Rule::Range(Targets::Stored { offset: Some(offset), side, .. }) => {
                match (offset.literal(), side) {
                    (Some(_), _) => self.bound_of(kind, row),
                    (None, Side::Following) => with_slack(&|search| search.key(row)),
                    (None, Side::Preceding) => partition_start(),
                }
            }
            // These bounds never move back.
            Rule::Rows(RowOffset::Constant(_))
            | Rule::Groups(RowOffset::Constant(_))
            | Rule::Range(
                Targets::Shifted(_)
                | Targets::FloatShifted(_)
                | Targets::Stored { offset: None, .. },
            ) => self.bound_of(kind, row),
        }
    }

    /// One bound of one row's frame.
    fn bound_of(self, kind: BoundKind, row: usize) -> usize {
        let Self { resolver, boundaries, listed } = self;
        if let Some(listed) = listed {
            let start = listed.starts[row] as usize;
            let end = listed.ends[row] as usize;
            match kind {
                BoundKind::Start => return start,
                // A frame that ends before it starts is listed as ending where it starts.
                BoundKind::End if end > start || end <= row => return end,
                BoundKind::End => {}
            }
        }
        if let Rule::Rows(count) = resolver.rule(kind) {
            let partition = boundaries.partitions.segment(row);
            return (row as i64 + count.at(row)).clamp(partition.start as i64, partition.end as i64)
                as usize;
        }
        let mut scratch = FrameScratch::default();
        let mut bound = Vec::new();
        resolver.find_partitions(boundaries, row..row + 1, &mut scratch);
        resolver.fill_bound(kind, boundaries, row..row + 1, &mut scratch, &mut bound);
        bound[0] as usize
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Int64Array};
    use arrow_schema::DataType;
    use rand::prelude::*;

    use super::*;
    use crate::kernels::bitmap::bits::samples::to_bits;
    use crate::keys::starts::Starts;
    use crate::spec::{
        CheckedBound, CheckedFrame, FrameEnds, FrameUnit, Operand, Options, OrderKey, Source,
    };

    const ROWS: usize = 60;

    fn column(index: usize) -> Operand {
        Operand { source: Source::Column { index, name: "c".into() }, data_type: DataType::Int64 }
    }

    /// Resolves the first `len` rows of one partition, whose columns are its keys and its offsets.
    fn resolve(
        frame: &CheckedFrame,
        columns: &[Vec<i64>; 2],
        len: usize,
    ) -> (FrameResolver, Boundaries) {
        let read = |operand: &Operand| {
            let values = columns[operand.index().unwrap()][..len].to_vec();
            Ok(Arc::new(Int64Array::from(values)) as ArrayRef)
        };
        let keys = &columns[0];
        let partitions = to_bits(&Vec::from_iter((0..len).map(|row| row == 0)));
        let peers = Vec::from_iter((0..len).map(|row| row == 0 || keys[row - 1] != keys[row]));
        let starts = Starts { partitions, peers: Some(to_bits(&peers)) };
        (FrameResolver::over(frame, &read, &Options::default()).unwrap(), starts.into())
    }

    #[test]
    fn later_rows_change_no_complete_frame_and_read_no_dropped_row() {
        let mut rng = StdRng::seed_from_u64(13);
        for case in 0..600 {
            let mut columns =
                [30, 6].map(|most| Vec::from_iter((0..ROWS).map(|_| rng.random_range(0..most))));
            columns[0].sort();
            let mut bound = || {
                let side = *[Side::Preceding, Side::Following].choose(&mut rng).unwrap();
                let literal =
                    Source::Literal(Arc::new(Int64Array::from(vec![rng.random_range(0..4)])));
                let source = if rng.random_bool(0.3) { column(1).source } else { literal };
                CheckedBound::Offset(side, Operand { source, data_type: DataType::Int64 })
            };
            let unit = [FrameUnit::Rows, FrameUnit::Groups, FrameUnit::Range][case % 3];
            let key = OrderKey { operand: column(0), descending: false, nulls_first: false };
            let range_key = (unit == FrameUnit::Range).then_some(key);
            let exclude = Exclude::NoOthers;
            let ends = FrameEnds::CLOSED;
            let frame = CheckedFrame {
                unit,
                start: bound(),
                end: bound(),
                exclude,
                ends,
                range_key,
                has_further_keys: false,
            };

            let len = rng.random_range(1..ROWS);
            let (early, arrived) = resolve(&frame, &columns, len);
            let (late, all) = resolve(&frame, &columns, ROWS);
            let final_end = |row| late.open_frames(&all, None).bound_of(BoundKind::End, row);
            let is_open = |row| {
                if unit == FrameUnit::Rows { final_end(row) > len } else { final_end(row) >= len }
            };
            let first_open = (0..len).find(|&row| is_open(row)).unwrap_or(len);
            assert_eq!(
                early.open_frames(&arrived, None).first_incomplete(0..len),
                first_open,
                "case {case}"
            );

            let row = rng.random_range(0..len);
            let starts =
                (row..ROWS).map(|row| late.open_frames(&all, None).bound_of(BoundKind::Start, row));
            let first_read = starts.fold(row, usize::min);
            let needed = early.open_frames(&arrived, None).first_needed(row);
            assert!(needed <= first_read, "case {case}");
            assert!(needed == first_read || early.motion != Motion::Forward, "case {case}");
        }
    }
}
