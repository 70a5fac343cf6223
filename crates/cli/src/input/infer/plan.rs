//! The one type that each untyped column has in the batches, and the casts of uses that need another.
//!
//! A column has the type on which all its uses and the output agree, and otherwise it is text. So
//! `007` is a number if it is only summed, and text with a cast for the sum if it is also copied.

use std::collections::{BTreeMap, HashMap};

use windrow::Expr;
use windrow::sql::{ColumnUse, Usage};

use super::decide::{Misfit, Role};
use super::reading::{Column, Reading};
use super::survey::Survey;
use crate::failure::{Failure, Result};
use crate::input::scan::Request;

#[derive(Default)]
pub struct Plan {
    /// In the source's order.
    pub columns: Vec<Column>,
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

impl Plan {
    /// `contexts` has the start of a message for each of the source's files.
    pub fn new(survey: &Survey, request: &Request, contexts: &[String]) -> Result<Self> {
        let mut plan = Self::default();
        let mut choose = |position, role| -> Result<Reading> {
            let name = survey.schema.field(position).name();
            let reading = survey.reading(position, role);
            let reading = reading.map_err(|misfit| refuse(name, role, misfit, contexts))?;
            let warning = survey.warning(position, role, &reading);
            plan.warnings.extend(warning.filter(|warning| !plan.warnings.contains(warning)));
            Ok(reading)
        };
        let mut readings = BTreeMap::new();
        for (&position, uses) in request.used.range(survey.first_untyped..) {
            // The most demanding use comes first, since its error says the most.
            for used in uses.iter().rev() {
                readings.insert(*used, choose(position, role_of(used, uses, survey))?);
            }
        }
        read_meeting_columns_alike(&mut readings, survey);

        for position in request.columns().into_iter().filter(|&at| at >= survey.first_untyped) {
            let passed = match request.passed.contains(&position) {
                true if request.keeps_spelling => Some(Reading::Text),
                true => Some(choose(position, Role::Passed)?),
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
            plan.casts.of_uses.extend(casts);
            plan.casts.of_passed.extend(passed.as_ref().and_then(cast_to).map(|it| (position, it)));
            plan.columns.push(Column::new(position, name, stored.clone(), survey.flags));
        }
        Ok(plan)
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

/// In `a = b`, `a < b` or `coalesce(a, b)`, one column may be text only for its spelling.
///
/// Codes such as `007` are numbers if they are compared with numbers, or by order with other codes,
/// which may have another length. Otherwise all columns are text, unless they are ordered.
fn read_meeting_columns_alike(readings: &mut BTreeMap<ColumnUse, Reading>, survey: &Survey) {
    let mut meetings = BTreeMap::<_, Vec<ColumnUse>>::new();
    for used in readings.keys().filter(|used| used.meeting.is_some()) {
        meetings.entry(used.meeting).or_default().push(*used);
    }
    for uses in meetings.into_values() {
        let first = uses[0];
        let has_text = uses.iter().any(|used| readings[used] == Reading::Text);
        if !has_text || uses.iter().all(|used| used.column == first.column) {
            continue;
        }
        let is_mixed = uses.iter().any(|it| !matches!(readings[it], Reading::Text | Reading::Null));
        let needs_types = first.usage == Usage::Order || (first.is_equated && is_mixed);
        let typed = uses.iter().map(|used| {
            let reading = survey.reading(used.column, Role::Computation).ok()?;
            (needs_types && reading != Reading::Text).then_some((*used, reading))
        });
        if let Some(typed) = typed.collect::<Option<Vec<_>>>() {
            readings.extend(typed);
        } else if first.usage == Usage::Value {
            readings.extend(uses.into_iter().map(|used| (used, Reading::Text)));
        }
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
