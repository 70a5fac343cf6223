//! The header and the rows of a CSV file, as trimmed text.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::sync::Arc;

use csv::{ReaderBuilder, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;

use crate::failure::{Failure, Result};
use crate::flags::CsvFlags;

/// A row added after the file's last. The CSV reader lets a quote that is never closed swallow
/// all later rows without a word; it then swallows this one too, which shows. These two
/// code points are set aside for such uses, and hold no byte that could be a delimiter.
const END_MARK: &str = "\u{FFFF}\u{FFFE}";

pub struct Layout {
    pub file: File,
    pub delimiter: u8,
    pub flags: CsvFlags,
}

impl Layout {
    /// The file as UTF-8, from the header's line on. Earlier readers of it must not be used again.
    fn text(&self, bar: &ProgressBar) -> io::Result<impl BufRead + use<>> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        let mut text =
            BufReader::new(decoder.utf8_passthru(true).strip_bom(true).build(bar.wrap_read(file)));
        for _ in 1..self.flags.header_line.get() {
            if skip_line(&mut text)?.is_none() {
                break;
            }
        }
        Ok(text)
    }

    /// The line of the row at `offset`. The CSV reader's own count is off after CR and empty lines.
    pub fn line_at(&self, offset: u64) -> Result<u64> {
        let mut text = self.text(&ProgressBar::hidden())?;
        let (mut line, mut start) = (self.flags.header_line.get(), 0);
        while let Some((content, end)) = skip_line(&mut text)? {
            if start >= offset && content > 0 {
                break;
            }
            (line, start) = (line + 1, start + content + end);
        }
        Ok(line)
    }

    pub fn failure_at(&self, offset: u64, message: impl Display) -> Failure {
        match self.line_at(offset) {
            Ok(line) => Failure::new(format!("line {line}: {message}")),
            Err(failure) => failure,
        }
    }
}

/// Gives the lengths of the line and of its line break, or nothing at the end of the text.
fn skip_line(text: &mut impl BufRead) -> io::Result<Option<(u64, u64)>> {
    let mut content = 0;
    while let Some(&byte) = text.fill_buf()?.first() {
        text.consume(1);
        match byte {
            b'\r' if text.fill_buf()?.starts_with(b"\n") => {
                text.consume(1);
                return Ok(Some((content, 2)));
            }
            b'\r' | b'\n' => return Ok(Some((content, 1))),
            _ => content += 1,
        }
    }
    Ok((content > 0).then_some((content, 0)))
}

/// A cursor over the data rows. Each has a field for every name.
pub struct Rows {
    pub names: Vec<String>,
    layout: Arc<Layout>,
    reader: csv::Reader<Box<dyn Read>>,
    record: StringRecord,
    offset: u64,
    /// Whether `record` was read for its width, and has yet to be given out.
    is_unread: bool,
}

impl Rows {
    pub fn new(layout: &Arc<Layout>, bar: &ProgressBar) -> Result<Self> {
        let text = layout.text(bar)?.chain(io::Cursor::new(format!("\n{END_MARK}")));
        let mut builder = ReaderBuilder::new();
        builder.delimiter(layout.delimiter).has_headers(false).flexible(true);
        let mut rows = Self {
            names: Vec::new(),
            layout: layout.clone(),
            reader: builder.from_reader(Box::new(text)),
            record: StringRecord::new(),
            offset: 0,
            is_unread: layout.flags.no_input_header,
        };
        if !rows.read_record()? {
            return Err(Failure::new("the file is empty: it has no row of column names"));
        }
        rows.check_delimiter()?;
        rows.names = if rows.is_unread {
            (1..=rows.record.len()).map(|number| format!("column{number}")).collect()
        } else {
            rows.record.iter().take(rows.width()).map(|name| name.trim().to_owned()).collect()
        };
        Ok(rows)
    }

    /// Moves to the next row, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.is_unread) && !self.read_record()? {
            return Ok(false);
        }
        let wanted = self.names.len();
        let (found, advice) = if self.record.len() < wanted {
            (self.record.len(), "is the file cut short, or is this a note?".to_owned())
        } else if self.record.len() > wanted && self.width() > wanted {
            let line = self.layout.line_at(self.offset)?;
            let advice = format!(
                "if it is the header, below a title, pass --header-line {line}; \
                 if a value holds the delimiter, put it in double quotes"
            );
            (self.width(), advice)
        } else {
            return Ok(true);
        };
        let fields = if found == 1 { "field" } else { "fields" };
        Err(self.failure(format!("this row has {found} {fields}, not {wanted}: {advice}")))
    }

    /// The current row's field, unless it stands for null.
    pub fn value(&self, position: usize) -> Option<&str> {
        let value = self.record[position].trim();
        let is_null = value.is_empty() || self.layout.flags.null.iter().any(|null| null == value);
        (!is_null).then_some(value)
    }

    /// The current row's place, for [`Layout::line_at`].
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Reads the next record that isn't blank.
    fn read_record(&mut self) -> Result<bool> {
        loop {
            self.offset = self.reader.position().byte();
            match self.reader.read_record(&mut self.record) {
                Ok(false) => return Ok(false),
                Ok(true) => {}
                Err(error) if error.is_io_error() => return Err(error.into()),
                Err(_) => return Err(self.failure("this is not UTF-8; save the file as UTF-8")),
            }
            if self.record.as_slice().ends_with(END_MARK) {
                let is_alone = self.record.as_slice() == END_MARK;
                return if is_alone {
                    Ok(false)
                } else {
                    Err(self.failure("a quote is never closed"))
                };
            }
            // In a file of one column, `""` is how a null is written.
            if self.width() > 0 || (self.names.len() == 1 && self.record.as_slice().is_empty()) {
                return Ok(true);
            }
        }
    }

    /// The record's fields, not counting blank ones at its end.
    fn width(&self) -> usize {
        let blank = self.record.iter().rev().take_while(|field| field.trim().is_empty());
        self.record.len() - blank.count()
    }

    /// Refuses a header that is one field only because another delimiter was used.
    fn check_delimiter(&self) -> Result<()> {
        let first = &self.record[0];
        if first.starts_with("sep=") || first.starts_with("```") {
            let next = self.layout.line_at(self.offset)? + 1;
            let advice = format!("remove it, or pass --header-line {next}");
            return Err(self.failure(format!("'{first}' is not a header; {advice}")));
        }
        let others = [(';', "';'"), ('\t', "tab"), ('|', "'|'"), (',', "','")];
        let is_in_doubt = self.record.len() == 1 && self.layout.flags.delimiter.is_none();
        let is_used = |other: char| other as u8 != self.layout.delimiter && first.contains(other);
        match others.iter().find(|(other, _)| is_in_doubt && is_used(*other)) {
            Some((_, name)) => Err(self.failure(format!(
                "fields seem to be separated by {name}; pass --delimiter {name}"
            ))),
            None => Ok(()),
        }
    }

    fn failure(&self, message: impl Display) -> Failure {
        self.layout.failure_at(self.offset, message)
    }
}
