//! A frame's rows sorted in the call's order, with one data structure for each way that frames can
//! move.

use std::ops::Range;

use super::call_order::RowComparator;
use crate::kernels::order_stats::counted_set::CountedSet;
use crate::kernels::order_stats::sorted_chunks::SortedChunks;
use crate::kernels::order_stats::wavelet::Wavelet;

/// A boundary in the sort order, relative to a row that needn't be in the frame.
#[derive(Clone, Copy)]
pub enum Cut {
    BeforeTies,
    BeforeRow,
    AfterRow,
    AfterTies,
}

/// A frame's rows in sorted order, without filtered rows and skipped nulls. Ties keep the window's
/// order.
pub trait SortedFrame {
    /// The row with 0-based rank `k`. The frame must have more than `k` rows.
    fn nth(&self, k: usize) -> u32;
    /// How many rows come before a cut next to the current `row`.
    fn count(&self, cut: Cut, row: usize) -> usize;
}

/// A sorted frame that is updated one row at a time. `item` indexes the rows that aren't filtered
/// or skipped.
pub trait SlidingFrame: SortedFrame {
    fn insert(&mut self, item: usize);
    fn remove(&mut self, item: usize);
    /// The row that comes after an item which has been removed. There must be one.
    fn successor(&self, item: usize) -> u32;
}

/// Ranks from one sort of the rows in a task's frames. If the function calls `count`, the task's
/// own rows are ranked too.
pub struct RankedItems {
    /// The row at each rank.
    rows: Vec<u32>,
    /// The rank of each of the task's rows.
    own_ranks: Vec<u32>,
    first_row: usize,
    /// For each rank, the half-open range of ranks that tie with it. Empty if there are no ties.
    ties: Vec<[u32; 2]>,
}

impl RankedItems {
    /// Sorts `items`, and also returns the rank of each. `asking` is the rows that `count` may be
    /// called for.
    pub fn new(order: &RowComparator, items: Vec<u32>, asking: Range<usize>) -> (Self, Vec<u32>) {
        let first = items.partition_point(|&row| (row as usize) < asking.start);
        let end = items.partition_point(|&row| (row as usize) < asking.end);
        let asking_items = (end - first < asking.len()).then(|| items[first..end].to_vec());
        let mut rows = items;
        if asking_items.is_some() {
            rows.splice(first..end, asking.start as u32..asking.end as u32);
        }

        let sorted = order.sort(&rows);
        let mut ranks = vec![0; rows.len()];
        sorted.iter().zip(0..).for_each(|(place, rank)| ranks[place.row as usize] = rank);
        let mut ties = Vec::new();
        if !asking.is_empty() && sorted.windows(2).any(|pair| pair[0].key == pair[1].key) {
            ties.reserve_exact(sorted.len());
            for tied in sorted.chunk_by(|a, b| a.key == b.key) {
                let end = ties.len() + tied.len();
                ties.resize(end, [ties.len() as u32, end as u32]);
            }
        }

        let own_ranks = ranks[first..][..asking.len()].to_vec();
        if let Some(asking_items) = asking_items {
            let rank = |&row: &u32| own_ranks[row as usize - asking.start];
            ranks.splice(first..first + asking.len(), asking_items.iter().map(rank));
        }
        let rows = sorted.iter().map(|place| rows[place.row as usize]).collect();
        (Self { rows, own_ranks, first_row: asking.start, ties }, ranks)
    }

    /// The first rank after a cut.
    #[inline(always)]
    fn rank_at(&self, cut: Cut, row: usize) -> usize {
        let own = self.own_ranks[row - self.first_row];
        let ties = || self.ties.get(own as usize).copied().unwrap_or([own, own + 1]);
        (match cut {
            Cut::BeforeTies => ties()[0],
            Cut::BeforeRow => own,
            Cut::AfterRow => own + 1,
            Cut::AfterTies => ties()[1],
        }) as usize
    }
}

/// For frames that move forward: the set of their ranks.
pub struct ByRankSet {
    ranking: RankedItems,
    item_ranks: Vec<u32>,
    set: CountedSet,
}

impl ByRankSet {
    /// An empty frame over these items, for a function that doesn't call `count`.
    pub fn of_items(order: &RowComparator, items: Vec<u32>) -> Self {
        let (ranking, item_ranks) = RankedItems::new(order, items, 0..0);
        Self::new(ranking, item_ranks)
    }

    pub fn new(ranking: RankedItems, item_ranks: Vec<u32>) -> Self {
        Self { set: CountedSet::new(ranking.rows.len()), ranking, item_ranks }
    }
}

impl SortedFrame for ByRankSet {
    #[inline(always)]
    fn nth(&self, k: usize) -> u32 {
        self.ranking.rows[self.set.nth(k)]
    }

    #[inline(always)]
    fn count(&self, cut: Cut, row: usize) -> usize {
        self.set.count_below(self.ranking.rank_at(cut, row))
    }
}

impl SlidingFrame for ByRankSet {
    #[inline(always)]
    fn insert(&mut self, item: usize) {
        self.set.insert(self.item_ranks[item] as usize);
    }

    #[inline(always)]
    fn remove(&mut self, item: usize) {
        self.set.remove(self.item_ranks[item] as usize);
    }

    #[inline(always)]
    fn successor(&self, item: usize) -> u32 {
        self.nth(self.set.count_below(self.item_ranks[item] as usize))
    }
}

/// For frames in any order: one frame's pieces, in a wavelet matrix of all items' ranks.
pub struct ByWavelet<'a> {
    pub ranking: &'a RankedItems,
    pub wavelet: &'a Wavelet,
    pub pieces: [(usize, usize); 3],
    pub piece_count: usize,
}

impl SortedFrame for ByWavelet<'_> {
    #[inline(always)]
    fn nth(&self, k: usize) -> u32 {
        self.ranking.rows[self.wavelet.nth(&mut { self.pieces }[..self.piece_count], k)]
    }

    #[inline(always)]
    fn count(&self, cut: Cut, row: usize) -> usize {
        let rank = self.ranking.rank_at(cut, row);
        let mut count = 0;
        for &(start, end) in &self.pieces[..self.piece_count] {
            count += self.wavelet.count_below(start..end, rank);
        }
        count
    }
}

/// For wide frames in a stream, where rows can't be ranked in advance because later ones haven't
/// arrived: a sorted list of rows.
pub struct ByComparison<'a> {
    pub order: RowComparator<'a>,
    /// The row of each item.
    pub rows: &'a [u32],
    pub sorted: &'a mut SortedChunks,
}

fn is_before(order: &RowComparator, other: u32, cut: Cut, row: u32) -> bool {
    let by_keys = order.compare(other, row);
    match cut {
        Cut::BeforeTies => by_keys.is_lt(),
        Cut::BeforeRow => by_keys.then(other.cmp(&row)).is_lt(),
        Cut::AfterRow => by_keys.then(other.cmp(&row)).is_le(),
        Cut::AfterTies => by_keys.is_le(),
    }
}

impl SortedFrame for ByComparison<'_> {
    fn nth(&self, k: usize) -> u32 {
        self.sorted.nth(k)
    }

    fn count(&self, cut: Cut, row: usize) -> usize {
        self.sorted.count(|other| is_before(&self.order, other, cut, row as u32))
    }
}

impl SlidingFrame for ByComparison<'_> {
    fn insert(&mut self, item: usize) {
        let row = self.rows[item];
        self.sorted.insert(row, |other| is_before(&self.order, other, Cut::BeforeRow, row));
    }

    fn remove(&mut self, item: usize) {
        let row = self.rows[item];
        self.sorted.remove(|other| is_before(&self.order, other, Cut::BeforeRow, row));
    }

    fn successor(&self, item: usize) -> u32 {
        self.nth(self.count(Cut::BeforeRow, self.rows[item] as usize))
    }
}
