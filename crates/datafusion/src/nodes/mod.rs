//! The nodes that windrow puts into a physical plan.

mod input_order;
mod sealed;
mod window;

pub(crate) use sealed::Sealed;
pub use window::refusal;
pub(crate) use window::{Role, WindowNode, has_direction, has_limitable_aggregate};
