//! Arrow's `take`, `interleave` and `concat`, with the result's size checked before allocation.

use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::DataType;

use super::fit::{Fit, fits};
use super::size::Sizes;
use crate::spec::Result;

/// What is known of a result's size before it is made.
#[derive(Clone, Copy)]
pub enum Room {
    /// The size must be computed, and may be at most this many bytes.
    AtMost(usize),
    /// The caller has found that it fits.
    Enough,
}

impl Room {
    pub const ANY: Self = Self::AtMost(usize::MAX);
}

pub fn take(array: &ArrayRef, rows: Vec<u32>) -> Result<ArrayRef> {
    take_nullable(array, &UInt32Array::from(rows))
}

pub fn take_nullable(array: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    take_within(array, rows, Room::ANY)?.or_refuse()
}

pub fn take_within(array: &ArrayRef, rows: &UInt32Array, room: Room) -> Result<Fit<ArrayRef>> {
    // Arrow's `take` can't give a null for a union, and reads a row even for a null index. So those
    // cases pick their nulls from a second array.
    if rows.null_count() > 0 && (array.is_empty() || array.data_type().is_nested()) {
        let nulls = arrow_array::new_null_array(array.data_type(), 1);
        let picks = rows.iter().map(|row| row.map_or((1, 0), |row| (0, row as usize)));
        return interleave(&[array.as_ref(), &nulls], &picks.collect::<Vec<_>>(), room);
    }
    if let Room::AtMost(max_bytes) = room {
        let mut sizes = Sizes::default();
        match array.data_type().primitive_width() {
            Some(width) => sizes.bytes = width * rows.len(),
            None => sizes.add(array, &|visit| {
                rows.iter().flatten().for_each(|row| visit(row as usize..row as usize + 1))
            }),
        }
        fits!(sizes.fit(max_bytes));
    }
    Ok(Fit::Fits(arrow_select::take::take(array, rows, None)?))
}

/// Picks rows by array and row number.
pub fn interleave(
    arrays: &[&dyn Array],
    picks: &[(usize, usize)],
    room: Room,
) -> Result<Fit<ArrayRef>> {
    if let Room::AtMost(max_bytes) = room {
        let mut by_array = vec![Vec::new(); arrays.len()];
        picks.iter().for_each(|&(array, row)| by_array[array].push(row));
        let mut sizes = Sizes::default();
        for (array, rows) in arrays.iter().zip(&by_array) {
            sizes.add(*array, &|visit| rows.iter().for_each(|&row| visit(row..row + 1)));
        }
        fits!(sizes.fit(max_bytes));
    }
    Ok(Fit::Fits(arrow_select::interleave::interleave(arrays, picks)?))
}

pub fn concat(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    concat_within(arrays, usize::MAX)?.or_refuse()
}

pub fn concat_within(arrays: &[ArrayRef], max_bytes: usize) -> Result<Fit<ArrayRef>> {
    if let [array] = arrays {
        return Ok(Fit::Fits(array.clone()));
    }
    let mut sizes = Sizes::default();
    arrays.iter().for_each(|array| sizes.add(array, &|visit| visit(0..array.len())));
    fits!(sizes.fit(max_bytes));
    let arrays: Vec<_> = arrays.iter().map(AsRef::as_ref).collect();
    Ok(Fit::Fits(arrow_select::concat::concat(&arrays)?))
}

/// Whether a type has a dictionary or runs, at any depth.
pub fn has_dictionary(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Dictionary(..) | RunEndEncoded(..) => true,
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _) => has_dictionary(item.data_type()),
        Struct(fields) => fields.iter().any(|field| has_dictionary(field.data_type())),
        Union(fields, _) => fields.iter().any(|(_, field)| has_dictionary(field.data_type())),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::StringArray;

    use super::*;
    use crate::columns::fit::fit_offsets;
    use crate::spec::ErrorKind;

    #[test]
    fn refuses_a_result_beyond_its_offsets_before_building_it() {
        assert!(fit_offsets(i32::MAX as usize).or_refuse().is_ok());
        let megabyte: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(1 << 20)]));
        let results = [
            take(&megabyte, vec![0; 2048]),
            interleave(&[&megabyte, &megabyte], &[(0, 0), (1, 0)].repeat(1024), Room::ANY)
                .and_then(Fit::or_refuse),
            concat(&vec![megabyte.clone(); 2048]),
        ];
        for result in results {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Limit);
        }
    }
}
