//! Splits CSV text into records, and notes what `csv_core` forgives without a word: a quote that is
//! never closed or that stands in the middle of a field.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::flags::Quoting;

const BUFFER_BYTES: usize = 1 << 16;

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
    text: BufReader<Box<dyn Read + Send>>,
    dialect: Dialect,
    splitter: Reader,
    unescaped: Box<[u8]>,
    lines: LineCounter,
    /// A short word takes the place of a longer field.
    max_field_bytes: usize,
}

impl Records {
    pub fn new(
        bytes: Box<dyn Read + Send>,
        dialect: Dialect,
        max_field_bytes: usize,
    ) -> io::Result<Self> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        // UTF-8 passes through as it is, since a decoder would hide its invalid bytes.
        decoder.encoding(dialect.encoding.filter(|&encoding| encoding != UTF_8));
        decoder.utf8_passthru(true).strip_bom(true).bom_override(true);
        let mut splitter = ReaderBuilder::new();
        splitter.delimiter(dialect.delimiter).quoting(dialect.quoting != Some(Quoting::None));
        splitter.escape((dialect.quoting == Some(Quoting::Backslash)).then_some(b'\\'));
        let mut records = Self {
            text: BufReader::with_capacity(BUFFER_BYTES, Box::new(decoder.build(bytes))),
            dialect,
            splitter: splitter.build(),
            unescaped: vec![0; BUFFER_BYTES].into(),
            lines: LineCounter { line: 1, previous: 0 },
            max_field_bytes,
        };
        while records.lines.line < dialect.first_line && records.skip_if(|_| true)? {}
        Ok(records)
    }

    /// Reads the next record, and says whether there is one. Blank lines are counted either way.
    pub fn read(&mut self, record: &mut Record) -> io::Result<bool> {
        let delimiter = self.dialect.delimiter;
        let is_padding = |byte| matches!(byte, b' ' | b'\t') && byte != delimiter;
        let line = self.lines.line;
        while self.skip_if(|byte| matches!(byte, b'\r' | b'\n') || is_padding(byte))? {}
        record.line = self.lines.line;
        record.blank_lines_above = record.line - line;
        if self.text.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let mut bytes = std::mem::take(&mut record.text).into_bytes();
        bytes.clear();
        record.fields.clear();
        record.fault = None;
        loop {
            // A quote after `, ` opens a field too.
            while self.skip_if(is_padding)? {}
            if self.read_field(&mut bytes, record)? {
                break;
            }
        }
        record.last_line = self.lines.line - u64::from(self.lines.is_at_start());
        record.text = String::from_utf8(bytes).unwrap_or_else(|error| {
            record.fault = Some(Fault::Encoding);
            let ascii = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '?' };
            error.as_bytes().iter().map(ascii).collect()
        });
        let is_decoded = self.dialect.encoding.is_some_and(|encoding| encoding != UTF_8);
        if is_decoded && record.text.contains(char::REPLACEMENT_CHARACTER) {
            record.fault = Some(Fault::Encoding);
        }
        Ok(true)
    }

    fn skip_if(&mut self, is_skipped: impl Fn(u8) -> bool) -> io::Result<bool> {
        let next = self.text.fill_buf()?.first().copied().filter(|&byte| is_skipped(byte));
        if let Some(byte) = next {
            self.lines.count(&[byte]);
            self.text.consume(1);
        }
        Ok(next.is_some())
    }

    /// Says whether the field is its record's last.
    fn read_field(&mut self, bytes: &mut Vec<u8>, record: &mut Record) -> io::Result<bool> {
        let quoting = self.dialect.quoting.unwrap_or(Quoting::Double);
        let is_quoted = quoting != Quoting::None && self.text.fill_buf()?.starts_with(b"\"");
        let start = bytes.len();
        let mut place = Place::Before;
        let mut is_dropped = false;
        let is_last = loop {
            let input = self.text.fill_buf()?;
            let (result, read, written) = self.splitter.read_field(input, &mut self.unescaped);
            let is_last = match result {
                ReadFieldResult::Field { record_end } => Some(record_end),
                ReadFieldResult::End => Some(true),
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => None,
            };
            if is_quoted {
                let content = &input[..read.saturating_sub(usize::from(is_last.is_some()))];
                place = content.iter().fold(place, |place, &byte| place.after(byte, quoting));
            }
            // Without quotes, only the last byte can be a line break.
            self.lines.count(&input[if is_quoted { 0 } else { read.saturating_sub(2) }..read]);
            self.text.consume(read);
            is_dropped |= bytes.len() - start > self.max_field_bytes;
            if !is_dropped {
                bytes.extend_from_slice(&self.unescaped[..written]);
            }
            if bytes.len() + size_of_val(record.fields.as_slice()) > RECORD_BYTES {
                let line = record.line;
                return Err(io::Error::other(format!("line {line}: a row takes more than 1 GiB")));
            }
            if let Some(is_last) = is_last {
                break is_last;
            }
        };
        match place {
            Place::Before => {}
            Place::Closed { padding } => {
                bytes.truncate(start.max(bytes.len().saturating_sub(padding)))
            }
            Place::Inside | Place::Escaped => {
                record.fault = record.fault.or(Some(Fault::OpenQuote))
            }
            Place::Stray => record.fault = record.fault.or(Some(Fault::StrayQuote)),
        }
        if is_dropped {
            bytes.truncate(start);
            bytes.extend_from_slice(b"text");
        }
        record.fields.push(Field { bytes: start..bytes.len(), is_quoted });
        // Keeps the ends of two fields from passing for one UTF-8 character.
        bytes.push(b',');
        Ok(is_last)
    }
}

/// Where a byte of a quoted field stands.
#[derive(Clone, Copy)]
enum Place {
    Before,
    Inside,
    Escaped,
    Closed { padding: usize },
    Stray,
}

impl Place {
    fn after(self, byte: u8, quoting: Quoting) -> Self {
        match (self, byte) {
            (Self::Inside, b'"') => Self::Closed { padding: 0 },
            (Self::Inside, b'\\') if quoting == Quoting::Backslash => Self::Escaped,
            (Self::Before | Self::Inside | Self::Escaped, _) => Self::Inside,
            (Self::Closed { padding: 0 }, b'"') => Self::Inside,
            (Self::Closed { padding }, b' ' | b'\t') => Self::Closed { padding: padding + 1 },
            (Self::Closed { .. } | Self::Stray, _) => Self::Stray,
        }
    }
}

/// Counts LF, CRLF and CR alike, where `csv_core` counts only LF.
struct LineCounter {
    line: u64,
    previous: u8,
}

impl LineCounter {
    fn count(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && self.previous != b'\r'));
            self.previous = byte;
        }
    }

    fn is_at_start(&self) -> bool {
        matches!(self.previous, b'\r' | b'\n')
    }
}
