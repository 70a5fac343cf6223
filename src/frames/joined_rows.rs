//! Where each left row of a window join lies among the right rows.
//!
//! Both tables are sorted by partition and then by the order keys, with their partitions in the same
//! order. A left row's *peers* are the right rows with its order keys, and its *current row* is the last
//! right row at or before it.
//!
//! ```text
//! right row        0   1   2   3 | 4
//! its key          3   8   8  20 | 1
//! left key         2   8  10     | 0
//! peers          0..0 1..3 3..3  | 4..4
//! current row     none  2   2    | none
//! ```

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::{ScalarBuffer, i256};
use arrow_schema::{DataType, SortOptions};

use super::bound_kind::BoundKind;
use super::boundaries::Boundaries;
use super::range::{RightKeys, Search, SearchScratch};
use super::targets::{Axis, Targets};
use crate::columns::buffer::ColumnBuffer;
use crate::columns::decode::as_numbers;
use crate::columns::number::{Number, is_number, with_number};
use crate::kernels::bitmap::Bitmap;
use crate::kernels::sort::merge::first_where;
use crate::keys::sortable::{Sortable, compare};
use crate::runtime::buffers;
use crate::runtime::schedule::Schedule;
use crate::spec::{Distance, Options, OrderKey, Result, Side};

/// One order key's decoded values in both tables.
pub struct OrderColumns<'a> {
    pub key: &'a OrderKey,
    pub left: ArrayRef,
    pub right: ArrayRef,
}

pub struct JoinedRows {
    pub left_partitions: Bitmap,
    pub right: Boundaries,
    /// For each partition of the left rows, its right rows. One that has none comes last, and is the
    /// only one whose first order key may be null.
    pub right_rows: Vec<Range<u32>>,
    /// If not, a left row has no peers: they count as later than it.
    pub(super) has_exact_matches: bool,
    keys: Vec<ComparedKey>,
    first_key: Option<MeasuredKey>,
    /// What [`Self::past_current_rows`] gives for all left rows, if that was found beforehand.
    past_current: Option<ScalarBuffer<u32>>,
}

struct ComparedKey {
    left: Sortable,
    right: Sortable,
    order: SortOptions,
}

/// A first order key that has distances, as its axis stores it.
struct MeasuredKey {
    axis: Axis,
    left: ColumnBuffer,
    right: ColumnBuffer,
    /// The left keys as they are.
    left_numbers: ColumnBuffer,
}

impl MeasuredKey {
    fn new(columns: &OrderColumns, options: &Options) -> Result<Option<Self>> {
        let data_type = &columns.key.operand.data_type;
        let has_distances = is_number(data_type) || matches!(data_type, DataType::Interval(_));
        let Some(axis) = Axis::new(columns.key, options).ok().filter(|_| has_distances) else {
            return Ok(None);
        };
        Ok(Some(Self {
            left: buffer_of(&axis.keys(columns.left.clone(), options)?),
            right: buffer_of(&axis.keys(columns.right.clone(), options)?),
            left_numbers: buffer_of(&as_numbers(columns.left.clone())),
            axis,
        }))
    }

    /// The first value of an array of keys, as the axis stores it.
    fn stored(&self, key: &ArrayRef, options: &Options) -> Result<i256> {
        let stored = buffer_of(&self.axis.keys(key.clone(), options)?);
        Ok(with_number!(stored.data_type(), T => stored.typed::<T>()[0].to_i256()))
    }
}

fn buffer_of(array: &ArrayRef) -> ColumnBuffer {
    let mut buffer = ColumnBuffer::default();
    buffer.append(array);
    buffer
}

impl JoinedRows {
    pub fn new(
        left_partitions: Bitmap,
        right: Boundaries,
        right_rows: Vec<Range<u32>>,
        order: &[OrderColumns],
        has_exact_matches: bool,
        options: &Options,
    ) -> Result<Self> {
        debug_assert_eq!(left_partitions.ones(), right_rows.len());
        let compared = |columns: &OrderColumns| {
            Ok(ComparedKey {
                left: Sortable::new(&columns.left, options)?,
                right: Sortable::new(&columns.right, options)?,
                order: SortOptions::new(columns.key.descending, columns.key.nulls_first),
            })
        };
        let first_key = order.first().map(|columns| MeasuredKey::new(columns, options));
        Ok(Self {
            left_partitions,
            right,
            right_rows,
            has_exact_matches: has_exact_matches || order.is_empty(),
            keys: order.iter().map(compared).collect::<Result<_>>()?,
            first_key: first_key.transpose()?.flatten(),
            past_current: None,
        })
    }

    /// Finds the current rows once, for several frames that need them.
    pub fn find_current_rows(&mut self, schedule: Schedule) {
        let all = 0..self.left_len();
        self.past_current =
            Some(buffers::collect(schedule.for_rows(all.len()), all, &|task, sink| {
                let mut scratch = SearchScratch::default();
                let mut past = Vec::new();
                for block in schedule.blocks(task) {
                    self.peer_edges(BoundKind::End, block, &mut scratch, &mut past);
                    sink.copy(&past);
                }
            }));
    }

    pub fn left_len(&self) -> usize {
        self.left_partitions.len()
    }

    /// The left rows' first order key, if that has distances.
    pub fn left_numbers(&self) -> Option<&ColumnBuffer> {
        self.first_key.as_ref().map(|key| &key.left_numbers)
    }

    pub fn has_null_key(&self, left_row: usize) -> bool {
        let nulls = self.keys.first().and_then(|key| key.left.nulls.as_ref());
        nulls.is_some_and(|nulls| nulls.is_null(left_row))
    }

    /// The right rows of a left row's partition.
    pub fn partition_of(&self, left_row: usize) -> Range<usize> {
        let rows = &self.right_rows[self.left_partitions.rank(left_row + 1) - 1];
        rows.start as usize..rows.end as usize
    }

    /// For each partition that these left rows touch: its left rows among them, and its right rows.
    pub fn partitions(
        &self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let mut next = rows.start;
        let first = self.left_partitions.rank(rows.start + 1) - 1;
        self.right_rows[first..].iter().map_while(move |right| {
            let start = next;
            next = (start < rows.end).then(|| self.left_partitions.next_one(start + 1))?;
            Some((start..next.min(rows.end), right.start as usize..right.end as usize))
        })
    }

    /// Writes where each left row's partition starts or ends among the right rows.
    pub fn partition_edges(&self, side: Side, rows: Range<usize>, out: &mut Vec<u32>) {
        self.left_partitions.ranks(rows.start + 1..rows.end + 1, out);
        for slot in out {
            let right = &self.right_rows[*slot as usize - 1];
            *slot = if side == Side::Preceding { right.start } else { right.end };
        }
    }

    /// Writes one more than the number of each left row's current row. Without a current row, that is
    /// the start of the partition.
    pub fn past_current_rows(&self, rows: Range<usize>, out: &mut Vec<u32>) {
        self.peer_edges(BoundKind::End, rows, &mut SearchScratch::default(), out);
    }

    /// Writes where each left row's peers start or end.
    pub(super) fn peer_edges(
        &self,
        kind: BoundKind,
        rows: Range<usize>,
        scratch: &mut SearchScratch,
        out: &mut Vec<u32>,
    ) {
        if let (BoundKind::End, Some(past)) = (kind, &self.past_current) {
            return past[rows].clone_into(out);
        }
        let kind = if self.has_exact_matches { kind } else { BoundKind::Start };
        out.resize(rows.len(), 0);
        if let (Some(key), [_]) = (&self.first_key, &self.keys[..])
            && let Ok(targets @ (Targets::Shifted(_) | Targets::FloatShifted(_))) =
                key.axis.targets(None, Side::Following, kind)
            && let Some(search) = self.search(&key.left, kind)
        {
            return search.fill(&targets, kind, rows, scratch, out);
        }
        let mut slots = out.iter_mut();
        for (left_rows, mut unpassed) in self.partitions(rows) {
            for (left_row, slot) in left_rows.zip(&mut slots) {
                unpassed.start = first_from_start(unpassed.clone(), |right_row| {
                    let order = self.compare(right_row, left_row);
                    order.is_gt() || (order.is_eq() && kind == BoundKind::Start)
                });
                *slot = unpassed.start as u32;
            }
        }
    }

    fn compare(&self, right_row: usize, left_row: usize) -> Ordering {
        let by_key = |key: &ComparedKey| {
            compare(key.right.value(right_row), key.left.value(left_row), key.order)
        };
        self.keys.iter().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The search among the right keys for the bounds of left rows that have `left_keys`.
    pub(super) fn search<'a>(
        &'a self,
        left_keys: &'a ColumnBuffer,
        kind: BoundKind,
    ) -> Option<Search<'a>> {
        let MeasuredKey { axis, right, .. } = self.first_key.as_ref()?;
        let right = Some(RightKeys { keys: right, partitions: &self.right_rows });
        Some(Search { axis, keys: left_keys, partitions: &self.left_partitions, kind, right })
    }

    /// The first of a partition's right rows whose first order key isn't before the first of `time`.
    /// Without an order key, that is the partition's end.
    pub fn first_not_before(&self, partition: Range<usize>, time: Option<&Sortable>) -> usize {
        let Some((key, time)) = self.keys.first().zip(time) else { return partition.end };
        first_where(partition, |row| {
            compare(key.right.value(row), time.value(0), key.order).is_ge()
        })
    }

    /// A value of the first order key as its axis stores it, if it has one.
    pub fn on_axis(&self, time: &ArrayRef, options: &Options) -> Result<Option<i256>> {
        self.first_key.as_ref().map(|key| key.stored(time, options)).transpose()
    }

    /// A lower limit, on the axis, on all keys within `distance` before this time or a later one.
    pub fn earliest_within(
        &self,
        distance: Distance,
        time: &ArrayRef,
        options: &Options,
    ) -> Result<Option<i256>> {
        let earliest =
            |key: &MeasuredKey| key.axis.earliest_start(key.stored(time, options)?, distance);
        self.first_key.as_ref().map(earliest).transpose()
    }

    /// The first of a partition's right rows that isn't before a point on the axis.
    pub fn first_from(&self, partition: Range<usize>, point: i256) -> usize {
        let Some(MeasuredKey { right, .. }) = &self.first_key else { return partition.start };
        with_number!(right.data_type(), T => {
            first_where(partition, |row| right.typed::<T>()[row].to_i256() >= point)
        })
    }
}

/// As [`first_where`], in O(log distance from the start).
fn first_from_start(mut rows: Range<usize>, passes: impl Fn(usize) -> bool) -> usize {
    let mut step = 1;
    while rows.len() > step && !passes(rows.start + step - 1) {
        rows.start += step;
        step *= 2;
    }
    first_where(rows.start..rows.end.min(rows.start + step), passes)
}
