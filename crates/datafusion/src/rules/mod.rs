//! The physical optimizer rules that put windrow's nodes into a plan.

mod above;
mod early;
mod guards;
mod late;
mod planner;
mod split;

pub use planner::WithWindrow;
