//! Runs window functions on windrow in a Ballista cluster.
//!
//! The programs `windrow-scheduler` and `windrow-executor` are ready to run, and take any Ballista
//! client. To build your own, give the scheduler [`session_state`], and every process [`codec`]
//! and [`session_config`]:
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
//!     override_config_producer: Some(Arc::new(windrow_ballista::session_config)),
//!     ..SchedulerConfig::default()
//! };
//! let executor = ExecutorProcessConfig {
//!     override_physical_codec: Some(windrow_ballista::codec()),
//!     override_config_producer: Some(Arc::new(windrow_ballista::session_config)),
//!     ..ExecutorProcessConfig::default()
//! };
//! ```
#![deny(missing_docs)]
#![forbid(unsafe_code)]

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use ballista_core::utils::{default_config_producer, default_session_builder};
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use windrow_datafusion::{WindrowCodec, WindrowConfig, WithWindrow};

/// Ballista's physical codec, extended to window nodes. The scheduler and all executors need it.
///
/// All other nodes are the same bytes as with Ballista's own codec.
pub fn codec() -> Arc<dyn PhysicalExtensionCodec> {
    Arc::new(WindrowCodec::new(Arc::new(BallistaPhysicalExtensionCodec::default())))
}

/// Ballista's usual configuration, with windrow's settings. A client that starts from it can
/// `SET` them, and a process without it keeps their defaults.
pub fn session_config() -> SessionConfig {
    default_config_producer().with_option_extension(WindrowConfig::default())
}

/// Ballista's usual session for a scheduler, with its windows planned for windrow.
pub fn session_state(config: SessionConfig) -> Result<SessionState> {
    Ok(SessionStateBuilder::from(default_session_builder(config)?).with_windrow().build())
}
