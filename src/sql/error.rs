//! A parse error with its position in the text.

use std::fmt;
use std::ops::Range;

use arrow_schema::ArrowError;

pub(super) use crate::spec::excerpt;
use crate::spec::{Escaped, line_and_column};

pub(super) type Result<T> = std::result::Result<T, ParseError>;

/// What is wrong with SQL text, and where. It displays as `line 1, column 8: message`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    message: String,
    span: Range<usize>,
    line: usize,
    column: usize,
}

impl ParseError {
    /// The cause, without the line and column.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The bytes of the text that are at fault. Empty where something is missing.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub(super) fn new(text: &str, span: &Range<usize>, message: impl Into<String>) -> Self {
        let (line, column) = line_and_column(text, span.start);
        Self { message: Escaped(&message.into()).to_string(), span: span.clone(), line, column }
    }

    /// The same as the cause of something else.
    pub(super) fn causing(self, effect: &str) -> Self {
        Self { message: format!("{}: {}", Escaped(effect), self.message), ..self }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for ParseError {}

impl From<ParseError> for ArrowError {
    fn from(error: ParseError) -> Self {
        ArrowError::ExternalError(Box::new(error))
    }
}
