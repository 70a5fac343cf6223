//! Works out the size of a result before it is allocated.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use super::fit::{Fit, fit_bytes, fit_offsets};
use super::footprint::own_bytes;

/// An upper bound on the bytes of one row, for types where that is cheap to compute.
pub fn widest_row(array: &dyn Array) -> Option<usize> {
    fn longest<O: ArrowNativeType>(offsets: &[O]) -> Option<usize> {
        let lengths =
            offsets.iter().zip(&offsets[1..]).map(|(start, end)| end.as_usize() - start.as_usize());
        Some(size_of::<O>() + lengths.fold(0, usize::max))
    }
    match array.data_type() {
        DataType::Utf8 => longest(array.as_string::<i32>().value_offsets()),
        DataType::LargeUtf8 => longest(array.as_string::<i64>().value_offsets()),
        DataType::Binary => longest(array.as_binary::<i32>().value_offsets()),
        DataType::LargeBinary => longest(array.as_binary::<i64>().value_offsets()),
        other => other.primitive_width(),
    }
}

/// Calls its argument with each range of rows that is picked.
pub type Picks<'a> = dyn Fn(&mut dyn FnMut(Range<usize>)) + 'a;

/// Predicts a result's bytes, and the last offset in each of its 32-bit offset buffers.
///
/// The strings of view arrays count as if copied, since writing them to a file copies them.
#[derive(Default)]
pub struct Sizes {
    pub bytes: usize,
    /// One for each 32-bit offset buffer, at every depth of nesting, in depth-first order.
    totals: Vec<usize>,
    /// The index in `totals` of the next buffer that the walk meets.
    next: usize,
    view_text: usize,
}

impl Sizes {
    /// Adds what `picks` take from one array.
    pub fn add(&mut self, array: &dyn Array, picks: &Picks) {
        self.next = 0;
        self.visit(array, picks);
    }

    fn add_bytes(&mut self, picks: &Picks, each: usize) {
        picks(&mut |rows| self.bytes = self.bytes.saturating_add(each.saturating_mul(rows.len())));
    }

    fn add_views(&mut self, views: &[u128], picks: &Picks) {
        self.add_bytes(picks, size_of::<u128>());
        picks(&mut |rows| {
            self.view_text += views[rows].iter().map(|&view| view as u32 as usize).sum::<usize>()
        });
    }

    fn visit(&mut self, array: &dyn Array, picks: &Picks) {
        match array.data_type() {
            DataType::Utf8 => self.descend(array.as_string::<i32>().value_offsets(), None, picks),
            DataType::LargeUtf8 => {
                self.descend(array.as_string::<i64>().value_offsets(), None, picks)
            }
            DataType::Binary => self.descend(array.as_binary::<i32>().value_offsets(), None, picks),
            DataType::LargeBinary => {
                self.descend(array.as_binary::<i64>().value_offsets(), None, picks)
            }
            DataType::Utf8View => self.add_views(array.as_string_view().views(), picks),
            DataType::BinaryView => self.add_views(array.as_binary_view().views(), picks),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                self.descend(list.value_offsets(), Some(list.values()), picks);
            }
            DataType::LargeList(_) => {
                let list = array.as_list::<i64>();
                self.descend(list.value_offsets(), Some(list.values()), picks);
            }
            DataType::Map(..) => {
                self.descend(array.as_map().value_offsets(), Some(array.as_map().entries()), picks);
            }
            DataType::FixedSizeList(_, size) => {
                let size = *size as usize;
                let items: &Picks =
                    &|visit| picks(&mut |rows| visit(rows.start * size..rows.end * size));
                self.visit(array.as_fixed_size_list().values(), items);
            }
            DataType::Struct(_) => {
                array.as_struct().columns().iter().for_each(|field| self.visit(field, picks))
            }
            DataType::Dictionary(keys, _) => {
                self.add_bytes(picks, keys.primitive_width().unwrap_or(8))
            }
            other => {
                let each = other
                    .primitive_width()
                    .unwrap_or_else(|| own_bytes(array) / array.len().max(1));
                self.add_bytes(picks, each);
            }
        }
    }

    fn descend<O: ArrowNativeType>(
        &mut self,
        offsets: &[O],
        child: Option<&dyn Array>,
        picks: &Picks,
    ) {
        let mut rows_picked = 0_usize;
        let mut total = 0_usize;
        picks(&mut |rows| {
            rows_picked += rows.len();
            total =
                total.saturating_add(offsets[rows.end].as_usize() - offsets[rows.start].as_usize());
        });
        self.bytes = self.bytes.saturating_add(size_of::<O>() * rows_picked);
        if size_of::<O>() == 4 {
            self.totals.resize(self.totals.len().max(self.next + 1), 0);
            self.totals[self.next] = self.totals[self.next].saturating_add(total);
            self.next += 1;
        }
        let items: &Picks = &|visit| {
            picks(&mut |rows| visit(offsets[rows.start].as_usize()..offsets[rows.end].as_usize()))
        };
        match child {
            Some(child) => self.visit(child, items),
            None => self.bytes = self.bytes.saturating_add(total),
        }
    }

    /// The size including the strings that views reference.
    pub fn written_bytes(&self) -> usize {
        self.bytes.saturating_add(self.view_text)
    }

    pub fn fit(&self, max_bytes: usize) -> Fit<()> {
        // The text of views counts against the allowance, but is not allocated.
        let bytes =
            if self.written_bytes() > max_bytes { self.written_bytes() } else { self.bytes };
        let last_offset = self.totals.iter().copied().max().unwrap_or(0);
        fit_offsets(last_offset).and_then(|()| fit_bytes(bytes, max_bytes))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::ArrayRef;
    use arrow_array::builder::{ListBuilder, StringBuilder};

    use super::*;
    use crate::columns::take::take;

    #[test]
    fn sizes_predict_the_last_offsets_at_each_depth() {
        let mut builder = ListBuilder::new(StringBuilder::new());
        for row in 0..9 {
            builder.append_value((0..row % 4).map(|item| Some("x".repeat(row + item))));
        }
        let lists: ArrayRef = Arc::new(builder.finish().slice(2, 7));
        let rows = [5, 0, 5, 2, 1];
        let mut sizes = Sizes::default();
        for part in rows.chunks(2) {
            sizes.add(&lists, &|visit| part.iter().for_each(|&row| visit(row..row + 1)));
        }
        let taken = take(&lists, rows.map(|row| row as u32).to_vec()).unwrap();
        let items = taken.as_list::<i32>().values().as_string::<i32>();
        assert_eq!(sizes.totals, [items.len(), items.value_data().len()]);
    }
}
