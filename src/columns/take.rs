//! Picks rows of any type, and refuses a result that would overflow its offsets.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use crate::spec::{Error, ErrorKind, Result};

pub fn take(array: &ArrayRef, rows: Vec<u32>) -> Result<ArrayRef> {
    take_nullable(array, &UInt32Array::from(rows))
}

pub fn take_nullable(array: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    // Arrow's `take` knows no null for a union, and needs a row to read even for a null index.
    if rows.null_count() > 0 && (array.is_empty() || array.data_type().is_nested()) {
        let nulls = arrow_array::new_null_array(array.data_type(), 1);
        let picks = rows.iter().map(|row| row.map_or((1, 0), |row| (0, row as usize)));
        return interleave(&[array.as_ref(), &nulls], &picks.collect::<Vec<_>>());
    }
    let mut sizes = Sizes::default();
    sizes.add(
        array,
        &|visit| rows.iter().flatten().for_each(|row| visit(row as usize..row as usize + 1)),
        rows.len(),
    );
    sizes.check()?;
    Ok(arrow_select::take::take(array, rows, None)?)
}

/// Picks rows by array and row number.
pub fn interleave(arrays: &[&dyn Array], picks: &[(usize, usize)]) -> Result<ArrayRef> {
    let mut by_array = Vec::new();
    if arrays.iter().any(|array| may_overflow(*array, picks.len())) {
        by_array.resize(arrays.len(), Vec::new());
        picks.iter().for_each(|&(array, row)| by_array[array].push(row));
    }
    let mut sizes = Sizes::default();
    for (array, rows) in arrays.iter().zip(&by_array) {
        sizes.add(*array, &|visit| rows.iter().for_each(|&row| visit(row..row + 1)), picks.len());
    }
    sizes.check()?;
    Ok(arrow_select::interleave::interleave(arrays, picks)?)
}

pub fn concat(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    if let [array] = arrays {
        return Ok(array.clone());
    }
    let mut sizes = Sizes::default();
    arrays.iter().for_each(|array| sizes.add(array, &|visit| visit(0..array.len()), usize::MAX));
    sizes.check()?;
    Ok(arrow_select::concat::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

pub fn check_offset(items: usize) -> Result<()> {
    if items > i32::MAX as usize {
        let cause = format!(
            "the result would hold {items} bytes or list items, but its offsets end at {}",
            i32::MAX
        );
        return Err(Error::new(ErrorKind::Limit, cause));
    }
    Ok(())
}

/// A quick bound: false if the picks can't overflow even if each were the whole array.
fn may_overflow(array: &dyn Array, picks: usize) -> bool {
    match array.data_type() {
        DataType::Utf8 | DataType::Binary => {
            array.get_buffer_memory_size().saturating_mul(picks) > i32::MAX as usize
        }
        other => other.is_nested(),
    }
}

/// Calls its argument with each range of rows that is picked.
type Picks<'a> = dyn Fn(&mut dyn FnMut(Range<usize>)) + 'a;

/// The last offset that each 32-bit offset buffer of a result will have, at every depth.
#[derive(Default)]
struct Sizes {
    totals: Vec<usize>,
    next: usize,
}

impl Sizes {
    fn add(&mut self, array: &dyn Array, picks: &Picks, count: usize) {
        if may_overflow(array, count) {
            self.next = 0;
            self.visit(array, picks);
        }
    }

    fn visit(&mut self, array: &dyn Array, picks: &Picks) {
        match array.data_type() {
            DataType::Utf8 => self.descend(array.as_string::<i32>().value_offsets(), None, picks),
            DataType::Binary => self.descend(array.as_binary::<i32>().value_offsets(), None, picks),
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
            _ => {}
        }
    }

    fn descend<O: ArrowNativeType>(
        &mut self,
        offsets: &[O],
        child: Option<&dyn Array>,
        picks: &Picks,
    ) {
        let items: &Picks = &|visit| {
            picks(&mut |rows| visit(offsets[rows.start].as_usize()..offsets[rows.end].as_usize()))
        };
        if size_of::<O>() == 4 {
            self.totals.resize(self.totals.len().max(self.next + 1), 0);
            let total = &mut self.totals[self.next];
            items(&mut |items| *total = total.saturating_add(items.len()));
            self.next += 1;
        }
        if let Some(child) = child {
            self.visit(child, items);
        }
    }

    fn check(&self) -> Result<()> {
        self.totals.iter().try_for_each(|&total| check_offset(total))
    }
}
