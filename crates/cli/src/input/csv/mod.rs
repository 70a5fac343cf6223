//! CSV files. A first pass over the whole file finds the types, and a second builds the batches,
//! so a value far down can't be misread and memory stays bounded.

mod layout;
mod records;
mod rows;

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use indicatif::ProgressBar;

use super::content::Content;
use super::infer::{Column, Place, Survey};
use super::scan::{BATCH_ROWS, Scan};
use crate::failure::{Failure, Result};
use crate::flags::{CsvFlags, TotalsRow};
use crate::progress;
use layout::Layout;
use records::{Record, Records};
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
        if flags.totals_row == Some(TotalsRow::Skip) {
            file.layout.totals_line = file.find_totals()?;
        }
        Ok(file)
    }

    pub fn schema(&self) -> SchemaRef {
        let fields = self.names.iter().map(|name| Field::new(name, DataType::Utf8, true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// Says so if lines above the header are skipped.
    pub fn title_warning(&self) -> Option<&str> {
        self.layout.title_warning.as_deref()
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
        survey.locale.add_file(self.layout.dialect.delimiter, self.layout.has_decimal_commas);
        progress::begin(bar, "checking", self.content.stored_bytes());
        let mut rows = self.skim(bar)?;
        let mut totals_line = None;
        while rows.advance()? {
            let record = rows.record();
            let value_at = |position| Some(record.value((*places.get(position)?)?));
            survey.add_row(Place { part, line: Some(record.line) }, value_at);
            totals_line = resembles_totals(record).then_some(record.line);
        }
        if let (Some(line), None) = (totals_line, self.flags.totals_row) {
            return Err(Failure::new(format!(
                "line {line} looks like a row of totals; pass --totals-row skip or --totals-row data"
            )));
        }
        Ok(rows.warnings().collect())
    }

    /// The second pass.
    pub fn scan(
        &self,
        columns: &[Column],
        places: &[Option<usize>],
        batch_bytes: usize,
        bar: &ProgressBar,
    ) -> Result<Scan> {
        progress::begin(bar, "reading", self.content.stored_bytes());
        let records = Records::new(self.content.bytes(bar)?, self.layout.dialect);
        let schema =
            Arc::new(Schema::new(Vec::from_iter(columns.iter().map(|it| it.field.clone()))));
        let mut batches = Batches {
            rows: Rows::new(records, &self.layout, &self.flags)?,
            columns: columns
                .iter()
                .filter_map(|it| Some((places[it.position]?, it.clone())))
                .collect(),
            schema: schema.clone(),
            batch_bytes,
        };
        let batches = Box::new(std::iter::from_fn(move || batches.read().transpose()));
        Ok(Scan { schema, batches, has_fixed_dictionaries: false })
    }

    /// The line of the last row, if that has totals.
    fn find_totals(&self) -> Result<Option<u64>> {
        let mut rows = self.skim(&ProgressBar::hidden())?;
        let mut line = None;
        while rows.advance()? {
            line = resembles_totals(rows.record()).then_some(rows.record().line);
        }
        Ok(line)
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
                let value = column
                    .unless_null(self.rows.record().value(*place))
                    .filter(|it| !it.is_empty());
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

/// Whether a word such as `Total` comes first, and a number after it.
fn resembles_totals(record: &Record) -> bool {
    let mut values = record.trimmed().filter(|value| !value.is_empty());
    let label = values.next().unwrap_or_default().trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word))
        && values.any(|value| value.contains(|letter: char| letter.is_ascii_digit()))
}
