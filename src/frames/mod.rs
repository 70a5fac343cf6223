//! Partition and peer boundaries, and the frames that follow from them.

mod block;
mod bound_kind;
mod boundaries;
mod by_group;
mod calendar;
mod motion;
mod range;
mod resolver;
mod rule;
mod shared_block;
mod source;
mod streaming;
mod targets;

pub use block::Block;
pub use boundaries::{Boundaries, BoundaryFinder, Starts};
pub use motion::Motion;
pub use resolver::FrameResolver;
pub use shared_block::{BlockFrames, RankScratch};
pub use source::{Frames, Listed};
