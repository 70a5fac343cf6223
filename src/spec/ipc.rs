//! Columns as Arrow IPC streams, in which stored formats keep every type and every bit.

use std::panic::{self, AssertUnwindSafe};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, Schema, SchemaRef};

/// The least that the IPC format allows. The default of 64 bytes would mostly store padding.
const ALIGNMENT: usize = 8;

pub fn write(schema: &Schema, batch: Option<&RecordBatch>) -> Result<Vec<u8>, String> {
    catch_failure(|| {
        let options = IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?;
        let mut writer = StreamWriter::try_new_with_options(Vec::new(), schema, options)?;
        batch.into_iter().try_for_each(|batch| writer.write(batch))?;
        writer.into_inner()
    })
}

pub fn read(bytes: &[u8]) -> Result<(SchemaRef, Vec<RecordBatch>), String> {
    catch_failure(|| {
        // Unlike `StreamReader`, the decoder doesn't allocate from a message's untrusted length.
        let mut decoder = StreamDecoder::new();
        let mut rest = Buffer::from(bytes);
        let mut batches = Vec::new();
        while let Some(batch) = decoder.decode(&mut rest)? {
            batches.push(batch);
        }
        decoder.finish()?;
        let no_schema = || ArrowError::IpcError("the stream has no schema".to_owned());
        Ok((decoder.schema().ok_or_else(no_schema)?, batches))
    })
}

/// Runs Arrow's IPC code, which may panic on corrupt bytes or on an unusual type.
fn catch_failure<T>(work: impl FnOnce() -> Result<T, ArrowError>) -> Result<T, String> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("its Arrow data is corrupt or unsupported".to_owned()),
    }
}
