//! The functions of `include/windrow.h`, which documents them.
//!
//! A pointer that may only be NULL or valid is an `Option` of a reference or of a `Box`, which has
//! the same layout. The safety contract of each `unsafe` function is that of the header.
#![deny(clippy::undocumented_unsafe_blocks)]

// Each module uses only those listed after it.
mod join;

mod reader;

mod input_stream;

mod stream;

mod live;

mod frames;

mod plan;

mod options;

mod aggregate;

mod budget;

mod spill_store;

mod cancellation;

mod projection;

mod arrow;

mod arguments;

mod status;

mod host;

use std::ffi::c_char;

#[unsafe(no_mangle)]
extern "C" fn windrow_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
