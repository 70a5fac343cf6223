//! Finishes sorting rows that are grouped by partition, when their order keys are descending, or
//! ascending except for a few late rows.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::presorted::ROWS_PER_LATE_ROW;
use crate::columns::scatter_gather::{AccessPattern, gather};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::bitmap::bits::Bits;
use crate::kernels::sort::merge::gallop;
use crate::runtime::buffers::{self, SharedSlots};
use crate::runtime::schedule::Schedule;
use crate::runtime::simd::vectorized;

/// Rows whose partitions are contiguous, with their normalized order keys.
pub struct GroupedRows<'a> {
    pub partitions: &'a Bits,
    /// The keys by column: `words[i][row]` is the `i`th 64-bit word of that row's key.
    pub words: Vec<ScalarBuffer<u64>>,
    pub schedule: Schedule,
}

/// Marks the rows whose key is greater, or less, than the previous row's in the same partition.
struct Directions {
    rises: Bits,
    falls: Bits,
}

pub struct Repaired {
    /// For each sorted position, the grouped position to gather from. `None` if no row moves.
    pub sources: Option<ScalarBuffer<u32>>,
    pub peers: Option<Bits>,
}

impl GroupedRows<'_> {
    /// Returns `None` if the rows are too far from sorted.
    pub fn repair(mut self, with_peers: bool) -> Option<Repaired> {
        let steps = self.steps();
        let count =
            |bits: &Bits| bits.words().iter().map(|word| word.count_ones() as usize).sum::<usize>();
        let sources = match (count(&steps.rises), count(&steps.falls)) {
            (_, 0) => return Some(Repaired { sources: None, peers: Some(self.peers(steps)) }),
            (0, _) => self.reversed(self.peers(steps)),
            (_, falls) if falls <= self.max_late() => self.with_late_rows_merged()?,
            _ => return None,
        };
        let peers = with_peers.then(|| {
            for words in &mut self.words {
                *words = gather(words, &sources, AccessPattern::Anywhere, self.schedule);
            }
            self.peers(self.steps())
        });
        Some(Repaired { sources: Some(sources), peers })
    }

    fn rows(&self) -> usize {
        self.partitions.len()
    }

    fn max_late(&self) -> usize {
        2 * self.rows().div_ceil(ROWS_PER_LATE_ROW)
    }

    fn steps(&self) -> Directions {
        let schedule = self.schedule;
        let neighbors = |words: &[u64], is_rise: bool| {
            let parts = schedule.map(schedule.tasks(0..words.len()), |rows| {
                let mut bits = Bits::filled(false, usize::from(rows.start == 0));
                let words = &words[rows.start.saturating_sub(1)..rows.end];
                vectorized!({
                    if is_rise {
                        bits.extend_pairs(words, |a, b| a < b)
                    } else {
                        bits.extend_pairs(words, |a, b| a > b)
                    };
                    bits
                })
            });
            Bits::concat(&parts)
        };
        let mut steps = Directions {
            rises: Bits::filled(false, self.rows()),
            falls: Bits::filled(false, self.rows()),
        };
        // The first word in which two rows differ decides.
        let mut decided = self.partitions.clone();
        for words in &self.words {
            steps.rises.union(&neighbors(words, true).without(&decided));
            steps.falls.union(&neighbors(words, false).without(&decided));
            decided.union(&steps.rises);
            decided.union(&steps.falls);
        }
        steps
    }

    fn peers(&self, steps: Directions) -> Bits {
        let mut peers = steps.rises;
        peers.union(&steps.falls);
        peers.union(self.partitions);
        peers
    }

    /// Reverses the peer groups of each partition, but not the rows within a group.
    fn reversed(&self, peers: Bits) -> ScalarBuffer<u32> {
        let schedule = self.schedule;
        let bitmaps = [Bitmap::new(self.partitions.clone()), Bitmap::new(peers)];
        let mut sources = buffers::zeroed::<u32>(self.rows(), schedule);
        let slots = SharedSlots::new(&mut sources);
        schedule.map(schedule.tasks(0..self.rows()), |task| {
            let mut edges: [[Vec<u32>; 2]; 2] = Default::default();
            for rows in schedule.blocks(task) {
                for (bitmap, [starts, ends]) in bitmaps.iter().zip(&mut edges) {
                    bitmap.segment_starts(rows.clone(), starts);
                    bitmap.segment_ends(rows.clone(), ends);
                }
                let [[starts, ends], [group_starts, group_ends]] = &edges;
                for (at, row) in (rows.start as u32..rows.end as u32).enumerate() {
                    let place = starts[at] + (ends[at] - group_ends[at]) + (row - group_starts[at]);
                    slots.store(place as usize, row);
                }
            }
        });
        sources.into()
    }

    /// Removes both rows of each out-of-order pair, which leaves the rest sorted and removes at
    /// most twice the minimum. Then sorts the removed rows and merges them back in.
    fn with_late_rows_merged(&self) -> Option<ScalarBuffer<u32>> {
        let schedule = self.schedule;
        let partitions = Bitmap::new(self.partitions.clone());
        let by_keys = |a: u32, b: u32| {
            let mut orders =
                self.words.iter().map(|words| words[a as usize].cmp(&words[b as usize]));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        let by_partition =
            |a: u32, b: u32| partitions.rank(a as usize + 1).cmp(&partitions.rank(b as usize + 1));
        let compare =
            |a: u32, b: u32| by_partition(a, b).then_with(|| by_keys(a, b)).then(a.cmp(&b));
        let are_swapped = |earlier: u32, later: u32| {
            by_keys(earlier, later).is_gt() && by_partition(earlier, later).is_eq()
        };

        let parts = schedule.map(schedule.tasks(0..self.rows()), |task| {
            let mut kept = Vec::with_capacity(task.len());
            let mut late = Vec::new();
            for row in task.start as u32..task.end as u32 {
                match kept.pop_if(|last| are_swapped(*last, row)) {
                    Some(last) => late.extend([last, row]),
                    None => kept.push(row),
                }
            }
            (kept, late)
        });
        // Also remove the out-of-order pairs that straddle task boundaries.
        let mut runs: Vec<Vec<u32>> = Vec::new();
        let mut late = Vec::new();
        for (mut kept, more) in parts {
            late.extend(more);
            let mut dropped = 0;
            while let (Some(run), Some(&row)) = (runs.last_mut(), kept.get(dropped))
                && let Some(last) = run.pop_if(|last| are_swapped(*last, row))
            {
                late.extend([last, row]);
                dropped += 1;
                runs.pop_if(|run| run.is_empty());
            }
            kept.drain(..dropped);
            runs.extend((!kept.is_empty()).then_some(kept));
        }
        if late.len() > 2 * self.max_late() || runs.is_empty() {
            return None;
        }
        late.sort_by(|&a, &b| compare(a, b));

        // Each run takes the late rows that come before the next run.
        let mut merges: Vec<(Range<usize>, &[u32], &[u32])> = Vec::new();
        let mut rest = &late[..];
        for (index, run) in runs.iter().enumerate() {
            let taken = runs.get(index + 1).map_or(rest.len(), |next| {
                rest.partition_point(|&row| compare(row, next[0]).is_lt())
            });
            let start = merges.last().map_or(0, |merge| merge.0.end);
            merges.push((start..start + run.len() + taken, run, &rest[..taken]));
            rest = &rest[taken..];
        }
        let tasks: Vec<_> = merges.iter().map(|merge| merge.0.clone()).collect();
        let (sources, _) = buffers::build(schedule, size_of::<u32>(), &tasks, |task, sink| {
            let (_, mut run, late) =
                merges[merges.partition_point(|merge| merge.0.start < task.start)];
            for &row in late {
                let before;
                (before, run) = run.split_at(gallop(run, 0, |&kept| compare(kept, row).is_lt()));
                sink.copy(before);
                sink.copy(&[row]);
            }
            sink.copy(run);
        });
        Some(sources.into())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn rising_falling_and_late_rows_end_as_a_stable_sort_leaves_them() {
        let mut rng = StdRng::seed_from_u64(1);
        for case in 0..90 {
            let rows = 1 + case * 7;
            let mut partitions = Bits::filled(false, rows);
            (0..=case % 4).for_each(|nth| partitions.set(rng.random_range(0..rows) * nth.min(1)));
            let step = |row: usize| (row / (1 + case % 5)) as u64;
            let mut keys = Vec::from_iter(
                (0..rows).map(|row| if case % 3 == 0 { 5000 - step(row) } else { step(row) }),
            );
            if case % 3 == 1 {
                (0..rows / 40).for_each(|_| {
                    keys[rng.random_range(0..rows)] = step(rng.random_range(0..rows))
                });
            }
            let words = [3, 0].map(|shift| keys.iter().map(|key| key >> shift).collect());
            let schedule = Schedule::with_block(4);
            let repaired = GroupedRows { partitions: &partitions, words: words.into(), schedule }
                .repair(true)
                .expect("few rows are late");

            let bitmap = Bitmap::new(partitions);
            let key = |row: &u32| (bitmap.rank(*row as usize + 1), keys[*row as usize]);
            let mut wanted = Vec::from_iter(0..rows as u32);
            assert_eq!(repaired.sources.is_none(), wanted.is_sorted_by_key(key));
            wanted.sort_by_key(key);
            assert!(repaired.sources.is_none_or(|sources| sources == wanted), "case {case}");
            let peers = repaired.peers.unwrap();
            assert!(
                (1..rows).all(|at| peers.get(at) == (key(&wanted[at - 1]) != key(&wanted[at])))
            );
        }
    }
}
