//! A column that spans many batches, read without concatenating them.

use std::ops::Range;

use crate::kernels::sort::merge::gallop;

/// Non-empty parts of a column, with row numbers that run across parts.
#[derive(Clone, Debug)]
pub struct Chunked<T> {
    parts: Vec<T>,
    /// Each part's first row, and then the number of rows.
    starts: Vec<usize>,
}

impl<T> Chunked<T> {
    pub fn new(parts: impl IntoIterator<Item = T>, len: impl Fn(&T) -> usize) -> Self {
        let parts: Vec<T> = parts.into_iter().filter(|part| len(part) > 0).collect();
        let mut starts = vec![0];
        parts.iter().for_each(|part| starts.push(starts[starts.len() - 1] + len(part)));
        Self { parts, starts }
    }

    /// Replaces the parts, keeping their row ranges.
    pub fn with_parts<U>(&self, parts: Vec<U>) -> Chunked<U> {
        assert_eq!(parts.len(), self.parts.len());
        Chunked { parts, starts: self.starts.clone() }
    }

    pub fn len(&self) -> usize {
        self.starts[self.parts.len()]
    }

    pub fn parts(&self) -> &[T] {
        &self.parts
    }

    pub fn rows_of(&self, part: usize) -> Range<usize> {
        self.starts[part]..self.starts[part + 1]
    }

    /// The index of the part that holds a row, and the row's offset in that part. O(1) if the parts
    /// are of equal size.
    #[inline(always)]
    pub fn locate(&self, row: usize) -> (usize, usize) {
        let guess = row as u64 * self.parts.len() as u64 / self.len() as u64;
        let part = gallop(&self.starts, guess as usize + 1, |&start| start <= row) - 1;
        (part, row - self.starts[part])
    }

    /// The index of each part that overlaps `rows`, with the overlap in its own row numbers.
    pub fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let first = if rows.is_empty() { self.parts.len() } else { self.locate(rows.start).0 };
        let end = rows.end;
        (first..self.parts.len()).take_while(move |&part| self.starts[part] < end).map(
            move |part| {
                let held = self.rows_of(part);
                (part, rows.start.saturating_sub(held.start)..held.len().min(rows.end - held.start))
            },
        )
    }

    /// Fills `out` from row `first` on. `load` gets each part, the offset of the first row to read
    /// in it, and the slice of `out` to fill.
    #[inline(always)]
    pub fn load<'a, V>(
        &'a self,
        first: usize,
        mut out: &mut [V],
        mut load: impl FnMut(&'a T, usize, &mut [V]),
    ) {
        for (part, rows) in self.pieces(first..first + out.len()) {
            let now;
            (now, out) = out.split_at_mut(rows.len());
            load(&self.parts[part], rows.start, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_of_rows_is_read_from_the_right_parts() {
        let parts = [0..0, 0..1, 1..30, 30..30, 30..31, 31..33, 33..40];
        let column = Chunked::new(parts, Range::len);
        for first in 0..=40 {
            for end in first..=40 {
                let mut out = vec![0; end - first];
                column.load(first, &mut out, |part, row, out| {
                    out.iter_mut().zip(part.clone().skip(row)).for_each(|(slot, row)| *slot = row)
                });
                assert_eq!(out, Vec::from_iter(first..end));
            }
        }
    }
}
