//! pandas' description of a frame's dtypes and index.

use arrow_schema::{DataType, Schema, TimeUnit};
use serde_json::Value;

use super::Change;

pub const KEY: &str = "pandas";

/// The type that a column had in the frame, also one that went into the names of folders.
pub fn recorded_type(file: &Schema, name: &str) -> Option<DataType> {
    use DataType::*;
    let pandas: Value = serde_json::from_str(file.metadata().get(KEY)?).ok()?;
    let lists = ["columns", "partition_columns"].map(|list| pandas[list].as_array());
    let entry = lists.into_iter().flatten().flatten().find(|it| it["field_name"] == name)?;
    let dtype = entry["numpy_type"].as_str()?;
    let unit = match dtype.split(['[', ',', ']']).nth(1) {
        Some("s") => TimeUnit::Second,
        Some("ms") => TimeUnit::Millisecond,
        Some("us") => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    };
    let details = &entry["metadata"];
    Some(match entry["pandas_type"].as_str()? {
        "unicode" => Utf8,
        "object" if dtype.contains("str") => Utf8,
        "bool" => Boolean,
        "int8" => Int8,
        "int16" => Int16,
        "int32" => Int32,
        "int64" => Int64,
        "uint8" => UInt8,
        "uint16" => UInt16,
        "uint32" => UInt32,
        "uint64" => UInt64,
        "float32" => Float32,
        "float64" => Float64,
        "date" => Date32,
        "datetime" => Timestamp(unit, None),
        "datetimetz" => Timestamp(unit, Some(details["timezone"].as_str()?.into())),
        "decimal" => Decimal128(
            details["precision"].as_u64()?.try_into().ok()?,
            details["scale"].as_i64()?.try_into().ok()?,
        ),
        _ => return None,
    })
}

/// Keeps what another file says too. A range of numbers is the index of one file's rows only.
pub fn merge(pandas: &mut Value, other: Value) -> Option<()> {
    let in_other =
        |list: &str, entry: &Value| other[list].as_array().is_some_and(|it| it.contains(entry));
    let columns = pandas.get_mut("columns")?.as_array_mut()?;
    columns.retain(|column| in_other("columns", column));
    let described = names_of(columns);
    retain_index(pandas, |level| described.contains(level) && in_other("index_columns", level));
    if pandas["attributes"] != other["attributes"] {
        pandas.as_object_mut()?.remove("attributes");
    }
    Some(())
}

/// Makes it true of a result: an entry follows its column to a new name, and describes no other.
pub fn update(pandas: &mut Value, change: &Change) -> Option<()> {
    let columns = pandas.get_mut("columns")?.as_array_mut()?;
    let before = columns.clone();
    for (name, origin) in change.names().filter(|&(name, origin)| origin != Some(name)) {
        let type_in =
            |schema: &Schema| Some(schema.field_with_name(name).ok()?.data_type().clone());
        // A column that is filled in place keeps its dtype.
        if origin.is_none() && type_in(change.source) == type_in(change.result) {
            continue;
        }
        columns.retain(|column| column["field_name"] != name);
        let entry = origin.and_then(|origin| before.iter().find(|it| it["field_name"] == origin));
        if let Some(mut entry) = entry.cloned() {
            entry["name"] = name.into();
            entry["field_name"] = name.into();
            columns.push(entry);
        }
    }
    retain_index(pandas, |level| {
        level.as_str().map_or(!change.may_drop_rows, |it| change.keeps(it))
    });
    Some(())
}

fn names_of(columns: &[Value]) -> Vec<Value> {
    columns.iter().map(|column| column["field_name"].clone()).collect()
}

/// A level is a column's name, or an object that describes a range.
fn retain_index(pandas: &mut Value, holds: impl FnMut(&Value) -> bool) {
    if let Some(levels) = pandas.get_mut("index_columns").and_then(Value::as_array_mut) {
        levels.retain(holds);
    }
}
