//! Tests of the parser, through its public items.

mod calls;
mod expressions;
mod limits;
mod literals;
mod queries;
mod settings;
mod statements;

use arrow_schema::{DataType, Field, Schema};

use super::{ParseError, parse_window};

fn schema() -> Schema {
    let names = ["g", "t", "x", "b", "date", "interval", "Größe", "two words", "ab", "AB"];
    Schema::new(names.map(|name| Field::new(name, DataType::Int64, true)).to_vec())
}

/// The window in the spec's own spelling.
fn spelled(text: &str) -> String {
    parse_window(text, &schema()).unwrap_or_else(|error| panic!("{text}: {error}")).to_string()
}

#[track_caller]
fn assert_points_at(text: &str, error: &ParseError, place: &str, cause: &str) {
    assert_eq!(&text[error.span()], place, "{text}: {error}");
    assert!(error.message().contains(cause), "{text}: {error}");
}

#[track_caller]
fn assert_refused(text: &str, place: &str, cause: &str) {
    assert_points_at(text, &parse_window(text, &schema()).expect_err(text), place, cause);
}
