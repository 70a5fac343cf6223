//! The input strings of string_agg, concatenated with separators in one buffer, so that the result
//! for a range of rows is a slice of it.

use std::ops::Range;

use crate::columns::buffer::ColumnBuffer;
use crate::columns::bytes::Bytes;

pub struct Joined {
    separator: Vec<u8>,
    /// Each item's text, followed by the separator.
    text: Vec<u8>,
    /// Where each item starts, and where the last one ends.
    starts: Vec<usize>,
}

impl Joined {
    pub fn new(separator: &str) -> Self {
        Self { separator: separator.into(), text: Vec::new(), starts: vec![0] }
    }

    /// Appends the strings in `rows`, which must be ascending, as the next items.
    pub fn extend(&mut self, column: &ColumnBuffer, mut rows: &[u32]) {
        while let Some(&first) = rows.first() {
            let (first_row, array) = &column.chunks()[column.locate(first as usize).0];
            let strings = Bytes::of(array);
            let count = rows.partition_point(|&row| (row as usize) < first_row + array.len());
            for &row in &rows[..count] {
                self.text.extend_from_slice(strings.get(row as usize - first_row));
                self.text.extend_from_slice(&self.separator);
                self.starts.push(self.text.len());
            }
            rows = &rows[count..];
        }
    }

    pub fn forget(&mut self) {
        self.text = Vec::new();
        self.starts = vec![0];
    }

    pub fn separator_len(&self) -> usize {
        self.separator.len()
    }

    /// The text of some items, each followed by the separator.
    pub fn of(&self, items: Range<usize>) -> &[u8] {
        &self.text[self.starts[items.start]..self.starts[items.end]]
    }

    /// The text of some ranges of items, with separators only between them.
    pub fn join<'a>(
        &self,
        ranges: impl IntoIterator<Item = Range<usize>>,
        scratch: &'a mut Vec<u8>,
    ) -> &'a [u8] {
        scratch.clear();
        ranges.into_iter().for_each(|items| scratch.extend_from_slice(self.of(items)));
        &scratch[..scratch.len().saturating_sub(self.separator.len())]
    }

    pub fn bytes(&self) -> usize {
        self.text.capacity() + size_of::<usize>() * self.starts.capacity()
    }
}
