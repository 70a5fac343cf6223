//! All that depends on the kind of CPU: wider instructions, prefetching and uncached stores.
//!
//! Nothing here changes a result. Each architecture's file has the same functions.

#[cfg(not(target_arch = "x86_64"))]
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86_64;

pub mod baseline;

#[cfg(not(target_arch = "x86_64"))]
pub use portable::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;
