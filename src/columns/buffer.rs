//! A column that a stream appends batches to, and drops finished rows from.
//!
//! The first array is adopted without a copy, so the batch level pays nothing for this.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer};
use arrow_schema::DataType;

use super::compact::compact;
use super::fit::Fit;
use super::footprint::{is_pinning, own_bytes};
use super::number::{Numbers, is_number, values_of};
use super::take::{Room, interleave, take_within};
use crate::kernels::bitmap::Mask;
use crate::kernels::bitmap::bits::Bits;
use crate::runtime::read_ahead;
use crate::spec::Result;

/// In a list of row numbers, marks a result that is null.
pub const NO_ROW: u32 = u32::MAX;
/// In a list of row numbers, marks a result that is the function's default value.
pub const DEFAULT_ROW: u32 = u32::MAX - 1;

#[derive(Debug)]
pub struct ColumnBuffer {
    data_type: DataType,
    values: Values,
    /// Present for [`Self::in_parts`]: the buffers that come after `values` and haven't been copied
    /// into it, each with the number of its first row.
    borrowed: Option<Vec<(usize, Buffer)>>,
    pub valid: Mask,
}

#[derive(Debug)]
enum Values {
    /// The numbers of the first array, not copied.
    Shared(Buffer),
    /// Numbers that were copied into one buffer.
    Owned(MutableBuffer),
    /// Whole arrays, each with the number of its first row, and their total size in bytes.
    Chunks(Vec<(usize, ArrayRef)>, usize),
}

impl Values {
    fn extend(&mut self, bytes: &[u8]) {
        if let Self::Shared(shared) = self {
            let mut owned = MutableBuffer::with_capacity(shared.len() + bytes.len());
            owned.extend_from_slice(shared);
            *self = Self::Owned(owned);
        }
        if let Self::Owned(owned) = self {
            owned.extend_from_slice(bytes);
        }
    }
}

impl Default for ColumnBuffer {
    fn default() -> Self {
        Self {
            data_type: DataType::Null,
            values: Values::Chunks(Vec::new(), 0),
            borrowed: None,
            valid: Mask::default(),
        }
    }
}

/// Marks the rows that aren't null. `None` if no row is null.
pub fn validity(array: &dyn Array) -> Option<Bits> {
    array.logical_nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| nulls.inner().into())
}

impl ColumnBuffer {
    /// A column that keeps whole arrays, even of numbers.
    pub fn of_arrays(data_type: DataType) -> Self {
        Self { data_type, ..Self::default() }
    }

    /// A numeric column that defers copying appended arrays until [`Self::keep`] or [`Self::own`],
    /// so that rows evicted before then are never copied. Only [`Self::load`] can read it.
    pub fn in_parts() -> Self {
        Self { borrowed: Some(Vec::new()), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.valid.len()
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub fn append(&mut self, array: &ArrayRef) {
        if self.data_type.is_null() {
            self.data_type = array.data_type().clone();
            if is_number(&self.data_type) {
                self.values = Values::Owned(MutableBuffer::new(0));
            }
        }
        let first = self.len();
        match &mut self.values {
            Values::Chunks(chunks, bytes) => {
                chunks.push((first, array.clone()));
                *bytes += own_bytes(array);
            }
            values if first == 0 => *values = Values::Shared(values_of(array)),
            values => match &mut self.borrowed {
                Some(borrowed) => borrowed.push((first, values_of(array))),
                None => values.extend(&values_of(array)),
            },
        }
        self.valid.append(validity(array), array.len());
    }

    /// Copies the borrowed parts, since each may keep a far larger buffer alive.
    pub fn own(&mut self) {
        for (_, part) in self.borrowed.iter_mut().flat_map(|borrowed| borrowed.drain(..)) {
            self.values.extend(&part);
        }
    }

    /// Keeps only the rows in `ranges`, which must be ascending and disjoint.
    pub fn keep(&mut self, ranges: &[Range<usize>]) -> Result<()> {
        debug_assert!(ranges.is_sorted_by(|a, b| a.end <= b.start));
        let width = self.data_type.primitive_width().unwrap_or(0);
        // The byte ranges to keep of a buffer of `len` bytes that starts at row `first`.
        let within = |first: usize, len: usize| {
            let clip = move |row: usize| (width * row.saturating_sub(first)).min(len);
            ranges.iter().map(move |rows| clip(rows.start)..clip(rows.end))
        };
        let held = self.numbers().bytes.len();
        let in_bytes = || within(0, held);
        match &mut self.values {
            Values::Shared(shared) => {
                let mut owned = MutableBuffer::new(0);
                in_bytes().for_each(|bytes| owned.extend_from_slice(&shared[bytes]));
                self.values = Values::Owned(owned);
            }
            Values::Owned(owned) => {
                let before = owned.len();
                let mut kept = 0;
                for bytes in in_bytes() {
                    owned.copy_within(bytes.clone(), kept);
                    kept += bytes.len();
                }
                owned.truncate(kept);
                if owned.capacity() > 4 * before {
                    owned.shrink_to_fit();
                }
            }
            Values::Chunks(..) => {
                let mut chunks = Vec::new();
                let mut rows = 0;
                let mut bytes = 0;
                for (array, part) in ranges.iter().flat_map(|range| self.parts(range.clone())) {
                    // A copy, since a slice would hold on to the whole array.
                    let kept =
                        if part.len() == array.len() && !is_pinning(std::slice::from_ref(array)) {
                            array.clone()
                        } else {
                            compact(&array.slice(part.start, part.len()))?
                        };
                    rows += kept.len();
                    bytes += own_bytes(&kept);
                    chunks.push((rows - kept.len(), kept));
                }
                self.values = Values::Chunks(chunks, bytes);
            }
        }
        for (first, part) in self.borrowed.iter_mut().flat_map(|borrowed| borrowed.drain(..)) {
            within(first, part.len()).for_each(|bytes| self.values.extend(&part[bytes]));
        }
        self.valid.keep(ranges);
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.valid.bytes()
            + match &self.values {
                Values::Shared(shared) => shared.len(),
                Values::Owned(owned) => owned.capacity(),
                Values::Chunks(_, bytes) => *bytes,
            }
    }

    /// The bytes of the rows from `first` on that are shared with the appended arrays, not copied.
    pub fn borrowed_bytes(&self, first: usize) -> usize {
        let rows = self.len().saturating_sub(first);
        match &self.values {
            Values::Shared(shared) => shared.len() / self.len().max(1) * rows,
            Values::Owned(_) => 0,
            Values::Chunks(_, bytes) => {
                (*bytes as u128 * rows as u128 / self.len().max(1) as u128) as usize
            }
        }
    }

    pub fn holds_numbers(&self) -> bool {
        !matches!(self.values, Values::Chunks(..))
    }

    #[inline(always)]
    pub fn numbers(&self) -> Numbers<'_> {
        let bytes: &[u8] = match &self.values {
            Values::Shared(shared) => shared,
            Values::Owned(owned) => owned,
            Values::Chunks(..) => &[],
        };
        Numbers { data_type: &self.data_type, bytes }
    }

    /// Fills `out` from row `first` on. For each part that those rows touch, it calls
    /// `load(numbers, row, slots)`, where `row` is the first row to read within that part.
    #[inline(always)]
    pub fn load<V>(
        &self,
        first: usize,
        out: &mut [V],
        mut load: impl FnMut(Numbers, usize, &mut [V]),
    ) {
        let borrowed = self.borrowed.as_deref().unwrap_or_default();
        let mut row = first;
        let mut out = out;
        let mut next = borrowed.partition_point(|(start, _)| *start <= first);
        while !out.is_empty() {
            let (start, numbers) = match next.checked_sub(1).map(|index| &borrowed[index]) {
                Some((start, bytes)) => (*start, Numbers { data_type: &self.data_type, bytes }),
                None => (0, self.numbers()),
            };
            let len = borrowed.get(next).map_or(out.len(), |(end, _)| out.len().min(end - row));
            let (now, rest) = out.split_at_mut(len);
            out = rest;
            load(numbers, row - start, now);
            let width = self.data_type.primitive_width().unwrap_or(0);
            read_ahead::expect_after(&numbers.bytes[width * (row - start)..][..width * len]);
            row += len;
            next += 1;
        }
    }

    /// The numbers of `rows` where they lie, unless they are in several parts. `T` must be their
    /// type.
    pub fn contiguous<T: ArrowNativeType>(&self, rows: Range<usize>) -> Option<&[T]> {
        let borrowed = self.borrowed.as_deref().unwrap_or_default();
        let part = borrowed.partition_point(|(start, _)| *start <= rows.start).checked_sub(1);
        let (start, values) = match part.map(|index| &borrowed[index]) {
            Some((start, bytes)) => (*start, bytes.typed_data()),
            None => (0, self.typed()),
        };
        values.get(rows.start - start..rows.end - start)
    }

    #[inline(always)]
    pub fn typed<T: ArrowNativeType>(&self) -> &[T] {
        self.numbers().typed()
    }

    pub fn chunks(&self) -> &[(usize, ArrayRef)] {
        if let Values::Chunks(chunks, _) = &self.values { chunks } else { &[] }
    }

    /// The index of the chunk that holds a row, and the row's offset in that chunk.
    #[inline(always)]
    pub fn locate(&self, row: usize) -> (usize, usize) {
        let chunk = self.chunks().partition_point(|(first, _)| *first <= row) - 1;
        (chunk, row - self.chunks()[chunk].0)
    }

    /// The chunks that overlap `rows`, each with the overlap in its own row numbers.
    pub fn parts(&self, rows: Range<usize>) -> impl Iterator<Item = (&ArrayRef, Range<usize>)> {
        let chunks =
            if rows.is_empty() { &[] } else { &self.chunks()[self.locate(rows.start).0..] };
        chunks.iter().take_while(move |(first, _)| *first < rows.end).map(move |(first, array)| {
            (array, rows.start.saturating_sub(*first)..array.len().min(rows.end - first))
        })
    }

    /// Gathers `rows` from a column of chunks. [`NO_ROW`] gives a null.
    ///
    /// [`DEFAULT_ROW`] at index `i` gives row `first + i` of `default`'s column, or its only row if
    /// it has just one. Without a default it gives a null.
    pub fn pick(
        &self,
        rows: &[u32],
        default: Option<(&Self, usize)>,
        room: Room,
    ) -> Result<Fit<ArrayRef>> {
        if let ([(_, array)], None) = (self.chunks(), default) {
            let mut valid = Bits::default();
            valid.extend_where(rows, |&row| row < DEFAULT_ROW);
            let rows = rows.iter().map(|&row| if row < DEFAULT_ROW { row } else { 0 }).collect();
            let nulls = arrow_buffer::NullBuffer::new(valid.into());
            return take_within(
                array,
                &UInt32Array::new(rows, Some(nulls).filter(|nulls| nulls.null_count() > 0)),
                room,
            );
        }
        let null = new_null_array(&self.data_type, 1);
        let mut arrays = vec![null.as_ref()];
        let mut seen = hashbrown::HashMap::new();
        let picks = rows.iter().enumerate().map(|(index, &row)| {
            let (column, row) = match (row, default) {
                (DEFAULT_ROW, Some((default, first))) => {
                    (default, (first + index).min(default.len() - 1))
                }
                (DEFAULT_ROW | NO_ROW, _) => return (0, 0),
                _ => (self, row as usize),
            };
            let (chunk, row) = column.locate(row);
            let array = *seen.entry((std::ptr::eq(column, self), chunk)).or_insert_with(|| {
                arrays.push(column.chunks()[chunk].1.as_ref());
                arrays.len() - 1
            });
            (array, row)
        });
        let picks: Vec<_> = picks.collect();
        interleave(&arrays, &picks, room)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Int32Array;
    use arrow_array::cast::AsArray;
    use arrow_array::types::Int32Type;
    use rand::prelude::*;

    use super::*;

    fn contents(column: &ColumnBuffer, first: usize) -> Vec<Option<i32>> {
        if !column.holds_numbers() {
            let mut rows = Vec::from_iter(first as u32..column.len() as u32);
            rows.push(NO_ROW);
            let picked = column.pick(&rows, None, Room::ANY).and_then(Fit::or_refuse).unwrap();
            let mut values = Vec::from_iter(picked.as_primitive::<Int32Type>());
            assert_eq!(values.pop(), Some(None));
            return values;
        }
        let mut values = vec![0; column.len() - first];
        column.load(first, &mut values, |numbers, row, slots| {
            slots.copy_from_slice(&numbers.typed::<i32>()[row..][..slots.len()]);
        });
        (first..).zip(values).map(|(row, value)| column.valid.get(row).then_some(value)).collect()
    }

    #[test]
    fn every_kind_of_storage_matches_a_vector() {
        let mut rng = StdRng::seed_from_u64(16);
        for case in 0..30 {
            let mut column = match case % 3 {
                0 => ColumnBuffer::default(),
                1 => ColumnBuffer::in_parts(),
                _ => ColumnBuffer::of_arrays(DataType::Int32),
            };
            let mut expected = Vec::new();
            for _ in 0..30 {
                let len = rng.random_range(1..40);
                let batch =
                    Vec::from_iter((0..=len).map(|_| rng.random_bool(0.95).then(|| rng.random())));
                expected.extend(&batch[1..]);
                column.append(&(Arc::new(Int32Array::from(batch).slice(1, len)) as ArrayRef));
                match rng.random_range(0..6) {
                    0 => column.own(),
                    1 | 2 => {
                        let mut cuts = [(); 4].map(|()| rng.random_range(0..=expected.len()));
                        cuts.sort();
                        let ranges = [cuts[0]..cuts[1], cuts[2]..cuts[3]];
                        column.keep(&ranges).unwrap();
                        expected = ranges.map(|range| &expected[range]).concat();
                    }
                    _ => {}
                }
                let first = rng.random_range(0..=expected.len());
                assert_eq!(contents(&column, first), expected[first..], "case {case}");
            }
        }
    }
}
