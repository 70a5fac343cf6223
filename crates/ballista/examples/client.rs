//! Sends SQL to a cluster. A client needs nothing from windrow, unless it changes its settings.
//!
//! ```sh
//! cargo run --example client -- df://127.0.0.1:50050 "SELECT ..." ...
//! ```

use ballista::prelude::SessionContextExt;
use clap::Parser;
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;

/// Sends SQL to a Ballista cluster.
#[derive(Parser)]
struct Flags {
    /// The scheduler, as df://HOST:PORT.
    scheduler: String,
    /// Statements, which share one session.
    #[arg(required = true)]
    statements: Vec<String>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let flags = Flags::parse();
    let config = windrow_ballista::session_config();
    let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
    let session = SessionContext::remote_with_state(&flags.scheduler, state).await?;
    for statement in &flags.statements {
        session.sql(statement).await?.show().await?;
    }
    Ok(())
}
