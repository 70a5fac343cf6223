//! A segment tree whose leaves change one at a time.

use std::ops::Range;

/// Holds a commutative fold of its leaves. A node is always recomputed from its children, so a
/// leaf that is cleared leaves no trace, even in floats.
pub struct PointTree<S> {
    /// The root is node 1, and the leaves are the upper half.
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
        let (old, new) = (self.nodes.len() / 2, leaves.next_power_of_two());
        if new > old {
            let mut nodes = vec![S::default(); 2 * new];
            nodes[new..new + old].copy_from_slice(&self.nodes[old..]);
            for node in (1..new).rev() {
                nodes[node] = combine(nodes[2 * node], nodes[2 * node + 1]);
            }
            self.nodes = nodes;
        }
    }

    #[inline(always)]
    pub fn set(&mut self, leaf: usize, mut state: S, combine: impl Fn(S, S) -> S) {
        let mut node = self.nodes.len() / 2 + leaf;
        self.nodes[node] = state;
        while node > 1 {
            state = combine(state, self.nodes[node ^ 1]);
            node /= 2;
            self.nodes[node] = state;
        }
    }

    pub fn root(&self) -> S {
        self.nodes[1]
    }

    pub fn total(&self, leaves: Range<usize>, combine: impl Fn(S, S) -> S) -> S {
        let first_leaf = self.nodes.len() / 2;
        let (mut start, mut end) = (first_leaf + leaves.start, first_leaf + leaves.end);
        let mut total = S::default();
        while start < end {
            // Node 0 is unused, and so holds the identity.
            total = combine(total, self.nodes[start * (start % 2)]);
            total = combine(total, self.nodes[(end - 1) * (end % 2)]);
            (start, end) = (start.div_ceil(2), end / 2);
        }
        total
    }

    pub fn bytes(&self) -> usize {
        size_of::<S>() * self.nodes.capacity()
    }
}
