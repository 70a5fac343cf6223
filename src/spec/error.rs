//! The one error type.

use std::fmt;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow_schema::{ArrowError, DataType};

use super::quoting::Escaped;
use super::type_name::type_name;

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
    /// The input is past a documented limit, or a stream is past its memory budget.
    Limit,
    /// Reading or writing failed. The error's [`source`](std::error::Error::source) is the
    /// [`std::io::Error`].
    Io,
    /// The work was stopped on request.
    Cancelled,
    /// A stream's rows are not in the order that its [`InputOrder`](crate::InputOrder) promised.
    Unsorted,
}

/// An error that names the window, the column and the cause.
///
/// If it comes from an [`ArrowError`] that wraps an I/O error or an external one, as a user's
/// aggregate may return, the wrapped error is its [`source`](std::error::Error::source).
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    window: Option<String>,
    column: Option<String>,
    cause: String,
    /// The source is only ever read, so a panic can't leave it half changed.
    source: Option<Arc<AssertUnwindSafe<BoxedError>>>,
    needed_budget: Option<usize>,
    span: Option<Range<usize>>,
}

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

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

    /// If a stream's [`Budget`](crate::Budget) was too small: a budget in bytes that is enough. It
    /// is unknown while more rows of the partition at fault may follow.
    pub fn needed_budget(&self) -> Option<usize> {
        self.0.needed_budget
    }

    /// If an expression from SQL text is at fault: its bytes in that text.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }

    pub(crate) fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self(Box::new(Details {
            kind,
            window: None,
            column: None,
            cause,
            source: None,
            needed_budget: None,
            span: None,
        }))
    }

    /// Raises `needed_budget` to at least `bytes`.
    pub(crate) fn needing_budget(mut self, bytes: usize) -> Self {
        self.0.needed_budget = self.0.needed_budget.max(Some(bytes));
        self
    }

    /// `what` reads like "can't write a spill file".
    pub(crate) fn io(what: &str, source: std::io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, format!("{what}: {source}"));
        error.0.source = Some(Arc::new(AssertUnwindSafe(Box::new(source))));
        error
    }

    /// `what` reads like "a frame's sum". The type's width or unit may be the cause, so the message
    /// has Arrow's name for it too.
    pub(crate) fn overflow(what: impl fmt::Display, data_type: &DataType) -> Self {
        let cause = format!("{what} overflows {} (Arrow's {data_type})", type_name(data_type));
        Self::new(ErrorKind::Overflow, cause)
    }

    pub(crate) fn invalid_window(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidWindow, cause)
    }

    pub(crate) fn invalid_data(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidData, cause)
    }

    /// Reclassifies the error as `InvalidWindow`, for a fault found before any rows are read.
    pub(crate) fn before_data(mut self) -> Self {
        self.0.kind = ErrorKind::InvalidWindow;
        self
    }

    #[cfg(feature = "expr")]
    pub(crate) fn in_expression(mut self, expression: impl fmt::Display) -> Self {
        self.0.cause = format!("{expression}: {}", self.0.cause);
        self
    }

    #[cfg(feature = "expr")]
    pub(crate) fn at(mut self, span: Range<usize>) -> Self {
        self.0.span.get_or_insert(span);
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
        match (self.window().map(Escaped), self.column().map(Escaped)) {
            (Some(window), Some(column)) => write!(f, "window `{window}`, column `{column}`: ")?,
            (Some(window), None) => write!(f, "window `{window}`: ")?,
            (None, Some(column)) => write!(f, "column `{column}`: ")?,
            (None, None) => {}
        }
        Escaped(&self.0.cause).fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let AssertUnwindSafe(source) = self.0.source.as_deref()?;
        Some(source.as_ref())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let kind = match error {
            ArrowError::OffsetOverflowError(_) | ArrowError::MemoryError(_) => ErrorKind::Limit,
            ArrowError::ArithmeticOverflow(_) => ErrorKind::Overflow,
            ArrowError::IoError(..) => ErrorKind::Io,
            _ => ErrorKind::InvalidData,
        };
        let mut converted = Self::new(kind, error.to_string());
        let source: Option<BoxedError> = match error {
            ArrowError::IoError(_, source) => Some(Box::new(source)),
            ArrowError::ExternalError(source) => Some(source),
            _ => None,
        };
        converted.0.source = source.map(|source| Arc::new(AssertUnwindSafe(source)));
        converted
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        ArrowError::ExternalError(Box::new(error))
    }
}
