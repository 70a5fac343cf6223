//! Keeps users' names and values text when they go into SQL or into a message.

use std::fmt::{self, Write};

/// Words that are names only in quotes.
pub(crate) const RESERVED: &[&str] = &["AS", "FROM", "OVER", "SELECT", "WHERE"];

/// Words that start or continue an expression.
pub(crate) const OPERATORS: &[&str] =
    &["AND", "BETWEEN", "CASE", "COLLATE", "ILIKE", "IN", "IS", "LIKE", "NOT", "OR"];

/// Words that are names in some places, but literals or keywords where a window has its columns.
const CONTEXTUAL: &[&str] =
    &["ALL", "CURRENT", "DISTINCT", "FALSE", "NULL", "ORDER", "TRUE", "UNBOUNDED"];

/// A column's name as SQL reads it back: in double quotes, unless it is a plain word.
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
