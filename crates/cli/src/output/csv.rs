//! CSV output, quoted so that it reads back row for row.

use std::io::{self, BufWriter, Write};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Schema};

use super::far_dates;
use super::writer::Writer;
use crate::failure::{Failure, Result};
use crate::format::DELIMITERS;

/// Unlike Arrow's CSV writer, this one takes lists, and can put any field in quotes.
pub struct CsvWriter {
    sink: BufWriter<Box<dyn Write>>,
    delimiter: u8,
    /// Knows the fields that need quotes in any CSV.
    standard: csv_core::Writer,
    /// Held back until the first rows, so that a statement that fails prints nothing.
    header: Option<Vec<String>>,
}

impl CsvWriter {
    pub fn new(sink: Box<dyn Write>, schema: &Schema, delimiter: u8, has_header: bool) -> Self {
        let names = schema.fields().iter().map(|field| field.name().clone());
        Self {
            sink: BufWriter::with_capacity(1 << 16, sink),
            delimiter,
            standard: csv_core::WriterBuilder::new().delimiter(delimiter).build(),
            header: has_header.then(|| names.collect()),
        }
    }

    fn write_header(&mut self) -> io::Result<()> {
        self.header.take().map_or(Ok(()), |names| self.write_row(&names))
    }

    fn write_row(&mut self, fields: &[String]) -> io::Result<()> {
        // Bare delimiters would be skipped as a spreadsheet's empty row.
        let quotes_all = fields.iter().all(String::is_empty)
            || fields.iter().any(|field| self.may_pass_for_rows(field, fields.len()));
        for (position, field) in fields.iter().enumerate() {
            if position > 0 {
                self.sink.write_all(&[self.delimiter])?;
            }
            if quotes_all || self.needs_quotes(field, fields.len()) {
                write!(self.sink, "\"{}\"", field.replace('"', "\"\""))?;
            } else {
                self.sink.write_all(field.as_bytes())?;
            }
        }
        self.sink.write_all(b"\n")
    }

    fn needs_quotes(&self, field: &str, columns: usize) -> bool {
        let splits = |pair: &[u8]| DELIMITERS.contains(&pair[0]) && pair[1] != pair[0];
        self.standard.should_quote(field.as_bytes())
            || field.trim().len() < field.len()
            // With no delimiter in the file, another could be taken for it.
            || (columns == 1 && field.as_bytes().windows(2).any(splits))
    }

    /// Whether the field, if it alone had quotes, could be taken for rows between two stray ones.
    fn may_pass_for_rows(&self, field: &str, columns: usize) -> bool {
        let delimiters = field.bytes().filter(|&byte| byte == self.delimiter).count();
        delimiters > 0 && delimiters.is_multiple_of(columns - 1) && field.contains(['\r', '\n'])
    }
}

impl Writer for CsvWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write_header()?;
        let options = far_dates::format_options().with_display_error(false);
        let refusal = |position: usize, error: ArrowError| {
            Failure::from(error).in_column(batch.schema_ref().field(position).name())
        };
        let columns = batch.columns().iter().enumerate().map(|(position, array)| {
            far_dates::formatter(array, &options).map_err(|error| refusal(position, error))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut fields = vec![String::new(); columns.len()];
        for row in 0..batch.num_rows() {
            for (position, (field, column)) in fields.iter_mut().zip(&columns).enumerate() {
                field.clear();
                column.value(row).write(field).map_err(|error| refusal(position, error))?;
            }
            self.write_row(&fields)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.write_header()?;
        Ok(self.sink.flush()?)
    }
}
