//! CSV files. A first pass over the whole file finds the types, and a second builds the batches,
//! so a value far down can't be misread and memory stays bounded.

mod layout;
mod records;
mod rows;

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use indicatif::ProgressBar;

use super::content::Content;
use super::infer::{Column, Place, Survey};
use super::scan::{BATCH_ROWS, Scan};
use crate::failure::{Failure, Result};
use crate::flags::{CsvFlags, TotalsRow};
use crate::progress;
use layout::Layout;
use records::{RECORD_BYTES, SKIMMED_FIELD_BYTES};
use rows::Rows;

/// What a value takes besides its text: its offset, and then its parsed form.
const VALUE_BYTES: usize = 12;

/// The most rows that a title and notes above a table are expected to take.
const PREAMBLE_ROWS: usize = 50;

pub struct CsvFile {
    /// All of its columns are text.
    pub schema: SchemaRef,
    content: Content,
    layout: Layout,
}

impl CsvFile {
    pub fn open(content: Content, usual_delimiter: u8, flags: &CsvFlags) -> Result<Self> {
        let mut layout = Layout::find(&content, usual_delimiter, flags)?;
        let mut rows =
            Rows::new(content.bytes(&ProgressBar::hidden())?, layout, SKIMMED_FIELD_BYTES)?;
        if flags.totals_row == Some(TotalsRow::Skip) {
            layout.totals_line = rows.find_totals(|_| ())?;
        }
        // A title taken for the header shows in the rows below it. Unless that is found now, the
        // statement's columns are blamed instead.
        for _ in 0..PREAMBLE_ROWS {
            rows.next()?;
        }
        let fields = rows.names.iter().map(|name| Field::new(name, DataType::Utf8, true));
        Ok(Self { schema: Arc::new(Schema::new(Fields::from_iter(fields))), content, layout })
    }

    pub fn title_warning(&self) -> Option<String> {
        let line = self.layout.has_title.then_some(self.layout.dialect.first_line)?;
        Some(format!(
            "line {line} is read as the header, and the lines above it are skipped as a title; \
             --header-line sets the header"
        ))
    }

    /// The first pass. It also finds a malformed row before any output is written. `places` has
    /// this file's position for each of the source's columns. Gives warnings.
    pub fn survey(
        &self,
        part: usize,
        places: &[Option<usize>],
        survey: &mut Survey,
        bar: &ProgressBar,
    ) -> Result<Vec<String>> {
        survey.locale.has_semicolons |= self.layout.dialect.delimiter == b';';
        survey.locale.has_decimal_commas |= self.layout.has_decimal_commas;
        progress::begin(bar, "checking", self.content.stored_bytes());
        let mut rows = Rows::new(self.content.bytes(bar)?, self.layout, SKIMMED_FIELD_BYTES)?;
        let totals_line = rows.find_totals(|record| {
            let value_at = |position| Some(record.value((*places.get(position)?)?));
            survey.add_row(Place { part, line: Some(record.line) }, value_at);
        })?;
        if let (Some(line), None) = (totals_line, survey.flags.totals_row) {
            return Err(Failure::new(format!(
                "line {line} looks like a row of totals; pass --totals-row skip or --totals-row data"
            )));
        }
        Ok(rows.warnings().collect())
    }

    /// The second pass. The positions of `columns` are those in this file.
    pub fn scan(&self, columns: Vec<Column>, max_bytes: usize, bar: &ProgressBar) -> Result<Scan> {
        progress::begin(bar, "reading", self.content.stored_bytes());
        let mut rows = Rows::new(self.content.bytes(bar)?, self.layout, RECORD_BYTES)?;
        let schema = Arc::new(Schema::new(Fields::from_iter(columns.iter().map(Column::field))));
        let batch_schema = schema.clone();
        let next = move || read_batch(&mut rows, &columns, &batch_schema, max_bytes).transpose();
        let batches = Box::new(std::iter::from_fn(next));
        Ok(Scan { schema, batches, has_fixed_dictionaries: false })
    }
}

fn read_batch(
    rows: &mut Rows,
    columns: &[Column],
    schema: &SchemaRef,
    max_bytes: usize,
) -> Result<Option<RecordBatch>> {
    let mut texts = Vec::from_iter(columns.iter().map(|_| StringBuilder::new()));
    let mut count = 0;
    let mut bytes = 0;
    while count < BATCH_ROWS && bytes < max_bytes {
        let Some(record) = rows.next()? else { break };
        for (text, column) in texts.iter_mut().zip(columns) {
            let value = column.unless_null(record.value(column.position));
            bytes += VALUE_BYTES + value.map_or(0, str::len);
            text.append_option(value.filter(|value| !value.is_empty()));
        }
        count += 1;
    }
    let arrays = texts.iter_mut().zip(columns).map(|(text, column)| column.parse(text.finish()));
    let arrays = arrays.collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(count));
    let batch = RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?;
    Ok((count > 0).then_some(batch))
}
