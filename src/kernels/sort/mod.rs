//! Sorts 64-bit keys, and searches among sorted ones.

pub mod merge;
pub mod radix;
