//! The one type that each untyped column has in the batches, and the casts of uses that need another.
//!
//! A column has the type on which all its uses and the output agree, and otherwise it is text. So
//! `007` is a number if it is only summed, and text with a cast for the sum if it is also copied.

use std::collections::{BTreeMap, HashMap};

use windrow::Expr;
use windrow::sql::{ColumnUse, Usage};

use super::decide::{Misfit, Role};
use super::meetings::{read_join_keys_alike, read_meeting_columns_alike};
use super::reading::{Column, Reading};
use super::survey::Survey;
use crate::failure::{Failure, Result};
use crate::input::scan::Request;

#[derive(Default)]
pub struct Plan {
    /// For each table, in its own order.
    pub columns: Vec<Vec<Column>>,
    pub casts: Casts,
    pub warnings: Vec<String>,
}

/// What is read in place of a column that is text in the batches.
#[derive(Default)]
pub struct Casts {
    pub of_uses: BTreeMap<ColumnUse, Expr>,
    /// For the output, by the column's position in the source.
    pub of_passed: BTreeMap<usize, Expr>,
}

/// One of a statement's tables, whose values have all been seen.
pub struct Surveyed<'a> {
    pub survey: Survey<'a>,
    pub request: &'a Request,
    /// The start of a message for each of its files.
    pub contexts: Vec<String>,
}

impl Plan {
    pub fn new(tables: &[Surveyed]) -> Result<Self> {
        let mut plan = Self::default();
        let mut readings = BTreeMap::new();
        for table in tables {
            readings.append(&mut plan.choose_readings(table)?);
        }
        read_join_keys_alike(&mut readings, tables);
        for table in tables {
            let columns = plan.choose_columns(table, &readings)?;
            plan.columns.push(columns);
        }
        Ok(plan)
    }

    fn choose(&mut self, table: &Surveyed, position: usize, role: Role) -> Result<Reading> {
        let Surveyed { survey, contexts, .. } = table;
        let name = survey.schema.field(position).name();
        let reading = survey.reading(position, role);
        let reading = reading.map_err(|misfit| refuse(name, role, misfit, contexts))?;
        let warning = survey.warning(position, role, &reading);
        self.warnings.extend(warning.filter(|warning| !self.warnings.contains(warning)));
        Ok(reading)
    }

    /// The reading of each use of a table's untyped columns.
    fn choose_readings(&mut self, table: &Surveyed) -> Result<BTreeMap<ColumnUse, Reading>> {
        let Surveyed { survey, request, .. } = table;
        let mut readings = BTreeMap::new();
        for (&position, uses) in request.used.range(survey.first_untyped..) {
            // The most demanding use comes first, since its error says the most.
            for used in uses.iter().rev() {
                readings.insert(*used, self.choose(table, position, role_of(used, uses, survey))?);
            }
        }
        read_meeting_columns_alike(&mut readings, survey);
        Ok(readings)
    }

    /// Also adds the casts that they need.
    fn choose_columns(
        &mut self,
        table: &Surveyed,
        readings: &BTreeMap<ColumnUse, Reading>,
    ) -> Result<Vec<Column>> {
        let Surveyed { survey, request, .. } = table;
        let mut columns = Vec::new();
        for position in request.columns().into_iter().filter(|&at| at >= survey.first_untyped) {
            let passed = match request.passed.contains(&position) {
                true if request.keeps_spelling => Some(Reading::Text),
                true => Some(self.choose(table, position, Role::Passed)?),
                false => None,
            };
            let uses = request.uses_of(position);
            let mut wanted = uses.iter().map(|used| &readings[used]).chain(&passed);
            let agreed = wanted.next().filter(|&first| wanted.all(|other| other == first));
            let stored = agreed.unwrap_or(&Reading::Text);

            let name = survey.schema.field(position).name();
            // Uses that share an expression share its work.
            let mut shared = HashMap::<Reading, Expr>::new();
            let mut cast_to = |reading: &Reading| {
                let make = || reading.cast(name);
                (reading != stored)
                    .then(|| shared.entry(reading.clone()).or_insert_with(make).clone())
            };
            let casts = uses.iter().filter_map(|used| Some((*used, cast_to(&readings[used])?)));
            self.casts.of_uses.extend(casts);
            self.casts.of_passed.extend(passed.as_ref().and_then(cast_to).map(|it| (position, it)));
            columns.push(Column::new(position, name, stored.clone(), survey.flags));
        }
        Ok(columns)
    }
}

/// `uses` are all of the column's.
fn role_of(used: &ColumnUse, uses: &[ColumnUse], survey: &Survey) -> Role {
    let is_tested = used.is_equated && used.meeting.is_some();
    let is_argument = |other: &ColumnUse| other.usage == Usage::Value && !other.is_partition_key;
    match used.usage {
        // As text, `01/02/2025` would equal no date in another spelling, without a word.
        Usage::Value if is_tested && survey.has_regional_dates(used.column) => Role::Order,
        Usage::Value if uses.iter().any(is_argument) => Role::Value,
        Usage::Value => Role::Key,
        Usage::Order => Role::Order,
        _ => Role::Computation,
    }
}

fn refuse(name: &str, role: Role, misfit: Misfit, contexts: &[String]) -> Failure {
    let Misfit { example, cause } = misfit;
    let mut message = format!("column `{name}`: '{}' {cause}", example.value);
    if role < Role::Computation {
        message += &format!("; to read the column as text, pass --text '{name}'");
    }
    if let Some(line) = example.place.line {
        message = format!("line {line}: {message}");
    }
    Failure::new(message).context(&contexts[example.place.part])
}
