//! Resolves the frames of a window join: for each left row, a range of right rows.
//!
//! RANGE bounds are measured from the left row's own key, and ROWS and GROUPS bounds count from its
//! current row. A left row before all right rows of its partition counts from just before the first.
//! The resolver holds the keys of the left rows, and the offsets of their current rows.

use std::ops::Range;

use super::bound_kind::BoundKind;
use super::joined_rows::JoinedRows;
use super::motion::Motion;
use super::range::SearchScratch;
use super::resolver::FrameResolver;
use super::rule::{RowOffset, Rule, UNBOUNDED};
use crate::kernels::slide::Piece;
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;
use crate::spec::{Exclude, FrameUnit, Side};

/// Buffers that are reused from block to block.
#[derive(Default)]
pub struct JoinScratch {
    partition_starts: Vec<u32>,
    partition_ends: Vec<u32>,
    /// Where each left row's peers start, and where they end, which is just past its current row.
    peers: [Vec<u32>; 2],
    past_starts: Vec<u32>,
    search: SearchScratch,
}

/// The frames of one block of left rows. What several bounds need is found once, on first use.
pub struct JoinedBlock<'a> {
    resolver: &'a FrameResolver,
    joined: &'a JoinedRows,
    rows: Range<usize>,
    scratch: &'a mut JoinScratch,
    has_partitions: bool,
    has_peers: [bool; 2],
}

impl<'a> JoinedBlock<'a> {
    pub fn new(
        resolver: &'a FrameResolver,
        joined: &'a JoinedRows,
        rows: Range<usize>,
        scratch: &'a mut JoinScratch,
    ) -> Self {
        Self { resolver, joined, rows, scratch, has_partitions: false, has_peers: [false; 2] }
    }

    /// Writes the frames, before EXCLUDE. No frame ends before it starts.
    pub fn fill(&mut self, piece: &mut Piece) {
        let (starts, ends) = piece;
        let resolver = self.resolver;
        for (role, out) in [(BoundKind::Start, &mut *starts), (BoundKind::End, &mut *ends)] {
            self.fill_bound(resolver.rule(role), role, resolver.resolved_as(role), out);
        }
        let pairs = ends.iter_mut().zip(starts.iter());
        vectorized!(pairs.for_each(|(end, start)| *end = (*end).max(*start)));
        if let Some(rule) = &resolver.past_start {
            self.add_prevailing(rule, starts);
        }
        if resolver.motion == Motion::Scattered {
            self.empty_without_current_row(starts, ends);
        }
    }

    fn fill_bound(&mut self, rule: &Rule, role: BoundKind, kind: BoundKind, out: &mut Vec<u32>) {
        match (rule, self.resolver.unit) {
            (Rule::Rows(RowOffset::Constant(count)), _) if count.abs() == UNBOUNDED => {
                let side = if *count < 0 { Side::Preceding } else { Side::Following };
                self.joined.partition_edges(side, self.rows.clone(), out);
            }
            (Rule::Rows(offset), _) if offset.is_current(BoundKind::End) => {
                self.peer_edges(BoundKind::End).clone_into(out);
            }
            (Rule::Rows(offset), _) => self.fill_steps(offset, |row| row, |row| row, out),
            (Rule::Groups(_), FrameUnit::Range) => self.peer_edges(kind).clone_into(out),
            (Rule::Groups(offset), FrameUnit::Rows | FrameUnit::Groups) => {
                let peers = &self.joined.right.peers;
                self.fill_steps(offset, |row| peers.rank(row), |group| peers.select(group), out);
            }
            (Rule::Range(targets), _) => {
                out.resize(self.rows.len(), 0);
                let own = self.resolver.search(&self.joined.right, kind);
                // Keys without an axis are all null, and so have no right rows.
                match own.and_then(|own| self.joined.search(own.keys, kind)) {
                    Some(it) => {
                        it.fill(targets, role, self.rows.clone(), &mut self.scratch.search, out)
                    }
                    None => self.joined.partition_edges(Side::Preceding, self.rows.clone(), out),
                }
                let is_following = self.resolver.sides[role as usize] == Some(Side::Following);
                if !self.joined.has_exact_matches && !is_following {
                    let pairs = out.iter_mut().zip(self.peer_edges(BoundKind::End));
                    pairs.for_each(|(bound, own)| *bound = (*bound).min(*own));
                }
            }
        }
    }

    /// Writes bounds that count rows or peer groups from the current one. `count_before` gives how many
    /// start before a right row, and `start_of` where one starts.
    fn fill_steps(
        &mut self,
        offset: &RowOffset,
        count_before: impl Fn(usize) -> usize,
        start_of: impl Fn(usize) -> usize,
        out: &mut Vec<u32>,
    ) {
        self.peer_edges(BoundKind::End).clone_into(out);
        let rows = self.rows.clone();
        for ((bound, row), partition) in out.iter_mut().zip(rows).zip(self.partitions()) {
            let current = count_before(*bound as usize) as i64 - 1;
            let reached = start_of((current + offset.at(row)).max(0) as usize);
            *bound = reached.clamp(partition.start as usize, partition.end as usize) as u32;
        }
    }

    /// Moves each start that no row lies on back by a row.
    fn add_prevailing(&mut self, past_start: &Rule, starts: &mut [u32]) {
        let mut past_starts = std::mem::take(&mut self.scratch.past_starts);
        self.fill_bound(past_start, BoundKind::Start, BoundKind::End, &mut past_starts);
        for ((start, past), partition) in starts.iter_mut().zip(&past_starts).zip(self.partitions())
        {
            *start -= u32::from(*start == *past && *start > partition.start);
        }
        self.scratch.past_starts = past_starts;
    }

    /// An offset from a column is that of the current row, so there is no frame without one.
    fn empty_without_current_row(&mut self, starts: &mut [u32], ends: &mut [u32]) {
        self.find_peer_edges(BoundKind::End);
        self.find_partitions();
        let JoinScratch { partition_starts, peers: [_, past_current], .. } = &*self.scratch;
        for (place, &first) in partition_starts.iter().enumerate() {
            if past_current[place] == first {
                starts[place] = first;
                ends[place] = first;
            }
        }
    }

    /// Writes the rows that EXCLUDE CURRENT ROW or EXCLUDE GROUP leaves out. In a RANGE frame those
    /// must be peers of the left row.
    pub fn fill_excluded(&mut self, exclude: Exclude, starts: &mut Vec<u32>, ends: &mut Vec<u32>) {
        self.peer_edges(BoundKind::End).clone_into(ends);
        match self.resolver.unit {
            FrameUnit::Range => self.peer_edges(BoundKind::Start).clone_into(starts),
            FrameUnit::Rows | FrameUnit::Groups => {
                self.joined.partition_edges(Side::Preceding, self.rows.clone(), starts)
            }
        }
        let peers = &self.joined.right.peers;
        for (start, &end) in starts.iter_mut().zip(&*ends).filter(|(start, end)| **start < **end) {
            if exclude == Exclude::CurrentRow {
                *start = end - 1;
            } else if self.resolver.unit != FrameUnit::Range {
                *start = peers.last_one(end as usize - 1) as u32;
            }
        }
    }

    /// Appends, for each left row, whether right rows that are yet to come could change its frame. Those
    /// rows are later than the left row, and `watermark` is a lower limit on their keys on the axis.
    pub fn find_incomplete(&mut self, watermark: Option<i128>, out: &mut Vec<bool>) {
        let resolver = self.resolver;
        let joined = self.joined;
        let rows = self.rows.clone();
        if let Rule::Rows(offset) = resolver.rule(BoundKind::End) {
            self.find_peer_edges(BoundKind::End);
            self.find_partitions();
            let JoinScratch { partition_ends, peers: [_, past_current], .. } = &*self.scratch;
            let each = rows.zip(past_current.iter().zip(partition_ends));
            return out.extend(each.map(|(row, (&past, &end))| {
                i64::from(past) - 1 + offset.at(row) > i64::from(end)
            }));
        }
        let is_closed = |row| {
            let closing = resolver.closing_key(&joined.right, row);
            closing.zip(watermark).is_some_and(|(closing, watermark)| closing <= watermark)
        };
        let mut last_rows = joined.partitions(rows.clone()).map(|(left, _)| left.end - 1);
        if resolver.motion == Motion::Forward && last_rows.all(is_closed) {
            return out.resize(out.len() + rows.len(), false);
        }
        let mut piece = Piece::default();
        self.fill(&mut piece);
        let each = rows.zip(piece.1).zip(self.partitions());
        out.extend(each.map(|((row, end), partition)| end == partition.end && !is_closed(row)));
    }

    fn peer_edges(&mut self, kind: BoundKind) -> &Vec<u32> {
        self.find_peer_edges(kind);
        &self.scratch.peers[kind as usize]
    }

    fn find_peer_edges(&mut self, kind: BoundKind) {
        if !std::mem::replace(&mut self.has_peers[kind as usize], true) {
            let JoinScratch { peers, search, .. } = self.scratch;
            self.joined.peer_edges(kind, self.rows.clone(), search, &mut peers[kind as usize]);
        }
    }

    /// The right rows of each left row's partition.
    fn partitions(&mut self) -> impl Iterator<Item = Range<u32>> {
        self.find_partitions();
        let JoinScratch { partition_starts, partition_ends, .. } = &*self.scratch;
        partition_starts.iter().zip(partition_ends).map(|(&start, &end)| start..end)
    }

    fn find_partitions(&mut self) {
        if !std::mem::replace(&mut self.has_partitions, true) {
            let JoinScratch { partition_starts, partition_ends, .. } = self.scratch;
            self.joined.partition_edges(Side::Preceding, self.rows.clone(), partition_starts);
            self.joined.partition_edges(Side::Following, self.rows.clone(), partition_ends);
        }
    }
}

impl JoinedRows {
    /// As [`JoinedBlock::find_incomplete`].
    pub fn incomplete_frames(
        &self,
        resolver: &FrameResolver,
        watermark: Option<i128>,
        schedule: Schedule,
    ) -> Vec<bool> {
        let schedule = schedule.for_rows(self.left_len());
        let parts = schedule.map(schedule.tasks(0..self.left_len()), |task| {
            let mut scratch = JoinScratch::default();
            let mut flags = Vec::with_capacity(task.len());
            for rows in schedule.blocks(task) {
                JoinedBlock::new(resolver, self, rows, &mut scratch)
                    .find_incomplete(watermark, &mut flags);
            }
            flags
        });
        parts.concat()
    }
}
