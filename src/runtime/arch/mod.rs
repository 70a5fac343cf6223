//! Wider SIMD, software prefetching and non-temporal stores speed up kernels, but each CPU
//! architecture offers them differently, if at all. This folder hides that behind safe functions,
//! with a portable fallback, so that kernels need no `cfg` of their own.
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
