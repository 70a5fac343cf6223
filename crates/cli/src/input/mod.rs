//! Input files, read a batch at a time.

mod columnar;
mod csv;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use indicatif::ProgressBar;
use windrow::sql::Usage;

use self::csv::CsvFile;
use crate::failure::{Failure, Result, contain_panic};
use crate::flags::CsvFlags;
use crate::format::Format;

/// The rows in a batch, where the file leaves it open.
const BATCH_ROWS: usize = 8192;

/// An open file whose columns are known.
pub struct Source {
    context: String,
    schema: SchemaRef,
    reader: Reader,
}

enum Reader {
    Arrow(File),
    Parquet(columnar::ParquetFile),
    Csv(CsvFile),
}

/// The columns that a statement needs, by their position in the file.
pub struct Request<'a> {
    /// Those that windows read.
    pub used: &'a BTreeMap<usize, Usage>,
    /// Those that go to the output.
    pub passed: BTreeSet<usize>,
    /// Whether the output is text, so that passed text need not be parsed.
    pub keeps_spelling: bool,
}

/// The requested columns. Those that windows read keep their names.
pub struct Scan {
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
    /// For a passed column's position in the file, its position in the batches.
    pub passed: BTreeMap<usize, usize>,
    /// Whether all batches share their dictionaries.
    pub has_fixed_dictionaries: bool,
}

impl Source {
    pub fn open(path: &Path, csv: &CsvFlags) -> Result<Self> {
        let context = format!("can't read '{}'", path.display());
        let (schema, reader) = guarded(&context, || {
            let file = File::open(path)?;
            Ok(match Format::of(path).map_err(Failure::new)? {
                Format::Arrow => (columnar::arrow_schema(&file)?, Reader::Arrow(file)),
                Format::Parquet => {
                    let file = columnar::ParquetFile::try_new(file)?;
                    (file.schema().clone(), Reader::Parquet(file))
                }
                Format::Csv(delimiter) => {
                    let file = CsvFile::open(file, delimiter, csv)?;
                    (file.schema(), Reader::Csv(file))
                }
            })
        })?;
        Ok(Self { context, schema, reader })
    }

    /// The file's columns. Those of CSV are all text until they are scanned.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn scan(self, request: &Request, bar: &ProgressBar) -> Result<Scan> {
        let Self { context, reader, .. } = self;
        let scan = guarded(&context, || match reader {
            Reader::Arrow(file) => columnar::scan_arrow(file, request, bar),
            Reader::Parquet(file) => columnar::scan_parquet(file, request, bar),
            Reader::Csv(file) => file.scan(request, bar),
        })?;
        let mut batches = scan.batches;
        let next = move || guarded(&context, || batches.next().transpose()).transpose();
        Ok(Scan { batches: Box::new(std::iter::from_fn(next)), ..scan })
    }
}

fn guarded<T>(context: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
    contain_panic(read).map_err(|failure| failure.context(context))
}
