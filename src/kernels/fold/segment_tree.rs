//! A lazily built segment tree, which gives any long range's total in O(log rows).

use std::ops::Range;
use std::sync::OnceLock;

use super::operation::{Fold, FoldInput};
use super::scan::reduce;
use crate::runtime::simd::vectorized;

const FANOUT: usize = 8;

/// Nodes are computed on first use, mostly from rows that are still in cache, so narrow frames
/// never pay for the tree. Its shape is fixed, so results don't depend on which thread computes a
/// node.
pub struct LazySegmentTree<S> {
    leaf_rows: usize,
    rows: usize,
    /// Leaves first. Only nodes whose rows have all arrived exist.
    levels: OnceLock<Vec<Vec<OnceLock<S>>>>,
}

impl<S: Clone> LazySegmentTree<S> {
    pub fn new(block_rows: usize) -> Self {
        Self { leaf_rows: block_rows.div_ceil(4), rows: 0, levels: OnceLock::new() }
    }

    /// Follows a column that has grown to `rows`.
    pub fn grow(&mut self, rows: usize) {
        self.rows = rows;
        if let Some(levels) = self.levels.get_mut() {
            add_nodes(levels, rows / self.leaf_rows);
        }
    }

    /// Drops all nodes, since eviction is about to renumber the rows.
    pub fn clear(&mut self) {
        self.levels.take();
    }

    pub fn bytes(&self) -> usize {
        let nodes = self.levels.get().into_iter().flatten().map(Vec::capacity);
        size_of::<OnceLock<S>>() * nodes.sum::<usize>()
    }

    #[inline(never)]
    pub fn total<F: Fold<State = S>>(
        &self,
        column: &FoldInput<F>,
        rows: Range<usize>,
        scratch: &mut Vec<F::Value>,
    ) -> S {
        debug_assert!(rows.end <= self.rows);
        let mut leaf = rows.start.div_ceil(self.leaf_rows);
        let last_leaf = rows.end / self.leaf_rows;
        if leaf + 1 >= last_leaf {
            return read_total(column, rows, scratch);
        }
        let fold = &column.fold;
        let mut total = read_total(column, rows.start..leaf * self.leaf_rows, scratch);
        while leaf < last_leaf {
            // The largest node that starts here and fits.
            let level = leaf.trailing_zeros().min((last_leaf - leaf).ilog2()) / FANOUT.ilog2();
            let shift = level * FANOUT.ilog2();
            let node = self.node(column, level as usize, leaf >> shift, last_leaf, scratch);
            total = fold.combine(&total, &node);
            leaf += 1 << shift;
        }
        let tail = read_total(column, last_leaf * self.leaf_rows..rows.end, scratch);
        fold.settle(fold.combine(&total, &tail))
    }

    /// The total shared by every range that contains `inner` and lies within `outer`, if whole
    /// leaves prove them all equal. A maximum stays equal until the greatest value leaves or is
    /// exceeded.
    pub fn shared_total<F: Fold<State = S>>(
        &self,
        column: &FoldInput<F>,
        inner: &Range<usize>,
        outer: &Range<usize>,
        scratch: &mut Vec<F::Value>,
    ) -> Option<S> {
        let up = |row: usize| row.next_multiple_of(self.leaf_rows);
        let down = |row: usize| row - row % self.leaf_rows;
        let inner = up(inner.start)..down(inner.end);
        let outer = down(outer.start)..up(outer.end).min(self.rows);
        if 2 * inner.len() <= outer.len() {
            return None;
        }
        let total = self.total(column, inner, scratch);
        column.fold.same(&total, &self.total(column, outer, scratch)).then_some(total)
    }

    fn node<F: Fold<State = S>>(
        &self,
        column: &FoldInput<F>,
        level: usize,
        index: usize,
        salt: usize,
        scratch: &mut Vec<F::Value>,
    ) -> S {
        let levels = self.levels.get_or_init(|| {
            let mut levels = Vec::new();
            add_nodes(&mut levels, self.rows / self.leaf_rows);
            levels
        });
        let node = &levels[level][index];
        if let Some(total) = node.get() {
            return total.clone();
        }
        let total = if level == 0 {
            read_total(column, index * self.leaf_rows..(index + 1) * self.leaf_rows, scratch)
        } else {
            let fold = &column.fold;
            // Threads that need the same large node start at different children, and so share it.
            // They compute those from there on first, and then all in order.
            let first = if level > 2 {
                (salt.wrapping_mul(0x9E37_79B9) >> (8 + 3 * level)) % FANOUT
            } else {
                FANOUT
            };
            let mut total = fold.identity();
            for step in first..2 * FANOUT {
                let child =
                    self.node(column, level - 1, index * FANOUT + step % FANOUT, salt, scratch);
                if step >= FANOUT {
                    total = fold.combine(&total, &child);
                }
            }
            fold.settle(total)
        };
        node.get_or_init(|| total).clone()
    }
}

#[inline(never)]
fn add_nodes<S>(levels: &mut Vec<Vec<OnceLock<S>>>, leaves: usize) {
    let sizes = std::iter::successors(Some(leaves), |nodes| Some(nodes / FANOUT));
    for (level, nodes) in sizes.take_while(|&nodes| nodes > 0).enumerate() {
        if level == levels.len() {
            levels.push(Vec::new());
        }
        levels[level].resize_with(nodes, OnceLock::new);
    }
}

#[inline(never)]
fn read_total<F: Fold>(
    column: &FoldInput<F>,
    rows: Range<usize>,
    scratch: &mut Vec<F::Value>,
) -> F::State {
    if rows.is_empty() {
        return column.fold.identity();
    }
    let values = column.values(rows, scratch);
    vectorized!(only_if F::GAINS_FROM_AVX2 => column.fold.settle(reduce(&column.fold, values)))
}

#[cfg(test)]
mod tests {
    use super::super::naive::{column, for_each_fold, input, total};
    use super::*;

    fn check<F: Fold<Value = i64, State: PartialEq + std::fmt::Debug>>(fold: F) {
        use rand::{Rng, SeedableRng};
        let mut rng = rand::rngs::StdRng::seed_from_u64(1);
        let values = column(2500);
        let input = input(fold, &values);
        let mut tree = LazySegmentTree::new(8);
        // The column grows while nodes exist, up to four levels of them.
        for rows in [5, 130, 1030, 2500] {
            tree.grow(rows);
            for _ in 0..60 {
                let start = rng.random_range(0..=rows) / rng.random_range(1..9);
                let end = rng.random_range(start..=rows);
                let wanted = total(&input.fold, &values[start..end]);
                assert_eq!(tree.total(&input, start..end, &mut Vec::new()), wanted);
                let outer = start.saturating_sub(9)..rows.min(end + 9);
                if let Some(shared) =
                    tree.shared_total(&input, &(start..end), &outer, &mut Vec::new())
                {
                    assert_eq!(shared, wanted);
                    assert_eq!(shared, total(&input.fold, &values[outer]));
                }
            }
        }
    }

    #[test]
    fn totals_match_a_plain_loop() {
        for_each_fold!(check);
    }
}
