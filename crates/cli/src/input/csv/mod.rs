//! CSV files. A first pass over the whole file finds the types, and a second builds the batches,
//! so a value far down can't be misread and memory stays bounded.

mod layout;
mod records;
mod rows;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use indicatif::ProgressBar;

use super::content::Content;
use super::infer::{Column, Survey};
use super::scan::{BATCH_ROWS, Scan};
use crate::failure::Result;
use crate::flags::CsvFlags;
use crate::progress;
use layout::Layout;
use records::Records;
use rows::Rows;

/// What a value takes besides its text: its offset, and then its parsed form.
const VALUE_BYTES: usize = 12;

/// The most rows that a title and notes above a table are expected to take.
const PREAMBLE_ROWS: usize = 50;

pub struct CsvFile {
    content: Content,
    layout: Layout,
    flags: CsvFlags,
    names: Vec<String>,
}

impl CsvFile {
    pub fn open(content: Content, usual_delimiter: u8, flags: &CsvFlags) -> Result<Self> {
        let layout = Layout::find(&content, usual_delimiter, flags)?;
        let mut file = Self { content, layout, flags: flags.clone(), names: Vec::new() };
        let mut rows = file.skim(&ProgressBar::hidden())?;
        // A title taken for the header shows in the rows below it. Unless that is found now, the
        // statement's columns are blamed instead.
        for _ in 0..PREAMBLE_ROWS {
            rows.advance()?;
        }
        file.names = rows.names;
        Ok(file)
    }

    pub fn schema(&self) -> SchemaRef {
        let fields = self.names.iter().map(|name| Field::new(name, DataType::Utf8, true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// What was doubtful about the delimiter and the header.
    pub fn warnings(&self) -> &[String] {
        &self.layout.warnings
    }

    /// The first pass. It also finds a malformed row before any output is written. `places` has
    /// this file's position for each of the source's columns. Gives warnings.
    pub fn survey(
        &self,
        part: usize,
        places: &[usize],
        survey: &mut Survey,
        bar: &ProgressBar,
    ) -> Result<Vec<String>> {
        if self.layout.dialect.delimiter == b';' {
            survey.note_semicolons(self.layout.has_decimal_commas);
        }
        progress::begin(bar, "checking", self.content.stored_bytes());
        let mut rows = self.skim(bar)?;
        let mut totals_line = None;
        while rows.advance()? {
            let record = rows.record();
            let value_at = |position| places.get(position).map(|&place| record.value(place));
            survey.add_row(part, Some(record.line), value_at);
            let label = record.trimmed().find(|value| !value.is_empty());
            totals_line = label.is_some_and(is_total).then_some(record.line);
        }
        let totals = totals_line
            .map(|line| format!("line {line} looks like a row of totals, and is read as data"));
        Ok(rows.warnings().chain(totals).collect())
    }

    /// The second pass.
    pub fn scan(
        &self,
        columns: &[Column],
        places: &[usize],
        batch_bytes: usize,
        bar: &ProgressBar,
    ) -> Result<Scan> {
        progress::begin(bar, "reading", self.content.stored_bytes());
        let records = Records::new(self.content.bytes(bar)?, self.layout.dialect);
        let schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(Column::field))));
        let mut batches = Batches {
            rows: Rows::new(records, &self.layout, &self.flags)?,
            columns: columns.iter().map(|it| (places[it.position], it.clone())).collect(),
            schema: schema.clone(),
            batch_bytes,
        };
        let batches = Box::new(std::iter::from_fn(move || batches.read().transpose()));
        Ok(Scan { schema, batches, passed: BTreeMap::new(), has_fixed_dictionaries: false })
    }

    fn skim(&self, bar: &ProgressBar) -> Result<Rows> {
        let records = Records::new(self.content.bytes(bar)?, self.layout.dialect);
        Rows::new(records.skimming(), &self.layout, &self.flags)
    }
}

struct Batches {
    rows: Rows,
    /// Each with its position in the file.
    columns: Vec<(usize, Column)>,
    schema: SchemaRef,
    batch_bytes: usize,
}

impl Batches {
    fn read(&mut self) -> Result<Option<RecordBatch>> {
        let mut texts = Vec::from_iter(self.columns.iter().map(|_| StringBuilder::new()));
        let mut count = 0;
        let mut bytes = 0;
        while count < BATCH_ROWS && bytes < self.batch_bytes && self.rows.advance()? {
            for (text, (place, column)) in texts.iter_mut().zip(&self.columns) {
                let value = column.unless_null(self.rows.record().value(*place));
                bytes += VALUE_BYTES + value.map_or(0, str::len);
                text.append_option(value);
            }
            count += 1;
        }
        let texts = texts.iter_mut().zip(&self.columns);
        let arrays = texts.map(|(text, (_, column))| column.parse(text.finish()));
        let arrays = arrays.collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?;
        Ok((count > 0).then_some(batch))
    }
}

fn is_total(label: &str) -> bool {
    let label = label.trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word))
}
