//! Arrow IPC, as a file or as a stream. A damaged one gives every row or an error.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_schema::{Schema, SchemaRef};
use indicatif::ProgressBar;

use super::selection::scan;
use crate::failure::{Failure, Result};
use crate::input::scan::{Request, Scan};
use crate::progress;
use crate::retype::{convert_columns, map_leaves, with_wide_keys};

const FILE_MAGIC: &[u8] = b"ARROW1";
/// What stands before the length of each message, since Arrow 0.15.
const MESSAGE_MARK: [u8; 4] = [0xff; 4];
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];
/// The footer's length, and the magic again.
const TRAILER_BYTES: u64 = 10;

pub fn arrow_schema(mut file: &File) -> Result<SchemaRef> {
    let schema = if is_file_format(file)? {
        FileReader::try_new(file, None).map(|reader| {
            // The footer can have metadata besides the schema's.
            let schema = reader.schema();
            let mut metadata = reader.custom_metadata().clone();
            metadata.extend(schema.metadata().clone());
            Arc::new(Schema::new_with_metadata(schema.fields().clone(), metadata))
        })
    } else {
        file.rewind()?;
        StreamReader::try_new_buffered(file, None).map(|reader| reader.schema())
    };
    schema.map_err(|error| {
        if is_too_deep(&error) {
            return Failure::new("a column nests past the limit of 60 levels for Arrow IPC");
        }
        Failure::from(error).context("not a whole Arrow IPC file or stream")
    })
}

/// Whether a schema was refused for its nesting, which only the message tells.
pub fn is_too_deep(error: &impl Display) -> bool {
    error.to_string().contains("DepthLimitReached")
}

pub fn scan_arrow(file: File, request: &Request, bar: &ProgressBar) -> Result<Scan> {
    let whole = arrow_schema(&file)?;
    let mut columns = request.columns();
    let has_fixed_dictionaries = is_file_format(&file)?;
    let fields = columns.iter().map(|position| {
        let field = whole.field(*position);
        // Arrow joins the dictionaries inside nested values, even where they are the same.
        let is_joined = field.data_type().is_nested() && request.used.contains_key(position);
        if has_fixed_dictionaries && !is_joined {
            field.clone()
        } else {
            map_leaves(field, &mut with_wide_keys)
        }
    });
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    if columns.is_empty() && !whole.fields().is_empty() {
        // Only a column can show that a batch's count of rows is damaged.
        let cheapest = whole.fields().iter().position(|field| field.data_type().is_primitive());
        columns.push(cheapest.unwrap_or(0));
    }
    let scan = if has_fixed_dictionaries {
        scan(schema.clone(), conformed(read_file(file, columns, bar)?, schema))
    } else {
        scan(schema.clone(), conformed(read_stream(file, columns, bar)?, schema))
    };
    Ok(Scan { has_fixed_dictionaries, ..scan })
}

fn conformed(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    schema: SchemaRef,
) -> impl Iterator<Item = Result<RecordBatch>> {
    batches.map(move |batch| {
        let batch = batch?;
        convert_columns(batch.columns(), batch.num_rows(), &schema)
    })
}

fn read_file(
    file: File,
    columns: Vec<usize>,
    bar: &ProgressBar,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
    check_blocks(&file)?;
    let mut reader = FileReader::try_new(file, Some(columns))?;
    let bar = bar.clone();
    progress::begin(&bar, "reading", reader.num_batches() as u64);
    // The reader takes a batch whose header is damaged for the end of the file.
    Ok((1..=reader.num_batches()).map(move |number| {
        bar.inc(1);
        let batch = reader.next().ok_or_else(|| damaged("its header is lost"));
        batch.and_then(|batch| Ok(batch?)).map_err(|it| it.context(format_args!("batch {number}")))
    }))
}

/// Checks that the blocks in the footer's list follow each other up to the footer, so that none
/// is missing from it or is there twice.
fn check_blocks(file: &File) -> Result<()> {
    let trailer_start = file.metadata()?.len().saturating_sub(TRAILER_BYTES);
    let trailer = bytes_at(file, trailer_start, TRAILER_BYTES)?;
    let footer_bytes = read_footer_length(trailer.try_into().unwrap_or_default())? as u64;
    let footer_start = trailer_start.saturating_sub(footer_bytes);
    let footer = bytes_at(file, footer_start, footer_bytes)?;
    let footer = arrow_ipc::root_as_footer(&footer).map_err(Failure::new)?;
    let lists = [footer.dictionaries(), footer.recordBatches()];
    let mut blocks = Vec::from_iter(lists.into_iter().flatten().flatten());
    blocks.sort_by_key(|block| block.offset());

    let check_gap = |start: u64, end: u64| {
        let gap = bytes_at(file, start, end.saturating_sub(start).min(64))?;
        let padding = gap.strip_prefix(&END_OF_STREAM).unwrap_or(&gap);
        if start > end || padding.iter().any(|&byte| byte != 0) {
            return Err(damaged("its footer doesn't list the batches that it holds"));
        }
        Ok(())
    };
    let mut end = schema_end(file)?;
    for block in blocks {
        let start = block.offset() as u64;
        let header_bytes = block.metaDataLength() as u64;
        end.map_or(Ok(()), |end| check_gap(end, start))?;
        if header_bytes_at(file, start)?.is_some_and(|bytes| bytes != header_bytes) {
            return Err(damaged("its footer and a batch differ on that batch's size"));
        }
        end = Some(start.saturating_add(header_bytes).saturating_add(block.bodyLength() as u64));
    }
    end.map_or(Ok(()), |end| check_gap(end, footer_start))
}

/// Where the message with the schema ends. Nothing if its writer didn't mark it.
fn schema_end(file: &File) -> Result<Option<u64>> {
    let first = FILE_MAGIC.len() as u64;
    let padding = bytes_at(file, first, 64)?.iter().take_while(|&&byte| byte == 0).count();
    let start = first + padding as u64;
    Ok(header_bytes_at(file, start)?.map(|bytes| start + bytes))
}

/// The size of the message there without its body, if it starts with the mark.
fn header_bytes_at(file: &File, start: u64) -> Result<Option<u64>> {
    let prefix = bytes_at(file, start, 8)?;
    let length = prefix.strip_prefix(&MESSAGE_MARK).and_then(|rest| rest.try_into().ok());
    Ok(length.map(|length| 8 + u64::from(u32::from_le_bytes(length))))
}

fn read_stream(
    mut file: File,
    columns: Vec<usize>,
    bar: &ProgressBar,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
    let bytes = file.metadata()?.len();
    let end =
        if header_bytes_at(&file, 0)?.is_some() { &END_OF_STREAM } else { &END_OF_STREAM[4..] };
    let end_bytes = end.len() as u64;
    if bytes_at(&file, bytes.saturating_sub(end_bytes), end_bytes)? != end {
        return Err(Failure::new("the Arrow stream lacks its end mark, so it may be cut short"));
    }
    file.rewind()?;
    progress::begin(bar, "reading", bytes);
    let mut reader = StreamReader::try_new(BufReader::new(bar.wrap_read(file)), Some(columns))?;
    let mut next = move || match reader.next() {
        Some(batch) => Ok(Some(batch?)),
        None if reader.get_mut().fill_buf()?.is_empty() => Ok(None),
        None => Err(damaged("more follows the end of its stream")),
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

fn is_file_format(file: &File) -> Result<bool> {
    Ok(bytes_at(file, 0, FILE_MAGIC.len() as u64)? == FILE_MAGIC)
}

/// Fewer, if the file ends.
fn bytes_at(mut file: &File, start: u64, count: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if count > 0 {
        file.seek(SeekFrom::Start(start))?;
        file.take(count).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn damaged(cause: &str) -> Failure {
    Failure::new(format!("the file is damaged: {cause}"))
}
