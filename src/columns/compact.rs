//! Copies rows out of buffers that are far larger than they are.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use arrow_select::dictionary::garbage_collect_any_dictionary;

use super::batches::batch_with;
use super::decode::rewrite;
use super::footprint::is_pinning;
use super::take::take;
use crate::spec::Result;

/// Copies the strings of view arrays, at any nesting depth, into buffers that hold nothing else.
pub fn compact_views(array: ArrayRef) -> Result<ArrayRef> {
    let collected = |array: &ArrayRef| -> Result<Option<ArrayRef>> {
        Ok(match array.data_type() {
            DataType::Utf8View => Some(Arc::new(array.as_string_view().gc())),
            DataType::BinaryView => Some(Arc::new(array.as_binary_view().gc())),
            _ => None,
        })
    };
    Ok(rewrite(&array, &collected)?.unwrap_or(array))
}

/// For a decoded array that `take` has made: drops what that shares with its source and no row uses.
/// Rows that are taken and joined again and again would otherwise double it each time.
pub fn without_unused_values(array: ArrayRef) -> Result<ArrayRef> {
    let collected = |array: &ArrayRef| -> Result<Option<ArrayRef>> {
        Ok(match array.data_type() {
            DataType::Dictionary(..) => {
                Some(garbage_collect_any_dictionary(array.as_any_dictionary())?)
            }
            DataType::ListView(item) | DataType::LargeListView(item) => {
                let lists = arrow_cast::cast(array, &DataType::LargeList(item.clone()))?;
                Some(arrow_cast::cast(&lists, array.data_type())?)
            }
            _ => None,
        })
    };
    match array.data_type() {
        DataType::Utf8View | DataType::BinaryView => compact_views(array),
        nested if nested.is_nested() => {
            compact_views(rewrite(&array, &collected)?.unwrap_or(array))
        }
        _ => Ok(array),
    }
}

/// A copy that holds only these rows. A dictionary keeps all of its values, since their order may
/// be significant.
pub fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    match array.data_type() {
        DataType::Null => Ok(array.clone()),
        DataType::Utf8View | DataType::BinaryView => compact_views(array.clone()),
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) => {
            take(array, Vec::from_iter(0..array.len() as u32))
        }
        _ => take(array, Vec::from_iter(0..array.len() as u32)).and_then(compact_views),
    }
}

/// The batch, or a copy of it if it keeps far more memory alive than its rows take.
pub fn unpinned(batch: RecordBatch) -> Result<RecordBatch> {
    if !is_pinning(batch.columns()) {
        return Ok(batch);
    }
    let columns = batch.columns().iter().map(compact).collect::<Result<_>>()?;
    batch_with(batch.schema_ref(), columns, batch.num_rows())
}

/// Slices an array. A slice of a view array still references all of its data buffers, and Arrow IPC
/// writes them all for each slice, so the strings are copied if they are much smaller.
pub fn slice_of(array: &ArrayRef, first: usize, rows: usize) -> Result<ArrayRef> {
    let slice = array.slice(first, rows);
    let buffers = match array.data_type() {
        DataType::Utf8View => array.as_string_view().data_buffers().len(),
        DataType::BinaryView => array.as_binary_view().data_buffers().len(),
        _ => return Ok(slice),
    };
    if rows < array.len() && (buffers > rows || is_pinning(std::slice::from_ref(&slice))) {
        return compact_views(slice);
    }
    Ok(slice)
}
