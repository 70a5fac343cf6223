//! What a Parquet column's pages must tell before it is read, since the footer doesn't.

use std::fs::File;
use std::sync::Arc;

use parquet::basic::Type;
use parquet::column::page::{Page, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::failure::Result;
use crate::input::scan::{BATCH_ROWS, OPEN_END_MICROS};

/// Text of up to this size fits a batch's offsets, however unevenly its rows share it.
const SAFE_TEXT_BYTES: i64 = 1 << 30;

/// What a column of INT96 timestamps holds.
#[derive(Default)]
pub struct Int96Values {
    /// Whether some have nanoseconds, other than an open end.
    pub has_nanoseconds: bool,
    /// Whether some lie outside the years 1677 to 2262, which are all that nanoseconds reach.
    pub has_far_dates: bool,
}

pub fn int96_values(
    file: &Arc<File>,
    metadata: &ParquetMetaData,
    leaf: usize,
) -> Result<Int96Values> {
    let mut found = Int96Values::default();
    for group in metadata.row_groups() {
        let pages = Box::new(pages(file, group, leaf)?);
        let mut reader =
            ColumnReaderImpl::<Int96Type>::new(group.column(leaf).column_descr_ptr(), pages);
        loop {
            let mut values = Vec::new();
            let (_, _, levels) = reader.read_records(
                BATCH_ROWS,
                Some(&mut Vec::new()),
                Some(&mut Vec::new()),
                &mut values,
            )?;
            if levels == 0 {
                break;
            }
            for value in values {
                let micros = value.to_micros();
                found.has_nanoseconds |=
                    value.to_nanos() != micros.wrapping_mul(1000) && micros != OPEN_END_MICROS;
                found.has_far_dates |= value.to_nanos().div_euclid(1000) != micros;
            }
        }
    }
    Ok(found)
}

/// About the most that one column of a row group takes once it is decoded.
pub fn decoded_bytes(file: &Arc<File>, group: &RowGroupMetaData, leaf: usize) -> i64 {
    let chunk = group.column(leaf);
    let text = match chunk.unencoded_byte_array_data_bytes() {
        Some(bytes) if bytes <= SAFE_TEXT_BYTES => bytes,
        _ if chunk.column_type() != Type::BYTE_ARRAY => 0,
        // A small dictionary can stand for any amount of text. If it is damaged, reading says so.
        _ => longest_entry(file, group, leaf).unwrap_or(0).saturating_mul(chunk.num_values()),
    };
    chunk.uncompressed_size().max(text).max(chunk.num_values().saturating_mul(8))
}

/// About what a reader holds of one column of a row group: its dictionary and one page.
pub fn open_page_bytes(file: &Arc<File>, group: &RowGroupMetaData, leaf: usize) -> i64 {
    let chunk = group.column(leaf);
    let bytes = chunk.uncompressed_size() as f64;
    let stored_dictionary = chunk
        .dictionary_page_offset()
        .map_or(0, |start| chunk.data_page_offset().saturating_sub(start));
    let dictionary_share =
        (stored_dictionary as f64 / chunk.compressed_size().max(1) as f64).clamp(0.0, 1.0);
    // If the pages are damaged, reading says so.
    let first_page_values = first_page_values(file, group, leaf).unwrap_or(usize::MAX);
    let page_share = (first_page_values as f64 / chunk.num_values().max(1) as f64).min(1.0);
    (bytes * (dictionary_share + (1.0 - dictionary_share) * page_share)) as i64
}

fn first_page_values(file: &Arc<File>, group: &RowGroupMetaData, leaf: usize) -> Option<usize> {
    let mut pages = pages(file, group, leaf).ok()?;
    if pages.peek_next_page().ok()??.is_dict {
        pages.skip_next_page().ok()?;
    }
    pages.peek_next_page().ok()??.num_levels
}

/// The longest text in a column's dictionary, each of whose entries is a length and then its bytes.
fn longest_entry(file: &Arc<File>, group: &RowGroupMetaData, leaf: usize) -> Option<i64> {
    let mut pages = pages(file, group, leaf).ok()?;
    pages.peek_next_page().ok()?.filter(|page| page.is_dict)?;
    let Page::DictionaryPage { buf, .. } = pages.get_next_page().ok()?? else { return None };
    let mut rest = &buf[..];
    let lengths = std::iter::from_fn(|| {
        let (length, entries) = rest.split_first_chunk()?;
        let length = u32::from_le_bytes(*length);
        rest = entries.get(length as usize..)?;
        Some(i64::from(length))
    });
    lengths.max()
}

fn pages(
    file: &Arc<File>,
    group: &RowGroupMetaData,
    leaf: usize,
) -> Result<SerializedPageReader<File>> {
    Ok(SerializedPageReader::new(
        file.clone(),
        group.column(leaf),
        group.num_rows() as usize,
        None,
    )?)
}
