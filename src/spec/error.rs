//! The one error type.

use std::fmt;

use arrow_schema::ArrowError;

/// A result whose error is windrow's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The window is malformed, or doesn't fit the schema. Found before any data.
    InvalidWindow,
    /// The rows can't be used: a negative offset, say, or a batch of another schema.
    InvalidData,
    /// A result doesn't fit its type.
    Overflow,
    /// The input is past a documented limit, or a stream is past its memory limit.
    Limit,
}

/// An error that names the window, the column and the cause.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    window: Option<String>,
    column: Option<String>,
    cause: String,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the window at fault, if one is.
    pub fn window(&self) -> Option<&str> {
        self.0.window.as_deref()
    }

    /// The name of the column at fault, if one is.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, window: None, column: None, cause: cause.into() }))
    }

    pub(crate) fn invalid_window(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidWindow, cause)
    }

    pub(crate) fn invalid_data(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidData, cause)
    }

    /// The same fault, found in a literal and so before any data.
    pub(crate) fn before_data(mut self) -> Self {
        self.0.kind = ErrorKind::InvalidWindow;
        self
    }

    pub(crate) fn in_window(mut self, name: &str) -> Self {
        self.0.window.get_or_insert_with(|| name.to_owned());
        self
    }

    pub(crate) fn in_column(mut self, name: &str) -> Self {
        self.0.column.get_or_insert_with(|| name.to_owned());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.window(), self.column()) {
            (Some(window), Some(column)) => write!(f, "window `{window}`, column `{column}`: ")?,
            (Some(window), None) => write!(f, "window `{window}`: ")?,
            (None, Some(column)) => write!(f, "column `{column}`: ")?,
            (None, None) => {}
        }
        f.write_str(&self.0.cause)
    }
}

impl std::error::Error for Error {}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let kind = match error {
            ArrowError::OffsetOverflowError(_) | ArrowError::MemoryError(_) => ErrorKind::Limit,
            ArrowError::ArithmeticOverflow(_) => ErrorKind::Overflow,
            _ => ErrorKind::InvalidData,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        ArrowError::ExternalError(Box::new(error))
    }
}
