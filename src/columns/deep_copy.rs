//! Copies batches so that they share no memory with their source.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_data::transform::MutableArrayData;
use arrow_schema::DataType;
use hashbrown::HashMap;

use super::batches::batch_with;
use super::compact::{compact, compact_views};
use super::take::take;
use crate::spec::Result;

/// Copies one batch after another. A dictionary that they share is copied once.
#[derive(Default)]
pub struct BatchCopier {
    /// By column.
    dictionaries: HashMap<usize, CopiedDictionary>,
}

struct CopiedDictionary {
    /// While it lives, its addresses have the same values.
    source: ArrayData,
    copy: ArrayRef,
}

impl BatchCopier {
    pub fn copy(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.copy_columns(batch, &|_| true)
    }

    /// Copies only the columns at some positions.
    pub fn copy_columns(
        &mut self,
        batch: &RecordBatch,
        is_copied: &dyn Fn(usize) -> bool,
    ) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for (index, column) in batch.columns().iter().enumerate() {
            columns.push(match column.as_any_dictionary_opt() {
                _ if !is_copied(index) => column.clone(),
                Some(dictionary) => {
                    let values = self.copy_dictionary(index, dictionary.values())?;
                    let own_keys = take(column, Vec::from_iter(0..column.len() as u32))?;
                    own_keys.as_any_dictionary().with_values(values)
                }
                None => deep_copy(column)?,
            });
        }
        batch_with(batch.schema_ref(), columns, batch.num_rows())
    }

    fn copy_dictionary(&mut self, column: usize, values: &ArrayRef) -> Result<ArrayRef> {
        let source = values.to_data();
        if let Some(known) = self.dictionaries.get(&column).filter(|it| it.source.ptr_eq(&source)) {
            return Ok(known.copy.clone());
        }
        let copy = deep_copy(values)?;
        self.dictionaries.insert(column, CopiedDictionary { source, copy: copy.clone() });
        Ok(copy)
    }
}

/// The same rows, in buffers of their own.
fn deep_copy(array: &ArrayRef) -> Result<ArrayRef> {
    use DataType::*;
    let data_type = array.data_type();
    if data_type.is_primitive()
        || matches!(data_type, Boolean | Utf8 | LargeUtf8 | Binary | LargeBinary)
    {
        let data = array.to_data();
        let mut copy = MutableArrayData::new(vec![&data], false, data.len());
        copy.try_extend(0, 0, data.len())?;
        return Ok(make_array(copy.freeze()));
    }
    if *data_type == Null {
        return Ok(array.clone());
    }
    if matches!(data_type, Utf8View | BinaryView) {
        return compact_views(take(array, Vec::from_iter(0..array.len() as u32))?);
    }
    // That leaves out other rows, but may share dictionaries and the items of list views.
    Ok(make_array(with_own_buffers(compact(array)?.into_data())?))
}

fn with_own_buffers(data: ArrayData) -> Result<ArrayData> {
    let copy = |buffer: &Buffer| Buffer::from_slice_ref(buffer.as_slice());
    let buffers = data.buffers().iter().map(copy).collect();
    let nulls = data.nulls().map(|nulls| {
        NullBuffer::new(BooleanBuffer::new(copy(nulls.buffer()), nulls.offset(), nulls.len()))
    });
    let children =
        data.child_data().iter().cloned().map(with_own_buffers).collect::<Result<_>>()?;
    Ok(data.into_builder().buffers(buffers).nulls(nulls).child_data(children).build()?)
}
