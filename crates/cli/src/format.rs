//! File formats, told apart by extension.

use std::path::Path;

pub const UNKNOWN_EXTENSION: &str =
    "the name must end in .arrow, .feather, .ipc, .parquet, .csv or .tsv";

/// The delimiters of CSV that are found without a flag.
pub const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Arrow,
    Parquet,
    /// With its usual delimiter.
    Csv(u8),
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, &'static str> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("arrow" | "feather" | "ipc") => Ok(Self::Arrow),
            Some("parquet") => Ok(Self::Parquet),
            Some("csv") => Ok(Self::Csv(b',')),
            Some("tsv") => Ok(Self::Csv(b'\t')),
            _ => Err(UNKNOWN_EXTENSION),
        }
    }
}
