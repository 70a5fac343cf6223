//! Every window function needs the same machinery: buffered arguments, null and FILTER masks, frame
//! bounds, parallel tasks, and eviction of a stream's finished rows. This folder implements that
//! once, for rows that are already in the window's order, so that a function supplies only its own
//! computation.
//!
//! A [`Kernel`] fills blocks of results. [`evaluate`] cuts rows into tasks and blocks, and runs all
//! kernels that have the same frames on each block. Most kernels are a [`FoldKernel`] or a
//! [`SlidingKernel`] around a few lines of their own.

mod amend;
mod carry;
pub mod conditions;
mod context;
mod counter;
mod driver;
mod evaluation;
mod fold;
mod fold_aggregate;
mod in_place;
mod inputs;
mod kernel;
mod min_count;
mod pick;
mod reduce;
mod sliding;

pub use amend::{Amended, Amendment};
pub use carry::{Carry, CarryBounds};
pub use context::{EvalContext, Resumed};
pub use counter::{CountScratch, FrameCounter};
pub use driver::evaluate;
pub use evaluation::Evaluation;
pub use fold::FoldKernel;
pub use fold_aggregate::{CountPolicy, FoldAggregate, RangeTotal, WriteStripes};
pub use in_place::KeyedRows;
pub use inputs::{Form, Inputs, IntegerArg};
pub use kernel::{FillBlock, Kernel, Layout, Output};
pub use min_count::MinCount;
pub use pick::Picker;
pub use sliding::{BlockItems, BlockState, GrowingState, Holistic, SlidingKernel, WriteItems};
