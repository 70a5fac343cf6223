//! The execution support that kernels share: threads, cache blocking, SIMD dispatch, output
//! allocation and cancellation.
//!
//! Kernels are bound by memory, not by arithmetic. So work is cut into blocks that stay in cache,
//! each output is allocated once, and the next block is prefetched. Nothing here changes a result.

pub mod arch;
pub mod buffers;
pub mod cancel;
mod helpers;
pub mod interrupt;
pub mod read_ahead;
pub mod schedule;
pub mod simd;
mod threads;
