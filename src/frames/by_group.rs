//! Frames that all rows of a peer group or of a partition share, found once for each.

use std::ops::Range;

use super::block::Block;
use super::boundaries::Boundaries;
use super::bounds::Bounds;
use super::rule::{Count, Rule, UNBOUNDED};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::memory::look_up;
use crate::kernels::simd::vectorized;
use crate::spec::Side;

impl Bounds {
    /// Fills the block with one frame for each group of `rows`, if that halves their number.
    pub(super) fn fill_by_group(
        &self,
        boundaries: &Boundaries,
        rows: Range<usize>,
        block: &mut Block,
    ) -> bool {
        let groups_away = |rule: &Rule| match *rule {
            Rule::Groups(Count::Constant(count)) => Some(count),
            Rule::Rows(Count::Constant(count)) if count.abs() == UNBOUNDED => Some(count),
            _ => None,
        };
        let (groups, counts) = match (groups_away(&self.rules[0]), groups_away(&self.rules[1])) {
            _ if self.covers_partitions() => (&boundaries.partitions, [0, 1]),
            (Some(start), Some(end)) => (&boundaries.peers, [start, end.max(start)]),
            _ => return false,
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
            let Some(side) = Count::Constant(count).heading() else {
                own[count as usize..][..numbers.len()].clone_into(out);
                continue;
            };
            // Each group's first row in the block tells its partition's edge.
            let (limits, firsts) = (&mut scratch.partition_starts, &mut scratch.positions);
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
        self.starts_unbounded() && matches!(self.rules[1], Rule::Rows(Count::Constant(UNBOUNDED)))
    }
}

/// For each group, the start of the one that is `count` further, or else the first or last edge.
fn starts_of_groups(groups: &Bitmap, numbers: &Range<usize>, count: i64, out: &mut Vec<u32>) {
    let first = (numbers.start as i64 + count).min(groups.ones() as i64);
    let before_all = (-first).clamp(0, numbers.len() as i64) as usize;
    let first = first.max(0) as usize;
    groups.selects(first..first + numbers.len() - before_all, out);
    out.resize(numbers.len(), 0);
    out.rotate_right(before_all);
}
