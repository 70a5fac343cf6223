//! A stream between two of Arrow's C streams.

use std::io;

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Schema, SchemaRef};

use crate::arguments::{Out, fill, required};
use crate::status::{Failure, Result, Status, catch};
use crate::stream::Stream;

struct Reader {
    stream: Box<Stream>,
    /// Absent once it has ended.
    input: Option<RecordBatchStreamReader>,
}

impl Reader {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let finished = self.stream.next_batch()?;
            let (None, Some(input)) = (&finished, &mut self.input) else { return Ok(finished) };
            match catch(|| Ok(input.next().transpose()?)).transpose() {
                Some(batch) => self.stream.push(batch)?,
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
    let columns = schema.fields().iter().map(|it| format!("{} {}", it.name(), it.data_type()));
    columns.collect::<Vec<_>>().join(", ")
}

#[unsafe(no_mangle)]
extern "C" fn windrow_stream_connect(
    stream: Option<Box<Stream>>,
    input: Option<&mut FFI_ArrowArrayStream>,
    out: Out<FFI_ArrowArrayStream>,
) -> Status {
    let input = input.map(|input| std::mem::replace(input, FFI_ArrowArrayStream::empty()));
    fill(out, FFI_ArrowArrayStream::empty(), || {
        let stream = required(stream, "stream")?;
        let input = RecordBatchStreamReader::try_new(required(input, "input")?);
        let input = input.map_err(Failure::of_argument)?;
        let given = describe(&input.schema());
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
