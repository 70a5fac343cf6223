//! Failures and panics, as a status and this thread's message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};

use arrow_schema::ArrowError;
use windrow::ErrorKind;

use crate::host::HostError;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(i32)]
pub enum Status {
    Ok = 0,
    InvalidArgument = 1,
    InvalidWindow = 2,
    InvalidData = 3,
    Overflow = 4,
    Limit = 5,
    Io = 6,
    Cancelled = 7,
    Unsorted = 8,
    Internal = 9,
    Host = 10,
    Pending = 11,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    /// It has no NUL, so it fits a C string.
    pub message: String,
}

impl Failure {
    pub fn new(status: Status, message: impl ToString) -> Self {
        Self { status, message: message.to_string().replace('\0', "\\0") }
    }

    pub fn of_argument(message: impl ToString) -> Self {
        Self::new(Status::InvalidArgument, message)
    }
}

impl From<windrow::Error> for Failure {
    fn from(error: windrow::Error) -> Self {
        let status = match error.kind() {
            _ if HostError::is_cause_of(&error) => Status::Host,
            ErrorKind::InvalidWindow => Status::InvalidWindow,
            ErrorKind::InvalidData => Status::InvalidData,
            ErrorKind::Overflow => Status::Overflow,
            ErrorKind::Limit => Status::Limit,
            ErrorKind::Io => Status::Io,
            ErrorKind::Cancelled => Status::Cancelled,
            ErrorKind::Unsorted => Status::Unsorted,
            _ => Status::Internal,
        };
        match error.needed_budget() {
            Some(bytes) => Self::new(status, format!("{error}; a limit of {bytes} bytes will do")),
            None => Self::new(status, error),
        }
    }
}

impl From<HostError> for Failure {
    fn from(error: HostError) -> Self {
        Self::new(Status::Host, error)
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        windrow::Error::from(error).into()
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Turns a panic into a failure.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(Failure::new(Status::Internal, format!("a panic: {}", text.unwrap_or("no message"))))
    })
}

/// The body of each function that returns a status.
pub fn report(work: impl FnOnce() -> Result<()>) -> Status {
    let Err(failure) = catch(work) else { return Status::Ok };
    let message = CString::new(failure.message).unwrap_or_default();
    // A thread that is ending has lost its slot, and gets only the status.
    LAST_ERROR.try_with(|last| last.replace(message)).unwrap_or_default();
    failure.status
}

#[unsafe(no_mangle)]
extern "C" fn windrow_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
