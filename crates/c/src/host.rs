//! What all of a host's callbacks have in common: a context, and a way to fail.

use std::ffi::{CStr, c_char, c_void};
use std::{error, fmt, io};

/// What a callback that can fail returns: NULL, or its message.
pub type Message = *const c_char;

/// The first two fields of each struct of callbacks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RawContext {
    pointer: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut c_void)>,
}

/// A host's context, which is released when this is dropped.
pub struct Context(RawContext);

// SAFETY: the header asks for callbacks that any threads may call at once.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    /// # Safety
    ///
    /// The context keeps to the header, and nothing else releases it.
    pub unsafe fn new(raw: RawContext) -> Self {
        Self(raw)
    }

    pub fn pointer(&self) -> *mut c_void {
        self.0.pointer
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(release) = self.0.release {
            // SAFETY: the caller of `new` promised it, and this is its only call.
            unsafe { release(self.0.pointer) };
        }
    }
}

/// The failure of a callback, with the host's message.
#[derive(Clone, Debug)]
pub struct HostError(String);

impl HostError {
    /// # Safety
    ///
    /// `message` is NULL, or a C string.
    #[inline]
    pub unsafe fn check(callback: &str, message: Message) -> Result<(), Self> {
        if message.is_null() {
            return Ok(());
        }
        // SAFETY: it isn't NULL, and the caller promises the rest.
        let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
        Err(Self(format!("the host's `{callback}` failed: {message}")))
    }

    pub fn of_input(callback: &str, cause: impl fmt::Display) -> Self {
        Self(format!("the rows can't be given to the host's `{callback}`: {cause}"))
    }

    /// Whether one is what caused the library's error.
    pub fn is_cause_of(error: &windrow::Error) -> bool {
        let Some(source) = error::Error::source(error) else { return false };
        let in_io = source.downcast_ref().and_then(io::Error::get_ref);
        source.is::<Self>() || in_io.is_some_and(|inner| inner.is::<Self>())
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl error::Error for HostError {}
