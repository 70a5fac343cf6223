//! Runs window functions on windrow in a Ballista cluster.
//!
//! The programs `windrow-scheduler` and `windrow-executor` are ready to run, and take any Ballista
//! client. To build your own, give the scheduler [`session_state`], and every process [`codec`]:
//!
//! ```
//! use std::sync::Arc;
//!
//! use ballista_executor::executor_process::ExecutorProcessConfig;
//! use ballista_scheduler::config::SchedulerConfig;
//!
//! let scheduler = SchedulerConfig {
//!     override_session_builder: Some(Arc::new(windrow_ballista::session_state)),
//!     override_physical_codec: Some(windrow_ballista::codec()),
//!     ..SchedulerConfig::default()
//! };
//! let executor = ExecutorProcessConfig {
//!     override_physical_codec: Some(windrow_ballista::codec()),
//!     ..ExecutorProcessConfig::default()
//! };
//! ```
#![deny(missing_docs)]
#![forbid(unsafe_code)]

mod codec;

use ballista_core::utils::default_session_builder;
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use windrow_datafusion::WithWindrow;

pub use codec::codec;

/// Ballista's usual session for a scheduler, with its windows planned for windrow.
pub fn session_state(config: SessionConfig) -> Result<SessionState> {
    Ok(SessionStateBuilder::from(default_session_builder(config)?).with_windrow().build())
}
