//! Literals and data types as Arrow IPC streams, which keep every type and every bit.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch};
use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::spec::ipc;

/// A stream of one column. A literal has one batch of one row, and a data type has no batch.
pub(super) struct IpcStream(Vec<u8>);

impl IpcStream {
    pub fn from_literal(value: &ArrayRef) -> Result<Self, String> {
        check_one_value(value)?;
        let stream = with_context(
            "a literal can't be written",
            Self::write(value.data_type(), Some(value)),
        )?;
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
        let stream = with_context("a type can't be written", Self::write(data_type, None))?;
        check_same_type(data_type, &stream.to_type()?)?;
        Ok(stream)
    }

    pub fn to_literal(&self) -> Result<ArrayRef, String> {
        let (_, arrays) = with_context("a literal can't be read", self.read())?;
        let [value] = arrays.as_slice() else {
            return Err(format!("a literal is stored in one batch, not in {}", arrays.len()));
        };
        check_one_value(value)?;
        Ok(Arc::clone(value))
    }

    pub fn to_type(&self) -> Result<DataType, String> {
        let (data_type, arrays) = with_context("a type can't be read", self.read())?;
        if !arrays.is_empty() {
            return Err("expected a type, found a literal".to_owned());
        }
        Ok(data_type)
    }

    fn write(data_type: &DataType, value: Option<&ArrayRef>) -> Result<Self, String> {
        let schema = Arc::new(Schema::new(vec![Field::new("", data_type.clone(), true)]));
        let batch = value.map(|value| RecordBatch::try_new(schema.clone(), vec![value.clone()]));
        let batch = batch.transpose().map_err(|error| error.to_string())?;
        ipc::write(&schema, batch.as_ref()).map(Self)
    }

    /// The column's type, and its array in each batch.
    fn read(&self) -> Result<(DataType, Vec<ArrayRef>), String> {
        let (schema, batches) = ipc::read(&self.0)?;
        let [field] = &schema.fields()[..] else {
            return Err("expected a stream of one column".to_owned());
        };
        let arrays = batches.iter().map(|batch| batch.column(0).clone());
        Ok((field.data_type().clone(), arrays.collect()))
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

fn with_context<T>(context: &str, outcome: Result<T, String>) -> Result<T, String> {
    outcome.map_err(|cause| format!("{context}: {cause}"))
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
