//! Runs windrow's synchronous operators inside DataFusion's streams, pool and disk manager.

mod account;
mod driver;
mod first_rows;
mod jobs;
mod node_stream;
mod rebatcher;
mod small_input;
mod spill;
mod threads;

pub(crate) use driver::drive;
pub(crate) use first_rows::FirstRowsJob;
pub(crate) use jobs::{Arrival, Evaluation, Pruning};
