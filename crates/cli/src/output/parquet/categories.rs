//! A row group's column of ordered categories.
//!
//! Readers take the categories' order from the dictionary page. Parquet's own encoder lists values
//! there as they first appear, and has no way to be given a list, so these pages are made here.

use std::collections::HashMap;
use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::failure::{Failure, Result};

/// So few that a page's groups of eight values are counted by two bytes of seven bits.
const PAGE_ROWS: usize = 1 << 15;

pub struct Categories {
    is_nullable: bool,
    /// For each entry of the arrays' one dictionary, its place in the page, which has no repeats.
    codes: Vec<u32>,
    pages: TrackedWrite<Vec<u8>>,
    /// Where the dictionary page ends, or 0 until it is written.
    data_start: usize,
    uncompressed_bytes: usize,
    rows: usize,
}

impl Categories {
    /// Nothing unless the field is an ordered dictionary of text.
    pub fn new(field: &Field) -> Option<Self> {
        use DataType::*;
        let Dictionary(_, values) = field.data_type() else { return None };
        let is_text =
            matches!(**values, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView);
        (is_text && field.dict_is_ordered()?).then(|| Self {
            is_nullable: field.is_nullable(),
            codes: Vec::new(),
            pages: TrackedWrite::new(Vec::new()),
            data_start: 0,
            uncompressed_bytes: 0,
            rows: 0,
        })
    }

    pub fn bytes(&self) -> usize {
        self.pages.bytes_written()
    }

    /// Every array must have the same dictionary.
    pub fn add(&mut self, array: &ArrayRef) -> Result<()> {
        if self.data_start == 0 {
            self.write_dictionary(array.as_any_dictionary().values())?;
        }
        for first in (0..array.len()).step_by(PAGE_ROWS) {
            self.write_rows(&array.slice(first, PAGE_ROWS.min(array.len() - first)))?;
        }
        Ok(())
    }

    fn write_dictionary(&mut self, values: &ArrayRef) -> Result<()> {
        let values = arrow_cast::cast(values, &DataType::Binary)?;
        let mut page = Vec::new();
        let mut places = HashMap::new();
        for value in values.as_binary::<i32>() {
            let next = places.len() as u32;
            let mut append = |text: &[u8]| {
                page.extend((text.len() as u32).to_le_bytes());
                page.extend(text);
                next
            };
            self.codes
                .push(value.map_or(0, |text| *places.entry(text).or_insert_with(|| append(text))));
        }
        let num_values = places.len() as u32;
        let encoding = Encoding::PLAIN;
        self.write_page(&page, |buf| Page::DictionaryPage {
            buf,
            num_values,
            encoding,
            is_sorted: false,
        })?;
        self.data_start = self.pages.bytes_written();
        Ok(())
    }

    /// A data page is a bit for each row that says it isn't null, and then the codes of those rows.
    fn write_rows(&mut self, array: &ArrayRef) -> Result<()> {
        let rows = array.len();
        let nulls = array.logical_nulls();
        let is_valid = |&row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let valid_rows = Vec::from_iter((0..rows).filter(is_valid));
        let mut page = Vec::new();
        if self.is_nullable {
            let mut bits = vec![0; rows.div_ceil(8)];
            valid_rows.iter().for_each(|row| bits[row / 8] |= 1 << (row % 8));
            let levels = bit_packed_run(bits, 1);
            page.extend((levels.len() as u32).to_le_bytes());
            page.extend(levels);
        } else if valid_rows.len() < rows {
            return Err(Failure::new("it has nulls, though its type says that it has none"));
        }
        let code_bytes = (self.codes.len().max(1).ilog2() as usize / 8) + 1;
        page.push(8 * code_bytes as u8);
        if !valid_rows.is_empty() {
            let keys = array.as_any_dictionary().normalized_keys();
            let code =
                |&row: &usize| self.codes[keys[row]].to_le_bytes().into_iter().take(code_bytes);
            page.extend(bit_packed_run(valid_rows.iter().flat_map(code).collect(), 8 * code_bytes));
        }
        self.rows += rows;
        self.write_page(&page, |buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })
    }

    fn write_page(&mut self, content: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<()> {
        let compressed = snap::raw::Encoder::new().compress_vec(content).map_err(Failure::new)?;
        let page = CompressedPage::new(page(compressed.into()), content.len());
        let written = SerializedPageWriter::new(&mut self.pages).write_page(page)?;
        self.uncompressed_bytes += written.uncompressed_size;
        Ok(())
    }

    pub fn append_to(
        self,
        group: &mut SerializedRowGroupWriter<File>,
        stored: &ColumnDescPtr,
    ) -> Result<()> {
        let pages = Bytes::from(self.pages.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(stored.clone())
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(self.data_start as i64)
            .set_total_compressed_size(pages.len() as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64);
        let chunk = ColumnCloseResult {
            bytes_written: pages.len() as u64,
            rows_written: self.rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok(group.append_column(&pages, chunk)?)
    }
}

/// One run of Parquet's hybrid encoding: the number of groups of eight values, and those groups.
fn bit_packed_run(mut packed: Vec<u8>, value_bits: usize) -> Vec<u8> {
    let groups = packed.len().div_ceil(value_bits);
    packed.resize(groups * value_bits, 0);
    let header = groups << 1 | 1;
    let header = match header {
        0..0x80 => vec![header as u8],
        _ => vec![header as u8 | 0x80, (header >> 7) as u8],
    };
    [header, packed].concat()
}
