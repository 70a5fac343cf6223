//! Lists the distinct values of any range at a cost that doesn't grow with its width.

use std::ops::Range;

const FANOUT: usize = 16;

/// Muthukrishnan's colored range listing, for items that arrive over time. An item is the first
/// with its code in a range if the previous one lies before the range. A tree of minima leads from
/// one such item to the next in O(log distance).
#[derive(Default)]
pub struct FirstOccurrences {
    /// Level 0 holds, for each item, the smallest range start for which it is the first occurrence
    /// of its dictionary code. Each higher level holds the minima of [`FANOUT`] entries below.
    levels: Vec<Vec<u32>>,
    /// For each code, one more than its last item so far, or 0.
    after_last: Vec<u32>,
}

impl FirstOccurrences {
    /// Appends items with these codes, which should be dense.
    pub fn extend(&mut self, codes: &[u32]) {
        self.levels.resize_with(self.levels.len().max(1), Vec::new);
        let mut first_changed = self.levels[0].len();
        for (&code, after) in codes.iter().zip(first_changed as u32 + 1..) {
            if self.after_last.len() <= code as usize {
                self.after_last.resize(code as usize + 1, 0);
            }
            self.levels[0].push(std::mem::replace(&mut self.after_last[code as usize], after));
        }
        let mut level = 0;
        while self.levels[level].len() > 1 {
            self.levels.resize_with(self.levels.len().max(level + 2), Vec::new);
            let (lower, upper) = self.levels.split_at_mut(level + 1);
            first_changed = upper[0].len().min(first_changed / FANOUT);
            upper[0].truncate(first_changed);
            let nodes = lower[level][first_changed * FANOUT..].chunks(FANOUT);
            upper[0].extend(nodes.map(|node| node.iter().fold(u32::MAX, |a, &b| a.min(b))));
            level += 1;
        }
    }

    /// Appends the first item with each code in a range, in order.
    pub fn list(&self, items: Range<usize>, out: &mut Vec<u32>) {
        if !items.is_empty() {
            let level = items.len().ilog(FANOUT) as usize;
            self.list_under(level, 0..self.levels[level].len(), &items, out);
        }
    }

    /// Searches the subtrees of `entries` at `level`. A descent can find nothing only at the two
    /// ends of `items`.
    fn list_under(
        &self,
        level: usize,
        entries: Range<usize>,
        items: &Range<usize>,
        out: &mut Vec<u32>,
    ) {
        let shift = FANOUT.ilog2() as usize * level;
        let first = entries.start.max(items.start >> shift);
        let end = entries.end.min(((items.end - 1) >> shift) + 1);
        for (entry, &least_start) in (first..).zip(&self.levels[level][first..end]) {
            if least_start as usize > items.start {
                continue;
            }
            match level {
                0 => out.push(entry as u32),
                _ => self.list_under(level - 1, entry * FANOUT..(entry + 1) * FANOUT, items, out),
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.levels.iter().chain([&self.after_last]).map(|it| 4 * it.capacity()).sum()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::prelude::*;

    use super::*;

    #[test]
    fn lists_the_first_item_with_each_code_as_items_arrive() {
        let mut rng = StdRng::seed_from_u64(26);
        for distinct in [1, 6, 300] {
            let mut firsts = FirstOccurrences::default();
            let mut codes = Vec::new();
            for batch in [0, 1, 1, 14, 1, 239, 1, 0, 4000] {
                let done = codes.len();
                codes.extend((0..batch).map(|_| rng.random_range(0..distinct)));
                firsts.extend(&codes[done..]);
                for case in 0..12 {
                    let start = if case == 0 { 0 } else { rng.random_range(0..=codes.len()) };
                    let end =
                        if case < 2 { codes.len() } else { rng.random_range(start..=codes.len()) };
                    let mut seen = HashSet::new();
                    let wanted =
                        (start as u32..end as u32).filter(|&it| seen.insert(codes[it as usize]));
                    let mut listed = Vec::new();
                    firsts.list(start..end, &mut listed);
                    assert_eq!(listed, Vec::from_iter(wanted));
                }
            }
            assert!(firsts.bytes() >= size_of_val(&codes[..]));
        }
    }
}
