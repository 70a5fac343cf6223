//! The types of Parquet that its Arrow reader and writer leave out, in both directions.
//!
//! A logical type that Arrow lacks travels as an extension type in its field's metadata.

use std::sync::Arc;

use arrow_array::builder::FixedSizeBinaryBuilder;
use arrow_array::types::IntervalMonthDayNano;
use arrow_array::{FixedSizeBinaryArray, IntervalMonthDayNanoArray};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, IntervalUnit};
use parquet::basic::{ConvertedType, EdgeInterpolationAlgorithm as Edges, LogicalType};
use parquet::schema::types::{Type, TypePtr};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};

/// An interval is stored as its months, days and milliseconds, in four bytes each.
pub const INTERVAL_BYTES: i32 = 12;
const NANOS_PER_MILLI: i64 = 1_000_000;

pub const UUID: &str = "arrow.uuid";
pub const JSON: &str = "arrow.json";
const OPAQUE: &str = "arrow.opaque";
const VARIANT: &str = "arrow.parquet.variant";
const GEOMETRY: &str = "geoarrow.wkb";

/// The key by which Parquet's writer knows a time of day to be in UTC.
const IN_UTC_KEY: &str = "adjusted_to_utc";

/// What Parquet takes a geometry's coordinates to be unless it says otherwise.
const USUAL_CRS: &str = "OGC:CRS84";
const UNKNOWN_CRS: &str = "srid:0";
const EDGES: [(&str, Edges); 5] = [
    ("spherical", Edges::SPHERICAL),
    ("vincenty", Edges::VINCENTY),
    ("thomas", Edges::THOMAS),
    ("andoyer", Edges::ANDOYER),
    ("karney", Edges::KARNEY),
];

/// The field, with the extension type for what Parquet says of it, unless it has one.
pub fn with_extension(field: Field, stored: &Type) -> Field {
    let info = stored.get_basic_info();
    let opaque = |name| json!({"type_name": name, "vendor_name": "Parquet"}).to_string();
    let (name, details) = match (info.logical_type_ref(), info.converted_type()) {
        _ if field.extension_type_name().is_some() => return field,
        _ if matches!(field.data_type(), DataType::Dictionary(..)) => return field,
        (Some(LogicalType::Uuid), _) => (UUID, String::new()),
        (Some(LogicalType::Variant(_)), _) => (VARIANT, String::new()),
        (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => (JSON, String::new()),
        (Some(LogicalType::Bson), _) | (_, ConvertedType::BSON) => (OPAQUE, opaque("BSON")),
        (Some(LogicalType::Enum), _) | (_, ConvertedType::ENUM) => (OPAQUE, opaque("ENUM")),
        (Some(LogicalType::Geometry(it)), _) => (GEOMETRY, geometry_details(&it.crs, None)),
        (Some(LogicalType::Geography(it)), _) => {
            (GEOMETRY, geometry_details(&it.crs, Some(it.algorithm.unwrap_or_default())))
        }
        (Some(LogicalType::Time(time)), _) if time.is_adjusted_to_u_t_c => {
            return with_entry(field, IN_UTC_KEY, String::new());
        }
        _ => return field,
    };
    let field = with_entry(field, EXTENSION_TYPE_NAME_KEY, name.to_owned());
    with_entry(field, EXTENSION_TYPE_METADATA_KEY, details)
}

fn with_entry(mut field: Field, key: &str, value: String) -> Field {
    field.metadata_mut().insert(key.to_owned(), value);
    field
}

fn geometry_details(crs: &Option<String>, edges: Option<Edges>) -> String {
    let mut details = json!({});
    let crs = crs.as_deref().unwrap_or(USUAL_CRS);
    if crs != UNKNOWN_CRS {
        details["crs"] =
            serde_json::from_str(crs).ok().filter(Value::is_object).unwrap_or(json!(crs));
    }
    if let Some((name, _)) = EDGES.iter().find(|(_, known)| Some(*known) == edges) {
        details["edges"] = json!(name);
    }
    details.to_string()
}

/// The logical type for a field's extension type, if Parquet has one.
pub fn logical_type(field: &Field) -> Option<LogicalType> {
    use DataType::*;
    let name = field.extension_type_name()?;
    let details = field.extension_type_metadata().and_then(|it| serde_json::from_str(it).ok());
    let details: Value = details.unwrap_or_default();
    match (name, field.data_type()) {
        (UUID, FixedSizeBinary(16)) => Some(LogicalType::Uuid),
        (JSON, Utf8 | LargeUtf8 | Utf8View) => Some(LogicalType::Json),
        (VARIANT, Struct(_)) => Some(LogicalType::variant(Some(1))),
        (OPAQUE, Binary | Utf8) if details["vendor_name"] == "Parquet" => {
            match details["type_name"].as_str()? {
                "BSON" => Some(LogicalType::Bson),
                "ENUM" => Some(LogicalType::Enum),
                _ => None,
            }
        }
        (GEOMETRY, Binary | LargeBinary | BinaryView) => {
            let crs = match &details["crs"] {
                Value::Null => Some(UNKNOWN_CRS.to_owned()),
                Value::String(crs) => (crs != USUAL_CRS).then(|| crs.clone()),
                definition => Some(definition.to_string()),
            };
            Some(match EDGES.iter().find(|(name, _)| details["edges"] == *name) {
                Some(&(_, edges)) => LogicalType::geography(crs, Some(edges)),
                None => LogicalType::geometry(crs),
            })
        }
        _ => None,
    }
}

/// The tree with new annotations. `annotate` sees each leaf in order, and gives `None` to keep it.
pub fn relabel_leaves(
    stored: &TypePtr,
    annotate: &mut dyn FnMut(&Type) -> Option<Option<LogicalType>>,
) -> Result<TypePtr> {
    let info = stored.get_basic_info();
    match stored.as_ref() {
        Type::GroupType { fields, .. } => {
            let fields = fields.iter().map(|field| relabel_leaves(field, annotate));
            let fields = fields.collect::<Result<_>>()?;
            Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields }))
        }
        Type::PrimitiveType { physical_type, type_length, .. } => {
            let Some(logical_type) = annotate(stored) else { return Ok(stored.clone()) };
            let leaf = Type::primitive_type_builder(info.name(), *physical_type)
                .with_repetition(info.repetition())
                .with_length(*type_length)
                .with_id(info.has_id().then(|| info.id()))
                .with_logical_type(logical_type);
            Ok(Arc::new(leaf.build()?))
        }
    }
}

/// The leaf as Parquet's reader gives it and its writer takes it.
pub fn with_interval_bytes(leaf: &Field) -> Field {
    match leaf.data_type() {
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            leaf.clone().with_data_type(DataType::FixedSizeBinary(INTERVAL_BYTES))
        }
        _ => leaf.clone(),
    }
}

pub fn read_intervals(stored: &FixedSizeBinaryArray) -> IntervalMonthDayNanoArray {
    IntervalMonthDayNanoArray::from_unary(stored, |bytes| {
        let (fields, _) = bytes.as_chunks::<4>();
        let nanos = i64::from(u32::from_le_bytes(fields[2])) * NANOS_PER_MILLI;
        IntervalMonthDayNano::new(
            i32::from_le_bytes(fields[0]),
            i32::from_le_bytes(fields[1]),
            nanos,
        )
    })
}

pub fn store_intervals(intervals: &IntervalMonthDayNanoArray) -> Result<FixedSizeBinaryArray> {
    let mut stored = FixedSizeBinaryBuilder::with_capacity(intervals.len(), INTERVAL_BYTES);
    for interval in intervals {
        let Some(IntervalMonthDayNano { months, days, nanoseconds }) = interval else {
            stored.append_null();
            continue;
        };
        let fields = [months.into(), days.into(), nanoseconds / NANOS_PER_MILLI].map(u32::try_from);
        let ([Ok(months), Ok(days), Ok(millis)], 0) = (fields, nanoseconds % NANOS_PER_MILLI)
        else {
            return Err(Failure::new(
                "Parquet can't store an interval that is negative, finer than a millisecond or has \
                 over 1,193 hours; write Arrow or CSV",
            ));
        };
        stored.append_value([months, days, millis].map(u32::to_le_bytes).as_flattened())?;
    }
    Ok(stored.finish())
}
