//! The frames that a function is evaluated over, a block at a time.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::block::Block;
use super::boundaries::Boundaries;
use super::bounds::Bounds;
use crate::kernels::memory;
use crate::kernels::pace::{Pace, cut};
use crate::kernels::run::{count_up, forward_prefix};
use crate::kernels::simd::vectorized;
use crate::spec::Exclude;

/// How a frame's ends move from row to row, which decides the algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motion {
    Forward,
    /// Forward, but for a step back at some month ends and changes of a time zone.
    Drifting,
    Scattered,
}

/// Frames that are written out in full.
#[derive(Clone, Debug)]
pub struct Listed {
    first_row: usize,
    pub starts: ScalarBuffer<u32>,
    pub ends: ScalarBuffer<u32>,
}

impl Listed {
    pub fn new(starts: Vec<u32>, ends: Vec<u32>) -> Self {
        Self { first_row: 0, starts: starts.into(), ends: ends.into() }
    }

    fn of(&self, rows: &Range<usize>) -> (&[u32], &[u32]) {
        let places = rows.start - self.first_row..rows.end - self.first_row;
        (&self.starts[places.clone()], &self.ends[places])
    }
}

#[derive(Clone, Copy)]
pub struct Frames<'a> {
    pub boundaries: &'a Boundaries,
    /// Absent for ranges that the caller made.
    bounds: Option<&'a Bounds>,
    listed: Option<&'a Listed>,
    pub motion: Motion,
}

/// Partitions shorter than this on average cost less as index vectors than as runs.
const SHORTEST_RUN: usize = 128;

impl<'a> Frames<'a> {
    pub fn new(boundaries: &'a Boundaries, bounds: &'a Bounds) -> Self {
        Self { boundaries, bounds: Some(bounds), listed: None, motion: bounds.motion }
    }

    pub fn of_ranges(boundaries: &'a Boundaries, listed: &'a Listed) -> Self {
        let is_forward = forward_prefix(&listed.starts, &listed.ends) == listed.starts.len();
        let motion = if is_forward { Motion::Forward } else { Motion::Scattered };
        Self { boundaries, bounds: None, listed: Some(listed), motion }
    }

    /// The same frames, read from what [`Self::list`] gave.
    pub fn reading(self, listed: Option<&'a Listed>) -> Self {
        Self { listed: listed.or(self.listed), ..self }
    }

    pub fn list(self, rows: Range<usize>, pace: Pace) -> Listed {
        let [mut starts, mut ends] = [(); 2].map(|()| memory::zeroed::<u32>(rows.len(), pace));
        let parts = starts.chunks_mut(pace.task_rows()).zip(ends.chunks_mut(pace.task_rows()));
        pace.map(
            cut(rows.clone(), pace.task_rows()).zip(parts).collect(),
            |(task, (starts, ends))| {
                let mut block = Block::default();
                let parts = starts.chunks_mut(pace.block).zip(ends.chunks_mut(pace.block));
                for (rows, (starts, ends)) in pace.blocks(task).zip(parts) {
                    self.fill_whole(rows, &mut block);
                    starts.copy_from_slice(&block.pieces[0].0);
                    ends.copy_from_slice(&block.pieces[0].1);
                }
            },
        );
        Listed { first_row: rows.start, ..Listed::new(starts, ends) }
    }

    /// Lists the frames unless the first and the last are sure to show the span of all.
    pub fn list_for_spans(self, rows: Range<usize>, pace: Pace) -> Option<Listed> {
        (self.listed.is_none() && !self.surely_move_forward()).then(|| self.list(rows, pace))
    }

    /// A search among keys that were wrongly promised to be sorted can go anywhere.
    fn surely_move_forward(self) -> bool {
        self.motion == Motion::Forward && !self.bounds.is_some_and(Bounds::searches_keys)
    }

    /// The rows that the frames of some rows cover. Needs [`Self::list_for_spans`].
    pub fn span(self, rows: Range<usize>) -> Range<usize> {
        if let Some(listed) = self.listed {
            let (starts, ends) = listed.of(&rows);
            return vectorized!({
                let start = starts.iter().fold(u32::MAX, |least, &start| least.min(start));
                start as usize..ends.iter().fold(0, |most, &end| most.max(end)) as usize
            });
        }
        let mut block = Block::default();
        self.fill_whole(rows.start..rows.start + 1, &mut block);
        let start = block.pieces[0].0[0];
        self.fill_whole(rows.end - 1..rows.end, &mut block);
        start as usize..block.pieces[0].1[0] as usize
    }

    /// How many rows before and after its own a frame can reach, if that is known without a list.
    pub fn reach(self) -> Option<(usize, usize)> {
        self.bounds?.reach()
    }

    /// Cuts rows into tasks that may each build a structure over their span. A task grows until it
    /// has half as many rows as its span, so all spans together are linear in the rows.
    pub fn tasks_for_spans(self, rows: Range<usize>, least_rows: usize) -> Vec<Range<usize>> {
        let (mut tasks, mut start) = (Vec::new(), rows.start);
        while start < rows.end {
            let mut end = rows.end.min(start + least_rows);
            let mut span = self.span(start..end);
            while end < rows.end && span.len() > 2 * (end - start) {
                let further = rows.end.min(2 * end - start);
                let more = self.span(end..further);
                (end, span) = (further, span.start.min(more.start)..span.end.max(more.end));
            }
            tasks.push(start..end);
            start = end;
        }
        tasks
    }

    pub fn never_empty(self) -> bool {
        self.bounds.is_some_and(|bounds| bounds.never_empty)
    }

    pub fn starts_unbounded(self) -> bool {
        self.bounds.is_some_and(Bounds::starts_unbounded)
    }

    pub fn widest(self) -> usize {
        self.bounds.map_or(usize::MAX, Bounds::widest)
    }

    pub fn excludes(self) -> bool {
        self.bounds.is_some_and(|bounds| bounds.exclude != Exclude::NoOthers)
    }

    /// Fills the block with the cheapest form that its frames have.
    pub fn fill_runs(self, rows: Range<usize>, block: &mut Block) {
        if self.fill_arithmetic(rows.clone(), block) {
            return;
        }
        match self.bounds.filter(|_| !self.excludes() && self.listed.is_none()) {
            Some(bounds) if bounds.fill_by_group(self.boundaries, rows.clone(), block) => {}
            Some(_) => self.fill_piece(rows, self.motion != Motion::Scattered, block),
            None => self.fill(rows, block),
        }
    }

    /// Fills the block with runs that need no index vector, unless there would be many.
    pub fn fill_arithmetic(self, rows: Range<usize>, block: &mut Block) -> bool {
        let partitions = &self.boundaries.partitions;
        let has_long_partitions = (block.partition.start <= rows.start
            && rows.end <= block.partition.end)
            || partitions.rank(rows.end) - partitions.rank(rows.start)
                <= 1 + rows.len() / SHORTEST_RUN;
        let bounds = self.bounds.filter(|_| has_long_partitions && !self.excludes());
        let Some(counts) = bounds.and_then(|it| it.constant_counts(self.boundaries, &rows)) else {
            return false;
        };
        block.start_over(rows.clone());
        let mut row = rows.start;
        while row < rows.end {
            if !block.partition.contains(&row) {
                block.partition = partitions.segment(row);
            }
            block.push_runs(row..block.partition.end.min(rows.end), counts);
            row = block.partition.end;
        }
        true
    }

    /// Fills the block with index vectors.
    pub fn fill(self, rows: Range<usize>, block: &mut Block) {
        self.fill_whole(rows.clone(), block);
        let exclude = self.bounds.map_or(Exclude::NoOthers, |bounds| bounds.exclude);
        if exclude == Exclude::NoOthers {
            return;
        }
        block.pieces.resize_with(if exclude == Exclude::Ties { 3 } else { 2 }, Default::default);
        let [(starts, gap_starts), middle @ .., (gap_ends, ends)] = &mut block.pieces[..] else {
            return;
        };
        std::mem::swap(gap_starts, ends);
        let count_from =
            |first: usize, out: &mut Vec<u32>| count_up(first..first + rows.len(), out);
        if exclude == Exclude::CurrentRow {
            count_from(rows.start, gap_starts);
            count_from(rows.start + 1, gap_ends);
        } else {
            self.boundaries.peers.segment_starts(rows.clone(), gap_starts);
            self.boundaries.peers.segment_ends(rows.clone(), gap_ends);
        }
        let mut edges = vec![gap_starts, gap_ends];
        if let [(own_starts, own_ends)] = middle {
            count_from(rows.start, own_starts);
            count_from(rows.start + 1, own_ends);
            edges.extend([own_starts, own_ends]);
        }
        for edges in edges {
            let frames = starts.iter().zip(ends.iter());
            vectorized!(
                edges
                    .iter_mut()
                    .zip(frames)
                    .for_each(|(edge, (start, end))| *edge = (*edge).max(*start).min(*end))
            );
        }
    }

    /// Writes the frames before EXCLUDE to the block's first piece.
    fn fill_whole(self, rows: Range<usize>, block: &mut Block) {
        self.fill_piece(rows, false, block);
    }

    fn fill_piece(self, rows: Range<usize>, may_omit_ends: bool, block: &mut Block) {
        block.start_over(rows.clone());
        block.moves_forward = self.surely_move_forward();
        let piece = &mut block.pieces[0];
        if let Some(listed) = self.listed {
            listed.of(&rows).0.clone_into(&mut piece.0);
            listed.of(&rows).1.clone_into(&mut piece.1);
        } else if let Some(bounds) = self.bounds {
            block.first_end =
                bounds.fill(self.boundaries, rows, may_omit_ends, &mut block.scratch, piece);
        }
    }
}
