//! Navigation functions, which return the value of another row: at an offset from the current row
//! (`lag`, `lead`), or at a position in the frame (`first_value`, `last_value`, `nth_value`).
//!
//! The kernels compute only row numbers and then gather the values, so they work for any type.
//! IGNORE NULLS and FILTER use rank and select on the bitmap of qualifying rows, so skipped rows
//! are never scanned one by one.

pub mod offset;
pub mod picked;
pub mod value;
