//! Where the targets of a RANGE frame fall among its partition's keys.

use std::ops::Range;

use arrow_buffer::i256;

use super::targets::{Axis, Targets, saturating_add};
use crate::columns::number::{Number, with_number};
use crate::columns::stored::Stored;
use crate::kernels::bitmap::Bitmap;
use crate::kernels::merge::{count_below, gallop};
use crate::kernels::pace::room;
use crate::kernels::read_ahead;
use crate::kernels::simd::vectorized;

/// The search for one of a frame's two bounds.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub axis: &'a Axis,
    pub keys: &'a Stored,
    pub partitions: &'a Bitmap,
    pub is_end: bool,
}

impl Search<'_> {
    /// Writes the bounds of `rows`.
    pub fn fill(
        self,
        targets: &Targets,
        rows: Range<usize>,
        (scratch, narrow): &mut (Vec<i64>, Vec<i32>),
        out: &mut [u32],
    ) {
        if let Targets::Stored { targets, .. } = targets {
            return self.find_stored(targets, rows, (scratch, narrow), out);
        }
        let wanted = room(scratch, rows.len(), || 0);
        vectorized!({
            let keys = &self.keys.typed::<i64>()[rows.clone()];
            let most = match *targets {
                Targets::Shifted(by) => {
                    let (least, most) = (i64::MIN - by.min(0), i64::MAX - by.max(0));
                    wanted
                        .iter_mut()
                        .zip(keys)
                        .for_each(|(target, key)| *target = (*key).max(least).min(most) + by);
                    most
                }
                Targets::FloatShifted(by) => {
                    let past = i64::from(self.is_end);
                    for (target, &key) in wanted.iter_mut().zip(keys) {
                        *target = self.axis.float_target(key, by).min(i64::MAX - past) + past;
                    }
                    i64::MAX - past
                }
                Targets::Stored { .. } => return,
            };
            read_ahead::expect_after(keys);
            self.merge(rows, (wanted, most), narrow, out);
        });
    }

    /// Whether the bound is CURRENT ROW, and each of `rows` is its own only peer.
    pub fn finds_own_rows(self, targets: &Targets, rows: &Range<usize>) -> bool {
        let is_current_row = match *targets {
            Targets::Shifted(by) => by == i64::from(self.is_end),
            Targets::FloatShifted(by) => by == 0.0,
            Targets::Stored { .. } => false,
        };
        is_current_row && self.has_no_ties(rows)
    }

    /// Whether each of `rows` differs from both of its neighbors.
    fn has_no_ties(self, rows: &Range<usize>) -> bool {
        let around = rows.start.saturating_sub(1)..self.keys.len().min(rows.end + 1);
        let has_nulls =
            self.keys.valid.rank(rows.end) - self.keys.valid.rank(rows.start) < rows.len();
        let keys = &self.keys.typed::<i64>()[around];
        !has_nulls
            && vectorized!(
                keys.iter().zip(&keys[1..]).fold(0, |ties, (a, b)| ties | u64::from(a == b))
            ) == 0
    }

    /// Places targets that rise with the keys. Those of keys above `most` lie past every key.
    #[inline(always)]
    fn merge(
        self,
        block: Range<usize>,
        (targets, most): (&[i64], i64),
        scratch: &mut Vec<i32>,
        out: &mut [u32],
    ) {
        let (first, keys) = (block.start, self.keys.typed::<i64>());
        self.for_each_stretch(
            block,
            out,
            #[inline(always)]
            |rows, searched, out| {
                let targets = &targets[rows.start - first..rows.end - first];
                self.place_rising(targets, (rows.start, searched.clone()), scratch, out);
                let beyond = keys[rows].iter().rev().take_while(|key| **key > most).count();
                out.iter_mut().rev().take(beyond).for_each(|slot| *slot = searched.end as u32);
            },
        );
    }

    /// Places the rising targets of the rows from `first` on among the keys of `searched`.
    #[inline(always)]
    fn place_rising(
        self,
        targets: &[i64],
        (first, searched): (usize, Range<usize>),
        scratch: &mut Vec<i32>,
        out: &mut [u32],
    ) {
        let keys = &self.keys.typed::<i64>()[searched.clone()];
        let from = match first - searched.start {
            0 => 0,
            guess => gallop(keys, guess, |key| *key < targets[0]),
        };
        count_below((keys, from), targets, searched.start, scratch, out);
    }

    /// Places targets that may move back, or lie outside the keys' type.
    fn find_stored(
        self,
        targets: &Stored,
        block: Range<usize>,
        (rising, scratch): (&mut Vec<i64>, &mut Vec<i32>),
        out: &mut [u32],
    ) {
        fn place<K: Copy, T: Ord + From<K>>(
            keys: &[K],
            guess: usize,
            targets: &[T],
            base: usize,
            out: &mut [u32],
        ) {
            let mut found = guess;
            for (slot, target) in out.iter_mut().zip(targets) {
                found = gallop(keys, found, |key| T::from(*key) < *target);
                *slot = (base + found) as u32;
            }
        }
        self.for_each_stretch(block, out, |rows, searched, out| {
            let (base, guess) = (searched.start, rows.start - searched.start);
            if self.axis.is_wide {
                place::<i256, i256>(
                    &self.keys.typed()[searched],
                    guess,
                    &targets.typed()[rows],
                    base,
                    out,
                );
            } else if as_rising(&targets.typed()[rows.clone()], rising) {
                let (targets, scratch) = (&rising[..], &mut *scratch);
                vectorized!(self.place_rising(targets, (rows.start, searched), scratch, out));
            } else {
                place::<i64, i128>(
                    &self.keys.typed()[searched],
                    guess,
                    &targets.typed()[rows],
                    base,
                    out,
                );
            }
        });
    }

    /// The bound that `row` would have with a target `slack` below its entry in `targets`.
    pub fn with_slack(self, targets: &Stored, row: usize, slack: i128) -> usize {
        let target = with_number!(targets.data_type(), T => targets.typed::<T>()[row].to_i256());
        let (target, mut bound) = (saturating_add(target, i256::from_i128(-slack)), [0]);
        self.for_each_stretch(row..row + 1, &mut bound, |_, searched, out| {
            let below = with_number!(self.keys.data_type(), T => {
                self.keys.typed::<T>()[searched.clone()].partition_point(|key| key.to_i256() < target)
            });
            out[0] = (searched.start + below) as u32;
        });
        bound[0] as usize
    }

    /// Cuts a block at the edges of partitions and of their null keys. Rows with a null key get the
    /// edge of their peer group. The others go to `place`, with the non-null rows of their partition.
    #[inline(always)]
    fn for_each_stretch(
        self,
        block: Range<usize>,
        out: &mut [u32],
        mut place: impl FnMut(Range<usize>, Range<usize>, &mut [u32]),
    ) {
        let Self { keys, partitions, is_end, .. } = self;
        let mut partition = partitions.last_one(block.start)..0;
        while partition.start < block.end {
            partition.end = partitions.next_one(partition.start.max(block.start) + 1);
            let mut searched = partition.clone();
            if let Some(valid) = keys.valid.bitmap() {
                // Nulls come first or last, so the rest are together.
                let count = valid.rank(partition.end) - valid.rank(partition.start);
                let start = if valid.bits().get(partition.start) {
                    partition.start
                } else {
                    partition.end - count
                };
                searched = start..start + count;
            }
            let clip = |rows: &Range<usize>| {
                rows.start.clamp(block.start, block.end)..rows.end.clamp(block.start, block.end)
            };
            let slots = |rows: &Range<usize>| rows.start - block.start..rows.end - block.start;
            if searched != partition {
                let nulls = if searched.start == partition.start {
                    searched.end..partition.end
                } else {
                    partition.start..searched.start
                };
                out[slots(&clip(&nulls))].fill(if is_end { nulls.end } else { nulls.start } as u32);
            }
            let rows = clip(&searched);
            if !rows.is_empty() {
                let slots = slots(&rows);
                place(rows, searched, &mut out[slots]);
            }
            partition.start = partition.end;
        }
    }
}

/// Copies targets to `out` if they never fall and all fit, as a calendar's nearly always do.
fn as_rising(targets: &[i128], out: &mut Vec<i64>) -> bool {
    let fits = |target: &i128| i64::try_from(*target).is_ok();
    let can = targets.is_sorted()
        && targets.first().is_some_and(fits)
        && targets.last().is_some_and(fits);
    if can {
        out.clear();
        out.extend(targets.iter().map(|&target| target as i64));
    }
    can
}
