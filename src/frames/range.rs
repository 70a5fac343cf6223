//! Finds RANGE bounds: for each row, the first key of its partition that isn't below its target.

use std::ops::Range;

use arrow_buffer::i256;

use super::bound_kind::BoundKind;
use super::targets::{Axis, CalendarShift, Targets, saturating_add};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::number::{Number, with_number};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::sort::merge::{bisect_each, count_below, gallop};
use crate::runtime::read_ahead;
use crate::runtime::schedule::scratch_slice;
use crate::runtime::simd::vectorized;

/// Among so few keys, the merge finds the first bound sooner than a search does.
const MAX_KEYS_WITHOUT_SEARCH: usize = 32;

/// With no more left rows in a join's mean partition, a merge mispredicts more than binary searches cost.
const MAX_ROWS_FOR_BISECTION: usize = 12;

/// The search for one of a frame's two bounds.
///
/// Invariant: a bound lies within its row's partition, even if the keys aren't sorted as promised.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub axis: &'a Axis,
    pub keys: &'a ColumnBuffer,
    pub partitions: &'a Bitmap,
    pub kind: BoundKind,
    /// Present in a window join, where `keys` and `partitions` are those of the left rows.
    pub right: Option<RightKeys<'a>>,
}

/// The keys that a window join searches.
#[derive(Clone, Copy)]
pub struct RightKeys<'a> {
    pub keys: &'a ColumnBuffer,
    /// For each partition of the left rows, its right rows. None of their keys is null.
    pub partitions: &'a [Range<u32>],
}

/// Buffers that searches reuse from block to block.
#[derive(Default)]
pub struct SearchScratch {
    targets: Vec<i64>,
    calendar_targets: Vec<i128>,
    /// For [`count_below`].
    narrow: Vec<i32>,
    /// Where each row's right rows end.
    ends: Vec<u32>,
}

impl Search<'_> {
    /// Writes the bounds of `rows`. Ascending targets are merged with the keys, in O(rows + keys
    /// passed). Otherwise each target takes a galloping search from the previous row's bound.
    pub fn fill(
        self,
        targets: &Targets,
        role: BoundKind,
        rows: Range<usize>,
        scratch: &mut SearchScratch,
        out: &mut [u32],
    ) {
        debug_assert_eq!(out.len(), rows.len());
        match targets {
            Targets::Stored { targets, .. } => {
                return self.find_stored(targets, rows, scratch, out);
            }
            Targets::Calendar(shift) => return self.find_by_calendar(shift, rows, scratch, out),
            Targets::Shifted(_) | Targets::FloatShifted(_) => {}
        }
        let wanted = scratch_slice(&mut scratch.targets, rows.len(), 0);
        let narrow = &mut scratch.narrow;
        let ends = &mut scratch.ends;
        vectorized!({
            let keys = &self.keys.typed::<i64>()[rows.clone()];
            // Targets saturate. `most` is the greatest key whose target doesn't overflow upward.
            let most = match *targets {
                Targets::Shifted(by) => {
                    let least = i64::MIN - by.min(0);
                    let most = i64::MAX - by.max(0);
                    wanted
                        .iter_mut()
                        .zip(keys)
                        .for_each(|(target, key)| *target = (*key).max(least).min(most) + by);
                    most
                }
                Targets::FloatShifted(by) => {
                    let past = self.kind.past();
                    for (target, &key) in wanted.iter_mut().zip(keys) {
                        *target = self.axis.float_target(key, by, role).min(i64::MAX - past) + past;
                    }
                    i64::MAX - past
                }
                Targets::Calendar(_) | Targets::Stored { .. } => return,
            };
            read_ahead::expect_after(keys);
            let partitions = |rows: &Range<usize>| {
                self.partitions.rank(rows.end) - self.partitions.rank(rows.start)
            };
            match self.right.filter(|_| rows.len() <= MAX_ROWS_FOR_BISECTION * partitions(&rows)) {
                Some(right) => self.bisect(right, rows, wanted, most, ends, out),
                None => self.merge(rows, wanted, most, narrow, out),
            }
        });
    }

    /// Whether the bound is CURRENT ROW and none of `rows` has a peer, so that no search is needed.
    pub fn finds_own_rows(self, targets: &Targets, rows: &Range<usize>) -> bool {
        let is_current_row = match *targets {
            Targets::Shifted(by) => by == self.kind.past(),
            Targets::FloatShifted(by) => by == 0.0,
            Targets::Calendar(_) | Targets::Stored { .. } => false,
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

    /// Writes the bounds for ascending targets. A key above `most` has a target that overflowed, so
    /// its bound is after the partition's last non-null key.
    #[inline(always)]
    fn merge(
        self,
        block: Range<usize>,
        targets: &[i64],
        most: i64,
        scratch: &mut Vec<i32>,
        out: &mut [u32],
    ) {
        let first = block.start;
        let keys = self.keys.typed::<i64>();
        self.for_each_range(
            block,
            out,
            #[inline(always)]
            |rows, searched, out| {
                let targets = &targets[rows.start - first..rows.end - first];
                self.place_rising(targets, rows.start, searched.clone(), scratch, out);
                let beyond = keys[rows].iter().rev().take_while(|key| **key > most).count();
                out.iter_mut().rev().take(beyond).for_each(|slot| *slot = searched.end as u32);
            },
        );
    }

    /// The same bounds for the left rows of a join, by a binary search for each.
    #[inline(always)]
    fn bisect(
        self,
        right: RightKeys,
        block: Range<usize>,
        targets: &[i64],
        most: i64,
        ends: &mut Vec<u32>,
        out: &mut [u32],
    ) {
        self.partitions.ranks(block.start + 1..block.end + 1, ends);
        for ((start, end), &key) in
            out.iter_mut().zip(&mut *ends).zip(&self.keys.typed::<i64>()[block])
        {
            let rows = &right.partitions[*end as usize - 1];
            *start = if key > most { rows.end } else { rows.start };
            *end = rows.end;
        }
        bisect_each(right.keys.typed(), targets, out, ends);
    }

    /// Merges ascending `targets`, which belong to the rows from `first` on, with the keys of the
    /// rows `searched`, and writes the bounds.
    #[inline(always)]
    fn place_rising(
        self,
        targets: &[i64],
        first: usize,
        searched: Range<usize>,
        scratch: &mut Vec<i32>,
        out: &mut [u32],
    ) {
        let keys = &self.searched_keys().typed::<i64>()[searched.clone()];
        let from = match self.guess(first, &searched) {
            0 if keys.len() <= MAX_KEYS_WITHOUT_SEARCH || self.right.is_none() => 0,
            guess => gallop(keys, guess, |key| *key < targets[0]),
        };
        count_below(keys, from, targets, searched.start, scratch, out);
    }

    #[inline(always)]
    fn searched_keys(&self) -> &ColumnBuffer {
        self.right.map_or(self.keys, |right| right.keys)
    }

    /// Where among the `searched` rows to start looking for the bound of `row`.
    #[inline(always)]
    fn guess(self, row: usize, searched: &Range<usize>) -> usize {
        if self.right.is_some() { 0 } else { row - searched.start }
    }

    /// Writes the bounds for stored targets, which need not ascend or fit the keys' type.
    fn find_stored(
        self,
        targets: &ColumnBuffer,
        block: Range<usize>,
        scratch: &mut SearchScratch,
        out: &mut [u32],
    ) {
        self.for_each_range(block, out, |rows, searched, out| {
            if self.axis.is_wide {
                let targets = &targets.typed()[rows.clone()];
                self.place_each::<i256, i256>(targets, rows.start, searched, out);
            } else {
                self.place_any(&targets.typed()[rows.clone()], rows.start, searched, scratch, out);
            }
        });
    }

    /// Writes the bounds for a constant offset whose length depends on the date.
    fn find_by_calendar(
        self,
        shift: &CalendarShift,
        block: Range<usize>,
        scratch: &mut SearchScratch,
        out: &mut [u32],
    ) {
        let mut targets = std::mem::take(&mut scratch.calendar_targets);
        self.for_each_range(block, out, |rows, searched, out| {
            let keys = &self.keys.typed()[rows.clone()];
            self.axis.calendar_targets(keys, shift, &mut targets);
            read_ahead::expect_after(keys);
            self.place_any(&targets, rows.start, searched, scratch, out);
        });
        scratch.calendar_targets = targets;
    }

    /// Like [`Self::place_rising`], for targets in any order and of any size.
    fn place_any(
        self,
        targets: &[i128],
        first: usize,
        searched: Range<usize>,
        scratch: &mut SearchScratch,
        out: &mut [u32],
    ) {
        let SearchScratch { targets: rising, narrow, .. } = scratch;
        if as_rising(targets, rising) {
            vectorized!(self.place_rising(rising, first, searched, narrow, out));
        } else {
            self.place_each::<i64, i128>(targets, first, searched, out);
        }
    }

    /// Runs a galloping search for each target from the previous bound. `K` is the stored key type.
    fn place_each<K: Number, T: Ord + From<K>>(
        self,
        targets: &[T],
        first: usize,
        searched: Range<usize>,
        out: &mut [u32],
    ) {
        let keys = &self.searched_keys().typed::<K>()[searched.clone()];
        let mut found = self.guess(first, &searched);
        for (slot, target) in out.iter_mut().zip(targets) {
            found = gallop(keys, found, |key| T::from(*key) < *target);
            *slot = (searched.start + found) as u32;
        }
    }

    pub fn key(self, row: usize) -> i256 {
        with_number!(self.keys.data_type(), T => self.keys.typed::<T>()[row].to_i256())
    }

    pub fn calendar_target(self, shift: &CalendarShift, row: usize) -> i256 {
        let key: i64 = self.keys.typed()[row];
        let (by, _) = self.axis.calendar_step(&[key], shift);
        i256::from_i128(i128::from(key) + by)
    }

    /// The target of one row. A null key has none, and neither has a wide one.
    pub fn target(self, targets: &Targets, role: BoundKind, row: usize) -> Option<i128> {
        let is_known = self.keys.valid.get(row) && !self.axis.is_wide;
        let key = is_known.then(|| self.keys.typed::<i64>()[row])?;
        Some(match targets {
            Targets::Shifted(by) => i128::from(key) + i128::from(*by),
            Targets::FloatShifted(by) => {
                let target = self.axis.float_target(key, *by, role);
                i128::from(target) + i128::from(self.kind.past())
            }
            Targets::Calendar(shift) => self.calendar_target(shift, row).as_i128(),
            Targets::Stored { targets, .. } => targets.typed()[row],
        })
    }

    /// A lower limit on the frame bound of `row`, whose target is `target`, and of all later rows.
    /// It allows for calendar arithmetic, which can give a later row a smaller target.
    pub fn with_slack(self, target: i256, row: usize) -> usize {
        let slack = self.axis.calendar_slack();
        let target = saturating_add(target, i256::from_i128(-slack));
        let mut bound = [0];
        self.for_each_range(row..row + 1, &mut bound, |_, searched, out| {
            let below = with_number!(self.keys.data_type(), T => {
                self.keys.typed::<T>()[searched.clone()].partition_point(|key| key.to_i256() < target)
            });
            out[0] = (searched.start + below) as u32;
        });
        bound[0] as usize
    }

    /// Calls `place(rows, searched, bounds)` once for each partition that the block touches.
    /// `searched` is the partition's rows with non-null keys, `rows` is those of them in the block,
    /// and `bounds` is their part of `out`.
    ///
    /// A row with a null key needs no search: its bound is the edge of the partition's nulls.
    #[inline(always)]
    fn for_each_range(
        self,
        block: Range<usize>,
        out: &mut [u32],
        mut place: impl FnMut(Range<usize>, Range<usize>, &mut [u32]),
    ) {
        let Self { keys, partitions, kind, .. } = self;
        let mut right_partitions =
            self.right.map(|right| right.partitions[partitions.rank(block.start + 1) - 1..].iter());
        let mut partition = partitions.last_one(block.start)..0;
        while partition.start < block.end {
            partition.end = partitions.next_one(partition.start.max(block.start) + 1);
            let right_rows = right_partitions.as_mut().and_then(Iterator::next);
            let mut searched = partition.clone();
            if let Some(valid) = keys.valid.bitmap().filter(|_| right_rows.is_none()) {
                // Nulls sort first or last, so the other keys are contiguous.
                let count = valid.rank(partition.end) - valid.rank(partition.start);
                let start = if valid.bits().get(partition.start) {
                    partition.start
                } else {
                    partition.end - count
                };
                searched = start..start + count;
            }
            debug_assert!(partition.start <= searched.start && searched.end <= partition.end);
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
                let edge = match kind {
                    BoundKind::Start => nulls.start,
                    BoundKind::End => nulls.end,
                };
                out[slots(&clip(&nulls))].fill(edge as u32);
            }
            let rows = clip(&searched);
            let searched = right_rows.map_or(searched, |it| it.start as usize..it.end as usize);
            let out = &mut out[slots(&rows)];
            if searched.is_empty() {
                out.fill(searched.start as u32);
            } else if !rows.is_empty() {
                place(rows, searched, out);
            }
            partition.start = partition.end;
        }
    }
}

/// Copies targets to `out` and returns true if they ascend and fit i64, as nearly all do.
fn as_rising(targets: &[i128], out: &mut Vec<i64>) -> bool {
    let fits = |target: &i128| i64::try_from(*target).is_ok();
    let is_rising = targets.is_sorted()
        && targets.first().is_some_and(fits)
        && targets.last().is_some_and(fits);
    if is_rising {
        out.clear();
        out.extend(targets.iter().map(|&target| target as i64));
    }
    is_rising
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Float64Array, Int64Array};
    use arrow_schema::DataType;
    use rand::prelude::*;

    use super::*;
    use crate::kernels::bitmap::bits::samples::{self, to_bits};
    use crate::spec::{Operand, Options, OrderKey, Side, Source};

    /// A bound by its definition: count the partition's rows that come before it.
    fn naive(
        keys: &[Option<i64>],
        row: usize,
        by: f64,
        order: &OrderKey,
        kind: BoundKind,
    ) -> usize {
        let sign = if order.descending { -1.0 } else { 1.0 };
        let null = if order.nulls_first { f64::NEG_INFINITY } else { f64::INFINITY };
        let place = |key: Option<i64>| key.map_or(null, |key| sign * key as f64);
        let target = place(keys[row]) + by;
        let is_before = |&&key: &&Option<i64>| match kind {
            BoundKind::Start => place(key) < target,
            BoundKind::End => place(key) <= target,
        };
        keys.iter().filter(is_before).count()
    }

    #[test]
    fn bounds_match_their_definition() {
        let mut rng = StdRng::seed_from_u64(11);
        let options = Options::default();
        let mut scratch = SearchScratch::default();
        for case in 0..400 {
            let data_type = [DataType::Int64, DataType::Float64, DataType::Decimal128(30, 0)];
            let data_type = data_type[case % 3].clone();
            let column = Source::Column { index: 0, name: "x".into() };
            let operand = Operand { source: column.clone(), data_type: data_type.clone() };
            let order = OrderKey { operand, descending: rng.random(), nulls_first: rng.random() };
            let partitions = [1, 70, 9].map(|len| {
                let mut draw = |_| rng.random_bool(0.9).then(|| rng.random_range(-40..40_i64));
                let mut keys: Vec<_> = (0..len).map(&mut draw).collect();
                keys.sort_by_key(|key| {
                    (
                        key.is_none() != order.nulls_first,
                        key.map(|it| if order.descending { -it } else { it }),
                    )
                });
                keys
            });
            let starts: Vec<_> = (0..80).map(|row| [0, 1, 71].contains(&row)).collect();
            let starts = Bitmap::new(to_bits(&starts));

            // Offsets are a literal, or a column that is constant or not.
            let mut draw = || *[0.0, 1.0, 2.5, 30.0, 1e30].choose(&mut rng).unwrap();
            let offsets: Vec<f64> =
                if case % 4 == 0 { (0..80).map(|_| draw()).collect() } else { vec![draw(); 80] };
            let array: ArrayRef = Arc::new(Float64Array::from(offsets.clone()));
            let source = if case % 4 < 2 { column } else { Source::Literal(array.slice(0, 1)) };
            let offset = Operand { source, data_type: DataType::Float64 };
            let side = *[Side::Preceding, Side::Following].choose(&mut rng).unwrap();
            let kind = *BoundKind::BOTH.choose(&mut rng).unwrap();

            let axis = Axis::new(&order, &options).unwrap();
            let values = arrow_cast::cast(&Int64Array::from(partitions.concat()), &data_type);
            let stored = axis.keys(values.unwrap(), &options).unwrap();
            let mut keys = ColumnBuffer::default();
            keys.append(&stored);
            let mut targets = axis.targets(Some(&offset), side, kind).unwrap();
            if let Targets::Stored { targets, .. } = &mut targets {
                let array = offset.literal().unwrap_or(&array);
                targets.append(
                    &axis.batch_targets(&stored, Some(array), side, kind, kind, &options).unwrap(),
                );
            }
            let search =
                Search { axis: &axis, keys: &keys, partitions: &starts, kind, right: None };

            let mut expected = Vec::new();
            for partition in &partitions {
                let first = expected.len();
                for row in 0..partition.len() {
                    let by =
                        offsets[first + row] * if side == Side::Preceding { -1.0 } else { 1.0 };
                    expected.push((first + naive(partition, row, by, &order, kind)) as u32);
                }
            }
            for rows in samples::ranges(80).into_iter().filter(|rows| !rows.is_empty()) {
                let mut out = vec![u32::MAX; rows.len()];
                search.fill(&targets, kind, rows.clone(), &mut scratch, &mut out);
                assert_eq!(out, expected[rows.clone()], "case {case}");
                if search.finds_own_rows(&targets, &rows) {
                    assert!(
                        rows.zip(out)
                            .all(|(row, bound)| row as i64 + kind.past() == i64::from(bound))
                    );
                }
            }
        }
    }
}
