//! The command line.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use windrow::{Dialect, Options};

use crate::format::Format;

const EXAMPLE: &str = "\
With neither -e nor -f, statements come from standard input: at a prompt, if that is a terminal.

Example:
  windrow -e \"SELECT *, sum(sales) OVER (PARTITION BY shop ORDER BY day) AS total FROM 'sales.csv'\"";

/// SQL window functions over Arrow, Parquet and CSV files.
#[derive(Debug, Parser)]
#[command(name = "windrow", version, after_help = EXAMPLE)]
pub struct Flags {
    /// Run these statements
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    pub execute: Option<String>,

    /// Run the statements in this file
    #[arg(short, long, value_name = "SCRIPT", conflicts_with = "execute")]
    pub file: Option<PathBuf>,

    /// Write to this .arrow, .parquet, .csv or .tsv file [default: a table on a terminal, else CSV]
    #[arg(short, long, value_name = "PATH", value_parser = output_path)]
    pub output: Option<PathBuf>,

    /// Put VALUE wherever a statement has ${NAME}
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = definition)]
    pub define: Vec<(String, String)>,

    /// Promise that rows are grouped by PARTITION BY and ordered by ORDER BY, and stream them
    #[arg(long)]
    pub sorted: bool,

    /// Whose rules to follow for null order, result types and overflow
    #[arg(long, value_enum, default_value = "standard", ignore_case = true)]
    dialect: DialectName,

    /// How many threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// Load the input, evaluate it N times and print the median time
    #[arg(long, value_name = "N")]
    pub bench: Option<NonZeroUsize>,

    /// Leave the header row out of CSV and table output
    #[arg(long)]
    pub no_header: bool,

    /// Show neither the closing line nor the progress bar
    #[arg(short = 'S', long)]
    pub silent: bool,

    #[command(flatten)]
    pub csv: CsvFlags,
}

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "CSV")]
pub struct CsvFlags {
    /// The character between fields, read and written, or `tab` [default: a comma; tab for .tsv]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub delimiter: Option<u8>,

    /// The input's line of column names; those above it are skipped
    #[arg(long, value_name = "N", default_value = "1")]
    pub header_line: NonZeroU64,

    /// The input has no header: call its columns column1, column2 and so on
    #[arg(long, conflicts_with = "header_line")]
    pub no_input_header: bool,

    /// Read this value as null, like an empty field
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub null: Vec<String>,

    /// Read this column as text, whatever it looks like
    #[arg(long, value_name = "COLUMN")]
    pub text: Vec<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DialectName {
    Standard,
    Presto,
    Spark,
    Hive,
}

impl Flags {
    pub fn options(&self) -> Options {
        let mut options = Options::new(match self.dialect {
            DialectName::Standard => Dialect::Standard,
            DialectName::Presto => Dialect::Presto,
            DialectName::Spark => Dialect::Spark,
            DialectName::Hive => Dialect::Hive,
        });
        options.parallel = self.threads != Some(1);
        options
    }
}

fn output_path(text: &str) -> Result<PathBuf, String> {
    Format::of(text.as_ref()).map(|_| text.into()).map_err(str::to_owned)
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected NAME=VALUE"),
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected `tab` or one ASCII character, other than a quote or a line break"),
    }
}
