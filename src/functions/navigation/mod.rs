//! Functions that give the value in another row.

pub mod offset;
pub mod value;
