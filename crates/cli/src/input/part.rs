//! One file of a source.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, UInt32Array};
use arrow_schema::{FieldRef, Schema, SchemaRef};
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
    /// For each column that any of the source's files has, its position here.
    places: Vec<Option<usize>>,
    /// The values of the source's other columns, which come from the names of folders.
    pub keys: Vec<Option<String>>,
    /// False in a folder or a glob.
    is_alone: bool,
}

enum Reader {
    Arrow(Content),
    /// With its footer, unless that is to be parsed again.
    Parquet(Content, Option<columnar::ParquetFile>),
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
                (file.schema().clone(), Reader::Parquet(content, Some(file)))
            }
            Format::Csv(delimiter) => {
                let file = CsvFile::open(content, delimiter, &flags.csv)?;
                if let Some(warning) = file.title_warning() {
                    warn(format_args!("'{name}': {warning}"));
                }
                (file.schema.clone(), Reader::Csv(Box::new(file)))
            }
        };
        let places = (0..schema.fields().len()).map(Some).collect();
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

    /// Lets go of a Parquet file and its footer until it is scanned, since a source may have very many.
    pub fn closed(mut self) -> Self {
        if let Reader::Parquet(_, file) = &mut self.reader {
            *file = None;
        }
        self
    }

    pub fn is_csv(&self) -> bool {
        matches!(self.reader, Reader::Csv(_))
    }

    /// Makes it a part of a source with these columns, of which the first file has `first_width`.
    pub fn align(
        &mut self,
        columns: &[FieldRef],
        first_width: usize,
        keys: Vec<Option<String>>,
    ) -> Result<()> {
        self.places = union::places(columns, &self.schema);
        if first_width > 0 && self.places[..first_width].iter().all(Option::is_none) {
            let mut cause = "it has none of the first file's columns".to_owned();
            if self.is_csv() {
                cause += "; if the files have no header, pass --no-input-header";
            }
            return Err(Failure::new(cause).context(&self.context));
        }
        self.keys = keys;
        self.is_alone = false;
        Ok(())
    }

    /// Whether it has the source's column at this position, in itself or in its path.
    pub fn has_column(&self, position: usize) -> bool {
        self.places.get(position).is_none_or(Option::is_some)
    }

    /// Shows the survey the values of CSV. `number` is this part's in its source.
    pub fn survey(&self, number: usize, survey: &mut Survey, bar: &ProgressBar) -> Result<()> {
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
        let scan = self.scan_file(request, own, bar).and_then(|scan| self.with_keys(scan, &keys));
        let scan = scan.map_err(|failure| failure.context(&context))?;
        let batches = scan.batches.map(move |batch| batch.map_err(|it| it.context(&context)));
        Ok(Scan { batches: Box::new(batches), ..scan })
    }

    fn scan_file(
        &self,
        request: &Request,
        columns: Vec<Column>,
        bar: &ProgressBar,
    ) -> Result<Scan> {
        let request = &request.placed(&self.places);
        let scan = match &self.reader {
            // A panic in this reader would be a bug of ours, and no sign of a damaged file.
            Reader::Csv(file) => {
                let placed = columns.into_iter().filter_map(|mut column| {
                    column.position = self.places[column.position]?;
                    Some(column)
                });
                return file.scan(placed.collect(), request.memory.for_a_batch(), bar);
            }
            Reader::Arrow(content) => {
                contain_panic(|| columnar::scan_arrow(content.file()?, request, bar))?
            }
            Reader::Parquet(content, file) => contain_panic(|| {
                let file = file.clone().map_or_else(|| open_parquet(content), Ok)?;
                columnar::scan_parquet(file, request, self.is_alone, bar)
            })?,
        };
        let mut batches = scan.batches;
        let next = move || contain_panic(|| batches.next().transpose()).transpose();
        Ok(Scan { batches: Box::new(std::iter::from_fn(next)), ..scan })
    }

    fn key_at(&self, position: usize) -> Option<&Option<String>> {
        self.keys.get(position.checked_sub(self.places.len())?)
    }

    /// Adds these columns, which have one value for the whole file.
    fn with_keys(&self, scan: Scan, keys: &[Column]) -> Result<Scan> {
        if keys.is_empty() {
            return Ok(scan);
        }
        let values = keys.iter().map(|column| {
            let value =
                self.key_at(column.position).and_then(|key| column.unless_null(key.as_deref()?));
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
