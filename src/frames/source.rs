//! The frames that a function is evaluated over, a block at a time.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::block::Block;
use super::boundaries::Boundaries;
use super::joined_bounds::JoinedBlock;
use super::joined_rows::JoinedRows;
use super::motion::Motion;
use super::resolver::FrameResolver;
use crate::kernels::run::{count_up, forward_prefix};
use crate::runtime::buffers;
use crate::runtime::schedule::{Schedule, chunk_ranges};
use crate::runtime::simd::vectorized;
use crate::spec::{Exclude, Side};

/// Materialized frames: a start and an end row number for each row.
#[derive(Clone, Debug)]
pub struct Listed {
    first_row: usize,
    pub starts: ScalarBuffer<u32>,
    pub ends: ScalarBuffer<u32>,
}

impl Listed {
    /// The frames of all rows, but empty for those that aren't wanted. Each item has a partition's rows,
    /// and then those of them that are wanted. The bounds still move forward.
    pub fn blanked(&self, partitions: impl Iterator<Item = [Range<usize>; 2]>) -> Self {
        let mut starts = self.starts.to_vec();
        let mut ends = self.ends.to_vec();
        for [partition, wanted] in partitions {
            for bounds in [&mut starts, &mut ends] {
                bounds[partition.start..wanted.start].fill(partition.start as u32);
                bounds[wanted.end..partition.end].fill(partition.end as u32);
            }
        }
        Self::new(starts, ends)
    }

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
    /// `None` if the caller supplied explicit row ranges instead of a frame clause.
    resolver: Option<&'a FrameResolver>,
    listed: Option<&'a Listed>,
    /// Whether some of the listed frames were emptied, since their rows need no results.
    has_blanks: bool,
    pub motion: Motion,
    /// Present in a window join. Its left rows have the frames, and `boundaries` are those of its right
    /// rows.
    pub joined: Option<&'a JoinedRows>,
}

/// Partitions shorter than this on average cost less as index vectors than as runs.
const SHORTEST_RUN: usize = 128;

impl<'a> Frames<'a> {
    pub fn new(boundaries: &'a Boundaries, resolver: &'a FrameResolver) -> Self {
        let motion = resolver.motion;
        Self {
            boundaries,
            resolver: Some(resolver),
            listed: None,
            has_blanks: false,
            motion,
            joined: None,
        }
    }

    #[cfg(feature = "expr")]
    pub fn of_join(joined: &'a JoinedRows, resolver: &'a FrameResolver) -> Self {
        Self { joined: Some(joined), ..Self::new(&joined.right, resolver) }
    }

    pub fn of_ranges(boundaries: &'a Boundaries, listed: &'a Listed) -> Self {
        let is_forward = forward_prefix(&listed.starts, &listed.ends) == listed.starts.len();
        let motion = if is_forward { Motion::Forward } else { Motion::Scattered };
        Self {
            boundaries,
            resolver: None,
            listed: Some(listed),
            has_blanks: false,
            motion,
            joined: None,
        }
    }

    /// The same frames, read from the result of [`Self::list`] instead of being resolved again.
    pub fn reading(self, listed: Option<&'a Listed>) -> Self {
        Self { listed: listed.or(self.listed), ..self }
    }

    /// The same, for frames that were [`Listed::blanked`].
    pub fn with_blanks(self, listed: &'a Listed) -> Self {
        Self { listed: Some(listed), has_blanks: true, ..self }
    }

    pub fn list(self, rows: Range<usize>, schedule: Schedule) -> Listed {
        let [mut starts, mut ends] = [(); 2].map(|()| buffers::zeroed::<u32>(rows.len(), schedule));
        let parts =
            starts.chunks_mut(schedule.task_rows()).zip(ends.chunks_mut(schedule.task_rows()));
        schedule.map(
            chunk_ranges(rows.clone(), schedule.task_rows()).zip(parts).collect(),
            |(task, (starts, ends))| {
                let mut block = Block::default();
                let parts = starts.chunks_mut(schedule.block).zip(ends.chunks_mut(schedule.block));
                for (rows, (starts, ends)) in schedule.blocks(task).zip(parts) {
                    self.fill_whole(rows, &mut block);
                    starts.copy_from_slice(&block.pieces[0].0);
                    ends.copy_from_slice(&block.pieces[0].1);
                }
            },
        );
        Listed { first_row: rows.start, ..Listed::new(starts, ends) }
    }

    /// Materializes the frames if `span` needs that. It doesn't if they are materialized already,
    /// or if the bounds are monotonic, so that the first and the last frame give the span.
    pub fn list_for_spans(self, rows: Range<usize>, schedule: Schedule) -> Option<Listed> {
        (self.listed.is_none() && !self.surely_move_forward()).then(|| self.list(rows, schedule))
    }

    /// Excludes searched RANGE bounds, which aren't monotonic if the input breaks its sort promise.
    fn surely_move_forward(self) -> bool {
        self.motion == Motion::Forward
            && !self.own_resolver().is_some_and(FrameResolver::searches_keys)
    }

    /// The resolver, if each frame lies around a row of the same table.
    fn own_resolver(self) -> Option<&'a FrameResolver> {
        self.resolver.filter(|_| self.joined.is_none())
    }

    /// The rows of the partition that the frame of `row` lies in.
    pub fn partition_of(self, row: usize) -> Range<usize> {
        self.joined
            .map_or_else(|| self.boundaries.partitions.segment(row), |it| it.partition_of(row))
    }

    /// Writes where the partition that each row's frame lies in starts or ends.
    pub fn partition_edges(self, side: Side, rows: Range<usize>, out: &mut Vec<u32>) {
        match (self.joined, side) {
            (Some(joined), _) => joined.partition_edges(side, rows, out),
            (None, Side::Preceding) => self.boundaries.partitions.segment_starts(rows, out),
            (None, Side::Following) => self.boundaries.partitions.segment_ends(rows, out),
        }
    }

    /// How many rows lie in the partitions for each frame, on average, and at least 1.
    fn rows_per_frame(self) -> usize {
        self.joined.map_or(1, |joined| joined.right.len().div_ceil(joined.left_len()))
    }

    /// Cuts `rows` into the usual tasks, or into shorter ones where each frame stands for many rows.
    pub fn even_tasks(self, rows: Range<usize>, schedule: Schedule) -> Vec<Range<usize>> {
        match self.rows_per_frame() {
            1 => schedule.even_tasks(rows),
            many => chunk_ranges(rows, schedule.task_rows().div_ceil(many)).collect(),
        }
    }

    /// The smallest range that covers the frames of `rows`. Call it on frames that are `reading`
    /// the result of [`Self::list_for_spans`].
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

    /// How many rows before and after the current row a frame can reach, if that is known without
    /// materializing the frames.
    pub fn reach(self) -> Option<(usize, usize)> {
        self.own_resolver().filter(|_| !self.has_blanks)?.reach()
    }

    /// Splits `rows` into tasks that may each build a data structure over their span. A task grows
    /// until it has at least half as many rows as its span, so the total of all spans is linear in
    /// the number of rows. In a window join, each left row counts for its share of the right rows.
    pub fn tasks_for_spans(self, rows: Range<usize>, min_rows: usize) -> Vec<Range<usize>> {
        let rows_per_frame = self.rows_per_frame();
        let min_rows = min_rows.div_ceil(rows_per_frame);
        let mut tasks = Vec::new();
        let mut start = rows.start;
        while start < rows.end {
            let mut end = rows.end.min(start + min_rows);
            let mut span = self.span(start..end);
            while end < rows.end && span.len() > 2 * rows_per_frame * (end - start) {
                let further = rows.end.min(2 * end - start);
                let more = self.span(end..further);
                span = span.start.min(more.start)..span.end.max(more.end);
                end = further;
            }
            tasks.push(start..end);
            start = end;
        }
        tasks
    }

    pub fn never_empty(self) -> bool {
        !self.has_blanks && self.own_resolver().is_some_and(|resolver| resolver.never_empty)
    }

    pub fn starts_unbounded(self) -> bool {
        self.resolver.is_some_and(FrameResolver::starts_unbounded)
    }

    pub fn widest(self) -> usize {
        self.own_resolver().map_or(usize::MAX, FrameResolver::widest)
    }

    pub fn excludes(self) -> bool {
        self.resolver.is_some_and(|resolver| resolver.exclude != Exclude::NoOthers)
    }

    /// Fills the block with the cheapest representation that fits its frames.
    pub(super) fn fill_runs(self, rows: Range<usize>, block: &mut Block) {
        if self.fill_arithmetic(rows.clone(), block) {
            return;
        }
        match self.own_resolver().filter(|_| !self.excludes() && self.listed.is_none()) {
            Some(resolver) if resolver.fill_by_group(self.boundaries, rows.clone(), block) => {}
            Some(_) => self.fill_piece(rows, self.motion != Motion::Scattered, block),
            None => self.fill(rows, block),
        }
    }

    /// Fills the block with runs of fixed or consecutive bounds. Returns false if the frame has no
    /// such form, or if partitions are so short that index vectors are cheaper.
    fn fill_arithmetic(self, rows: Range<usize>, block: &mut Block) -> bool {
        // Caller-supplied ranges and those of a join have no place among the partitions' own rows.
        if self.own_resolver().is_none() || self.has_blanks {
            return false;
        }
        let partitions = &self.boundaries.partitions;
        let has_long_partitions = (block.partition.start <= rows.start
            && rows.end <= block.partition.end)
            || partitions.rank(rows.end) - partitions.rank(rows.start)
                <= 1 + rows.len() / SHORTEST_RUN;
        let resolver = self.resolver.filter(|_| has_long_partitions && !self.excludes());
        let Some((start, end)) = resolver.and_then(|it| it.constant_counts(self.boundaries, &rows))
        else {
            return false;
        };
        block.start_over(rows.clone());
        let mut row = rows.start;
        while row < rows.end {
            if !block.partition.contains(&row) {
                block.partition = partitions.segment(row);
            }
            block.push_runs(row..block.partition.end.min(rows.end), start, end);
            row = block.partition.end;
        }
        true
    }

    /// Fills the block with index vectors.
    pub(super) fn fill(self, rows: Range<usize>, block: &mut Block) {
        self.fill_whole(rows.clone(), block);
        let exclude = self.resolver.map_or(Exclude::NoOthers, |resolver| resolver.exclude);
        if exclude == Exclude::NoOthers {
            return;
        }
        block.pieces.resize_with(if exclude == Exclude::Ties { 3 } else { 2 }, Default::default);
        let [(starts, gap_starts), middle @ .., (gap_ends, ends)] = &mut block.pieces[..] else {
            return;
        };
        std::mem::swap(gap_starts, ends);
        let scratch = &mut block.join_scratch;
        let mut joined = (self.resolver.zip(self.joined))
            .map(|(resolver, joined)| JoinedBlock::new(resolver, joined, rows.clone(), scratch));
        let mut fill_excluded = |exclude, starts: &mut Vec<u32>, ends: &mut Vec<u32>| {
            if let Some(joined) = &mut joined {
                joined.fill_excluded(exclude, starts, ends);
            } else if exclude == Exclude::CurrentRow {
                count_up(rows.clone(), starts);
                count_up(rows.start + 1..rows.end + 1, ends);
            } else {
                self.boundaries.peers.segment_starts(rows.clone(), starts);
                self.boundaries.peers.segment_ends(rows.clone(), ends);
            }
        };
        fill_excluded(exclude, gap_starts, gap_ends);
        let mut edges = vec![gap_starts, gap_ends];
        if let [(own_starts, own_ends)] = middle {
            fill_excluded(Exclude::CurrentRow, own_starts, own_ends);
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
        } else if let Some((resolver, joined)) = self.resolver.zip(self.joined) {
            JoinedBlock::new(resolver, joined, rows, &mut block.join_scratch).fill(piece);
        } else if let Some(resolver) = self.resolver {
            block.first_end =
                resolver.fill(self.boundaries, rows, may_omit_ends, &mut block.scratch, piece);
        }
    }
}
