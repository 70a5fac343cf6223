//! Types for columns that come as text: those of CSV, and the keys in folders' names.
//!
//! A survey sees all values first. A column is then read once for each type that its uses need, so
//! that what one window does with it changes nothing for another.

mod column_stats;
mod dates;
mod decide;
mod lookalikes;
mod numbers;
mod reading;
mod spelling;
mod twins;

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, SchemaRef, TimeUnit};
use windrow::sql::Usage;

pub use self::numbers::has_decimal_comma;
pub use self::spelling::{Family, family_of};
use super::scan::{Aliases, Request, Uses};
use crate::failure::{Failure, Result};
use crate::flags::CsvFlags;
use column_stats::{ColumnStats, Place};
use decide::{Decision, Locale, Misfit, Role};
use reading::Reading;
use spelling::Detail;
use twins::Twins;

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
        let value = if self.reading == Reading::Text { field } else { field.trim() };
        let is_null = value.is_empty() || (!self.is_verbatim && is_null_word(value, &self.flags));
        (!is_null).then_some(value)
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
}

#[derive(Default)]
struct Surveyed {
    stats: ColumnStats,
    /// Whether one word settles its type, since no window orders it or computes with it.
    may_be_text: bool,
    is_partition_key: bool,
    float_twins: Twins,
    text_twins: Twins,
}

impl Surveyed {
    fn add(&mut self, field: &str, place: Place, flags: &CsvFlags) {
        let is_settled = self.may_be_text && self.stats.families.contains_key(&Family::Text);
        let value = field.trim();
        if value.is_empty() || is_null_word(value, flags) {
            return;
        }
        if self.is_partition_key && !numbers::is_digits(value) {
            self.text_twins.add_text(field);
            if !is_settled {
                self.float_twins.add_float(value);
            }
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
            let is_partition_key = uses.is_some_and(|uses| uses.is_partition_key);
            (position, Surveyed { may_be_text, is_partition_key, ..Surveyed::default() })
        });
        let stats = stats.collect();
        let flags = Rc::new(flags.clone());
        Self { schema: schema.clone(), positions, request, flags, locale: Locale::default(), stats }
    }

    pub fn note_semicolons(&mut self, has_decimal_commas: bool) {
        self.locale.has_semicolons = true;
        self.locale.has_decimal_commas |= has_decimal_commas;
    }

    /// Takes the values that `value_at` has for the source's columns.
    pub fn add_row<'v>(
        &mut self,
        part: usize,
        line: Option<u64>,
        value_at: impl Fn(usize) -> Option<&'v str>,
    ) {
        for (&position, column) in &mut self.stats {
            if let Some(field) = value_at(position) {
                column.add(field, Place { part, line }, &self.flags);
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
        let decision = Decision { stats, role, locale: self.locale, flags: &self.flags };
        let reading = decision.reading().map_err(|misfit| refuse(name, role, misfit))?;
        if let Some(doubt) = self.doubt(name, column, role, &reading) {
            let warning = format!("column `{name}`: {doubt}");
            if !plan.warnings.contains(&warning) {
                plan.warnings.push(warning);
            }
        }
        Ok(reading)
    }

    fn doubt(&self, name: &str, column: &Surveyed, role: Role, read: &Reading) -> Option<String> {
        let stats = &column.stats;
        let tells_apart = matches!(role, Role::Key | Role::Value);
        match read {
            Reading::Text if tells_apart => {
                let [one, other] = column.text_twins.found.as_ref()?;
                Some(format!(
                    "'{one}' and '{other}' are spelled differently, and so are two partitions; \
                     if that is meant, pass --text '{name}'"
                ))
            }
            Reading::Plain(DataType::Float64) => {
                match (&column.float_twins.found, &stats.ambiguous) {
                    (Some([one, other]), _) if tells_apart => Some(format!(
                        "{one} and {other} are read as one number; if they are codes, pass --text '{name}'"
                    )),
                    // Where semicolons separate fields, points often separate thousands.
                    (_, Some(example))
                        if self.locale.has_semicolons
                            && self.flags.decimal_mark.is_none()
                            && stats.conventions[1].exception.is_none() =>
                    {
                        Some(format!(
                            "the point in {} is read as a decimal point; if it separates thousands, \
                         pass --decimal-mark comma",
                            example.value
                        ))
                    }
                    _ => None,
                }
            }
            Reading::Date(DataType::Timestamp(TimeUnit::Microsecond, _), _) => {
                let is_cut = stats.conventions.iter().any(|it| it.detail == Detail::Fine);
                let far = &stats.out_of_range.as_ref().filter(|_| is_cut)?.value;
                Some(format!("times are cut to microseconds, since nanoseconds don't reach {far}"))
            }
            _ => None,
        }
    }

    fn column(&self, position: usize, name: String, reading: Reading) -> Column {
        let is_verbatim = self.flags.is_text(self.name(position));
        Column { position, is_passed: false, name, reading, is_verbatim, flags: self.flags.clone() }
    }

    fn name(&self, position: usize) -> &str {
        self.schema.field(position).name()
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
