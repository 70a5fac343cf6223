//! Prefix sums over an array of counters, with point updates.

const FANOUT: usize = 16;

/// One cache line, which a few vector instructions update or search.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Node([u32; FANOUT]);

/// `AFTER[child][lane]` is all ones if `lane > child`, and else zero.
static AFTER: [Node; FANOUT] = {
    let mut masks = [Node([0; FANOUT]); FANOUT];
    let mut cell = 0;
    while cell < FANOUT * FANOUT {
        if cell % FANOUT > cell / FANOUT {
            masks[cell / FANOUT].0[cell % FANOUT] = u32::MAX;
        }
        cell += 1;
    }
    masks
};

/// A wide segment tree (Pibiri and Venturini). Every operation visits one node a level, and has no
/// branch that depends on the counts.
///
/// Invariant: lane `i` of a node is the total of its children before child `i`.
pub struct PrefixCounts {
    /// From the nodes just above the counters to the root.
    levels: Vec<Vec<Node>>,
}

impl PrefixCounts {
    /// Creates `slots` counters, all 0.
    pub fn new(slots: usize) -> Self {
        let above = |nodes: usize| nodes.div_ceil(FANOUT).max(1);
        let sizes =
            std::iter::successors(Some(above(slots)), |&nodes| (nodes > 1).then(|| above(nodes)));
        Self { levels: sizes.map(|nodes| vec![Node::default(); nodes]).collect() }
    }

    #[inline(always)]
    pub fn add(&mut self, mut slot: usize, change: i32) {
        for level in &mut self.levels {
            let node = &mut level[slot / FANOUT].0;
            let after = &AFTER[slot % FANOUT].0;
            *node = std::array::from_fn(|at| node[at].wrapping_add(after[at] & change as u32));
            slot /= FANOUT;
        }
    }

    /// The sum of the counters before index `slot`.
    #[inline(always)]
    pub fn before(&self, mut slot: usize) -> usize {
        let mut total = 0;
        for level in &self.levels {
            total += level[slot / FANOUT].0[slot % FANOUT] as usize;
            slot /= FANOUT;
        }
        total
    }

    /// The last index whose exclusive prefix sum is at most `k`, and `k` minus that sum. The sum of
    /// all counters must exceed `k`.
    #[inline(always)]
    pub fn find(&self, k: usize) -> (usize, usize) {
        let mut k = k as u32;
        let mut slot = 0;
        for level in self.levels.iter().rev() {
            let node = &level[slot].0;
            let reached: u32 = node.iter().map(|&before| u32::from(before <= k)).sum();
            let child = (reached as usize - 1) % FANOUT;
            k -= node[child];
            slot = slot * FANOUT + child;
        }
        (slot, k as usize)
    }

    pub fn bytes(&self) -> usize {
        self.levels.iter().map(|level| size_of_val(&level[..])).sum()
    }
}
