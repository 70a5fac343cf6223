//! Windows that have the same keys or the same frame can share most of their work, so a plan groups
//! them once, into stages. Every way of running the plan walks the same stages.
//!
//! ```text
//! project     adds the ranks of ordered categories as hidden columns
//! partition   PARTITION BY shop                  hashes the keys once
//!   order       ORDER BY day                     sorts once, and finds the peer groups
//!     frame       ROWS 6 PRECEDING               resolves each block's frames once
//!       calls       avg(sales), max(sales)
//!     frame       none
//!       calls       rank()
//!   order       none
//!     frame       the whole partition
//!       calls       sum(sales)
//! ```

mod definition;
mod stages;

pub use definition::Plan;
pub use stages::{OrderStage, Stages};
