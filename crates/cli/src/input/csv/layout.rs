//! Finds a CSV file's delimiter and header from its first records.
//!
//! General sniffers always give an answer. This one departs from the file's usual delimiter and its
//! first line only where the records leave one reading, so that all other files get a message.

use std::cmp::Reverse;

use indicatif::ProgressBar;

use super::records::{Dialect, Record, Records, SKIMMED_FIELD_BYTES};
use crate::failure::{Failure, Result};
use crate::flags::CsvFlags;
use crate::format::DELIMITERS;
use crate::input::content::Content;
use crate::input::infer::{Family, family_of, has_decimal_comma};

const SAMPLE_RECORDS: usize = 100;

#[derive(Clone, Copy)]
pub struct Layout {
    pub dialect: Dialect,
    /// The line of a last row that is skipped as one of totals.
    pub totals_line: Option<u64>,
    pub has_decimal_commas: bool,
    /// Whether lines above the header are skipped unasked.
    pub has_title: bool,
}

impl Layout {
    pub fn find(content: &Content, usual: u8, flags: &CsvFlags) -> Result<Self> {
        let mut dialect = Dialect {
            delimiter: flags.delimiter.unwrap_or(usual),
            quoting: flags.quoting,
            encoding: flags.encoding,
            has_header: !flags.no_input_header,
            first_line: flags.header_line.map_or(1, u64::from),
        };
        let mut samples = vec![Sample::read(content, dialect)?];
        if let Some((line, declared)) = samples[0].declared_delimiter() {
            dialect.first_line = line + 1;
            dialect.delimiter = flags.delimiter.unwrap_or(declared);
            samples[0] = Sample::read(content, dialect)?;
        } else if flags.delimiter.is_none() {
            for delimiter in DELIMITERS.into_iter().filter(|&other| other != usual) {
                samples.push(Sample::read(content, Dialect { delimiter, ..dialect })?);
            }
        }
        let may_have_title = flags.header_line.is_none() && !flags.no_input_header;
        let table = choose(&samples, may_have_title)?;
        let records = &table.sample.records;
        let first_line = records.get(table.header).map_or(dialect.first_line, |header| header.line);
        if let Some(rival) = table.rival_header() {
            return Err(Failure::new(format!(
                "the lines above line {first_line} may be a title or rows of the table; \
                 pass --header-line {rival} or --header-line {first_line}"
            )));
        }
        let mut values = records[table.header..].iter().flat_map(|row| row.trimmed());
        Ok(Self {
            dialect: Dialect { first_line, ..table.sample.dialect },
            // Between commas, a value with a comma is more likely a list.
            has_decimal_commas: table.sample.dialect.delimiter != b','
                && values.any(has_decimal_comma),
            totals_line: None,
            has_title: table.header > 0,
        })
    }
}

/// A sample, and which of its records is the header.
#[derive(Clone, Copy)]
struct Table<'a> {
    sample: &'a Sample,
    header: usize,
}

impl Table<'_> {
    fn width(&self) -> usize {
        self.sample.records.get(self.header).map_or(0, |header| header.width())
    }

    /// The table that starts first is the best, and then the widest.
    fn rank(&self) -> (u64, Reverse<usize>) {
        (self.sample.records[self.header].line, Reverse(self.width()))
    }

    /// The line of a record above the header that could start the table as well.
    fn rival_header(&self) -> Option<u64> {
        let above = &self.sample.records[..self.header];
        let width = self.width();
        let mut rows = above.iter().filter(|it| it.width() == width && !resembles_title(it, width));
        // In one column, every title is as wide as the table, and only a second line is a sign.
        let first = rows.next().filter(|_| width > 1 || rows.next().is_some())?;
        Some(first.line)
    }
}

/// The first sample has the file's usual delimiter.
fn choose<'a>(samples: &'a [Sample], may_have_title: bool) -> Result<Table<'a>> {
    let [usual, others @ ..] = samples else { unreachable!("the usual delimiter is always tried") };
    let table_of = |sample: &'a Sample, needs_proof| {
        let titled = may_have_title.then(|| sample.header_below_title(needs_proof)).flatten();
        let header = titled.or(sample.is_table(&sample.records).then_some(0))?;
        Some(Table { sample, header })
    };
    let usual_table = table_of(usual, false);
    // A column of values such as `a;b` is no table under a title.
    let is_one_column = usual_table.is_some_and(|table| table.width() == 1);
    let mut tables = Vec::from_iter(others.iter().filter_map(|it| table_of(it, is_one_column)));
    tables.retain(|table| table.width() > 1);
    tables.sort_by_key(Table::rank);
    let best = tables.first().copied();
    if let Some(table) = usual_table.filter(|table| table.width() > 1) {
        match best {
            Some(best) if best.rank().0 < table.rank().0 => {}
            Some(best) if best.rank() <= table.rank() => return Err(two_ways(table, best)),
            _ => return Ok(table),
        }
    }
    match tables[..] {
        [first, second, ..] if first.rank() == second.rank() => Err(two_ways(first, second)),
        [best, ..] => Ok(best),
        // Some row is amiss, and the delimiter that splits the header best lets it be named.
        [] => {
            let starts = samples.iter().map(|sample| Table { sample, header: 0 });
            let splits = starts.filter(|it| it.width() > 1 && it.sample.records[0].fault.is_none());
            let plain = Table { sample: usual, header: 0 };
            Ok(splits.min_by_key(Table::rank).or(usual_table).unwrap_or(plain))
        }
    }
}

fn two_ways(one: Table, other: Table) -> Failure {
    let [one, other] = [one, other].map(|table| match table.sample.dialect.delimiter {
        b'\t' => "--delimiter tab".to_owned(),
        delimiter => format!("--delimiter '{}'", char::from(delimiter)),
    });
    Failure::new(format!("the fields can be separated in two ways; pass {one} or {other}"))
}

/// A file's first records, as one delimiter splits them.
struct Sample {
    dialect: Dialect,
    /// Without the blank ones, which count as blank lines above the next.
    records: Vec<Record>,
}

impl Sample {
    fn read(content: &Content, dialect: Dialect) -> Result<Self> {
        let bytes = content.bytes(&ProgressBar::hidden())?;
        let mut reader = Records::new(bytes, dialect, SKIMMED_FIELD_BYTES)?;
        let mut records = Vec::new();
        let mut record = Record::default();
        let mut blank_records = 0;
        while records.len() < SAMPLE_RECORDS && reader.read(&mut record)? {
            let is_header = dialect.has_header && records.is_empty();
            if record.is_filler() || (is_header && record.width() == 0) {
                blank_records += 1;
            } else {
                record.blank_lines_above += std::mem::take(&mut blank_records);
                records.push(record.clone());
            }
        }
        Ok(Self { dialect, records })
    }

    /// Excel's `sep=;`, and its line.
    fn declared_delimiter(&self) -> Option<(u64, u8)> {
        let record = self.records.first()?;
        if record.width() > 1 || record.quoted().next().is_some() {
            return None;
        }
        match record.value(0).strip_prefix("sep=")?.as_bytes() {
            [] if record.len() > 1 => Some((record.line, self.dialect.delimiter)),
            // A tab has been trimmed.
            [] => Some((record.line, b'\t')),
            &[delimiter] => Some((record.line, delimiter)),
            _ => None,
        }
    }

    /// Whether these records have the same columns.
    fn is_table(&self, records: &[Record]) -> bool {
        let Some((top, rows)) = records.split_first() else { return false };
        let columns = if self.dialect.has_header { top.width() } else { top.len() };
        top.fault.is_none() && rows.iter().all(|row| row.fault.is_some() || row.fits(columns))
    }

    /// With `needs_proof`, that the first records are short doesn't make them a title.
    fn header_below_title(&self, needs_proof: bool) -> Option<usize> {
        let is_table = self.is_table(&self.records);
        // Notes below the table are refused later, as what they are.
        let last_row = self.records.iter().rposition(|row| row.len() > 1);
        let records = last_row.map_or(&self.records[..], |last| &self.records[..=last]);
        (1..records.len().saturating_sub(1)).find(|&at| {
            let header = &records[at];
            let above = &records[..at];
            let below = &records[at + 1..];
            let width = header.width();
            let is_set_off = header.blank_lines_above > 0 && below[0].blank_lines_above == 0;
            if (is_table && !is_set_off)
                || !self.is_table(&records[at..])
                || !resembles_header(header)
            {
                return false;
            }
            // A name over numbers or dates marks a header, unless the table has begun above it.
            let is_proven = (0..width).any(|position| {
                let is_quantity = |row: &Record| family_at(row, position).map(Family::is_quantity);
                let is_apart = |row: &Record| {
                    row.width() != width || (is_set_off && is_quantity(row) != Some(true))
                };
                family_at(header, position) == Some(Family::Text)
                    && below.iter().filter_map(is_quantity).min() == Some(true)
                    && above.iter().all(is_apart)
            });
            let is_short = width > 1 && above.iter().all(|row| resembles_title(row, width));
            (is_proven && (width > 1 || is_set_off))
                || (is_short && !is_table && (is_set_off || !needs_proof))
        })
    }
}

fn family_at(record: &Record, position: usize) -> Option<Family> {
    let value = (position < record.len()).then(|| record.value(position).trim());
    value.filter(|value| !value.is_empty()).map(family_of)
}

/// Whether it holds names, and perhaps years. One may be missing, as that of an index is.
fn resembles_header(record: &Record) -> bool {
    let is_year = |value: &str| matches!(value.parse(), Ok(1800..2200));
    let is_name = |value: &str| matches!(family_of(value), Family::Text | Family::Lookalike);
    record.filled().count() + 1 >= record.width()
        && record.filled().any(|value| family_of(value) == Family::Text)
        && record.filled().all(|value| is_name(value) || is_year(value))
}

/// Whether it is a comment, or too empty to be the header of a table this wide.
fn resembles_title(record: &Record, width: usize) -> bool {
    record.value(0).starts_with('#') || record.filled().count() * 2 <= width
}
