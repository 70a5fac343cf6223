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
//!
//! Those are the stages of one [`Level`]. A window that reads another's result is in a later level,
//! and expressions are computed by projections around the levels:
//!
//! ```text
//! max(x - lag(x) OVER w) OVER w * 2
//!
//! level 0      a = lag(x) OVER w      sorts
//! projection   b = x - a
//! level 1      c = max(b) OVER w      reuses that order
//! projection   c * 2
//! ```

mod definition;
mod level;
#[cfg(feature = "expr")]
mod nested;
#[cfg(feature = "expr")]
mod sharing;
mod stages;

pub use definition::Plan;
pub(crate) use definition::WindowPosition;
pub use level::Level;
#[cfg(feature = "expr")]
pub use nested::{Projections, RowFilters};
#[cfg(feature = "expr")]
pub use stages::{FrameStage, find_or_add};
pub use stages::{OrderStage, Stages};
