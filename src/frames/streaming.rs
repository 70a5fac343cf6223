//! Tells a stream which frames are complete and which rows it must retain.

use std::ops::Range;

use arrow_buffer::i256;

use super::bound_kind::BoundKind;
use super::boundaries::Boundaries;
use super::motion::Motion;
use super::range::Search;
use super::resolver::FrameResolver;
use super::rule::{FrameScratch, RowOffset, Rule};
use super::targets::Targets;
use crate::kernels::sort::merge::first_where;
use crate::spec::{Exclude, Side};

/// The most rows whose ends are resolved at once in a scan for an incomplete frame.
const LONGEST_SCAN_STEP: usize = 1024;

impl FrameResolver {
    /// The first of `rows` whose frame could still gain a row that hasn't arrived, or `rows.end` if
    /// there is none. `rows` must lie in the last partition.
    pub fn first_incomplete(&self, boundaries: &Boundaries, rows: Range<usize>) -> usize {
        let len = boundaries.len();
        match self.rule(BoundKind::End) {
            Rule::Rows(RowOffset::Constant(count)) => {
                (len as i64 + 1 - count).clamp(rows.start as i64, rows.end as i64) as usize
            }
            Rule::Rows(count @ RowOffset::Column { .. }) => rows
                .clone()
                .find(|&row| row as i64 + count.at(row) > len as i64)
                .unwrap_or(rows.end),
            // These ends are final only once a row beyond the frame has arrived.
            Rule::Groups(_) | Rule::Range(_) => match self.motion {
                Motion::Forward => {
                    first_where(rows, |row| self.bound_of(BoundKind::End, boundaries, row) == len)
                }
                Motion::Drifting | Motion::Scattered => self.scan_for_open_end(boundaries, rows),
            },
        }
    }

    /// The first of `rows` whose frame includes the last retained row. The scan's step size
    /// doubles, so it is cheap when the answer is an early row.
    fn scan_for_open_end(&self, boundaries: &Boundaries, rows: Range<usize>) -> usize {
        let mut scratch = FrameScratch::default();
        let mut ends = Vec::new();
        let mut row = rows.start;
        while row < rows.end {
            let next = row..rows.end.min(row + (row - rows.start).clamp(1, LONGEST_SCAN_STEP));
            self.find_partitions(boundaries, next.clone(), &mut scratch);
            self.fill_bound(BoundKind::End, boundaries, next.clone(), &mut scratch, &mut ends);
            match ends.iter().position(|&end| end as usize == boundaries.len()) {
                Some(place) => return row + place,
                None => row = next.end,
            }
        }
        rows.end
    }

    /// The first row that must be retained to evaluate `row` and all later rows.
    ///
    /// If frames start at UNBOUNDED PRECEDING, this follows their ends instead. Each of them
    /// includes all of the partition's rows before the returned row, so a summary can replace those
    /// rows.
    pub fn first_needed(&self, boundaries: &Boundaries, row: usize) -> usize {
        let kind = if self.starts_unbounded() { BoundKind::End } else { BoundKind::Start };
        let first_excluded = match self.exclude {
            Exclude::Group | Exclude::Ties => boundaries.peers.last_one(row),
            Exclude::NoOthers | Exclude::CurrentRow => row,
        };
        self.least_bound_from(kind, boundaries, row).min(first_excluded)
    }

    /// A lower limit on this frame bound for `row` and all later rows, including future input.
    fn least_bound_from(&self, kind: BoundKind, boundaries: &Boundaries, row: usize) -> usize {
        // With per-row PRECEDING offsets, a later row can reach back to the partition's start.
        let partition_start = || boundaries.partitions.last_one(row);
        let with_slack = |target: &dyn Fn(Search) -> i256| {
            let search = self.search(boundaries, BoundKind::Start);
            search.map_or_else(partition_start, |search| search.with_slack(target(search), row))
        };
        match self.rule(kind) {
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
                    (Some(_), _) => self.bound_of(kind, boundaries, row),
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
            ) => self.bound_of(kind, boundaries, row),
        }
    }

    /// One bound of one row's frame.
    fn bound_of(&self, kind: BoundKind, boundaries: &Boundaries, row: usize) -> usize {
        if let Rule::Rows(count) = self.rule(kind) {
            let partition = boundaries.partitions.segment(row);
            return (row as i64 + count.at(row)).clamp(partition.start as i64, partition.end as i64)
                as usize;
        }
        let mut scratch = FrameScratch::default();
        let mut bound = Vec::new();
        self.find_partitions(boundaries, row..row + 1, &mut scratch);
        self.fill_bound(kind, boundaries, row..row + 1, &mut scratch, &mut bound);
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
            let final_end = |row| late.bound_of(BoundKind::End, &all, row);
            let is_open = |row| {
                if unit == FrameUnit::Rows { final_end(row) > len } else { final_end(row) >= len }
            };
            let first_open = (0..len).find(|&row| is_open(row)).unwrap_or(len);
            assert_eq!(early.first_incomplete(&arrived, 0..len), first_open, "case {case}");

            let row = rng.random_range(0..len);
            let starts = (row..ROWS).map(|row| late.bound_of(BoundKind::Start, &all, row));
            let first_read = starts.fold(row, usize::min);
            let needed = early.first_needed(&arrived, row);
            assert!(needed <= first_read, "case {case}");
            assert!(needed == first_read || early.motion != Motion::Forward, "case {case}");
        }
    }
}
