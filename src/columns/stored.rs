//! A column that grows at its end and sheds its front, as a stream needs.
//!
//! The first array is adopted without a copy, so the batch level pays nothing for this.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer};
use arrow_schema::DataType;

use super::number::{Numbers, is_number, values_of};
use super::take::{interleave, take, take_nullable};
use crate::kernels::bitmap::Mask;
use crate::kernels::bits::Bits;
use crate::kernels::read_ahead;
use crate::spec::Result;

/// Stands for a row number where the result is null.
pub const NO_ROW: u32 = u32::MAX;
/// Stands for a row number where the result is the default.
pub const DEFAULT_ROW: u32 = u32::MAX - 1;

#[derive(Debug)]
pub struct Stored {
    data_type: DataType,
    values: Values,
    /// For a column that may be in parts: the numbers after `values`, each part with its first row.
    borrowed: Option<Vec<(usize, Buffer)>>,
    pub valid: Mask,
}

#[derive(Debug)]
enum Values {
    Shared(Buffer),
    Owned(MutableBuffer),
    /// Arrays of anything but numbers, each with its first row.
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

impl Default for Stored {
    fn default() -> Self {
        Self {
            data_type: DataType::Null,
            values: Values::Chunks(Vec::new(), 0),
            borrowed: None,
            valid: Mask::default(),
        }
    }
}

pub fn validity(array: &dyn Array) -> Option<Bits> {
    array.logical_nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| nulls.inner().into())
}

/// The bytes that an array's rows take, without the rest of any buffer that it is a slice of.
pub fn bytes_of(array: &dyn Array) -> usize {
    match array.data_type().primitive_width() {
        Some(width) => width * array.len() + array.nulls().map_or(0, |_| array.len() / 8),
        None => array
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| array.get_buffer_memory_size()),
    }
}

impl Stored {
    /// A column that keeps whole arrays, even of numbers.
    pub fn of_arrays(data_type: DataType) -> Self {
        Self { data_type, ..Self::default() }
    }

    /// A column of numbers that only [`Self::load`] reads. It copies no array that it can drop first.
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
                *bytes += bytes_of(array);
            }
            values if first == 0 => *values = Values::Shared(values_of(array)),
            values => match &mut self.borrowed {
                Some(borrowed) => borrowed.push((first, values_of(array))),
                None => values.extend(&values_of(array)),
            },
        }
        self.valid.append(validity(array), array.len());
    }

    /// Copies the parts that it has borrowed, each of which may hold a far larger buffer.
    pub fn own(&mut self) {
        for (_, part) in self.borrowed.iter_mut().flat_map(|borrowed| borrowed.drain(..)) {
            self.values.extend(&part);
        }
    }

    /// Drops all rows but those of some ascending ranges.
    pub fn keep(&mut self, ranges: &[Range<usize>]) -> Result<()> {
        let width = self.data_type.primitive_width().unwrap_or(0);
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
                let (before, mut kept) = (owned.len(), 0);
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
                let (mut chunks, mut rows, mut bytes) = (Vec::new(), 0, 0);
                for (array, part) in ranges.iter().flat_map(|range| self.parts(range.clone())) {
                    // A copy, since a slice would hold on to the whole array.
                    let kept = if part.len() == array.len() {
                        array.clone()
                    } else {
                        copy_rows(array, part)?
                    };
                    (rows, bytes) = (rows + kept.len(), bytes + bytes_of(&kept));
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

    /// Fills `out` from row `first` on. `load` gets each part, a row of it, and that part's slots.
    #[inline(always)]
    pub fn load<V>(
        &self,
        first: usize,
        out: &mut [V],
        mut load: impl FnMut(Numbers, usize, &mut [V]),
    ) {
        let borrowed = self.borrowed.as_deref().unwrap_or_default();
        let (mut row, mut out) = (first, out);
        let mut next = borrowed.partition_point(|(start, _)| *start <= first);
        while !out.is_empty() {
            let (start, numbers) = match next.checked_sub(1).map(|index| &borrowed[index]) {
                Some((start, bytes)) => (*start, Numbers { data_type: &self.data_type, bytes }),
                None => (0, self.numbers()),
            };
            let len = borrowed.get(next).map_or(out.len(), |(end, _)| out.len().min(end - row));
            let now;
            (now, out) = out.split_at_mut(len);
            load(numbers, row - start, now);
            let width = self.data_type.primitive_width().unwrap_or(0);
            read_ahead::expect_after(&numbers.bytes[width * (row - start)..][..width * len]);
            (row, next) = (row + len, next + 1);
        }
    }

    #[inline(always)]
    pub fn typed<T: ArrowNativeType>(&self) -> &[T] {
        self.numbers().typed()
    }

    pub fn chunks(&self) -> &[(usize, ArrayRef)] {
        if let Values::Chunks(chunks, _) = &self.values { chunks } else { &[] }
    }

    /// The chunk that holds a row, and the row's place in it.
    #[inline(always)]
    pub fn locate(&self, row: usize) -> (usize, usize) {
        let chunk = self.chunks().partition_point(|(first, _)| *first <= row) - 1;
        (chunk, row - self.chunks()[chunk].0)
    }

    /// The chunks that hold these rows, each with its share of them.
    pub fn parts(&self, rows: Range<usize>) -> impl Iterator<Item = (&ArrayRef, Range<usize>)> {
        let chunks =
            if rows.is_empty() { &[] } else { &self.chunks()[self.locate(rows.start).0..] };
        chunks.iter().take_while(move |(first, _)| *first < rows.end).map(move |(first, array)| {
            (array, rows.start.saturating_sub(*first)..array.len().min(rows.end - first))
        })
    }

    /// Picks rows from a column of chunks. `default` gives a column and the row of it that goes
    /// with the first pick; a default of one row serves all.
    pub fn pick(&self, rows: &[u32], default: Option<(&Self, usize)>) -> Result<ArrayRef> {
        if let ([(_, array)], None) = (self.chunks(), default) {
            let mut valid = Bits::default();
            valid.extend_where(rows, |&row| row < DEFAULT_ROW);
            let rows = rows.iter().map(|&row| if row < DEFAULT_ROW { row } else { 0 }).collect();
            let nulls = arrow_buffer::NullBuffer::new(valid.into());
            return take_nullable(
                array,
                &UInt32Array::new(rows, Some(nulls).filter(|nulls| nulls.null_count() > 0)),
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
        interleave(&arrays, &picks)
    }
}

fn copy_rows(array: &ArrayRef, rows: Range<usize>) -> Result<ArrayRef> {
    use arrow_array::cast::AsArray;
    let copy = take(array, (rows.start as u32..rows.end as u32).collect())?;
    Ok(match copy.data_type() {
        DataType::Utf8View => std::sync::Arc::new(copy.as_string_view().gc()),
        DataType::BinaryView => std::sync::Arc::new(copy.as_binary_view().gc()),
        _ => copy,
    })
}
