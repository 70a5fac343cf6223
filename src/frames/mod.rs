//! Resolves a frame clause to a half-open range of row numbers for each row of sorted input.
//!
//! SQL states a frame bound in rows (ROWS), in peer groups (GROUPS) or as a distance along the
//! order key (RANGE), and no frame crosses a partition boundary. Kernels shouldn't have to know
//! which. So partition and peer group starts are stored as bitmaps: ROWS bounds are then
//! arithmetic, GROUPS bounds are rank and select, and RANGE bounds are a search among the keys.
//!
//! ```text
//! row                   0     1     2     3     4     5
//! order key             10    10    13    20    5     6
//! partition starts      1     0     0     0     1     0
//! peer group starts     1     0     1     1     1     1
//! ROWS 1 PRECEDING      0..1  0..2  1..3  2..4  4..5  4..6
//! GROUPS 1 PRECEDING    0..2  0..2  0..3  2..4  4..5  4..6
//! RANGE 3 PRECEDING     0..2  0..2  0..3  3..4  4..5  4..6
//! ```
//!
//! `Frames` gives kernels these ranges a block of rows at a time, in the cheapest representation
//! that fits. For a stream, `FrameResolver` also says which frames are complete and which rows must
//! be retained. In a window join the rows that have frames aren't those that lie in them, and
//! `JoinedRows` relates the two.

mod block;
mod bound_kind;
mod bound_values;
mod boundaries;
mod by_group;
mod calendar;
#[cfg_attr(not(feature = "expr"), allow(dead_code))]
mod joined_bounds;
#[cfg_attr(not(feature = "expr"), allow(dead_code))]
mod joined_rows;
mod motion;
mod range;
mod resolver;
mod rule;
mod shared_block;
mod source;
mod streaming;
mod targets;
mod time;
mod trailing;

pub use block::Block;
pub use bound_values::SortedKeys;
pub use boundaries::{Boundaries, BoundaryFinder};
#[cfg(feature = "expr")]
pub use calendar::Calendar;
#[cfg(feature = "expr")]
pub use joined_rows::{JoinedRows, OrderColumns};
pub use motion::Motion;
pub use resolver::FrameResolver;
pub use shared_block::{BlockFrames, RankScratch};
pub use source::{Frames, Listed};
pub use streaming::OpenFrames;
pub use targets::Axis;
pub use time::{Time, TimeAxis, Times};
pub use trailing::{TimeQueues, TrailingFrame};
