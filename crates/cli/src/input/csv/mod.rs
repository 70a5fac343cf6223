//! CSV files. A first pass over the whole file finds the types, and a second builds the batches,
//! so a value far down can't be misread and memory stays bounded.

mod census;
mod rows;
mod spelling;

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use indicatif::ProgressBar;

use super::{BATCH_ROWS, Request, Scan};
use crate::failure::{Failure, Result, note};
use crate::flags::CsvFlags;
use crate::progress;
use census::{Census, Misfit};
use rows::{Layout, Rows};

/// A batch ends early at this much text, well before its offsets could overflow.
const BATCH_BYTES: usize = 64 << 20;

/// The most rows that a title and notes above a table are expected to take.
const PREAMBLE_ROWS: usize = 50;

pub struct CsvFile {
    layout: Arc<Layout>,
    names: Vec<String>,
}

impl CsvFile {
    pub fn open(file: File, default_delimiter: u8, flags: &CsvFlags) -> Result<Self> {
        let delimiter = flags.delimiter.unwrap_or(default_delimiter);
        let layout = Arc::new(Layout { file, delimiter, flags: flags.clone() });
        let mut rows = Rows::new(&layout, &ProgressBar::hidden())?;
        // A title taken for the header shows in the rows below it. Unless that is found now, the
        // statement's columns are blamed instead.
        for _ in 0..PREAMBLE_ROWS {
            rows.advance()?;
        }
        Ok(Self { layout, names: rows.names })
    }

    pub fn schema(&self) -> SchemaRef {
        let fields = self.names.iter().map(|name| Field::new(name, DataType::Utf8, true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    pub fn scan(&self, request: &Request, bar: &ProgressBar) -> Result<Scan> {
        let censuses = self.survey(request, bar)?;
        let type_of = |position: usize, usage| match censuses.get(&position) {
            Some(census) => census.data_type(usage).map_err(|misfit| self.refuse(position, misfit)),
            None => Ok(DataType::Utf8),
        };
        let mut columns = Vec::new();
        for (&position, &usage) in request.used {
            let field = Field::new(&self.names[position], type_of(position, Some(usage))?, true);
            columns.push((position, field));
        }
        let mut passed = BTreeMap::new();
        for &position in &request.passed {
            let data_type =
                if request.keeps_spelling { DataType::Utf8 } else { type_of(position, None)? };
            // Names are trimmed, so with a space in front this copy can't be taken for a column.
            let name = format!(" {}", self.names[position]);
            passed.insert(position, columns.len());
            columns.push((position, Field::new(name, data_type, true)));
        }
        let (positions, fields): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let schema = Arc::new(Schema::new(fields));

        progress::begin(bar, "reading", self.layout.file.metadata()?.len());
        let (mut rows, batch_schema) = (Rows::new(&self.layout, bar)?, schema.clone());
        let next = move || read_batch(&mut rows, &positions, &batch_schema).transpose();
        let batches = Box::new(std::iter::from_fn(next));
        Ok(Scan { schema, batches, passed, has_fixed_dictionaries: false })
    }

    /// The first pass. It also finds a malformed row before any output is written.
    fn survey(&self, request: &Request, bar: &ProgressBar) -> Result<BTreeMap<usize, Census>> {
        let is_text = |position: usize| {
            let name = self.names[position].to_lowercase();
            self.layout.flags.text.iter().any(|text| text.to_lowercase() == name)
        };
        let typed = request.passed.iter().filter(|_| !request.keeps_spelling);
        let typed = typed.chain(request.used.keys()).filter(|&&position| !is_text(position));
        let mut censuses: BTreeMap<_, _> = typed.map(|&at| (at, Census::default())).collect();

        progress::begin(bar, "checking", self.layout.file.metadata()?.len());
        let mut rows = Rows::new(&self.layout, bar)?;
        let mut totals_row = None;
        while rows.advance()? {
            for (&position, census) in &mut censuses {
                if let Some(value) = rows.value(position) {
                    census.add(value, rows.offset());
                }
            }
            let label = (0..self.names.len()).find_map(|position| rows.value(position));
            totals_row = label.filter(|label| spelling::is_total(label)).map(|_| rows.offset());
        }

        let warn = |warning: String| bar.suspend(|| note(format_args!("warning: {warning}")));
        if let Some(offset) = totals_row {
            let line = self.layout.line_at(offset)?;
            warn(format!("line {line} looks like a row of totals, and is read as data"));
        }
        // Where semicolons separate fields, points often separate thousands.
        for (&position, census) in censuses.iter().filter(|_| self.layout.delimiter == b';') {
            if let Some(value) = census.point_that_may_group() {
                let name = &self.names[position];
                warn(format!("column `{name}`: the point in {value} is read as a decimal point"));
            }
        }
        Ok(censuses)
    }

    fn refuse(&self, position: usize, misfit: Misfit) -> Failure {
        let Misfit { offset, value, cause, may_be_text } = misfit;
        let name = &self.names[position];
        let mut message = format!("column `{name}`: '{value}' {cause}");
        if may_be_text {
            message += &format!("; to order the column as text, pass --text '{name}'");
        }
        self.layout.failure_at(offset, message)
    }
}

fn read_batch(
    rows: &mut Rows,
    positions: &[usize],
    schema: &SchemaRef,
) -> Result<Option<RecordBatch>> {
    let mut texts: Vec<_> = positions.iter().map(|_| StringBuilder::new()).collect();
    let (mut count, mut bytes) = (0, 0);
    while count < BATCH_ROWS && bytes < BATCH_BYTES && rows.advance()? {
        for ((text, &position), field) in texts.iter_mut().zip(positions).zip(schema.fields()) {
            let value = rows.value(position);
            bytes += value.map_or(0, str::len);
            match field.data_type() {
                DataType::Timestamp(..) => text.append_option(value.map(spelling::with_seconds)),
                _ => text.append_option(value),
            }
        }
        count += 1;
    }
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let parse = |(text, field): (&mut StringBuilder, &Arc<Field>)| match field.data_type() {
        DataType::Null => Ok(new_null_array(&DataType::Null, count)),
        data_type => cast_with_options(&text.finish(), data_type, &strictly).map_err(|error| {
            Failure::from(error).context(format_args!("column `{}`", field.name().trim()))
        }),
    };
    let columns: Result<Vec<ArrayRef>> = texts.iter_mut().zip(schema.fields()).map(parse).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(count));
    let batch = RecordBatch::try_new_with_options(schema.clone(), columns?, &options)?;
    Ok((count > 0).then_some(batch))
}
