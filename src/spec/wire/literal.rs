//! Literals and data types as Arrow IPC streams, which keep every type and every bit.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch};
use arrow_buffer::Buffer;
use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The least that the IPC format allows. The default of 64 bytes would mostly store padding.
const ALIGNMENT: usize = 8;

/// A stream of one column. A literal has one batch of one row, and a data type has no batch.
pub(super) struct IpcStream(Vec<u8>);

impl IpcStream {
    pub fn from_literal(value: &ArrayRef) -> Result<Self, String> {
        check_one_value(value)?;
        let stream = catch_failure("a literal can't be written", || {
            Self::write(value.data_type(), Some(value))
        })?;
        // IPC has no form for a few types, and Arrow's writer doesn't refuse them all.
        check_same_type(value.data_type(), stream.to_literal()?.data_type())?;
        Ok(stream)
    }

    pub fn from_float(value: f64) -> Result<Self, String> {
        Self::from_literal(&(Arc::new(Float64Array::from(vec![value])) as ArrayRef))
    }

    pub fn to_float(&self) -> Result<f64, String> {
        let literal = self.to_literal()?;
        let value = literal.as_primitive_opt::<Float64Type>().and_then(|it| it.iter().next()?);
        value.ok_or_else(|| "expected a Float64 that isn't null".to_owned())
    }

    pub fn from_type(data_type: &DataType) -> Result<Self, String> {
        let stream = catch_failure("a type can't be written", || Self::write(data_type, None))?;
        check_same_type(data_type, &stream.to_type()?)?;
        Ok(stream)
    }

    pub fn to_literal(&self) -> Result<ArrayRef, String> {
        let (_, arrays) = catch_failure("a literal can't be read", || self.read())?;
        let [value] = arrays.as_slice() else {
            return Err(format!("a literal is stored in one batch, not in {}", arrays.len()));
        };
        check_one_value(value)?;
        Ok(Arc::clone(value))
    }

    pub fn to_type(&self) -> Result<DataType, String> {
        let (data_type, arrays) = catch_failure("a type can't be read", || self.read())?;
        if !arrays.is_empty() {
            return Err("expected a type, found a literal".to_owned());
        }
        Ok(data_type)
    }

    fn write(data_type: &DataType, value: Option<&ArrayRef>) -> Result<Self, ArrowError> {
        let schema = Arc::new(Schema::new(vec![Field::new("", data_type.clone(), true)]));
        let options = IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?;
        let mut writer = StreamWriter::try_new_with_options(Vec::new(), &schema, options)?;
        if let Some(value) = value {
            writer.write(&RecordBatch::try_new(schema, vec![Arc::clone(value)])?)?;
        }
        writer.into_inner().map(Self)
    }

    /// The column's type, and its array in each batch.
    fn read(&self) -> Result<(DataType, Vec<ArrayRef>), ArrowError> {
        // Unlike `StreamReader`, the decoder doesn't allocate from a message's untrusted length.
        let mut decoder = StreamDecoder::new();
        let mut rest = Buffer::from(self.0.as_slice());
        let mut arrays = Vec::new();
        while let Some(batch) = decoder.decode(&mut rest)? {
            arrays.extend_from_slice(batch.columns());
        }
        decoder.finish()?;
        match decoder.schema() {
            Some(schema) if schema.fields().len() == 1 => {
                Ok((schema.field(0).data_type().clone(), arrays))
            }
            _ => Err(ArrowError::IpcError("expected a stream of one column".to_owned())),
        }
    }
}

fn check_one_value(value: &ArrayRef) -> Result<(), String> {
    match value.len() {
        1 => Ok(()),
        length => Err(format!("a literal is an array of one value, not of {length}")),
    }
}

fn check_same_type(written: &DataType, read: &DataType) -> Result<(), String> {
    if written != read {
        return Err(format!("Arrow IPC can't hold {written}: it would come back as {read}"));
    }
    Ok(())
}

/// Runs Arrow's IPC code, which may panic on corrupt bytes or on an unusual type.
fn catch_failure<T>(
    context: &str,
    work: impl FnOnce() -> Result<T, ArrowError>,
) -> Result<T, String> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| format!("{context}: {error}")),
        Err(_) => Err(format!("{context}: its Arrow data is corrupt or unsupported")),
    }
}

impl Serialize for IpcStream {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            BASE64_STANDARD.encode(&self.0).serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for IpcStream {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Vec::deserialize(deserializer).map(Self);
        }
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(|error| {
            de::Error::custom(format_args!("a literal or a type is not valid base64: {error}"))
        })
    }
}
