//! Arrow IPC files.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{Array, ArrayRef, GenericByteViewArray, RecordBatch, UInt64Array, make_array};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{DataType, Field};
use arrow_select::take::take;

use super::writer::Writer;
use crate::failure::Result;
use crate::retype::leaves;

impl Writer for FileWriter<BufWriter<File>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let is_view =
            |leaf: &Field| matches!(leaf.data_type(), DataType::Utf8View | DataType::BinaryView);
        let mut columns = batch.columns().to_vec();
        for (column, field) in columns.iter_mut().zip(batch.schema_ref().fields()) {
            if !leaves(field).iter().any(is_view) {
                continue;
            }
            if field.data_type().is_nested() {
                // A slice of lists has the items of all the other rows too.
                *column =
                    take(column, &UInt64Array::from_iter_values(0..column.len() as u64), None)?;
            }
            *column = with_own_text(column)?;
        }
        Ok(FileWriter::write(self, &RecordBatch::try_new(batch.schema(), columns)?)?)
    }

    fn finish(&mut self) -> Result<()> {
        FileWriter::finish(self)?;
        Ok(self.flush()?)
    }
}

/// Views share buffers with other batches, and the file would store those again for each batch.
fn with_own_text(array: &ArrayRef) -> Result<ArrayRef> {
    fn smaller<T: ByteViewType>(views: &GenericByteViewArray<T>) -> ArrayRef {
        let listed: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
        Arc::new(if views.total_buffer_bytes_used() < listed { views.gc() } else { views.clone() })
    }
    Ok(match array.data_type() {
        DataType::Utf8View => smaller(array.as_string_view()),
        DataType::BinaryView => smaller(array.as_binary_view()),
        // A dictionary is stored once, and must stay the same.
        DataType::Dictionary(..) => array.clone(),
        _ => {
            let data = array.to_data();
            let children = data
                .child_data()
                .iter()
                .map(|child| Ok(with_own_text(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
    })
}
