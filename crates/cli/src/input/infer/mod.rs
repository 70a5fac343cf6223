//! Types for columns that come as text: those of CSV, and the keys in folders' names.
//!
//! A survey sees all values first. A column is then read once for each type that its uses need, so
//! that what one window does with it changes nothing for another.

mod column_stats;
mod dates;
mod decide;
mod folder_key;
mod lookalikes;
mod numbers;
mod precision;
mod reading;
mod spelling;
mod twins;

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, SchemaRef};
use windrow::sql::Usage;

pub use self::numbers::has_decimal_comma;
pub use self::spelling::{Family, family_of};
use super::scan::{Aliases, Request, Uses};
use crate::failure::{Failure, Result};
use crate::flags::CsvFlags;
use column_stats::{ColumnStats, Place};
use decide::{Decision, Locale, Misfit, Role};
use folder_key::FolderKey;
use reading::Reading;
use twins::{NumberTwins, Twins};

/// One way to read one of the source's columns.
#[derive(Clone)]
pub struct Column {
    /// In the source.
    pub position: usize,
    /// Whether it goes to the output, and not to windows.
    pub is_passed: bool,
    name: String,
    reading: Reading,
    /// Whether `--text` names it, which sets `--null` aside.
    is_verbatim: bool,
    flags: Rc<CsvFlags>,
}

impl Column {
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.reading.data_type().clone(), true)
    }

    /// The part of a field to parse, unless it stands for null.
    pub fn unless_null<'a>(&self, field: &'a str) -> Option<&'a str> {
        self.key_unless_null(field).filter(|value| !value.is_empty())
    }

    /// The same for a folder's key, which has another spelling for null than for empty text.
    pub fn key_unless_null<'a>(&self, key: &'a str) -> Option<&'a str> {
        let value = self.reading.unless_blank(key)?;
        (self.is_verbatim || !is_null_word(value, &self.flags)).then_some(value)
    }

    pub fn parse(&self, text: StringArray) -> Result<ArrayRef> {
        let values = self.reading.parse(text, &self.flags.date_format);
        values.map_err(|failure| failure.context(format_args!("column `{}`", self.name.trim())))
    }
}

/// How to read the surveyed columns.
#[derive(Default)]
pub struct Plan {
    pub columns: Vec<Column>,
    pub aliases: Aliases,
    pub warnings: Vec<String>,
}

/// A value that can't be read, and the number of the source's file that has it.
pub struct Refusal {
    pub part: usize,
    pub failure: Failure,
}

pub struct Survey<'a> {
    schema: SchemaRef,
    /// The columns that come as text.
    positions: Range<usize>,
    request: &'a Request,
    flags: Rc<CsvFlags>,
    locale: Locale,
    /// The columns that need a type.
    stats: BTreeMap<usize, Surveyed>,
    folder_keys: BTreeMap<usize, FolderKey>,
}

#[derive(Default)]
struct Surveyed {
    stats: ColumnStats,
    /// Whether one word settles its type, since no window orders it or computes with it.
    may_be_text: bool,
    is_equated: bool,
    number_twins: NumberTwins,
    text_twins: Twins,
}

impl Surveyed {
    fn add(&mut self, field: &str, place: Place, flags: &CsvFlags) {
        let is_settled = self.may_be_text && self.stats.families.contains_key(&Family::Text);
        let value = field.trim();
        if value.is_empty() || is_null_word(value, flags) {
            return;
        }
        if self.is_equated && !numbers::is_digits(value) {
            self.text_twins.add_text(field);
        }
        if self.is_equated && !is_settled {
            self.number_twins.add(value, place);
        }
        if !is_settled {
            self.stats.add(value, place, &flags.date_format);
        }
    }
}

impl<'a> Survey<'a> {
    pub fn new(
        schema: &SchemaRef,
        positions: Range<usize>,
        request: &'a Request,
        flags: &CsvFlags,
    ) -> Self {
        let passed = request.passed.iter().filter(|_| !request.keeps_spelling);
        let typed = passed.chain(request.used.keys()).filter(|&&position| {
            positions.contains(&position) && !flags.is_text(schema.field(position).name())
        });
        let stats = typed.map(|&position| {
            let uses = request.used.get(&position);
            let most = uses.and_then(|uses| uses.all.last().copied());
            let may_be_text = most < Some(Usage::Order);
            let is_equated = uses.is_some_and(|uses| uses.is_equated);
            (position, Surveyed { may_be_text, is_equated, ..Surveyed::default() })
        });
        let stats = stats.collect();
        let flags = Rc::new(flags.clone());
        Self {
            schema: schema.clone(),
            positions,
            request,
            flags,
            locale: Locale::default(),
            stats,
            folder_keys: BTreeMap::new(),
        }
    }

    pub fn note_locale(&mut self, delimiter: u8, has_decimal_commas: bool) {
        self.locale.has_semicolons |= delimiter == b';';
        // Between commas, a value with a comma is more likely a list.
        self.locale.has_decimal_commas |= has_decimal_commas && delimiter != b',';
    }

    /// Takes a key's value for each of the source's files.
    pub fn add_folder_key<'v>(
        &mut self,
        position: usize,
        values: impl Iterator<Item = Option<&'v str>>,
        recorded_type: Option<DataType>,
    ) {
        let Some(column) = self.stats.get_mut(&position) else { return };
        let mut key = FolderKey { recorded_type, ..FolderKey::default() };
        for (part, value) in values.enumerate() {
            let value = value.filter(|value| !is_null_word(value, &self.flags));
            column.add(value.unwrap_or_default(), Place { part, line: None }, &self.flags);
            key.values.entry(value.map(str::to_owned)).or_insert(part);
        }
        self.folder_keys.insert(position, key);
    }

    /// Takes the values that `value_at` has for the source's columns.
    pub fn add_row<'v>(
        &mut self,
        part: usize,
        line: u64,
        value_at: impl Fn(usize) -> Option<&'v str>,
    ) {
        for (&position, column) in &mut self.stats {
            if let Some(field) = value_at(position) {
                column.add(field, Place { part, line: Some(line) }, &self.flags);
            }
        }
    }

    pub fn finish(self) -> std::result::Result<Plan, Refusal> {
        let mut plan = Plan::default();
        for (&position, uses) in self.request.used.range(self.positions.clone()) {
            self.plan_uses(position, uses, &mut plan)?;
        }
        for &position in self.request.passed.range(self.positions.clone()) {
            let role = Some(Role::Passed).filter(|_| !self.request.keeps_spelling);
            let reading = role.map(|role| self.reading(position, role, &mut plan)).transpose()?;
            // Names are trimmed, so with a space in front this copy can't be taken for a column.
            let name = format!(" {}", self.name(position));
            let column = self.column(position, name, reading.unwrap_or(Reading::Text));
            plan.columns.push(Column { is_passed: true, ..column });
        }
        Ok(plan)
    }

    /// The most demanding use keeps the column's name. Those that need another type get a copy,
    /// named with spaces at the end.
    fn plan_uses(
        &self,
        position: usize,
        uses: &Uses,
        plan: &mut Plan,
    ) -> std::result::Result<(), Refusal> {
        let first = plan.columns.len();
        for &usage in uses.all.iter().rev() {
            let role = match usage {
                Usage::Value if uses.is_argument => Role::Value,
                Usage::Value => Role::Key,
                Usage::Order => Role::Order,
                _ => Role::Computation,
            };
            let reading = self.reading(position, role, plan)?;
            let copies = &plan.columns[first..];
            let same = copies.iter().position(|copy| copy.reading == reading);
            let spaces = same.unwrap_or(copies.len());
            let name = format!("{}{}", self.name(position), " ".repeat(spaces));
            if spaces > 0 {
                plan.aliases.insert((position, usage), name.clone());
            }
            if same.is_none() {
                plan.columns.push(self.column(position, name, reading));
            }
        }
        Ok(())
    }

    fn reading(
        &self,
        position: usize,
        role: Role,
        plan: &mut Plan,
    ) -> std::result::Result<Reading, Refusal> {
        let Some(column @ Surveyed { stats, .. }) = self.stats.get(&position) else {
            return Ok(Reading::Text);
        };
        let name = self.name(position);
        let key = self.folder_keys.get(&position);
        // Programs name folders, whatever the locale of the files in them.
        let locale = if key.is_some() { Locale::default() } else { self.locale };
        let inferred = Decision { name, stats, role, locale, flags: &self.flags }.reading();
        let reading = match key {
            Some(key) => key.reading(role, inferred, &self.flags.date_format),
            None => {
                inferred.and_then(|reading| self.unless_it_merges_keys(name, column, role, reading))
            }
        };
        let reading = reading.map_err(|misfit| refuse(name, role, misfit))?;
        if let Some(doubt) = doubt(name, column, role, &reading) {
            let warning = format!("column `{name}`: {doubt}");
            if !plan.warnings.contains(&warning) {
                plan.warnings.push(warning);
            }
        }
        Ok(reading)
    }

    fn unless_it_merges_keys(
        &self,
        name: &str,
        column: &Surveyed,
        role: Role,
        reading: Reading,
    ) -> std::result::Result<Reading, Misfit> {
        let has_fractions = matches!(
            reading.data_type(),
            DataType::Float64 | DataType::Decimal128(_, 1..) | DataType::Decimal256(_, 1..)
        );
        let may_merge = role.tells_apart() && has_fractions && !self.flags.is_float(name);
        column.number_twins.misfit(name).filter(|_| may_merge).map_or(Ok(reading), Err)
    }

    fn column(&self, position: usize, name: String, reading: Reading) -> Column {
        let is_verbatim = self.flags.is_text(self.name(position));
        Column { position, is_passed: false, name, reading, is_verbatim, flags: self.flags.clone() }
    }

    fn name(&self, position: usize) -> &str {
        self.schema.field(position).name()
    }
}

fn doubt(name: &str, column: &Surveyed, role: Role, reading: &Reading) -> Option<String> {
    match reading {
        Reading::Text if role.tells_apart() => {
            let [one, other] = column.text_twins.found.as_ref()?;
            Some(format!(
                "'{one}' and '{other}' are spelled differently, and so are two partitions or \
                 values; if that is meant, pass --text '{name}'"
            ))
        }
        Reading::Date(..) if column.stats.has_fine_open_end => Some(
            "the last instant of 9999 is read in microseconds, since nanoseconds don't reach it"
                .to_owned(),
        ),
        _ => None,
    }
}

fn is_null_word(value: &str, flags: &CsvFlags) -> bool {
    flags.null.iter().any(|null| null == value.trim())
}

fn refuse(name: &str, role: Role, misfit: Misfit) -> Refusal {
    let Misfit { example, cause } = misfit;
    let mut message = format!("column `{name}`: '{}' {cause}", example.value);
    if role < Role::Computation {
        message += &format!("; to read the column as text, pass --text '{name}'");
    }
    if let Some(line) = example.place.line {
        message = format!("line {line}: {message}");
    }
    Refusal { part: example.place.part, failure: Failure::new(message) }
}
