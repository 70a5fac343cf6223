//! The serialized form of windows, expressions and options, which later releases must still be able to read.
//!
//! The format is persisted, so it has types of its own and the spec's fields stay free to change.
//! The conversions destructure the spec without `..`, so a field that is added there and not here
//! doesn't compile.
//!
//! Compact formats know a field by its position and a variant by its number. To extend the format:
//!
//! - Never add, remove or reorder a struct's fields. Whatever may grow is a list of enum values.
//! - Add a variant at the end of its enum. Write it only where it differs from the default, so that
//!   older readers still take what they understand. Its absence must mean what it meant before.
//! - Raise [`VERSION`] only for a change that these rules can't express, and keep reading the old.

#[cfg_attr(not(feature = "expr"), path = "no_expr_table.rs")]
mod expr_table;
mod literal;
mod options;
mod window;

use std::collections::HashSet;
use std::mem::discriminant;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const VERSION: u32 = 1;

/// The first field of a message, so that an unknown version is refused before the rest is read.
struct Version;

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        VERSION.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            VERSION => Ok(Self),
            other => Err(de::Error::custom(format_args!(
                "unknown format version {other}; this windrow reads version {VERSION}"
            ))),
        }
    }
}

/// Refuses a list in which a variant comes twice, since one would silently replace the other.
fn check_no_repeats<T>(entries: &[T], list: &str) -> Result<(), String> {
    let mut seen = HashSet::new();
    match entries.iter().position(|entry| !seen.insert(discriminant(entry))) {
        Some(index) => Err(format!("entry {index} of `{list}` repeats an earlier one")),
        None => Ok(()),
    }
}
