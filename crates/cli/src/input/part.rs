//! One file of a source.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, UInt32Array};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::take::take;
use indicatif::ProgressBar;

use super::columnar;
use super::content::Content;
use super::csv::CsvFile;
use super::infer::{Column, Survey};
use super::scan::{Request, Scan};
use super::union;
use crate::failure::{Failure, Result, contain_panic, warn};
use crate::flags::Flags;
use crate::format::Format;

pub struct Part {
    /// How a message about it starts.
    pub context: String,
    pub schema: SchemaRef,
    name: String,
    reader: Reader,
    /// For each column of the source's first file, its position here.
    places: Vec<usize>,
    /// The values of the source's other columns, which come from the names of folders.
    keys: Vec<String>,
    /// False in a folder or a glob.
    is_alone: bool,
}

enum Reader {
    Arrow(Content),
    Parquet(Content),
    Csv(Box<CsvFile>),
}

pub fn context(path: &Path) -> String {
    format!("can't read '{}'", path.display())
}

impl Part {
    pub fn open(path: &Path, content: Content, format: Format, flags: &Flags) -> Result<Self> {
        let name = path.display().to_string();
        let (schema, reader) = match format {
            Format::Arrow => {
                let content = content.decompressed(flags)?;
                (
                    contain_panic(|| columnar::arrow_schema(&content.file()?))?,
                    Reader::Arrow(content),
                )
            }
            Format::Parquet => {
                let content = content.decompressed(flags)?;
                let file = contain_panic(|| open_parquet(&content))?;
                (file.schema().clone(), Reader::Parquet(content))
            }
            Format::Csv(delimiter) => {
                let file = CsvFile::open(content, delimiter, &flags.csv)?;
                file.warnings()
                    .iter()
                    .for_each(|warning| warn(format_args!("'{name}': {warning}")));
                (file.schema(), Reader::Csv(Box::new(file)))
            }
        };
        let places = (0..schema.fields().len()).collect();
        Ok(Self {
            context: context(path),
            schema,
            name,
            reader,
            places,
            keys: Vec::new(),
            is_alone: true,
        })
    }

    pub fn is_csv(&self) -> bool {
        matches!(self.reader, Reader::Csv(_))
    }

    /// Makes it a part of a source whose first file has these columns.
    pub fn align(&mut self, first: &Schema, keys: Vec<String>) -> Result<()> {
        self.places = union::places(first, &self.schema).map_err(|failure| match failure {
            Failure::Error { message, .. } if self.is_csv() => Failure::new(format!(
                "{message}; if the files have no header, pass --no-input-header"
            )),
            other => other,
        })?;
        self.keys = keys;
        self.is_alone = false;
        Ok(())
    }

    /// Shows the survey all values that come as text. `number` is this part's in its source.
    pub fn survey(&self, number: usize, survey: &mut Survey, bar: &ProgressBar) -> Result<()> {
        survey.add_row(number, None, |position| self.key_at(position));
        if let Reader::Csv(file) = &self.reader {
            let warnings = file.survey(number, &self.places, survey, bar);
            for warning in warnings.map_err(|failure| failure.context(&self.context))? {
                bar.suspend(|| warn(format_args!("'{}': {warning}", self.name)));
            }
        }
        Ok(())
    }

    /// `columns` are the survey's, which follow any that have types in the file.
    pub fn scan(&self, request: &Request, columns: &[Column], bar: &ProgressBar) -> Result<Scan> {
        let (keys, own): (Vec<_>, Vec<_>) =
            columns.iter().cloned().partition(|column| self.key_at(column.position).is_some());
        let context = self.context.clone();
        let scan = self.scan_file(request, &own, bar).and_then(|scan| self.with_keys(scan, &keys));
        let mut scan = scan.map_err(|failure| failure.context(&context))?;
        let first = scan.schema.fields().len() - columns.len();
        let passed = own.iter().chain(&keys).zip(first..).filter(|(column, _)| column.is_passed);
        scan.passed.extend(passed.map(|(column, place)| (column.position, place)));
        let batches = scan.batches.map(move |batch| batch.map_err(|it| it.context(&context)));
        Ok(Scan { batches: Box::new(batches), ..scan })
    }

    fn scan_file(&self, request: &Request, columns: &[Column], bar: &ProgressBar) -> Result<Scan> {
        let request = &request.placed(&self.places);
        let scan = match &self.reader {
            // A panic in this reader would be a bug of ours, and no sign of a damaged file.
            Reader::Csv(file) => return file.scan(columns, &self.places, request.batch_bytes, bar),
            Reader::Arrow(content) => {
                contain_panic(|| columnar::scan_arrow(content.file()?, request, bar))?
            }
            Reader::Parquet(content) => contain_panic(|| {
                columnar::scan_parquet(open_parquet(content)?, request, self.is_alone, bar)
            })?,
        };
        let mut batches = scan.batches;
        let next = move || contain_panic(|| batches.next().transpose()).transpose();
        Ok(Scan { batches: Box::new(std::iter::from_fn(next)), ..scan })
    }

    fn key_at(&self, position: usize) -> Option<&str> {
        Some(self.keys.get(position.checked_sub(self.places.len())?)?)
    }

    /// Adds these columns, which have one value for the whole file.
    fn with_keys(&self, scan: Scan, keys: &[Column]) -> Result<Scan> {
        if keys.is_empty() {
            return Ok(scan);
        }
        let values = keys.iter().map(|column| {
            let value = self.key_at(column.position).and_then(|key| column.unless_null(key));
            column.parse(StringArray::from(vec![value]))
        });
        let values = values.collect::<Result<Vec<ArrayRef>>>()?;
        let fields = scan.schema.fields().iter().cloned();
        let fields = Vec::from_iter(fields.chain(keys.iter().map(|column| column.field().into())));
        let schema = Arc::new(Schema::new_with_metadata(fields, scan.schema.metadata().clone()));
        let batch_schema = schema.clone();
        let batches = scan.batches.map(move |batch| {
            let (_, mut columns, rows) = batch?.into_parts();
            let zeros = UInt32Array::from_value(0, rows);
            for value in &values {
                columns.push(take(value, &zeros, None)?);
            }
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            Ok(RecordBatch::try_new_with_options(batch_schema.clone(), columns, &options)?)
        });
        Ok(Scan { schema, batches: Box::new(batches), ..scan })
    }
}

fn open_parquet(content: &Content) -> Result<columnar::ParquetFile> {
    columnar::ParquetFile::try_new(content.file()?)
}
