//! `windrow_stream`.

// Each module uses only those listed after it.
mod calls;

mod settings;

mod start;

mod handle;

mod timed_call;

pub use handle::Stream;
pub use start::Flags;
