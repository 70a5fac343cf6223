//! The first pass, which sees every value of the columns that need a type.

use std::collections::BTreeMap;

use arrow_schema::{DataType, Schema};
use windrow::sql::Usage;

use super::column_stats::{ColumnStats, Example, Place};
use super::decide::{Decision, Locale, Misfit, Role};
use super::folder_key::FolderKey;
use super::numbers;
use super::reading::{Reading, is_null_word};
use super::spelling::Family;
use super::twins::{NumberTwins, Twins};
use crate::flags::CsvFlags;
use crate::input::scan::Request;

pub struct Survey<'a> {
    pub schema: &'a Schema,
    /// The columns from this position on come as text.
    pub first_untyped: usize,
    pub flags: &'a CsvFlags,
    pub locale: Locale,
    /// Those of them that need a type. The others stay text.
    columns: BTreeMap<usize, ColumnSurvey>,
}

#[derive(Default)]
struct ColumnSurvey {
    stats: ColumnStats,
    /// Whether one word settles its type, since nothing orders it or computes with it.
    may_be_text: bool,
    is_equated: bool,
    number_twins: NumberTwins,
    text_twins: Twins,
    folder_key: Option<FolderKey>,
}

impl ColumnSurvey {
    fn add(&mut self, field: &str, place: Place, flags: &CsvFlags) {
        let value = field.trim();
        if value.is_empty() || is_null_word(value, &flags.null) {
            return;
        }
        if self.is_equated && !numbers::is_digits(value) {
            self.text_twins.add_text(field, place);
        }
        if self.may_be_text && self.stats.families.contains_key(&Family::Text) {
            return;
        }
        if self.is_equated {
            self.number_twins.add(value, place);
        }
        self.stats.add(value, place, &flags.date_format);
    }
}

impl<'a> Survey<'a> {
    pub fn new(
        schema: &'a Schema,
        first_untyped: usize,
        request: &Request,
        flags: &'a CsvFlags,
    ) -> Self {
        let mut columns = BTreeMap::new();
        for position in request.columns().into_iter().filter(|&at| at >= first_untyped) {
            let uses = request.uses_of(position);
            let is_only_copied = uses.is_empty() && request.keeps_spelling;
            if !is_only_copied && !flags.is_text(schema.field(position).name()) {
                let column = ColumnSurvey {
                    may_be_text: !request.is_compared(position),
                    is_equated: uses.iter().any(|it| it.is_equated && it.usage == Usage::Value),
                    ..ColumnSurvey::default()
                };
                columns.insert(position, column);
            }
        }
        Self { schema, first_untyped, flags, locale: Locale::default(), columns }
    }

    /// Takes a key's value for each of the source's files.
    pub fn add_folder_key<'v>(
        &mut self,
        position: usize,
        values: impl Iterator<Item = Option<&'v str>>,
        recorded_type: Option<DataType>,
    ) {
        let Some(column) = self.columns.get_mut(&position) else { return };
        let mut key = FolderKey { recorded_type, values: BTreeMap::new() };
        for (part, value) in values.enumerate() {
            let value = value.filter(|value| !is_null_word(value, &self.flags.null));
            column.add(value.unwrap_or_default(), Place { part, line: None }, self.flags);
            key.values.entry(value.map(str::to_owned)).or_insert(part);
        }
        column.folder_key = Some(key);
    }

    /// Takes the values that `value_at` has for the source's columns.
    pub fn add_row<'v>(&mut self, place: Place, value_at: impl Fn(usize) -> Option<&'v str>) {
        for (&position, column) in &mut self.columns {
            if let Some(field) = value_at(position) {
                column.add(field, place, self.flags);
            }
        }
    }

    pub fn reading(&self, position: usize, role: Role) -> Result<Reading, Misfit> {
        let Some(column) = self.columns.get(&position) else { return Ok(Reading::Text) };
        let name = self.schema.field(position).name();
        let decision =
            Decision { name, stats: &column.stats, role, locale: self.locale, flags: self.flags };
        if let Some(key) = &column.folder_key {
            // Programs name folders, whatever the locale of the files in them.
            return key.reading(role, Decision { locale: Locale::default(), ..decision }.reading());
        }
        let reading = decision.reading()?;
        let may_merge = role.tells_apart() && reading.has_fractions() && !self.flags.is_float(name);
        column.number_twins.misfit(name).filter(|_| may_merge).map_or(Ok(reading), Err)
    }

    /// Whether all of a column's values are dates such as `01/02/2025`.
    pub fn has_regional_dates(&self, position: usize) -> bool {
        let column = self.columns.get(&position);
        column.is_some_and(|column| column.stats.families.keys().eq([&Family::Regional]))
    }

    /// What is doubtful about a reading.
    pub fn warning(&self, position: usize, role: Role, reading: &Reading) -> Option<String> {
        let column = self.columns.get(&position)?;
        let name = self.schema.field(position).name();
        match reading {
            Reading::Text if role.tells_apart() => {
                let (one, Example { value: other, .. }) = column.text_twins.found.as_ref()?;
                Some(format!(
                    "column `{name}`: '{one}' and '{other}' are spelled differently, and so are \
                     two partitions or values; if that is meant, pass --text '{name}'"
                ))
            }
            Reading::Date(..) if column.stats.has_fine_open_end => Some(format!(
                "column `{name}`: the last instant of 9999 is read in microseconds, since \
                 nanoseconds don't reach it"
            )),
            _ => None,
        }
    }
}
