//! Kernels work on slices of native values, but Arrow input comes in many types, encodings and
//! batches, and a result can outgrow its 32-bit offsets or the memory budget. This folder converts
//! in both directions, and copies as little as it can.
//!
//! On the way in, `decode` expands dictionary and run-end encodings, `number` and `bytes` reduce
//! the types to a few, and `chunked` and `buffer` present many batches as one column.
//! `scatter_gather` permutes fixed-width values. Other types are materialized late: `source` holds
//! their positions, and `result_batches` gathers the values when output is needed.
//!
//! On the way out, `output` lets parallel tasks write one result, and `size` and `fit` check a
//! result's size before it is allocated. `footprint` measures the memory that arrays keep alive.

pub mod batches;
pub mod buffer;
pub mod bytes;
pub mod chunked;
pub mod compact;
pub mod decode;
pub mod deep_copy;
pub mod fit;
pub mod footprint;
pub mod interval;
pub mod number;
pub mod output;
pub mod result_batches;
pub mod row_store;
pub mod scatter_gather;
pub mod size;
pub mod source;
pub mod take;
