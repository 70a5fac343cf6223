//! Runs windrow's synchronous operators inside DataFusion's streams, pool and disk manager.

mod account;
mod driver;
mod evaluation;
mod operator;
mod pruning;
mod rebatcher;
mod spill;
mod threads;

pub(crate) use driver::drive;
pub(crate) use evaluation::{Arrival, Evaluation};
pub(crate) use pruning::Pruning;
