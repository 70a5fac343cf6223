//! Splits CSV text into records.
//!
//! The `csv` crates won't do here. They accept a quote that is never closed or that has text after
//! it, they don't say which fields had quotes, and they count only LF as the end of a line.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::flags::Quoting;

const BUFFER_BYTES: usize = 1 << 16;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The longest field of a pass that only skims, so that a quote that is never closed takes no memory.
pub const SKIMMED_FIELD_BYTES: usize = 1 << 20;

/// The text of a batch, which may be one record, must fit Arrow's 32-bit offsets.
pub const RECORD_BYTES: usize = 1 << 30;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// `None` reads as [`Quoting::Double`], but the user hasn't vouched for it.
    pub quoting: Option<Quoting>,
    pub encoding: Option<&'static Encoding>,
    pub has_header: bool,
    /// The line of the header, or of the first row if there is none.
    pub first_line: u64,
}

impl Dialect {
    fn is_padding(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') && byte != self.delimiter
    }

    fn ends_field(self, byte: u8) -> bool {
        byte == self.delimiter || is_line_break(byte)
    }
}

#[derive(Clone, Default)]
pub struct Record {
    text: String,
    fields: Vec<Field>,
    /// Its first line and its last, from 1.
    pub line: u64,
    pub last_line: u64,
    pub blank_lines_above: u64,
    pub fault: Option<Fault>,
}

#[derive(Clone)]
struct Field {
    bytes: Range<usize>,
    is_quoted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    OpenQuote,
    StrayQuote,
    Encoding,
}

impl Record {
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// Spaces around a value are padding, unless they are in quotes.
    pub fn value(&self, position: usize) -> &str {
        let field = &self.fields[position];
        let text = &self.text[field.bytes.clone()];
        if field.is_quoted { text } else { text.trim() }
    }

    /// The values without any spaces around them.
    pub fn trimmed(&self) -> impl DoubleEndedIterator<Item = &str> {
        (0..self.len()).map(|position| self.value(position).trim())
    }

    /// The trimmed values that aren't blank.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.trimmed().filter(|value| !value.is_empty())
    }

    /// The number of fields, not counting blank ones at the end.
    pub fn width(&self) -> usize {
        self.len() - self.trimmed().rev().take_while(|value| value.is_empty()).count()
    }

    /// The positions of the fields in quotes.
    pub fn quoted(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&position| self.fields[position].is_quoted)
    }

    /// Whether it has nothing but delimiters, as a spreadsheet saves an empty row.
    pub fn is_filler(&self) -> bool {
        self.width() == 0 && self.quoted().next().is_none()
    }

    /// Whether it can be a row of a table with this many columns.
    pub fn fits(&self, columns: usize) -> bool {
        self.len() == columns || (self.len() > columns && self.width() <= columns)
    }
}

pub struct Records {
    text: BufReader<Box<dyn Read>>,
    dialect: Dialect,
    /// That of the next byte, from 1.
    line: u64,
    /// A short word takes the place of a field that is this long.
    max_field_bytes: usize,
    /// The fields of the record that is being read.
    bytes: Vec<u8>,
    /// The length at which `bytes` is cut, until the field ends.
    limit: usize,
}

impl Records {
    pub fn new(bytes: Box<dyn Read>, dialect: Dialect, max_field_bytes: usize) -> io::Result<Self> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        // UTF-8 passes through as it is, since a decoder would hide its invalid bytes.
        decoder.encoding(dialect.encoding.filter(|&encoding| encoding != UTF_8));
        decoder.utf8_passthru(true).strip_bom(true).bom_override(true);
        let text = BufReader::with_capacity(BUFFER_BYTES, Box::new(decoder.build(bytes)) as _);
        let mut records =
            Self { text, dialect, line: 1, max_field_bytes, bytes: Vec::new(), limit: 0 };
        while records.line < dialect.first_line && records.next_if(|_| true)?.is_some() {}
        // A program that puts a title or a byte-order mark before a file may leave the file's own.
        if records.text.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            records.text.consume(BYTE_ORDER_MARK.len());
        }
        Ok(records)
    }

    /// Reads the next record, and says whether there is one. Blank lines are counted either way.
    pub fn read(&mut self, record: &mut Record) -> io::Result<bool> {
        let dialect = self.dialect;
        let line = self.line;
        while self.next_if(|byte| is_line_break(byte) || dialect.is_padding(byte))?.is_some() {}
        record.line = self.line;
        record.blank_lines_above = record.line - line;
        if self.peek()?.is_none() {
            return Ok(false);
        }
        self.bytes = std::mem::take(&mut record.text).into_bytes();
        self.bytes.clear();
        record.fields.clear();
        record.fault = None;
        self.read_field(record)?;
        while self.next_if(|byte| byte == dialect.delimiter)?.is_some() {
            self.read_field(record)?;
        }
        record.last_line = self.line;
        self.next_if(|byte| byte == b'\r')?;
        self.next_if(|byte| byte == b'\n')?;

        record.text = String::from_utf8(std::mem::take(&mut self.bytes)).unwrap_or_else(|error| {
            record.fault = Some(Fault::Encoding);
            let ascii = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
            error.as_bytes().iter().map(ascii).collect()
        });
        let is_decoded = dialect.encoding.is_some_and(|encoding| encoding != UTF_8);
        if is_decoded && record.text.contains(char::REPLACEMENT_CHARACTER) {
            record.fault = Some(Fault::Encoding);
        }
        Ok(true)
    }

    /// Reads up to the delimiter or the line break that ends a field.
    fn read_field(&mut self, record: &mut Record) -> io::Result<()> {
        let dialect = self.dialect;
        // A quote after `, ` opens a field too.
        while self.next_if(|byte| dialect.is_padding(byte))?.is_some() {}
        let start = self.bytes.len();
        self.limit = start + self.max_field_bytes;
        let is_quote = |byte| byte == b'"' && dialect.quoting != Some(Quoting::None);
        let is_quoted = self.next_if(is_quote)?.is_some();
        if is_quoted {
            record.fault = record.fault.or(self.read_quoted()?);
        } else {
            self.copy_until(|byte| dialect.ends_field(byte))?;
        }
        if self.bytes.len() + size_of_val(record.fields.as_slice()) >= RECORD_BYTES {
            let line = record.line;
            return Err(io::Error::other(format!("line {line}: a row takes more than 1 GiB")));
        }
        if self.bytes.len() >= self.limit {
            self.bytes.splice(start.., *b"text");
        }
        record.fields.push(Field { bytes: start..self.bytes.len(), is_quoted });
        // Keeps the ends of two fields from passing for one UTF-8 character.
        self.bytes.push(b',');
        Ok(())
    }

    /// Reads the rest of a field that has begun with a quote.
    fn read_quoted(&mut self) -> io::Result<Option<Fault>> {
        let dialect = self.dialect;
        let has_escapes = dialect.quoting == Some(Quoting::Backslash);
        loop {
            self.copy_until(|byte| matches!(byte, b'"' | b'\\' | b'\r' | b'\n'))?;
            let byte = match self.next_if(|_| true)? {
                Some(b'"') if self.next_if(|byte| byte == b'"')?.is_none() => break,
                Some(b'\\') if has_escapes => self.next_if(|_| true)?,
                other => other,
            };
            let Some(byte) = byte else { return Ok(Some(Fault::OpenQuote)) };
            self.bytes.push(byte);
        }
        let end = self.bytes.len();
        self.copy_until(|byte| !dialect.is_padding(byte))?;
        if self.peek()?.is_none_or(|byte| dialect.ends_field(byte)) {
            self.bytes.truncate(end);
            return Ok(None);
        }
        self.copy_until(|byte| dialect.ends_field(byte))?;
        Ok(Some(Fault::StrayQuote))
    }

    /// `is_end` must hold for line breaks, which aren't counted here.
    fn copy_until(&mut self, is_end: impl Fn(u8) -> bool) -> io::Result<()> {
        loop {
            let input = self.text.fill_buf()?;
            let end = input.iter().position(|&byte| is_end(byte));
            let length = end.unwrap_or(input.len());
            self.bytes.extend_from_slice(&input[..length]);
            self.bytes.truncate(self.limit);
            self.text.consume(length);
            if end.is_some() || length == 0 {
                return Ok(());
            }
        }
    }

    /// Takes one byte, if it is wanted. LF, CRLF and CR each end a line.
    fn next_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> io::Result<Option<u8>> {
        let Some(byte) = self.peek()?.filter(|&byte| is_wanted(byte)) else { return Ok(None) };
        self.text.consume(1);
        if byte == b'\n' || (byte == b'\r' && self.peek()? != Some(b'\n')) {
            self.line += 1;
        }
        Ok(Some(byte))
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.text.fill_buf()?.first().copied())
    }
}

fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}
