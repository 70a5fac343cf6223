//! The types that each format can store.

use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};

use crate::format::Format;
use crate::parquet_types::UUID;
use crate::retype::map_leaves;

/// The field to write in place of this one.
///
/// An Arrow IPC file has one dictionary a field, so dictionaries that may change from batch to
/// batch are decoded: merging them would take memory without bound, and could overflow their keys.
pub fn storable(field: &Field, format: Format, has_fixed_dictionaries: bool) -> Field {
    map_leaves(field, &mut |leaf| match (format, leaf.data_type()) {
        (Format::Arrow, DataType::Dictionary(_, values)) if !has_fixed_dictionaries => {
            let decoded = leaf.clone().with_data_type(values.as_ref().clone());
            storable(&decoded, format, has_fixed_dictionaries)
        }
        (Format::Arrow, _) => leaf.clone(),
        // Runs keep their nulls in their values, so their own field may claim to have none.
        (Format::Parquet, DataType::RunEndEncoded(_, values)) => {
            let decoded = leaf.clone().with_data_type(values.data_type().clone());
            storable(&decoded.with_nullable(true), format, has_fixed_dictionaries)
        }
        (Format::Parquet, data_type) => leaf.clone().with_data_type(for_parquet(data_type)),
        (Format::Csv(_), DataType::FixedSizeBinary(16))
            if leaf.extension_type_name() == Some(UUID) =>
        {
            leaf.clone().with_data_type(DataType::Utf8)
        }
        (Format::Csv(_), data_type) => leaf.clone().with_data_type(printable(data_type)),
    })
}

/// Parquet would store these as bare integers.
fn for_parquet(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(TimeUnit::Second) => Time32(TimeUnit::Millisecond),
        Date64 => Date32,
        Dictionary(_, values) => match for_parquet(values) {
            // These are converted on their way out, which needs them decoded.
            months @ Interval(IntervalUnit::MonthDayNano) => months,
            same if same == **values => data_type.clone(),
            other => other,
        },
        other => other.clone(),
    }
}

/// Arrow prints a time only if its zone's name has the usual letter case.
fn printable(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Timestamp(unit, Some(zone)) => {
            let wanted = if zone.eq_ignore_ascii_case("Z") { "UTC" } else { zone };
            let usual =
                chrono_tz::TZ_VARIANTS.iter().find(|it| it.name().eq_ignore_ascii_case(wanted));
            DataType::Timestamp(*unit, Some(usual.map_or(zone.clone(), |it| it.name().into())))
        }
        DataType::Dictionary(keys, values) => {
            DataType::Dictionary(keys.clone(), Box::new(printable(values)))
        }
        other => other.clone(),
    }
}
