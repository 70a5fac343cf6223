//! A segment tree whose leaves change one at a time.

use std::ops::Range;

/// Holds a commutative fold of its leaves. Updates and range queries are O(log leaves).
///
/// Invariant: node `i` is the combination of nodes `2i` and `2i + 1`. An update recomputes nodes
/// from their children and never subtracts, so a cleared leaf leaves no rounding error behind.
///
/// ```text
///           1
///       2       3
///     4   5   6   7      leaves 0 to 3; the total of leaves 1..4 is node 5 with node 3
/// ```
pub struct PointTree<S> {
    /// A power of two of them, with the leaves in the upper half. Node 0 always holds the identity.
    nodes: Vec<S>,
}

impl<S: Copy + Default> Default for PointTree<S> {
    fn default() -> Self {
        Self { nodes: vec![S::default(); 2] }
    }
}

impl<S: Copy + Default> PointTree<S> {
    /// Makes room for `leaves`. New ones hold the default, which must be the identity.
    pub fn grow(&mut self, leaves: usize, combine: impl Fn(S, S) -> S) {
        let old = self.nodes.len() / 2;
        let new = leaves.next_power_of_two();
        if new > old {
            let mut nodes = vec![S::default(); 2 * new];
            nodes[new..new + old].copy_from_slice(&self.nodes[old..]);
            for node in (1..new).rev() {
                nodes[node] = combine(nodes[2 * node], nodes[2 * node + 1]);
            }
            self.nodes = nodes;
        }
        debug_assert!(self.nodes.len().is_power_of_two() && leaves <= self.nodes.len() / 2);
    }

    /// Replaces a leaf's state, and recomputes its ancestors.
    #[inline(always)]
    pub fn set(&mut self, leaf: usize, mut state: S, combine: impl Fn(S, S) -> S) {
        debug_assert!(leaf < self.nodes.len() / 2);
        let mut node = self.nodes.len() / 2 + leaf;
        self.nodes[node] = state;
        while node > 1 {
            state = combine(state, self.nodes[node ^ 1]);
            node /= 2;
            self.nodes[node] = state;
        }
    }

    /// The fold of all leaves.
    pub fn root(&self) -> S {
        self.nodes[1]
    }

    /// The fold of a range of leaves.
    pub fn total(&self, leaves: Range<usize>, combine: impl Fn(S, S) -> S) -> S {
        let first_leaf = self.nodes.len() / 2;
        debug_assert!(leaves.end <= first_leaf);
        let mut start = first_leaf + leaves.start;
        let mut end = first_leaf + leaves.end;
        let mut total = S::default();
        while start < end {
            // An odd edge cuts a pair of siblings, so the one inside the range is taken now. An
            // even edge reads the identity from node 0 instead, which saves a branch.
            total = combine(total, self.nodes[start * (start % 2)]);
            total = combine(total, self.nodes[(end - 1) * (end % 2)]);
            start = start.div_ceil(2);
            end /= 2;
        }
        total
    }

    pub fn bytes(&self) -> usize {
        size_of::<S>() * self.nodes.capacity()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn totals_match_sums_as_the_tree_grows() {
        let mut rng = StdRng::seed_from_u64(5);
        let add = |a: u64, b: u64| a + b;
        let mut tree = PointTree::default();
        let mut leaves = Vec::new();
        for len in [1, 2, 3, 4, 5, 16, 17, 70] {
            tree.grow(len, add);
            leaves.resize(len, 0);
            assert!(tree.bytes() >= 2 * size_of_val(&leaves[..]));
            for _ in 0..200 {
                let start = rng.random_range(0..=len);
                let range = start..rng.random_range(start..=len);
                assert_eq!(tree.total(range.clone(), add), leaves[range].iter().sum::<u64>());
                assert_eq!(tree.root(), leaves.iter().sum::<u64>());
                let leaf = rng.random_range(0..len);
                leaves[leaf] = rng.random_range(0..1 << 40);
                tree.set(leaf, leaves[leaf], add);
            }
        }
    }

    #[test]
    fn a_cleared_float_leaves_no_rounding_error() {
        let add = |a: f64, b: f64| a + b;
        let mut tree = PointTree::default();
        tree.grow(2, add);
        tree.set(0, 1e300, add);
        tree.set(1, 1.0, add);
        tree.set(0, 0.0, add);
        assert_eq!(tree.root(), 1.0);
    }
}
