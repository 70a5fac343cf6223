//! Ordering rows and finding RANGE frame bounds both reduce to work on 64-bit normalized keys,
//! where comparison sorts and binary searches lose their time to branch mispredictions. `radix` is
//! a stable radix sort of such keys. `merge` locates many ascending targets among sorted keys in
//! one SIMD pass, and has the galloping search for single lookups.

pub mod merge;
pub mod radix;
