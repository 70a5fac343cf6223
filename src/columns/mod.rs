//! Between Arrow arrays and the slices that kernels work on.

pub mod batches;
pub mod buffer;
pub mod bytes;
pub mod chunked;
pub mod compact;
pub mod decode;
pub mod fit;
pub mod footprint;
pub mod interval;
pub mod number;
pub mod output;
pub mod result_batches;
pub mod scatter_gather;
pub mod size;
pub mod source;
pub mod take;
