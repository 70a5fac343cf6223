//! The adapter's tests. windrow-ballista builds them too, against the older DataFusion and arrow.

mod agreement;
mod generated;
mod operator;
mod planning;
mod rules;
mod sample;
mod sessions;
