//! Moving sums, means and extremes down the columns of a matrix that lies row after row.
//!
//! The columns are the SIMD lanes, so nothing is transposed. The frames of `width` consecutive rows
//! share a pivot, and each is a suffix before it and a prefix after it (van Herk, 1992):
//!
//! ```text
//! rows     a b c | d e
//! frames   abc     bc + d     c + de
//! ```

use std::ops::Range;

use super::column::{Argument, FloatColumn};
use super::float::Float;
use super::moving::Operation;
use crate::columns::output::Writer;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::schedule::chunk_ranges;
use crate::runtime::simd::vectorized;

/// One task's state. The argument must have no nulls, and a call may read its NaNs as null.
pub struct Across<'a, O: Operation> {
    argument: Argument<'a>,
    columns: usize,
    rows: MatrixRows<'a, O>,
    /// For each column, how many of the current frame's values aren't missing. Unlike sums, these
    /// are exact, so a row that leaves the frame is subtracted.
    counts: Vec<O::Lane>,
    prefix: Vec<O::Lane>,
    /// Row after row: the fold from each row up to the pivot, and then the identity.
    suffixes: Vec<O::Lane>,
}

struct MatrixRows<'a, O: Operation> {
    readers: [FloatColumn<'a, O::Lane>; 2],
    count: usize,
    /// What is read past the matrix's ends.
    missing: Vec<O::Lane>,
}

impl<O: Operation> MatrixRows<'_, O> {
    fn get(&mut self, rows: [i64; 2]) -> [&[O::Lane]; 2] {
        let columns = self.missing.len();
        let mut rows = rows.into_iter();
        self.readers.each_mut().map(|reader| match rows.next().map(usize::try_from) {
            Some(Ok(row)) if row < self.count => reader.values(row * columns..(row + 1) * columns),
            Some(_) | None => &self.missing,
        })
    }

    fn has(&self, row: i64) -> bool {
        (0..self.count as i64).contains(&row)
    }
}

impl<'a, O: Operation> Across<'a, O> {
    pub fn new(argument: Argument<'a>, columns: usize) -> Self {
        let readers = [(); 2].map(|()| FloatColumn::new(argument));
        let count = argument.column.len() / columns;
        let rows = MatrixRows { readers, count, missing: vec![O::Lane::NAN; columns] };
        let counts = vec![0.into(); columns];
        Self { argument, columns, rows, counts, prefix: Vec::new(), suffixes: Vec::new() }
    }

    /// Writes the results of some of the matrix's rows, or returns false if a value needs the
    /// general kernel. `offsets` are a frame's rows, counted from the current row.
    pub fn write(mut self, rows: Range<usize>, offsets: &Range<i64>, writer: &mut Writer) -> bool {
        let width = (offsets.end - offsets.start) as usize;
        self.suffixes = vec![O::IDENTITY; width * self.columns];
        // The first frame is filled as if it slid in from an empty one.
        let first = rows.start as i64 + offsets.start;
        self.prefix = vec![O::IDENTITY; self.columns];
        let mut is_plain = true;
        (first..).take(width - 1).for_each(|row| is_plain &= self.slide(row, -1));
        // A NaN that isn't read as null would be counted as missing.
        let scale = O::SCALE.filter(|_| self.argument.call.max_magnitude.is_some());
        for group in chunk_ranges(rows.clone(), width) {
            checkpoint();
            let start = group.start as i64 + offsets.start;
            self.fold_suffixes(start, width - 1);
            self.prefix.fill(O::IDENTITY);
            for (frame, start) in (start..).take(group.len()).enumerate() {
                let leaving = if start > first { start - 1 } else { -1 };
                is_plain &= self.slide(start + width as i64 - 1, leaving);
                match scale {
                    _ if is_plain => self.finish(frame, writer),
                    Some(scale) => {
                        self.finish_rare(frame, start..start + width as i64, scale, writer)
                    }
                    None => return false,
                }
                if !writer.may_write_nan_for_null {
                    let least = self.least_count();
                    writer.validity.extend_where(&self.counts, |&count| count >= least);
                }
            }
        }
        true
    }

    /// A value of a greater magnitude is missing, and so is NaN.
    fn limit(&self) -> O::Lane {
        O::Lane::limit(self.argument.call.max_magnitude.unwrap_or(f64::INFINITY))
    }

    /// Folds the `count` rows from `first` on, from the last to the first.
    fn fold_suffixes(&mut self, first: i64, count: usize) {
        let limit = self.limit();
        for row in (0..count).rev() {
            let [values, _] = self.rows.get([first + row as i64, -1]);
            let (suffix, later) = self.suffixes[row * self.columns..].split_at_mut(self.columns);
            vectorized!(
                for ((suffix, &later), &value) in suffix.iter_mut().zip(&*later).zip(values) {
                    *suffix =
                        O::combine(if value.abs() <= limit { value } else { O::IDENTITY }, later);
                }
            );
        }
    }

    /// Adds a row to the prefix and to the counts, and takes another out of the counts. Returns
    /// false if the first has a rare value.
    fn slide(&mut self, entering: i64, leaving: i64) -> bool {
        let limit = self.limit();
        let has_own_nans = self.argument.call.max_magnitude.is_none() && self.rows.has(entering);
        // In a call that doesn't read it as null, a NaN is tested as it is, and so refused.
        let tested_gap = if has_own_nans { O::Lane::NAN } else { O::IDENTITY };
        let [entering, leaving] = self.rows.get([entering, leaving]);
        let [zero, one] = [0, 1].map(O::Lane::from);
        let states = self.prefix.iter_mut().zip(&mut self.counts);
        vectorized!({
            let none = <O::Lane as Float>::Bits::default();
            let count_of = |value: O::Lane| if value.abs() <= limit { one } else { zero };
            let mut refused = none;
            for ((prefix, count), (&value, &old)) in states.zip(entering.iter().zip(leaving)) {
                let filled = if value.abs() <= limit { value } else { tested_gap };
                refused = refused | O::refuses(filled, O::MAX_MAGNITUDE);
                *prefix = O::combine(*prefix, filled);
                *count = *count + (count_of(value) - count_of(old));
            }
            refused >= none
        })
    }

    fn least_count(&self) -> O::Lane {
        O::Lane::rounded(self.argument.call.min_count.max(1) as f64)
    }

    /// As [`Self::finish`]. A frame whose total isn't finite is added again, from its `rows`.
    #[cold]
    fn finish_rare(&mut self, frame: usize, rows: Range<i64>, scale: O::Lane, writer: &mut Writer) {
        let least = self.least_count();
        let limit = self.limit();
        let mut scaled = Vec::new();
        let mut scaled_total = |column: usize| {
            if scaled.is_empty() {
                scaled = vec![O::IDENTITY; self.columns];
                for row in rows.clone() {
                    let [values, _] = self.rows.get([row, -1]);
                    let present =
                        scaled.iter_mut().zip(values).filter(|(_, value)| value.abs() <= limit);
                    present.for_each(|(total, &value)| *total = O::combine(*total, value * scale));
                }
            }
            scaled[column]
        };
        writer.values.extend(self.counts.iter().enumerate().map(|(column, &count)| {
            let total =
                O::combine(self.suffixes[frame * self.columns + column], self.prefix[column]);
            let result = O::finish_rare(total, || scaled_total(column), count);
            if count >= least { result } else { O::Result::NAN }
        }));
    }

    fn finish(&self, frame: usize, writer: &mut Writer) {
        let least = self.least_count();
        let suffix = &self.suffixes[frame * self.columns..][..self.columns];
        let counts = &self.counts;
        let states = suffix.iter().zip(&self.prefix).zip(counts);
        vectorized!({
            writer.values.extend(states.map(|((&suffix, &prefix), &count)| {
                let result = O::finish(O::combine(suffix, prefix), count);
                if count >= least { result } else { O::Result::NAN }
            }));
        });
    }
}
