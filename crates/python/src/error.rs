//! Failures, as the exceptions of `windrow._errors`.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use arrow_schema::ArrowError;
use pyo3::prelude::*;
use windrow::ErrorKind;
use windrow::sql::ParseError;

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    Library(windrow::Error),
    Text(ParseError),
    /// A panic, or a refusal of the system's.
    Internal(String),
    Python(PyErr),
}

/// Runs `work`, and gives a panic as a failure.
pub fn catching_panics<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|payload| Err(Failure::of_panic(&*payload)))
}

impl Failure {
    fn of_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::Internal(format!("a fault in windrow: {}", text.unwrap_or("no message")))
    }
}

impl From<windrow::Error> for Failure {
    fn from(error: windrow::Error) -> Self {
        Self::Library(error)
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::Library(error.into())
    }
}

impl From<ParseError> for Failure {
    fn from(error: ParseError) -> Self {
        Self::Text(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Library(error) => {
                let mut message = error.to_string();
                if let Some(bytes) = error.needed_budget() {
                    let megabytes = bytes.div_ceil(1_000_000);
                    message += &format!("; wr.config(memory_limit=\"{megabytes}MB\") will do");
                }
                exception(class_of(error.kind()), message, error.window(), error.column())
            }
            Failure::Text(error) => exception("InvalidWindowError", error.to_string(), None, None),
            Failure::Internal(message) => exception("Error", message, None, None),
            Failure::Python(error) => error,
        }
    }
}

fn class_of(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::InvalidWindow => "InvalidWindowError",
        ErrorKind::InvalidData | ErrorKind::Unsorted => "InvalidDataError",
        ErrorKind::Overflow => "ResultOverflowError",
        ErrorKind::Limit => "LimitError",
        ErrorKind::Io => "SpillError",
        _ => "Error",
    }
}

fn exception(class: &str, message: String, window: Option<&str>, column: Option<&str>) -> PyErr {
    Python::attach(|py| {
        let errors = py.import("windrow._errors");
        let raised = errors.and_then(|it| it.call_method1(class, (message, window, column)));
        raised.map_or_else(|error| error, PyErr::from_value)
    })
}
