//! Frequency counters for `mode`: increment, decrement, and find the first maximum.

const FANOUT: usize = 32;

/// Counts under a tree of upper bounds, for many changes between two queries.
///
/// Invariant: no entry is less than one of its children. So a decrement touches only its count, and
/// an increment climbs only while it passes a bound. A query lowers the stale bounds that it meets,
/// and each decrement can cost it one more descent.
pub struct Tallies {
    counts: Vec<u32>,
    /// From the level just above the counts to the root's children. Each is whole nodes.
    bounds: Vec<Vec<u32>>,
}

impl Tallies {
    /// Creates `slots` counters, all 0.
    pub fn new(slots: usize) -> Self {
        let padded = |entries: usize| entries.max(1).next_multiple_of(FANOUT);
        let sizes = std::iter::successors(Some(padded(padded(slots) / FANOUT)), |&entries| {
            (entries > FANOUT).then(|| padded(entries / FANOUT))
        });
        Self { counts: vec![0; padded(slots)], bounds: sizes.map(|size| vec![0; size]).collect() }
    }

    #[inline(always)]
    pub fn increment(&mut self, mut slot: usize) {
        self.counts[slot] += 1;
        let count = self.counts[slot];
        for level in &mut self.bounds {
            slot /= FANOUT;
            if level[slot] >= count {
                break;
            }
            level[slot] = count;
        }
    }

    #[inline(always)]
    pub fn decrement(&mut self, slot: usize) {
        self.counts[slot] -= 1;
    }

    /// The lowest index that has the greatest count.
    #[inline(always)]
    pub fn first_greatest(&mut self) -> usize {
        'descent: loop {
            let mut slot = first_greatest(&self.bounds[self.bounds.len() - 1], 0).0;
            for level in (0..self.bounds.len()).rev() {
                let below = if level == 0 { &self.counts } else { &self.bounds[level - 1] };
                let (child, greatest) = first_greatest(below, slot);
                if std::mem::replace(&mut self.bounds[level][slot], greatest) > greatest {
                    continue 'descent;
                }
                slot = child;
            }
            return slot;
        }
    }
}

/// The index in `level` and the value of the first maximum within one node.
#[inline(always)]
fn first_greatest(level: &[u32], node: usize) -> (usize, u32) {
    let entries = &level.as_chunks::<FANOUT>().0[node];
    let greatest = entries.iter().fold(0, |most, &entry| most.max(entry));
    let place = |(&entry, place)| if entry == greatest { place } else { u32::MAX };
    let first = entries.iter().zip(0..).map(place).fold(u32::MAX, u32::min);
    (node * FANOUT + first as usize, greatest)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn finds_the_first_of_the_greatest_counts() {
        let mut rng = StdRng::seed_from_u64(23);
        for slots in [1, 32, 33, 1024, 1025, 40_000] {
            let mut tallies = Tallies::new(slots);
            let used = Vec::from_iter((0..30).map(|_| rng.random_range(0..slots)));
            let mut held: Vec<usize> = Vec::new();
            for _ in 0..300 {
                for _ in 0..rng.random_range(0..20) {
                    if held.is_empty() || rng.random_bool(0.5) {
                        held.push(used[rng.random_range(0..used.len())]);
                        tallies.increment(held[held.len() - 1]);
                    } else {
                        tallies.decrement(held.swap_remove(rng.random_range(0..held.len())));
                    }
                }
                held.sort_unstable();
                let runs = held.chunk_by(|a, b| a == b);
                let longest = runs.min_by_key(|run| std::cmp::Reverse(run.len()));
                assert_eq!(tallies.first_greatest(), longest.map_or(0, |run| run[0]));
            }
        }
    }
}
