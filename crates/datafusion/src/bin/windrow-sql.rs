//! Runs any SQL over files on DataFusion, with the windows on windrow.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use datafusion::arrow::csv;
use datafusion::arrow::json::LineDelimitedWriter;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::DFParser;
use futures::TryStreamExt;
use windrow_datafusion::WithWindrow;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Name a Parquet, CSV, JSON or Arrow file as a table:
  windrow-sql \"SELECT *, rank() OVER (ORDER BY price * units DESC) FROM 'sales.csv' WHERE units > 0\"

Write a file, within 2 GB of memory:
  windrow-sql \"SET datafusion.runtime.memory_limit = '2G'\" \"COPY (SELECT ...) TO 'out.parquet'\"";

/// Runs any SQL over files on DataFusion, with the windows on windrow.
#[derive(Parser)]
#[command(name = "windrow-sql", version, after_help = EXAMPLES)]
struct Flags {
    /// Statements, which share one session. An argument may hold several, separated by `;`.
    #[arg(required = true)]
    sql: Vec<String>,
    /// How results are printed.
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    /// One object a line.
    Json,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(&Flags::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has seen enough.
        Err(DataFusionError::IoError(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("windrow-sql: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(flags: &Flags) -> Result<()> {
    let config = SessionConfig::new().with_information_schema(true);
    let state = SessionStateBuilder::new().with_default_features().with_config(config);
    let session = SessionContext::new_with_state(state.with_windrow().build()).enable_url_table();
    for text in &flags.sql {
        for statement in DFParser::parse_sql(text)? {
            let plan = session.state().statement_to_plan(statement).await?;
            print(session.execute_logical_plan(plan).await?, flags.format).await?;
        }
    }
    Ok(())
}

async fn print(frame: DataFrame, format: Format) -> Result<()> {
    // Statements such as SET and CREATE have no result to show.
    if frame.schema().fields().is_empty() {
        return frame.collect().await.map(drop);
    }
    // Arrow's writers hide the kind of an I/O error, so they write to memory first.
    let mut text = Vec::new();
    match format {
        Format::Table => writeln!(io::stdout(), "{}", frame.to_string().await?)?,
        Format::Csv => {
            let mut batches = frame.execute_stream().await?;
            csv::Writer::new(&mut text).write(&RecordBatch::new_empty(batches.schema()))?;
            flush(&mut text)?;
            while let Some(batch) = batches.try_next().await? {
                csv::WriterBuilder::new().with_header(false).build(&mut text).write(&batch)?;
                flush(&mut text)?;
            }
        }
        Format::Json => {
            let mut batches = frame.execute_stream().await?;
            while let Some(batch) = batches.try_next().await? {
                LineDelimitedWriter::new(&mut text).write(&batch)?;
                flush(&mut text)?;
            }
        }
    }
    Ok(())
}

fn flush(text: &mut Vec<u8>) -> io::Result<()> {
    io::stdout().write_all(text)?;
    text.clear();
    Ok(())
}
