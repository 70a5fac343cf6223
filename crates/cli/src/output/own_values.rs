//! Rids arrays of the values that they share with other rows, which an Arrow file would store too.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{
    Array, ArrayRef, BooleanArray, GenericByteViewArray, RecordBatch, UInt64Array, make_array,
    new_null_array,
};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};
use arrow_select::filter::filter;
use arrow_select::take::take;
use arrow_select::zip::zip;

use crate::failure::Result;
use crate::retype::leaves;

pub fn has_views(field: &Field) -> bool {
    leaves(field)
        .iter()
        .any(|it| matches!(it.data_type(), DataType::Utf8View | DataType::BinaryView))
}

/// The same values, with no others in their buffers or under their nulls.
pub fn without_hidden_values(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(nulls) = array.nulls() else { return with_own_values(array, true) };
    let is_valid = BooleanArray::new(nulls.inner().clone(), None);
    let blanks = new_null_array(array.data_type(), array.len());
    with_own_values(&zip(&is_valid, array, &blanks)?, true)
}

/// The same values, in buffers that hold no others. Unless `is_strict`, views keep their buffers
/// where copies would be larger. Dictionaries stay as they are.
pub fn with_own_values(array: &ArrayRef, is_strict: bool) -> Result<ArrayRef> {
    fn compact<T: ByteViewType>(views: &GenericByteViewArray<T>, is_strict: bool) -> ArrayRef {
        if is_strict && views.null_count() > 0 {
            // The view under a null may be that of any row.
            return Arc::new(GenericByteViewArray::<T>::from_iter(views));
        }
        let listed: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
        let pays = is_strict || views.total_buffer_bytes_used() < listed;
        Arc::new(if pays { views.gc() } else { views.clone() })
    }
    let by_way_of = |lists: DataType| -> Result<ArrayRef> {
        Ok(cast(&with_own_values(&cast(array, &lists)?, is_strict)?, array.data_type())?)
    };
    match array.data_type() {
        DataType::Utf8View => Ok(compact(array.as_string_view(), is_strict)),
        DataType::BinaryView => Ok(compact(array.as_binary_view(), is_strict)),
        DataType::ListView(item) => by_way_of(DataType::List(item.clone())),
        DataType::LargeListView(item) => by_way_of(DataType::LargeList(item.clone())),
        DataType::Dictionary(..) => Ok(array.clone()),
        _ if array.to_data().child_data().is_empty() => Ok(array.clone()),
        _ => {
            // A slice of lists has the items of all the other rows too.
            let rows = take(array, &UInt64Array::from_iter_values(0..array.len() as u64), None)?;
            map_children(&rows, &mut |child| with_own_values(child, is_strict))
        }
    }
}

/// The entries that rows use of each dictionary, in the order in which columns have them at any
/// depth. All batches must share their dictionaries.
///
/// A column of ordered categories keeps them all, since they are its type.
#[derive(Default)]
pub struct UsedEntries {
    flags: Vec<Vec<bool>>,
    /// The entries that stay, and the new key of each old one.
    pruned: Vec<(ArrayRef, ArrayRef)>,
}

impl UsedEntries {
    pub fn applies_to(schema: &Schema) -> bool {
        let mut fields = schema.flattened_fields().into_iter();
        fields.any(|field| matches!(field.data_type(), DataType::Dictionary(..)))
    }

    pub fn note(&mut self, batch: &RecordBatch) -> Result<()> {
        let noted = map_dictionaries(batch, |number, array| {
            let dictionary = array.as_any_dictionary();
            if number == self.flags.len() {
                self.flags.push(vec![false; dictionary.values().len()]);
            }
            if array.null_count() < array.len() {
                let keys = dictionary.normalized_keys().into_iter().enumerate();
                let valid = keys.filter(|&(row, _)| dictionary.keys().is_valid(row));
                valid.for_each(|(_, key)| self.flags[number][key] = true);
            }
            Ok(array.clone())
        });
        noted.map(drop)
    }

    /// One of the batches that were noted, with only the entries that any of them uses.
    pub fn prune(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        map_dictionaries(batch, |number, array| {
            let dictionary = array.as_any_dictionary();
            if number == self.pruned.len() {
                let flags = &self.flags[number];
                let entries = filter(dictionary.values(), &BooleanArray::from(flags.clone()))?;
                let mut next_key = 0..;
                let new_keys = flags.iter().map(|&is_used| is_used.then(|| next_key.next())?);
                let new_keys =
                    cast(&UInt64Array::from_iter(new_keys), dictionary.keys().data_type())?;
                self.pruned.push((with_own_values(&entries, true)?, new_keys));
            }
            let (entries, new_keys) = &self.pruned[number];
            let keys = take(new_keys, dictionary.keys(), None)?.into_data().into_builder();
            let data =
                keys.data_type(array.data_type().clone()).child_data(vec![entries.to_data()]);
            Ok(make_array(data.build()?))
        })
    }
}

type Replace<'a> = dyn FnMut(&ArrayRef) -> Result<ArrayRef> + 'a;

fn map_dictionaries(
    batch: &RecordBatch,
    mut replace: impl FnMut(usize, &ArrayRef) -> Result<ArrayRef>,
) -> Result<RecordBatch> {
    fn visit(array: &ArrayRef, replace: &mut Replace) -> Result<ArrayRef> {
        match array.data_type() {
            DataType::Dictionary(..) => replace(array),
            _ => map_children(array, &mut |child| visit(child, replace)),
        }
    }
    let mut count = 0;
    let mut numbered = |array: &ArrayRef| {
        count += 1;
        replace(count - 1, array)
    };
    let mut columns = batch.columns().to_vec();
    for (column, field) in columns.iter_mut().zip(batch.schema_ref().fields()) {
        if field.dict_is_ordered() != Some(true) {
            *column = visit(column, &mut numbered)?;
        }
    }
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}

fn map_children(array: &ArrayRef, replace: &mut Replace) -> Result<ArrayRef> {
    let data = array.to_data();
    if data.child_data().is_empty() {
        return Ok(array.clone());
    }
    let children =
        data.child_data().iter().map(|it| Ok(replace(&make_array(it.clone()))?.to_data()));
    let children = children.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().child_data(children).build()?))
}
