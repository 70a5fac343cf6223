//! The nodes that windrow puts into a physical plan.

mod input_order;
mod sealed;
mod window;

pub(crate) use sealed::Sealed;
pub(crate) use window::WindowNode;
pub use window::{Role, refusal};
