//! Resolves a frame once for each peer group or partition, where all of its rows share it.

use std::ops::Range;

use super::block::Block;
use super::boundaries::Boundaries;
use super::resolver::FrameResolver;
use super::rule::{RowOffset, Rule, UNBOUNDED};
use crate::kernels::bitmap::Bitmap;
use crate::runtime::buffers::look_up;
use crate::runtime::simd::vectorized;
use crate::spec::Side;

impl FrameResolver {
    /// Fills the block with one frame for each group that `rows` touch. Returns false, and does
    /// nothing, if a group's rows don't share a frame or groups average under two rows.
    pub(super) fn fill_by_group(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        block: &mut Block,
    ) -> bool {
        let groups_away = |rule: &Rule| match *rule {
            Rule::Groups(RowOffset::Constant(count)) => Some(count),
            Rule::Rows(RowOffset::Constant(count)) if count.abs() == UNBOUNDED => Some(count),
            Rule::Rows(_) | Rule::Groups(_) | Rule::Range(_) => None,
        };
        let (groups, counts) = if self.covers_partitions() {
            (&boundaries.partitions, [0, 1])
        } else if let [Some(start), Some(end)] = self.rules.each_ref().map(groups_away) {
            (&boundaries.peers, [start, end.max(start)])
        } else {
            return false;
        };
        let numbers = groups.rank(rows.start + 1) - 1..groups.rank(rows.end);
        if 2 * numbers.len() > rows.len() {
            return false;
        }
        block.start_over(rows.clone());
        block.moves_forward = true;
        groups.selects(numbers.start..numbers.end + 1, &mut block.groups);
        let Block { pieces, groups: own, scratch, .. } = block;
        let (starts, ends) = &mut pieces[0];
        for (count, out) in counts.into_iter().zip([starts, ends]) {
            let Some(side) = RowOffset::Constant(count).heading() else {
                // Offsets of 0 and 1 are the group's own start and end.
                own[count as usize..][..numbers.len()].clone_into(out);
                continue;
            };
            // Clip each group's bound to its partition, which is that of its first row in the
            // block.
            let limits = &mut scratch.partition_starts;
            let firsts = &mut scratch.positions;
            own[..numbers.len()].clone_into(firsts);
            firsts[0] = rows.start as u32;
            match side {
                Side::Preceding => boundaries.partitions.segment_starts(rows.clone(), limits),
                Side::Following => boundaries.partitions.segment_ends(rows.clone(), limits),
            }
            starts_of_groups(groups, &numbers, count, out);
            vectorized!({
                let pairs = out.iter_mut().zip(look_up(limits, rows.start, firsts));
                match side {
                    Side::Preceding => pairs.for_each(|(at, start)| *at = (*at).max(*start)),
                    Side::Following => pairs.for_each(|(at, end)| *at = (*at).min(*end)),
                }
            });
        }
        true
    }

    fn covers_partitions(&self) -> bool {
        self.starts_unbounded()
            && matches!(self.rules[1], Rule::Rows(RowOffset::Constant(UNBOUNDED)))
    }
}

/// For each group in `numbers`, writes the first row of the group at offset `count` from it. Groups
/// before the first give 0, and groups after the last give the number of rows.
fn starts_of_groups(groups: &Bitmap, numbers: &Range<usize>, count: i64, out: &mut Vec<u32>) {
    let first = (numbers.start as i64 + count).min(groups.ones() as i64);
    let before_all = (-first).clamp(0, numbers.len() as i64) as usize;
    let first = first.max(0) as usize;
    groups.selects(first..first + numbers.len() - before_all, out);
    out.resize(numbers.len(), 0);
    out.rotate_right(before_all);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::bitmap::bits::samples::{self, to_bits};

    #[test]
    fn starts_of_groups_match_a_list_of_starts() {
        let mut out = Vec::new();
        for flags in samples::flags() {
            let groups = Bitmap::new(to_bits(&flags));
            let starts: Vec<_> = (0..flags.len()).filter(|&row| flags[row]).collect();
            for numbers in samples::ranges(starts.len()) {
                for count in [-UNBOUNDED, -9, -1, 2, 9, UNBOUNDED] {
                    let start = |number: usize| match usize::try_from(number as i64 + count) {
                        Ok(reached) => starts.get(reached).map_or(flags.len(), |&row| row) as u32,
                        Err(_) => 0,
                    };
                    starts_of_groups(&groups, &numbers, count, &mut out);
                    assert_eq!(out, Vec::from_iter(numbers.clone().map(start)));
                }
            }
        }
    }
}
