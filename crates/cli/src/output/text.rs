//! Output for people to read: a table on a terminal.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_cast::pretty::pretty_format_batches;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use indicatif::ProgressBar;

use super::far_dates;
use super::writer::Writer;
use crate::failure::{Result, escaped};

/// A long result is printed as several tables, so that it need not be held whole.
const TABLE_ROWS: usize = 1000;

pub struct TableWriter {
    schema: SchemaRef,
    has_header: bool,
    bar: ProgressBar,
    /// The rows of the next table, and how many they are.
    batches: Vec<RecordBatch>,
    rows: usize,
}

impl TableWriter {
    pub fn new(schema: &SchemaRef, has_header: bool, bar: &ProgressBar) -> Self {
        let fields = schema.fields().iter().map(|field| {
            let name = if has_header { escaped(field.name()) } else { String::new() };
            Field::new(name, DataType::Utf8, false)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        // Without rows, the table is its header.
        let batches = vec![RecordBatch::new_empty(schema.clone())];
        Self { schema, has_header, bar: bar.clone(), batches, rows: 0 }
    }

    fn print(&mut self) -> Result<()> {
        let table = pretty_format_batches(&self.batches)?.to_string();
        self.batches.clear();
        self.rows = 0;
        let mut lines = table.lines().skip(if self.has_header { 0 } else { 2 });
        Ok(self.bar.suspend(|| lines.try_for_each(|line| writeln!(io::stdout(), "{line}")))?)
    }
}

impl Writer for TableWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut rest = batch.clone();
        while rest.num_rows() > 0 {
            if self.rows == TABLE_ROWS {
                self.print()?;
            }
            let taken = rest.num_rows().min(TABLE_ROWS - self.rows);
            let columns = rest.columns().iter().map(|column| printable(&column.slice(0, taken)));
            let columns = columns.collect::<Result<_>>()?;
            self.batches.push(RecordBatch::try_new(self.schema.clone(), columns)?);
            self.rows += taken;
            rest = rest.slice(taken, rest.num_rows() - taken);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.print()
    }
}

fn printable(column: &ArrayRef) -> Result<ArrayRef> {
    let options = far_dates::format_options().with_null("NULL");
    let formatter = far_dates::formatter(column, &options)?;
    let cells = (0..column.len()).map(|row| escaped(formatter.value(row)));
    Ok(Arc::new(StringArray::from_iter_values(cells)))
}
