//! The adapter's tests. windrow-ballista builds them too, against the older DataFusion and arrow.

mod agreement;
mod built_by_hand;
mod counter;
mod generated;
mod interleaved;
mod memory;
mod neighbors;
mod operator;
mod planning;
mod properties;
mod rules;
mod sample;
mod sessions;
mod top_n;
