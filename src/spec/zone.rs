//! Normalizes time zone names.

use arrow_array::timezone::Tz;
use arrow_schema::DataType;

use super::Result;

/// The spelling that Arrow parses. Engines write names in any letter case, and `Z` for UTC.
fn canonical_zone(name: &str) -> &str {
    let wanted = if name.eq_ignore_ascii_case("Z") { "UTC" } else { name };
    let mut known = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
    known.find(|known| known.eq_ignore_ascii_case(wanted)).unwrap_or(name)
}

/// The type with its zone in the spelling that Arrow parses.
pub(crate) fn with_canonical_zone(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Timestamp(unit, Some(zone)) => {
            DataType::Timestamp(*unit, Some(canonical_zone(zone).into()))
        }
        other => other.clone(),
    }
}

/// A timestamp's zone, unless it has none or is in UTC.
pub(crate) fn zone_of(data_type: &DataType) -> Result<Option<Tz>> {
    let DataType::Timestamp(_, Some(zone)) = data_type else { return Ok(None) };
    match canonical_zone(zone) {
        "UTC" | "+00:00" => Ok(None),
        zone => Ok(Some(zone.parse()?)),
    }
}
