//! The caller's `ArrowArrayStream`.
//!
//! Arrow's own reader takes a batch's null rows as data, and checks none of its lengths. This one
//! imports each batch as a push does.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_schema::SchemaRef;

use crate::arguments::required;
use crate::arrow::{import_batch, import_schema};
use crate::status::{Failure, Result, Status};

pub struct InputStream {
    stream: FFI_ArrowArrayStream,
    pub schema: SchemaRef,
}

impl InputStream {
    /// # Safety
    ///
    /// The stream is released, or keeps to Arrow's specification.
    pub unsafe fn new(mut stream: FFI_ArrowArrayStream) -> Result<Self> {
        if stream.release().is_none() {
            return Err(Failure::of_argument("`input` is released"));
        }
        let get_schema = required(stream.get_schema(), "input->get_schema")?;
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: the caller promises the callback.
        let code = unsafe { get_schema(&raw mut stream, &raw mut schema) };
        if code != 0 {
            // SAFETY: the stream isn't released, and its last call has failed.
            return Err(Failure::of_argument(unsafe { last_error(&mut stream, code) }));
        }
        Ok(Self { schema: Arc::new(import_schema(Some(&schema))?), stream })
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        // SAFETY: by the specification, a stream's batches have its schema.
        self.next_array()?.map(|it| unsafe { import_batch(Some(it), &self.schema) }).transpose()
    }

    pub fn next_array(&mut self) -> Result<Option<FFI_ArrowArray>> {
        let get_next = required(self.stream.get_next(), "input->get_next")?;
        let mut batch = FFI_ArrowArray::empty();
        // SAFETY: the caller of `new` promised the callback.
        let code = unsafe { get_next(&raw mut self.stream, &raw mut batch) };
        if code != 0 {
            // SAFETY: the stream isn't released, and its last call has failed.
            let cause = unsafe { last_error(&mut self.stream, code) };
            return Err(Failure::new(Status::InvalidData, cause));
        }
        Ok((!batch.is_released()).then_some(batch))
    }
}

/// # Safety
///
/// The stream keeps to Arrow's specification, and its last call has failed with `code`.
unsafe fn last_error(stream: &mut FFI_ArrowArrayStream, code: c_int) -> String {
    // SAFETY: the caller promises the callback.
    let message = stream.get_last_error().map(|get| unsafe { get(stream) });
    let message = message.filter(|message| !message.is_null());
    // SAFETY: it is a C string, which lasts until the stream's next call.
    let message = message.map_or(c"no message", |message| unsafe { CStr::from_ptr(message) });
    format!("the input failed with error code {code}: {}", message.to_string_lossy())
}
