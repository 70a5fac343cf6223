//! The header and the rows of a CSV file, checked for their shape.

use std::fmt::Display;
use std::io::Read;

use super::layout::Layout;
use super::records::{Fault, Record, Records};
use crate::failure::{Failure, Result};

const NO_QUOTING: &str = "if quotes are plain text in this file, pass --quoting none";
const TOTALS_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// A cursor over the data rows. Each has a field for every name.
pub struct Rows {
    pub names: Vec<String>,
    records: Records,
    record: Record,
    layout: Layout,
    /// Whether `record` was read for its width, and has yet to be given out.
    is_unread: bool,
    /// The first empty row's line, and how many there are.
    skipped: Option<(u64, u64)>,
    /// The line of the first value in quotes that could also be read as rows.
    doubtful_quote: Option<u64>,
}

impl Rows {
    pub fn new(
        bytes: Box<dyn Read + Send>,
        layout: Layout,
        max_field_bytes: usize,
    ) -> Result<Self> {
        let mut rows = Self {
            names: Vec::new(),
            records: Records::new(bytes, layout.dialect, max_field_bytes)?,
            record: Record::default(),
            layout,
            is_unread: !layout.dialect.has_header,
            skipped: None,
            doubtful_quote: None,
        };
        if !rows.read_record()? {
            return Err(Failure::new("the file is empty: it has no row of column names"));
        }
        let first = &rows.record;
        if first.trimmed().any(|name| name.contains('\0')) && layout.dialect.has_header {
            return Err(rows.refuse(Fault::Encoding));
        }
        if first.value(0).starts_with("```") {
            let advice = format!("remove it, or pass --header-line {}", first.line + 1);
            return Err(rows.failure(format!("'{}' is not a header; {advice}", first.value(0))));
        }
        rows.names = if rows.is_unread {
            (1..=first.len()).map(|number| format!("column{number}")).collect()
        } else {
            first.trimmed().take(first.width()).map(str::to_owned).collect()
        };
        Ok(rows)
    }

    pub fn next(&mut self) -> Result<Option<&Record>> {
        let has_record = std::mem::take(&mut self.is_unread) || self.read_record()?;
        if !has_record || Some(self.record.line) == self.layout.totals_line {
            return Ok(None);
        }
        if !self.record.fits(self.names.len()) {
            return Err(self.refuse_width());
        }
        if self.record.last_line > self.record.line && self.layout.dialect.quoting.is_none() {
            self.check_for_swallowed_rows()?;
        }
        Ok(Some(&self.record))
    }

    /// Visits all rows. Gives the line of the last, if a word such as `Total` and a number are in it.
    pub fn find_totals(&mut self, mut visit: impl FnMut(&Record)) -> Result<Option<u64>> {
        let mut totals_line = None;
        while let Some(record) = self.next()? {
            visit(record);
            let mut values = record.filled();
            let label = values.next().unwrap_or_default().trim_end_matches(':');
            let has_totals = TOTALS_LABELS.iter().any(|word| label.eq_ignore_ascii_case(word))
                && values.any(|value| value.contains(|letter: char| letter.is_ascii_digit()));
            totals_line = has_totals.then_some(record.line);
        }
        Ok(totals_line)
    }

    /// What was doubtful in the rows so far.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let skipped = self.skipped.map(|(line, count)| {
            let rows = if count == 1 { "row is" } else { "rows are" };
            format!(
                "{count} empty {rows} skipped, from line {line} on; a row of nulls has \"\" as a field"
            )
        });
        let quote = self.doubtful_quote.map(|line| {
            format!("line {line}: several lines in quotes are read as one value; {NO_QUOTING}")
        });
        skipped.into_iter().chain(quote)
    }

    /// Reads the next record that isn't empty.
    fn read_record(&mut self) -> Result<bool> {
        loop {
            let has_record = self.records.read(&mut self.record)?;
            // Some programs write a null in the only column as a blank line.
            if self.names.len() == 1 && self.record.blank_lines_above > 0 {
                let count = self.record.blank_lines_above;
                self.skip(self.record.line - count, count);
            }
            if !has_record {
                return Ok(false);
            }
            if let Some(fault) = self.record.fault {
                return Err(self.refuse(fault));
            }
            let is_short = self.record.len() < self.names.len() && self.record.width() == 0;
            if !is_short && !self.record.is_filler() {
                return Ok(true);
            }
            self.skip(self.record.line, 1);
        }
    }

    fn skip(&mut self, line: u64, count: u64) {
        self.skipped.get_or_insert((line, 0)).1 += count;
    }

    /// Two stray quotes in one column make a sound value of all the rows between them.
    fn check_for_swallowed_rows(&mut self) -> Result<()> {
        let record = &self.record;
        let &[position] = &Vec::from_iter(record.quoted())[..] else { return Ok(()) };
        let columns = self.names.len();
        let delimiter = char::from(self.layout.dialect.delimiter);
        let fields = Vec::from_iter((0..columns).map(|position| record.value(position)));
        let unquoted = fields.join(&delimiter.to_string());
        let lines = || unquoted.split(['\r', '\n']).filter(|line| !line.is_empty());
        let is_row = |line: &str| line.split(delimiter).count() == columns;
        if columns == 1 || lines().count() < 2 || !lines().all(is_row) {
            return Ok(());
        }
        let has_numbers = (0..columns).filter(|&other| other != position).any(|other| {
            let mut values = lines().filter_map(|line| line.split(delimiter).nth(other));
            values.all(|value| value.starts_with(|first: char| first.is_ascii_digit()))
        });
        if has_numbers || delimiter == '\t' {
            return Err(self.failure(format!(
                "a quote opens here and closes on line {}, but each line looks like a row; \
                 {NO_QUOTING}, or else --quoting double",
                record.last_line
            )));
        }
        self.doubtful_quote.get_or_insert(record.line);
        Ok(())
    }

    fn refuse(&self, fault: Fault) -> Failure {
        let escapes = "if a backslash escapes them, --quoting backslash";
        self.failure(match fault {
            Fault::OpenQuote => format!("a quote is never closed; {NO_QUOTING}; {escapes}"),
            Fault::StrayQuote => format!("text follows a closing quote; {NO_QUOTING}; {escapes}"),
            Fault::Encoding => format!(
                "this is not {}; name the file's encoding, as in --encoding windows-1252",
                self.layout.dialect.encoding.map_or("UTF-8", |encoding| encoding.name())
            ),
        })
    }

    fn refuse_width(&self) -> Failure {
        let Record { line, last_line, .. } = self.record;
        let wanted = self.names.len();
        let is_short = self.record.len() < wanted;
        let found = if is_short { self.record.len() } else { self.record.width() };
        let advice = if last_line > line {
            format!("a quote opens here and closes on line {last_line}; {NO_QUOTING}")
        } else if is_short {
            "is the file cut short, or is this a note?".to_owned()
        } else {
            format!(
                "if it is the header, below a title, pass --header-line {line}; \
                 if a value holds the delimiter, put it in double quotes or pass another --delimiter"
            )
        };
        let fields = if found == 1 { "field" } else { "fields" };
        self.failure(format!("this row has {found} {fields}, not {wanted}: {advice}"))
    }

    fn failure(&self, message: impl Display) -> Failure {
        Failure::new(format!("line {}: {message}", self.record.line))
    }
}
