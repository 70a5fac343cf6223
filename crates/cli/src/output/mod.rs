//! A statement's result, written a batch at a time.

mod encodings;
mod staged;
mod text;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_cast::cast;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{Schema, SchemaRef};
use indicatif::ProgressBar;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

pub use staged::{StagedFile, clean_up_on_interrupt};

use crate::failure::{Failure, Result, contain_panic};
use crate::flags::Flags;
use crate::format::Format;
use text::{CsvWriter, TableWriter};

pub struct OutputColumn {
    pub name: String,
    /// Its position in the batches to come.
    pub position: usize,
    /// Whether those batches share their dictionaries for it.
    pub has_fixed_dictionaries: bool,
}

pub struct Output {
    context: String,
    positions: Vec<usize>,
    schema: SchemaRef,
    writer: Box<dyn Writer>,
    file: Option<StagedFile>,
}

trait Writer {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    fn finish(&mut self) -> Result<()>;
}

impl Output {
    pub fn is_text(flags: &Flags) -> bool {
        matches!(format(flags), Ok(Format::Csv(_)))
    }

    pub fn create(
        batches: &Schema,
        columns: Vec<OutputColumn>,
        flags: &Flags,
        bar: &ProgressBar,
    ) -> Result<Self> {
        let format = format(flags)?;
        let fields = columns.iter().map(|column| {
            let field = batches.field(column.position).clone().with_name(&column.name);
            encodings::storable(field, format, column.has_fixed_dictionaries)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let context = match &flags.output {
            Some(path) => format!("can't write '{}'", path.display()),
            None => "can't write to standard output".to_owned(),
        };
        let opened = contain_panic(|| open(flags.output.as_deref(), &schema, flags, bar));
        let (writer, file) = opened.map_err(|failure| failure.context(&context))?;
        let positions = columns.iter().map(|column| column.position).collect();
        Ok(Self { context, positions, schema, writer, file })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let written = contain_panic(|| {
            let columns = self.positions.iter().zip(self.schema.fields());
            let columns = columns.map(|(&at, field)| cast(batch.column(at), field.data_type()));
            let columns = columns.collect::<std::result::Result<_, _>>()?;
            self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?)
        });
        written.map_err(|failure| failure.context(&self.context))
    }

    pub fn finish(mut self) -> Result<Option<StagedFile>> {
        contain_panic(|| self.writer.finish()).map_err(|failure| failure.context(&self.context))?;
        Ok(self.file)
    }
}

fn format(flags: &Flags) -> Result<Format> {
    flags.output.as_deref().map_or(Ok(Format::Csv(b',')), Format::of).map_err(Failure::new)
}

fn open(
    path: Option<&Path>,
    schema: &SchemaRef,
    flags: &Flags,
    bar: &ProgressBar,
) -> Result<(Box<dyn Writer>, Option<StagedFile>)> {
    let has_header = !flags.no_header;
    let csv = |sink, usual| {
        Box::new(CsvWriter::new(sink, schema, flags.csv.delimiter.unwrap_or(usual), has_header))
    };
    let Some(path) = path else {
        if io::stdout().is_terminal() {
            return Ok((Box::new(TableWriter::new(schema, has_header, bar)), None));
        }
        return Ok((csv(Box::new(io::stdout()), b','), None));
    };
    let (file, staged) = StagedFile::create(path)?;
    let writer: Box<dyn Writer> = match format(flags)? {
        Format::Arrow => Box::new(FileWriter::try_new_buffered(file, schema)?),
        Format::Parquet => {
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
            Box::new(ArrowWriter::try_new(file, schema.clone(), Some(properties.build()))?)
        }
        Format::Csv(delimiter) => csv(Box::new(file), delimiter),
    };
    Ok((writer, Some(staged)))
}

impl Writer for FileWriter<BufWriter<File>> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(FileWriter::write(self, batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        FileWriter::finish(self)?;
        Ok(self.flush()?)
    }
}

impl Writer for ArrowWriter<File> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(ArrowWriter::write(self, batch)?)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(ArrowWriter::finish(self).map(drop)?)
    }
}
