//! A stream between two of Arrow's C streams.

use std::io;

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Schema, SchemaRef};

use crate::arguments::{fill, required, take_before};
use crate::input_stream::InputStream;
use crate::status::{Failure, Result, Status, catch};
use crate::stream::Stream;

struct Reader {
    stream: Box<Stream>,
    /// Absent once it has ended.
    input: Option<InputStream>,
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let finished = self.stream.next_batch()?;
            let (None, Some(input)) = (&finished, &mut self.input) else { return Ok(finished) };
            match catch(|| input.next_array()).transpose() {
                Some(array) => {
                    // SAFETY: the input's batches have its schema, which is the stream's.
                    let batch = array.and_then(|array| unsafe { self.stream.import(Some(array)) });
                    self.stream.push(batch)?;
                }
                None => {
                    self.input = None;
                    self.stream.finish()?;
                }
            }
        }
    }
}

impl Iterator for Reader {
    type Item = std::result::Result<RecordBatch, ArrowError>;

    /// Arrow picks the errno by the error's variant.
    fn next(&mut self) -> Option<Self::Item> {
        let convert = |Failure { status, message }| match status {
            Status::Limit => ArrowError::MemoryError(message),
            Status::Io => ArrowError::IoError(message, io::ErrorKind::Other.into()),
            _ => ArrowError::ComputeError(message),
        };
        self.next_batch().map_err(convert).transpose()
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.stream.output.clone()
    }
}

fn describe(schema: &Schema) -> String {
    let columns = schema.fields().iter().map(|field| {
        let order = if field.dict_is_ordered() == Some(true) { " ordered" } else { "" };
        format!("{} {}{order}", field.name(), field.data_type())
    });
    columns.collect::<Vec<_>>().join(", ")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn windrow_stream_connect(
    stream: Option<Box<Stream>>,
    input: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowArrayStream,
) -> Status {
    // SAFETY: the header asks for a stream, and for room for one.
    let (input, out) = unsafe { take_before(input, FFI_ArrowArrayStream::empty(), out) };
    fill(out, FFI_ArrowArrayStream::empty(), || {
        let mut stream = required(stream, "stream")?;
        // Arrow's streams have no way to say that a call is pending.
        stream.time_limit = None;
        // SAFETY: the header asks for a stream that keeps to Arrow's specification.
        let input = unsafe { InputStream::new(required(input, "input")?) }?;
        let given = describe(&input.schema);
        let planned = describe(&stream.input);
        if given != planned {
            let cause = format!("the input has ({given}), but the plan is for ({planned})");
            return Err(Failure::new(Status::InvalidData, cause));
        }
        // A schema that can't be exported is refused here, where the failure has a status.
        FFI_ArrowSchema::try_from(&*stream.output)?;
        Ok(FFI_ArrowArrayStream::new(Box::new(Reader { stream, input: Some(input) })))
    })
}
