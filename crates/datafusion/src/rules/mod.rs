//! The physical optimizer rules that put windrow's nodes into a plan.

mod above;
mod ballista;
mod early;
mod first_rows;
mod guards;
mod late;
mod planner;
mod split;

pub use planner::WithWindrow;
pub(crate) use split::Split;
