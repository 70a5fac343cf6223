//! Output for people to read: CSV, or a table on a terminal.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::pretty::pretty_format_batches_with_options;
use arrow_schema::{Schema, SchemaRef};
use indicatif::ProgressBar;

use super::Writer;
use crate::failure::Result;

/// A long result is printed as several tables, so that it need not be held whole.
const TABLE_ROWS: usize = 1000;

/// Unlike Arrow's CSV writer, this one takes lists, and tells a closed pipe from other errors.
pub struct CsvWriter {
    writer: csv::Writer<Box<dyn Write>>,
    /// Held back until the first rows, so that a statement that fails prints nothing.
    header: Option<Vec<String>>,
}

impl CsvWriter {
    pub fn new(sink: Box<dyn Write>, schema: &Schema, delimiter: u8, has_header: bool) -> Self {
        let mut builder = csv::WriterBuilder::new();
        let names = schema.fields().iter().map(|field| field.name().clone());
        Self {
            writer: builder.delimiter(delimiter).buffer_capacity(1 << 16).from_writer(sink),
            header: has_header.then(|| names.collect()),
        }
    }

    fn write_header(&mut self) -> csv::Result<()> {
        self.header.take().map_or(Ok(()), |names| self.writer.write_record(names))
    }
}

impl Writer for CsvWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write_header()?;
        let options = FormatOptions::new().with_display_error(false);
        let columns = batch.columns().iter().map(|array| ArrayFormatter::try_new(array, &options));
        let columns = columns.collect::<std::result::Result<Vec<_>, _>>()?;
        let mut field = String::new();
        for row in 0..batch.num_rows() {
            for column in &columns {
                field.clear();
                column.value(row).write(&mut field)?;
                self.writer.write_field(&field)?;
            }
            self.writer.write_record(None::<&[u8]>)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.write_header()?;
        Ok(self.writer.flush()?)
    }
}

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
            field.as_ref().clone().with_name(if has_header { field.name() } else { "" })
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        // Without rows, the table is its header.
        let batches = vec![RecordBatch::new_empty(schema.clone())];
        Self { schema, has_header, bar: bar.clone(), batches, rows: 0 }
    }

    fn print(&mut self) -> Result<()> {
        let options = FormatOptions::new().with_null("NULL");
        let table = pretty_format_batches_with_options(&self.batches, &options)?.to_string();
        self.batches.clear();
        self.rows = 0;
        let mut lines = table.lines().skip(if self.has_header { 0 } else { 2 });
        Ok(self.bar.suspend(|| lines.try_for_each(|line| writeln!(io::stdout(), "{line}")))?)
    }
}

impl Writer for TableWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut rest = RecordBatch::try_new(self.schema.clone(), batch.columns().to_vec())?;
        while rest.num_rows() > 0 {
            if self.rows == TABLE_ROWS {
                self.print()?;
            }
            let taken = rest.num_rows().min(TABLE_ROWS - self.rows);
            self.batches.push(rest.slice(0, taken));
            self.rows += taken;
            rest = rest.slice(taken, rest.num_rows() - taken);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.print()
    }
}
