//! Sends window nodes to another process.

mod codec;
mod message;
mod parts;

pub use codec::WindrowCodec;
