//! Normalizes time zone names.

/// The spelling that Arrow parses. Engines write names in any letter case, and `Z` for UTC.
pub(crate) fn canonical_zone(name: &str) -> &str {
    let wanted = if name.eq_ignore_ascii_case("Z") { "UTC" } else { name };
    let mut known = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
    known.find(|known| known.eq_ignore_ascii_case(wanted)).unwrap_or(name)
}
