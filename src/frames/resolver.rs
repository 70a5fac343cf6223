//! Turns a frame clause into each row's start and end.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::bound_kind::BoundKind;
use super::boundaries::Boundaries;
use super::motion::Motion;
use super::range::Search;
use super::rule::{FrameScratch, RowOffset, Rule, UNBOUNDED, checked_counts};
use super::targets::{Axis, Targets};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::decode::Read;
use crate::kernels::run::count_up;
use crate::kernels::slide::Piece;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;
use crate::spec::{
    CheckedBound, CheckedFrame, Distance, Exclude, FrameEnds, FrameUnit, Operand, Options, Result,
    Side,
};

/// The rules for a frame's two bounds, with the RANGE keys and per-row offsets of the retained
/// rows.
#[derive(Debug)]
pub struct FrameResolver {
    /// The rule for the start, then the one for the end.
    pub(super) rules: [Rule; 2],
    /// Under INCLUDE PREVAILING: the rule for the first row past those that lie exactly on the start.
    pub(super) past_start: Option<Rule>,
    /// Whether a frame's end may lie before its start.
    may_be_inverted: bool,
    range: Option<RangeKey>,
    pub(super) motion: Motion,
    pub(super) exclude: Exclude,
    pub(super) unit: FrameUnit,
    /// The side of the current row that each bound has an offset to, if it has one.
    pub(super) sides: [Option<Side>; 2],
    ends: FrameEnds,
    /// Whether every frame is guaranteed to include its current row.
    pub(super) never_empty: bool,
}

/// The first ORDER BY key of a RANGE frame that has an offset.
#[derive(Debug)]
struct RangeKey {
    operand: Operand,
    axis: Axis,
    keys: ColumnBuffer,
}

impl FrameResolver {
    pub fn new(frame: &CheckedFrame, options: &Options) -> Result<Self> {
        let range = match &frame.range_key {
            Some(key) => Some(RangeKey {
                operand: key.operand.clone(),
                axis: Axis::new(key, options)?,
                keys: ColumnBuffer::default(),
            }),
            None => None,
        };
        let axis = range.as_ref().map(|range| &range.axis);
        let motion = motion_of(&frame.start, axis).max(motion_of(&frame.end, axis));
        let holds_its_row = !matches!(frame.start, CheckedBound::Offset(Side::Following, _))
            && !matches!(frame.end, CheckedBound::Offset(Side::Preceding, _));
        let ends = frame.ends;
        let rule = |bound: &CheckedBound, kind: BoundKind| {
            // CURRENT ROW is a peer group boundary, which a search on the first order key can't
            // find if there are more keys.
            let axis = axis.filter(|_| bound.offset().is_some() || !frame.has_further_keys);
            Rule::new(bound, frame.unit, axis, kind)
        };
        let start = rule(&frame.start, BoundKind::Start.resolved_as(ends))?;
        let end = match ends.end_at_row {
            true => Rule::Rows(RowOffset::Constant(BoundKind::End.past())),
            false => rule(&frame.end, BoundKind::End.resolved_as(ends))?,
        };
        let past_start = ends.include_prevailing.then(|| rule(&frame.start, BoundKind::End));
        Ok(Self {
            rules: [start, end],
            past_start: past_start.transpose()?,
            may_be_inverted: !holds_its_row,
            unit: frame.unit,
            sides: [frame.start.side(), frame.end.side()],
            ends,
            never_empty: holds_its_row
                && !(ends.open_start || ends.open_end)
                && frame.exclude == Exclude::NoOthers
                && (axis.is_none() || motion == Motion::Forward),
            range,
            motion,
            exclude: frame.exclude,
        })
    }

    /// A resolver for the rows of one batch.
    pub fn over(frame: &CheckedFrame, read: &Read, options: &Options) -> Result<Self> {
        let mut resolver = Self::new(frame, options)?;
        resolver.append(read, options)?;
        Ok(resolver)
    }

    /// Appends a batch's keys and offsets. Fails on an offset that is negative, null or NaN.
    pub fn append(&mut self, read: &Read, options: &Options) -> Result<()> {
        let keys = self
            .range
            .as_ref()
            .map(|range| range.axis.keys(read(&range.operand)?, options))
            .transpose()?;
        let [start, end] = &mut self.rules;
        let rules = [
            (Some(start), BoundKind::Start, BoundKind::Start.resolved_as(self.ends)),
            (Some(end), BoundKind::End, BoundKind::End.resolved_as(self.ends)),
            (self.past_start.as_mut(), BoundKind::Start, BoundKind::End),
        ];
        for (rule, role, kind) in rules {
            let Some(rule) = rule else { continue };
            match rule {
                Rule::Rows(RowOffset::Column { operand, offsets, largest, .. })
                | Rule::Groups(RowOffset::Column { operand, offsets, largest, .. }) => {
                    let (counts, most) = checked_counts(&read(operand)?, options.schedule())
                        .map_err(|error| operand.with_column(error))?;
                    offsets.append(&(Arc::new(counts) as ArrayRef));
                    *largest = most.max(*largest);
                }
                Rule::Range(Targets::Stored { offset, side, targets }) => {
                    let (Some(range), Some(keys)) = (&self.range, &keys) else { continue };
                    let compute = |offsets: Option<&ArrayRef>| {
                        range.axis.batch_targets(keys, offsets, *side, kind, role, options)
                    };
                    let more = match offset {
                        Some(offset) => {
                            let offsets =
                                offset.literal().cloned().map_or_else(|| read(offset), Ok)?;
                            compute(Some(&offsets)).map_err(|error| offset.with_column(error))?
                        }
                        None => compute(None)?,
                    };
                    targets.append(&more);
                }
                Rule::Rows(RowOffset::Constant(_))
                | Rule::Groups(RowOffset::Constant(_))
                | Rule::Range(
                    Targets::Shifted(_) | Targets::FloatShifted(_) | Targets::Calendar(_),
                ) => {}
            }
        }
        if let (Some(range), Some(keys)) = (&mut self.range, keys) {
            range.keys.append(&keys);
        }
        Ok(())
    }

    /// Evicts the stored keys, offsets and targets of all rows outside `ranges`.
    pub fn keep(&mut self, ranges: &[Range<usize>]) -> Result<()> {
        let keys = self.range.as_mut().map(|range| &mut range.keys);
        self.rules
            .iter_mut()
            .chain(&mut self.past_start)
            .filter_map(Rule::stored)
            .chain(keys)
            .try_for_each(|column| column.keep(ranges))
    }

    pub fn bytes(&self) -> usize {
        self.rules.iter().chain(&self.past_start).map(Rule::bytes).sum::<usize>()
            + self.range.as_ref().map_or(0, |range| range.keys.bytes())
    }

    pub(super) fn rule(&self, kind: BoundKind) -> &Rule {
        match kind {
            BoundKind::Start => &self.rules[0],
            BoundKind::End => &self.rules[1],
        }
    }

    pub(super) fn resolved_as(&self, kind: BoundKind) -> BoundKind {
        kind.resolved_as(self.ends)
    }

    pub fn motion(&self) -> Motion {
        self.motion
    }

    pub fn starts_unbounded(&self) -> bool {
        matches!(self.rules[0], Rule::Rows(RowOffset::Constant(count)) if count == -UNBOUNDED)
    }

    /// Whether bounds come from a search among the keys, which is slow and assumes sorted input.
    pub fn searches_keys(&self) -> bool {
        self.range.is_some()
    }

    /// The row offsets of the start and the end, if they are the same for all of `rows`. A peer
    /// group's boundaries qualify too if none of the rows has a peer.
    pub(super) fn constant_counts(
        &self,
        boundaries: &Boundaries,
        rows: &Range<usize>,
    ) -> Option<(i64, i64)> {
        let count = |rule: &Rule| match *rule {
            Rule::Rows(RowOffset::Constant(count)) => Some(count),
            Rule::Groups(RowOffset::Constant(count @ (0 | 1))) if boundaries.has_no_ties(rows) => {
                Some(count)
            }
            Rule::Rows(_) | Rule::Groups(_) | Rule::Range(_) => None,
        };
        let start = count(&self.rules[0])?;
        let end = count(&self.rules[1])?;
        Some((start, end.max(start)))
    }

    /// The rows that each frame holds before its partition clips it, counted from the current row.
    /// `None` unless those are the same for all rows.
    pub fn row_offsets(&self) -> Option<Range<i64>> {
        match self.rules {
            [Rule::Rows(RowOffset::Constant(start)), Rule::Rows(RowOffset::Constant(end))] => {
                (self.exclude == Exclude::NoOthers).then_some(start..end)
            }
            _ => None,
        }
    }

    /// No frame holds more rows than this.
    pub fn widest(&self) -> usize {
        let [Rule::Rows(RowOffset::Constant(start)), Rule::Rows(RowOffset::Constant(end))] =
            self.rules
        else {
            return usize::MAX;
        };
        usize::try_from((end - start).max(0)).unwrap_or(usize::MAX)
    }

    /// How many rows before and after the current row a ROWS frame can reach.
    pub fn reach(&self) -> Option<(usize, usize)> {
        let [Rule::Rows(start), Rule::Rows(end)] = &self.rules else { return None };
        let (back, forth) = start.extremes();
        let (_, end_forth) = end.extremes();
        Some((
            usize::try_from(-back.min(0)).ok()?,
            usize::try_from(forth.max(end_forth).max(0)).ok()?,
        ))
    }

    /// Writes the frames of `rows`, before EXCLUDE. No frame ends before it starts.
    ///
    /// If `may_omit_ends` and every frame ends just after its own row, it may leave the ends
    /// unwritten and return the first of them.
    pub(super) fn fill(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        may_omit_ends: bool,
        scratch: &mut FrameScratch,
        piece: &mut Piece,
    ) -> Option<usize> {
        let (starts, ends) = piece;
        self.find_partitions(boundaries, rows.clone(), scratch);
        if self.is_own_row(BoundKind::Start, boundaries, &rows) {
            count_up(rows.clone(), starts);
        } else {
            self.fill_bound(BoundKind::Start, boundaries, rows.clone(), scratch, starts);
        }
        if !self.is_own_row(BoundKind::End, boundaries, &rows) {
            self.fill_bound(BoundKind::End, boundaries, rows.clone(), scratch, ends);
        } else if may_omit_ends && self.never_empty && self.past_start.is_none() {
            if self.searches_keys() {
                // If the input breaks its sort promise, a start may lie after its row.
                let pairs = starts.iter_mut().zip(rows.start as u32..rows.end as u32);
                vectorized!(pairs.for_each(|(start, row)| *start = row.min(*start)));
            }
            return Some(rows.start + 1);
        } else {
            count_up(rows.start + 1..rows.end + 1, ends);
        }
        let pairs = ends.iter_mut().zip(starts.iter());
        vectorized!(pairs.for_each(|(end, start)| *end = (*end).max(*start)));
        self.add_prevailing(boundaries, rows, scratch, starts);
        None
    }

    /// Under INCLUDE PREVAILING, moves each start that no row lies on back by a row.
    fn add_prevailing(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        scratch: &mut FrameScratch,
        starts: &mut [u32],
    ) {
        // Without a search the start is CURRENT ROW, which the row itself lies on.
        let (Some(Rule::Range(targets)), Some(search)) =
            (&self.past_start, self.search(boundaries, BoundKind::End))
        else {
            return;
        };
        boundaries.partitions.segment_starts(rows.clone(), &mut scratch.partition_starts);
        let past_starts = scratch_slice(&mut scratch.positions, rows.len(), 0);
        search.fill(targets, BoundKind::Start, rows, &mut scratch.search, past_starts);
        for ((start, &past), &first) in
            starts.iter_mut().zip(&*past_starts).zip(&scratch.partition_starts)
        {
            let has_earlier_row = *start > first && search.keys.valid.get(*start as usize - 1);
            *start -= u32::from(has_earlier_row && past == *start);
        }
    }

    /// Whether the bound is CURRENT ROW and includes no peers for any of `rows`, so that its values
    /// are consecutive row numbers.
    fn is_own_row(&self, kind: BoundKind, boundaries: &Boundaries, rows: &Range<usize>) -> bool {
        match self.rule(kind) {
            Rule::Rows(count) => count.is_current(kind),
            Rule::Groups(count) => count.is_current(kind) && boundaries.has_no_ties(rows),
            Rule::Range(_) if kind.resolved_as(self.ends) != kind => false,
            Rule::Range(targets) => {
                self.search(boundaries, kind).is_some_and(|it| it.finds_own_rows(targets, rows))
            }
        }
    }

    /// Writes the rows' partition starts or ends to `scratch`, on each side where a bound needs
    /// clipping.
    pub(super) fn find_partitions(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        scratch: &mut FrameScratch,
    ) {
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

    /// The least key that no longer changes the frame of `row`, if its end is searched for. A null
    /// key has none, and neither has a wide one.
    pub(super) fn closing_key(&self, boundaries: &Boundaries, row: usize) -> Option<i128> {
        let target = |rule: &Rule, role: BoundKind, kind: BoundKind| match rule {
            Rule::Range(targets) => self.search(boundaries, kind)?.target(targets, role, row),
            Rule::Rows(_) | Rule::Groups(_) => None,
        };
        let end = target(&self.rules[1], BoundKind::End, self.resolved_as(BoundKind::End))?;
        let past_start = self.past_start.as_ref();
        past_start.and_then(|rule| target(rule, BoundKind::Start, BoundKind::End)).max(Some(end))
    }

    /// The search among keys for one bound, if the frame has a RANGE offset.
    pub(super) fn search<'a>(
        &'a self,
        boundaries: &'a Boundaries,
        kind: BoundKind,
    ) -> Option<Search<'a>> {
        let RangeKey { axis, keys, .. } = self.range.as_ref()?;
        Some(Search { axis, keys, partitions: &boundaries.partitions, kind, right: None })
    }

    /// Writes one bound of each of `rows`. Call [`Self::find_partitions`] for them first.
    pub(super) fn fill_bound(
        &self,
        kind: BoundKind,
        boundaries: &Boundaries,
        rows: Range<usize>,
        scratch: &mut FrameScratch,
        out: &mut Vec<u32>,
    ) {
        match self.rule(kind) {
            Rule::Rows(count) => count.fill_rows(rows.clone(), scratch, out),
            Rule::Groups(count) => count.fill_groups(boundaries, rows.clone(), scratch, out),
            Rule::Range(targets) => {
                out.resize(rows.len(), 0);
                if let Some(search) = self.search(boundaries, kind.resolved_as(self.ends)) {
                    search.fill(targets, kind, rows.clone(), &mut scratch.search, out);
                }
            }
        }
        // Even a frame that ends before its start has the row before that, and so must wait for it.
        if kind == BoundKind::End && self.past_start.is_some() && self.may_be_inverted {
            let mut starts = Vec::new();
            self.fill_bound(BoundKind::Start, boundaries, rows, scratch, &mut starts);
            out.iter_mut().zip(starts).for_each(|(end, start)| *end = start.max(*end));
        }
        debug_assert!(out.iter().all(|&bound| bound as usize <= boundaries.len()));
    }
}

/// How one bound moves from row to row.
fn motion_of(bound: &CheckedBound, axis: Option<&Axis>) -> Motion {
    let Some(offset) = bound.offset() else { return Motion::Forward };
    let Some(literal) = offset.literal() else { return Motion::Scattered };
    match (axis, Distance::read(literal, 0)) {
        (Some(axis), Ok(distance)) if axis.needs_calendar(distance) => Motion::Drifting,
        _ => Motion::Forward,
    }
}
