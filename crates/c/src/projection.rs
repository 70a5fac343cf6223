//! Imports only some of a batch's columns. An import costs more for each column than most windows do for
//! a small batch.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use arrow_array::ffi::FFI_ArrowArray;
use arrow_array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use crate::arrow::{import_columns, with_width};
use crate::status::Result;

pub struct Projection {
    /// The input's schema with the null type for each column that is left out, so that all keep their
    /// names and positions.
    pub schema: SchemaRef,
    kept: Vec<usize>,
    kept_schema: SchemaRef,
}

impl Projection {
    /// `kept` must be positions in `input`.
    pub fn new(input: &Schema, kept: Vec<usize>) -> Result<Self> {
        let field = |(index, field): (usize, &Arc<Field>)| match kept.contains(&index) {
            true => field.clone(),
            false => Arc::new(Field::new(field.name(), DataType::Null, true)),
        };
        let fields = Vec::from_iter(input.fields().iter().enumerate().map(field));
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            kept_schema: Arc::new(input.project(&kept)?),
            kept,
        })
    }

    /// # Safety
    ///
    /// The array's buffers hold values of the input's types.
    pub unsafe fn import(&self, batch: Option<FFI_ArrowArray>) -> Result<RecordBatch> {
        let width = self.schema.fields().len();
        let view = view_of(with_width(batch, width)?, &self.kept);
        // SAFETY: the caller promises it of these children too.
        let (_, kept, rows) = unsafe { import_columns(view, &self.kept_schema) }?.into_parts();
        let mut columns = vec![Arc::new(NullArray::new(rows)) as ArrayRef; width];
        self.kept.iter().zip(kept).for_each(|(&index, column)| columns[index] = column);
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

/// `ArrowArray`, whose fields Arrow keeps private.
#[repr(C)]
struct RawArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const u8,
    children: *const *const FFI_ArrowArray,
    dictionary: *const FFI_ArrowArray,
    release: Option<unsafe extern "C" fn(&mut RawArray)>,
    private_data: *mut c_void,
}

/// What a view keeps alive.
struct Viewed {
    _buffers: Vec<*const u8>,
    _children: Vec<*const FFI_ArrowArray>,
    _batch: FFI_ArrowArray,
}

/// A struct array of some of the batch's children. None is moved, and the batch is released with the view.
fn view_of(batch: FFI_ArrowArray, columns: &[usize]) -> FFI_ArrowArray {
    unsafe extern "C" fn release(view: &mut RawArray) {
        // SAFETY: `view_of` made it from a box, and an array is released once.
        drop(unsafe { Box::from_raw(view.private_data.cast::<Viewed>()) });
        view.release = None;
    }
    let buffers = Vec::from_iter((0..batch.num_buffers()).map(|index| batch.buffer(index)));
    let children = Vec::from_iter(columns.iter().map(|&index| ptr::from_ref(batch.child(index))));
    let mut view = RawArray {
        length: batch.len() as i64,
        null_count: batch.null_count_opt().map_or(-1, |count| count as i64),
        offset: batch.offset() as i64,
        n_buffers: buffers.len() as i64,
        n_children: children.len() as i64,
        buffers: buffers.as_ptr(),
        children: children.as_ptr(),
        dictionary: ptr::null(),
        release: Some(release),
        private_data: Box::into_raw(Box::new(Viewed {
            _buffers: buffers,
            _children: children,
            _batch: batch,
        }))
        .cast(),
    };
    // SAFETY: it has the layout of an `ArrowArray`, and all that it points to lives until its release.
    unsafe { FFI_ArrowArray::from_raw(ptr::from_mut(&mut view).cast()) }
}
