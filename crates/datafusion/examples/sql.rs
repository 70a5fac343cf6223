//! Runs SQL over Parquet or CSV files, with the windows on windrow.
//!
//! ```sh
//! cargo run -p windrow-datafusion --example sql -- \
//!     "SELECT *, avg(price) OVER (PARTITION BY shop ORDER BY day) FROM 'sales.parquet'"
//! ```
//!
//! Each argument is a statement, and they share one session.

use std::process::ExitCode;

use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use windrow_datafusion::WithWindrow;

#[tokio::main]
async fn main() -> ExitCode {
    let statements: Vec<String> = std::env::args().skip(1).collect();
    if statements.is_empty() {
        eprintln!("usage: sql STATEMENT...\nName a file as a table: SELECT * FROM 'sales.csv'");
        return ExitCode::from(2);
    }
    if let Err(error) = run(&statements).await {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(statements: &[String]) -> Result<()> {
    let state = SessionStateBuilder::new().with_default_features().with_windrow().build();
    let session = SessionContext::new_with_state(state).enable_url_table();
    for statement in statements {
        session.sql(statement).await?.show().await?;
    }
    Ok(())
}
