//! A statement's result, written a batch at a time.

mod access;
mod atomic_file;
mod csv;
mod description;
mod encodings;
mod far_dates;
mod ipc;
mod own_values;
mod parquet;
mod signals;
mod text;
mod writer;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use indicatif::ProgressBar;

pub use atomic_file::{AtomicFile, clean_up_on_signals};

use self::parquet::ParquetWriter;
use crate::failure::{Failure, Result, contain_panic};
use crate::flags::Flags;
use crate::format::Format;
use crate::memory::Memory;
use crate::metadata::{self, Change};
use crate::retype::{convert_columns, map_leaves, with_wide_keys};
use csv::CsvWriter;
use ipc::IpcWriter;
use text::TableWriter;
use writer::Writer;

pub struct OutputColumn {
    pub name: String,
    /// Its position in the batches to come.
    pub position: usize,
    /// Its position in the source, unless it is computed.
    pub origin: Option<usize>,
    /// Whether those batches share their dictionaries for it.
    pub has_fixed_dictionaries: bool,
    /// Whether its buffers may hold values that a CASE or a `nullif` has left out.
    pub may_hide_values: bool,
}

pub struct Output {
    context: String,
    format: Format,
    positions: Vec<usize>,
    schema: SchemaRef,
    writer: Box<dyn Writer>,
    file: Option<AtomicFile>,
}

impl Output {
    pub fn is_text(flags: &Flags) -> bool {
        matches!(format(flags), Ok(Format::Csv(_)))
    }

    /// Whether the result is a table for someone to look at.
    pub fn is_terminal(flags: &Flags) -> bool {
        flags.output.is_none() && io::stdout().is_terminal()
    }

    /// `input` is the source's own schema, and `batches` that of the batches to come.
    pub fn create(
        input: &Schema,
        batches: &Schema,
        columns: &[OutputColumn],
        may_drop_rows: bool,
        flags: &Flags,
        memory: &Memory,
        bar: &ProgressBar,
    ) -> Result<Self> {
        let format = format(flags)?;
        let fields = columns.iter().map(|column| {
            let field = batches.field(column.position);
            // A dictionary that never changes fits its own keys, if they were widened for a window.
            let declared = column.origin.map(|at| input.field(at)).filter(|declared| {
                column.has_fixed_dictionaries && map_leaves(declared, &mut with_wide_keys) == *field
            });
            let field = declared.unwrap_or(field).clone().with_name(&column.name);
            encodings::storable(&field, format, column.has_fixed_dictionaries)
        });
        let schema = Schema::new(Vec::from_iter(fields));
        let origins = columns.iter().map(|column| column.origin).collect();
        let change = Change { source: input, result: &schema, origins, may_drop_rows };
        let metadata = metadata::of_result(&change);
        let schema = Arc::new(schema.with_metadata(metadata));
        let context = match &flags.output {
            Some(path) => format!("can't write '{}'", path.display()),
            None => "can't write to standard output".to_owned(),
        };
        let open = || {
            let Some(path) = &flags.output else { return Ok((printer(&schema, flags, bar), None)) };
            let (file, atomic_file) = AtomicFile::create(path)?;
            let writer: Box<dyn Writer> = match format {
                Format::Arrow => {
                    let hiding = (0..columns.len()).filter(|&at| columns[at].may_hide_values);
                    Box::new(IpcWriter::new(
                        file,
                        &schema,
                        hiding.collect(),
                        may_drop_rows,
                        &flags.spill_dir(),
                    )?)
                }
                Format::Parquet => {
                    let origins =
                        columns.iter().map(|it| it.origin.map(|at| input.field(at).data_type()));
                    Box::new(ParquetWriter::new(file, &schema, origins, memory.for_a_row_group())?)
                }
                Format::Csv(delimiter) => csv_writer(Box::new(file), delimiter, &schema, flags),
            };
            Ok((writer, Some(atomic_file)))
        };
        let (writer, file) = guarded(format, &context, open)?;
        let positions = columns.iter().map(|column| column.position).collect();
        Ok(Self { context, format, positions, schema, writer, file })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        guarded(self.format, &self.context, || {
            let columns = self.positions.iter().map(|&at| batch.column(at));
            self.writer.write(&convert_columns(columns, batch.num_rows(), &self.schema)?)
        })
    }

    pub fn finish(mut self) -> Result<Option<AtomicFile>> {
        guarded(self.format, &self.context, || self.writer.finish())?;
        Ok(self.file)
    }
}

/// Writes the names and types of the columns to standard output.
pub fn print_description(
    batches: &Schema,
    columns: &[OutputColumn],
    flags: &Flags,
    bar: &ProgressBar,
) -> Result<()> {
    let table = description::describe(batches, columns)?;
    let mut writer = printer(table.schema_ref(), flags, bar);
    writer.write(&table)?;
    writer.finish()
}

fn guarded<T>(format: Format, context: &str, write: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = match format {
        Format::Arrow | Format::Parquet => contain_panic(write),
        // A panic here would be a bug of ours, and no fault of the data.
        Format::Csv(_) => write(),
    };
    outcome.map_err(|failure| failure.context(context))
}

fn format(flags: &Flags) -> Result<Format> {
    flags.output.as_deref().map_or(Ok(Format::Csv(b',')), Format::of).map_err(Failure::new)
}

fn printer(schema: &SchemaRef, flags: &Flags, bar: &ProgressBar) -> Box<dyn Writer> {
    if io::stdout().is_terminal() {
        return Box::new(TableWriter::new(schema, !flags.no_header, bar));
    }
    csv_writer(Box::new(io::stdout()), b',', schema, flags)
}

fn csv_writer(sink: Box<dyn Write>, usual: u8, schema: &Schema, flags: &Flags) -> Box<dyn Writer> {
    // A .tsv file has tabs, whatever the input has.
    let delimiter = flags.csv.delimiter.filter(|_| usual != b'\t').unwrap_or(usual);
    Box::new(CsvWriter::new(sink, schema, delimiter, !flags.no_header))
}
