//! C's pointers, as Rust's values.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::status::{Failure, Result, Status, report};

/// Where a result goes. What it held before is garbage.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Failure::of_argument(format!("`{name}` is NULL")))
}

/// Writes what `make` gives, or else `empty`.
pub fn fill<T>(out: Out<T>, empty: T, make: impl FnOnce() -> Result<T>) -> Status {
    report(|| {
        let out = required(out, "out")?.write(empty);
        *out = make()?;
        Ok(())
    })
}

pub fn new_handle<T>(out: Out<Option<Box<T>>>, make: impl FnOnce() -> Result<T>) -> Status {
    fill(out, None, || Ok(Some(Box::new(make()?))))
}

/// # Safety
///
/// The pointer is NULL, or to a C string that lasts for `'a`.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    let pointer = required((!pointer.is_null()).then_some(pointer), name)?;
    // SAFETY: it isn't NULL, and the caller promises the rest.
    let text = unsafe { CStr::from_ptr(pointer) };
    text.to_str().map_err(|_| Failure::of_argument(format!("`{name}` is not UTF-8")))
}

/// # Safety
///
/// The pointer is NULL, or to `count` items that last for `'a`.
pub unsafe fn list<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    let pointer = required((!pointer.is_null()).then_some(pointer), name)?;
    // SAFETY: it isn't NULL, and the caller promises the rest.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}

/// Moves the caller's struct out of `input`, leaving `released`. Call it before any check, so that a
/// failure releases the input too.
///
/// # Safety
///
/// `input` is NULL, or holds a `T`.
pub unsafe fn take<T>(input: *mut T, released: T) -> Option<T> {
    // SAFETY: the caller promises it, and this borrow ends with the call.
    unsafe { input.as_mut() }.map(|input| std::mem::replace(input, released))
}

/// As [`take`], and only then borrows `out`. So the two may be one pointer.
///
/// # Safety
///
/// Each pointer is NULL or valid for `'a`, and `input` holds a `T`.
pub unsafe fn take_before<'a, T>(
    input: *mut T,
    released: T,
    out: *mut T,
) -> (Option<T>, Out<'a, T>) {
    // SAFETY: the caller promises it.
    let input = unsafe { take(input, released) };
    // SAFETY: the caller promises it.
    (input, unsafe { out.cast::<MaybeUninit<T>>().as_mut() })
}
