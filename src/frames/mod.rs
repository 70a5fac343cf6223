//! Partition and peer boundaries, and the frames that follow from them.

mod block;
mod boundaries;
mod bounds;
mod by_group;
mod calendar;
mod range;
mod rule;
mod targets;
mod view;

pub use block::Block;
pub use boundaries::{Boundaries, BoundaryFinder, Starts};
pub use bounds::Bounds;
pub use view::{Frames, Listed, Motion};
