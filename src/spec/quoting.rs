//! Quotes and escapes users' names and values for SQL text and error messages.

use std::fmt::{self, Write};

/// Reserved words, which are identifiers only if quoted.
pub(crate) const RESERVED: &[&str] = &["AS", "FROM", "OVER", "SELECT", "WHERE"];

/// Words that start or continue an expression.
pub(crate) const OPERATORS: &[&str] =
    &["AND", "BETWEEN", "CASE", "COLLATE", "ILIKE", "IN", "IS", "LIKE", "NOT", "OR"];

/// Words that are valid identifiers in some places, but would parse as literals or keywords where a
/// window refers to a column.
const CONTEXTUAL: &[&str] =
    &["ALL", "CURRENT", "DISTINCT", "FALSE", "NULL", "ORDER", "TRUE", "UNBOUNDED", "WHEN"];

/// Writes a column's name so that it parses back: in double quotes, unless it is a plain
/// identifier.
pub(super) fn write_name(f: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
    let is_word = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    let keywords = [RESERVED, OPERATORS, CONTEXTUAL];
    let is_keyword = keywords.into_iter().flatten().any(|word| word.eq_ignore_ascii_case(name));
    if is_word && !is_keyword {
        return f.write_str(name);
    }
    write!(f, "\"{}\"", name.replace('"', "\"\""))
}

/// Displays text with escapes such as `\n` for its control characters, which a terminal would obey.
pub(crate) struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter.is_control() {
            true => write!(f, "{}", letter.escape_default()),
            false => f.write_char(letter),
        })
    }
}

/// The start of a text, short enough for a message.
#[cfg(feature = "expr")]
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Where a byte of a text stands, counted from 1.
#[cfg(feature = "expr")]
pub(crate) fn line_and_column(text: &str, byte: usize) -> (usize, usize) {
    let before = &text[..byte];
    let line = before.matches('\n').count() + 1;
    (line, before.chars().rev().take_while(|&letter| letter != '\n').count() + 1)
}
