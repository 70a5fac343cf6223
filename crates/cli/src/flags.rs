//! The command line.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use bytesize::ByteSize;
use chrono::format::{Item, Numeric, StrftimeItems};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum};
use encoding_rs::Encoding;
use windrow::{Dialect, InputOrder, Options};

use crate::format::Format;

const EXAMPLE: &str = "\
With neither -e nor -f, statements come from standard input: at a prompt, if that is a terminal.

Examples:
  windrow -e \"SELECT *, sum(sales) OVER (PARTITION BY shop ORDER BY day) AS total FROM 'sales.csv'\"
  windrow -e \"SELECT *, sales - lag(sales) OVER (ORDER BY day) AS rise FROM 'sales.csv'
              WHERE shop = 'north' QUALIFY rise > 0\"";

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

    /// Promise that rows are grouped by PARTITION BY and ordered by ORDER BY, and stream them. With
    /// OVER (FROM ...), promise instead that all files are in the order of the first ORDER BY key
    #[arg(long)]
    pub sorted: bool,

    /// Take the promise of --sorted on trust. If it is false, the results are wrong
    #[arg(long, requires = "sorted")]
    pub unchecked: bool,

    /// Whose rules to follow for null order, result types and overflow
    #[arg(long, value_parser = dialects(), default_value = "standard", ignore_case = true)]
    dialect: Dialect,

    /// How many threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,

    /// The memory to keep within, such as 200MB or 4GiB [default: half of what the process may use]
    #[arg(long, value_name = "SIZE", value_parser = memory_limit)]
    pub memory_limit: Option<ByteSize>,

    /// Where rows go that don't fit in memory [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", value_parser = folder)]
    spill_dir: Option<PathBuf>,

    /// Cut Parquet's INT96 timestamps to microseconds, in which any year fits
    #[arg(long)]
    pub int96_microseconds: bool,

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
    /// The character between fields, or `tab` [default: found in the input; a comma in the output]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub delimiter: Option<u8>,

    /// The input's line of column names; those above it are skipped [default: the first below any title]
    #[arg(long, value_name = "N")]
    pub header_line: Option<NonZeroU64>,

    /// The input has no header: call its columns column1, column2 and so on
    #[arg(long, conflicts_with = "header_line")]
    pub no_input_header: bool,

    /// Read this value as null, like an empty field
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub null: Vec<String>,

    /// Read this column as text, whatever it looks like
    #[arg(long, value_name = "COLUMN")]
    pub text: Vec<String>,

    /// Read this column's numbers as floats, even if that rounds them or makes two spellings one
    #[arg(long, value_name = "COLUMN")]
    pub float: Vec<String>,

    /// What a last row is that starts with a word such as Total
    #[arg(long, value_enum, value_name = "READING", ignore_case = true)]
    pub totals_row: Option<TotalsRow>,

    /// The input's encoding, such as windows-1252 or shift_jis [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,

    /// Read dates that are written like this, such as %d/%m/%Y
    #[arg(long, value_name = "FORMAT", value_parser = date_format)]
    pub date_format: Vec<String>,

    /// What stands before the decimals of the input's numbers [default: found for each column]
    #[arg(long, value_enum, value_name = "MARK", ignore_case = true)]
    pub decimal_mark: Option<DecimalMark>,

    /// How the input has a quote inside a quoted value [default: double]
    #[arg(long, value_enum, value_name = "STYLE", ignore_case = true)]
    pub quoting: Option<Quoting>,
}

impl CsvFlags {
    /// Whether `--text` names this column.
    pub fn is_text(&self, column: &str) -> bool {
        names_column(&self.text, column)
    }

    /// Whether `--float` names this column.
    pub fn is_float(&self, column: &str) -> bool {
        names_column(&self.float, column)
    }
}

fn names_column(names: &[String], column: &str) -> bool {
    names.iter().any(|name| name.to_lowercase() == column.to_lowercase())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum TotalsRow {
    Skip,
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum DecimalMark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Quoting {
    Double,
    Backslash,
    None,
}

fn dialects() -> impl TypedValueParser<Value = Dialect> {
    let names = Dialect::ALL.iter().map(|dialect| dialect.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Dialect>())
}

impl Flags {
    pub fn options(&self) -> Options {
        let mut options = Options::new(self.dialect);
        options.parallel = self.threads != Some(1);
        options
    }

    pub fn spill_dir(&self) -> PathBuf {
        self.spill_dir.clone().unwrap_or_else(std::env::temp_dir)
    }

    /// The order that `--sorted` promises.
    pub fn promised_order(&self) -> Option<InputOrder> {
        let order = InputOrder::sorted();
        self.sorted.then(|| if self.unchecked { order.unchecked() } else { order })
    }
}

fn output_path(text: &str) -> Result<PathBuf, String> {
    Format::of(text.as_ref()).map(|_| text.into()).map_err(str::to_owned)
}

fn memory_limit(text: &str) -> Result<ByteSize, &'static str> {
    match text.parse() {
        Ok(size) if size >= ByteSize::kb(100) => Ok(size),
        Ok(_) | Err(_) => Err("expected a size of at least 100KB, such as 200MB or 4GiB"),
    }
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected NAME=VALUE"),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    // Python's names have other hyphens: `latin-1`, `euc_jp`.
    let labels = [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], "")];
    let known = labels.iter().find_map(|it| Encoding::for_label_no_replacement(it.as_bytes()));
    known.ok_or("expected a name such as windows-1252, latin1, utf-16le, shift_jis or gbk")
}

fn date_format(text: &str) -> Result<String, &'static str> {
    let is_year = |item: &Item| {
        matches!(item, Item::Numeric(Numeric::Year | Numeric::YearMod100 | Numeric::IsoYear, _))
    };
    match StrftimeItems::new(text).parse() {
        Ok(items) if items.iter().any(is_year) || text == "%+" => Ok(text.to_owned()),
        Ok(_) | Err(_) => Err("expected a strftime format with a year, such as %d/%m/%Y"),
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected `tab` or one ASCII character, other than a quote or a line break"),
    }
}
