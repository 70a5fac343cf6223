//! A frame's two rules, with the columns that they read.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::boundaries::Boundaries;
use super::range::Search;
use super::rule::{Count, Rule, Scratch, UNBOUNDED, checked_counts};
use super::targets::{Axis, Targets};
use super::view::Motion;
use crate::columns::decode::Read;
use crate::columns::stored::Stored;
use crate::kernels::merge::first_where;
use crate::kernels::run::count_up;
use crate::kernels::simd::vectorized;
use crate::kernels::slide::Piece;
use crate::spec::{CheckedBound, CheckedFrame, Distance, Exclude, Operand, Options, Result, Side};

#[derive(Debug)]
pub struct Bounds {
    /// The start's, then the end's.
    pub(super) rules: [Rule; 2],
    range: Option<RangeKey>,
    pub(super) motion: Motion,
    pub(super) exclude: Exclude,
    /// Whether every frame holds its own row.
    pub(super) never_empty: bool,
}

#[derive(Debug)]
struct RangeKey {
    operand: Operand,
    axis: Axis,
    keys: Stored,
}

impl Bounds {
    pub fn new(frame: &CheckedFrame, options: &Options) -> Result<Self> {
        let range = frame.range_key.as_ref().map(|key| {
            Axis::new(key, options).map(|axis| RangeKey {
                operand: key.operand.clone(),
                axis,
                keys: Stored::default(),
            })
        });
        let range = range.transpose()?;
        let axis = range.as_ref().map(|range| &range.axis);
        let motion_of = |bound: &CheckedBound| match bound.offset().map(Operand::literal) {
            Some(None) => Motion::Scattered,
            Some(Some(literal))
                if axis
                    .zip(Distance::read(literal, 0).ok())
                    .is_some_and(|(axis, by)| axis.needs_calendar(by)) =>
            {
                Motion::Drifting
            }
            _ => Motion::Forward,
        };
        let motion = motion_of(&frame.start).max(motion_of(&frame.end));
        let lies = |bound: &CheckedBound, side| matches!(bound, CheckedBound::Offset(it, _) if *it == side);
        let holds_its_row =
            !lies(&frame.start, Side::Following) && !lies(&frame.end, Side::Preceding);
        Ok(Self {
            rules: [
                Rule::new(&frame.start, frame.unit, axis, false)?,
                Rule::new(&frame.end, frame.unit, axis, true)?,
            ],
            never_empty: holds_its_row
                && frame.exclude == Exclude::NoOthers
                && (axis.is_none() || motion == Motion::Forward),
            range,
            motion,
            exclude: frame.exclude,
        })
    }

    /// The bounds for one batch.
    pub fn over(frame: &CheckedFrame, read: &Read, options: &Options) -> Result<Self> {
        let mut bounds = Self::new(frame, options)?;
        bounds.append(read, options).map(|()| bounds)
    }

    /// Takes in a batch's keys and offsets, and refuses offsets that are negative, null or NaN.
    pub fn append(&mut self, read: &Read, options: &Options) -> Result<()> {
        let keys = self
            .range
            .as_ref()
            .map(|range| range.axis.keys(read(&range.operand)?, options))
            .transpose()?;
        for (rule, is_end) in self.rules.iter_mut().zip([false, true]) {
            match (rule, self.range.as_ref().zip(keys.as_ref())) {
                (
                    Rule::Rows(Count::Column { operand, offsets, largest, .. })
                    | Rule::Groups(Count::Column { operand, offsets, largest, .. }),
                    _,
                ) => {
                    let (counts, most) = checked_counts(&read(operand)?, options.pace())
                        .map_err(|error| operand.blame(error))?;
                    offsets.append(&(Arc::new(counts) as ArrayRef));
                    *largest = most.max(*largest);
                }
                (Rule::Range(Targets::Stored { offset, side, targets }), Some((range, keys))) => {
                    let offsets = offset
                        .as_ref()
                        .map(|offset| offset.literal().cloned().map_or_else(|| read(offset), Ok));
                    let more = range.axis.batch_targets(
                        keys,
                        offsets.transpose()?.as_ref(),
                        (*side, is_end),
                        options,
                    );
                    targets.append(&more.map_err(|error| {
                        offset.iter().fold(error, |error, offset| offset.blame(error))
                    })?);
                }
                _ => {}
            }
        }
        if let (Some(range), Some(keys)) = (&mut self.range, keys) {
            range.keys.append(&keys);
        }
        Ok(())
    }

    pub fn keep(&mut self, ranges: &[Range<usize>]) -> Result<()> {
        let keys = self.range.as_mut().map(|range| &mut range.keys);
        self.rules
            .iter_mut()
            .filter_map(Rule::stored)
            .chain(keys)
            .try_for_each(|column| column.keep(ranges))
    }

    pub fn bytes(&self) -> usize {
        self.rules.iter().map(Rule::bytes).sum::<usize>()
            + self.range.as_ref().map_or(0, |range| range.keys.bytes())
    }

    pub fn starts_unbounded(&self) -> bool {
        matches!(self.rules[0], Rule::Rows(Count::Constant(count)) if count == -UNBOUNDED)
    }

    /// Whether bounds come from a search among keys, which is slow, and trusts that they are sorted.
    pub fn searches_keys(&self) -> bool {
        self.range.is_some()
    }

    /// The bounds of `rows` as counts of rows, if they are that simple.
    pub(super) fn constant_counts(
        &self,
        boundaries: &Boundaries,
        rows: &Range<usize>,
    ) -> Option<(i64, i64)> {
        let count = |rule: &Rule| match *rule {
            Rule::Rows(Count::Constant(count)) => Some(count),
            Rule::Groups(Count::Constant(count @ (0 | 1))) if boundaries.has_no_ties(rows) => {
                Some(count)
            }
            _ => None,
        };
        let (start, end) = (count(&self.rules[0])?, count(&self.rules[1])?);
        Some((start, end.max(start)))
    }

    /// No frame holds more rows than this.
    pub(super) fn widest(&self) -> usize {
        match self.rules {
            [Rule::Rows(Count::Constant(start)), Rule::Rows(Count::Constant(end))] => {
                usize::try_from((end - start).max(0)).unwrap_or(usize::MAX)
            }
            _ => usize::MAX,
        }
    }

    /// How many rows before and after its own a ROWS frame can reach.
    pub(super) fn reach(&self) -> Option<(usize, usize)> {
        let [Rule::Rows(start), Rule::Rows(end)] = &self.rules else { return None };
        let ((back, forth), (_, end_forth)) = (start.extremes(), end.extremes());
        Some((
            usize::try_from(-back.min(0)).ok()?,
            usize::try_from(forth.max(end_forth).max(0)).ok()?,
        ))
    }

    /// Writes the frames of `rows`, before EXCLUDE. If each ends just after its row, it may give the
    /// first end in place of all.
    pub(super) fn fill(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        may_omit_ends: bool,
        scratch: &mut Scratch,
        (starts, ends): &mut Piece,
    ) -> Option<usize> {
        self.find_partitions(boundaries, rows.clone(), scratch);
        if self.is_own_row(false, boundaries, &rows) {
            count_up(rows.clone(), starts);
        } else {
            self.fill_bound(false, boundaries, rows.clone(), scratch, starts);
        }
        if !self.is_own_row(true, boundaries, &rows) {
            self.fill_bound(true, boundaries, rows, scratch, ends);
        } else if may_omit_ends && self.never_empty {
            if self.searches_keys() {
                // Keys that aren't sorted as promised can put a start anywhere.
                let pairs = starts.iter_mut().zip(rows.start as u32..rows.end as u32);
                vectorized!(pairs.for_each(|(start, row)| *start = row.min(*start)));
            }
            return Some(rows.start + 1);
        } else {
            count_up(rows.start + 1..rows.end + 1, ends);
        }
        vectorized!(
            ends.iter_mut().zip(starts.iter()).for_each(|(end, start)| *end = (*end).max(*start))
        );
        None
    }

    /// Whether a bound is CURRENT ROW, and none of `rows` has a peer that it would take in.
    fn is_own_row(&self, is_end: bool, boundaries: &Boundaries, rows: &Range<usize>) -> bool {
        match &self.rules[usize::from(is_end)] {
            Rule::Rows(count) => count.is_current(is_end),
            Rule::Groups(count) => count.is_current(is_end) && boundaries.has_no_ties(rows),
            Rule::Range(targets) => {
                self.search(boundaries, is_end).is_some_and(|it| it.finds_own_rows(targets, rows))
            }
        }
    }

    /// Finds those edges of the rows' partitions that a bound could pass.
    fn find_partitions(&self, boundaries: &Boundaries, rows: Range<usize>, scratch: &mut Scratch) {
        let passes = |side| {
            self.rules.iter().any(|rule| match rule {
                Rule::Rows(count) | Rule::Groups(count) => count.heading() == Some(side),
                Rule::Range(_) => false,
            })
        };
        if passes(Side::Preceding) {
            boundaries.partitions.segment_starts(rows.clone(), &mut scratch.partition_starts);
        }
        if passes(Side::Following) {
            boundaries.partitions.segment_ends(rows, &mut scratch.partition_ends);
        }
    }

    fn search<'a>(&'a self, boundaries: &'a Boundaries, is_end: bool) -> Option<Search<'a>> {
        let RangeKey { axis, keys, .. } = self.range.as_ref()?;
        Some(Search { axis, keys, partitions: &boundaries.partitions, is_end })
    }

    fn fill_bound(
        &self,
        is_end: bool,
        boundaries: &Boundaries,
        rows: Range<usize>,
        scratch: &mut Scratch,
        out: &mut Vec<u32>,
    ) {
        match &self.rules[usize::from(is_end)] {
            Rule::Rows(count) => count.fill_rows(rows, scratch, out),
            Rule::Groups(count) => count.fill_groups(boundaries, rows, scratch, out),
            Rule::Range(targets) => {
                out.resize(rows.len(), 0);
                if let Some(search) = self.search(boundaries, is_end) {
                    search.fill(targets, rows, &mut scratch.targets, out);
                }
            }
        }
    }

    fn bound_of(&self, is_end: bool, boundaries: &Boundaries, row: usize) -> usize {
        if let Rule::Rows(count) = &self.rules[usize::from(is_end)] {
            let partition = boundaries.partitions.segment(row);
            return (row as i64 + count.at(row)).clamp(partition.start as i64, partition.end as i64)
                as usize;
        }
        let (mut scratch, mut bound) = (Scratch::default(), Vec::new());
        self.find_partitions(boundaries, row..row + 1, &mut scratch);
        self.fill_bound(is_end, boundaries, row..row + 1, &mut scratch, &mut bound);
        bound[0] as usize
    }

    /// The first of some rows of the last partition whose frame a later row could still enter.
    pub fn first_incomplete(&self, boundaries: &Boundaries, rows: Range<usize>) -> usize {
        let len = boundaries.len();
        match &self.rules[1] {
            Rule::Rows(Count::Constant(count)) => {
                (len as i64 + 1 - count).clamp(rows.start as i64, rows.end as i64) as usize
            }
            Rule::Rows(count) => rows
                .clone()
                .find(|&row| row as i64 + count.at(row) > len as i64)
                .unwrap_or(rows.end),
            // Any other end is known once a row beyond it is.
            _ if self.motion == Motion::Forward => {
                first_where(rows, |row| self.bound_of(true, boundaries, row) == len)
            }
            _ => {
                let (mut scratch, mut ends, mut row) = (Scratch::default(), Vec::new(), rows.start);
                while row < rows.end {
                    let next = row..rows.end.min(row + (row - rows.start).clamp(1, 1024));
                    self.find_partitions(boundaries, next.clone(), &mut scratch);
                    self.fill_bound(true, boundaries, next.clone(), &mut scratch, &mut ends);
                    match ends.iter().position(|&end| end as usize == len) {
                        Some(place) => return row + place,
                        None => row = next.end,
                    }
                }
                rows.end
            }
        }
    }

    /// The first row that must stay for the sake of `row` and all rows after it. If frames start
    /// unbounded, every one of theirs holds all of the partition's rows before that.
    pub fn first_needed(&self, boundaries: &Boundaries, row: usize) -> usize {
        let least =
            |is_end: bool| match (&self.rules[usize::from(is_end)], self.search(boundaries, false))
            {
                (Rule::Rows(Count::Column { side: Side::Following, .. }), _) => row,
                (Rule::Groups(Count::Column { side: Side::Following, .. }), _) => {
                    boundaries.peers.last_one(row)
                }
                (Rule::Rows(Count::Column { .. }) | Rule::Groups(Count::Column { .. }), _) => {
                    boundaries.partitions.last_one(row)
                }
                (
                    Rule::Range(Targets::Stored { offset: Some(offset), side, targets }),
                    Some(search),
                ) => match (offset.literal(), side) {
                    (Some(_), _) if self.motion == Motion::Forward => {
                        self.bound_of(is_end, boundaries, row)
                    }
                    (Some(_), _) => search.with_slack(targets, row, search.axis.calendar_slack()),
                    (None, Side::Following) => {
                        search.with_slack(search.keys, row, search.axis.calendar_slack())
                    }
                    (None, Side::Preceding) => boundaries.partitions.last_one(row),
                },
                _ => self.bound_of(is_end, boundaries, row),
            };
        let excluded = match self.exclude {
            Exclude::Group | Exclude::Ties => boundaries.peers.last_one(row),
            _ => row,
        };
        least(self.starts_unbounded()).min(excluded)
    }
}
