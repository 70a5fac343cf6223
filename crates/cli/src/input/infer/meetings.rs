//! Reads the columns whose values meet in types of one kind.

use std::collections::BTreeMap;

use arrow_schema::DataType;
use windrow::sql::{ColumnUse, Usage};

use super::decide::Role;
use super::plan::Surveyed;
use super::reading::Reading;
use super::survey::Survey;

/// In `a = b`, `a < b` or `coalesce(a, b)`, one column may be text only for its spelling.
///
/// Codes such as `007` are numbers if they are compared with numbers, or by order with other codes,
/// which may have another length. Otherwise all columns are text, unless they are ordered.
pub fn read_meeting_columns_alike(readings: &mut BTreeMap<ColumnUse, Reading>, survey: &Survey) {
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

/// The same for the keys of window joins, which meet across tables.
///
/// A key that is text in one table is text in the other too, so that both keep their spelling. Codes such
/// as `007` are numbers only if they order the rows, or if the other table has numbers by its own schema.
pub fn read_join_keys_alike(readings: &mut BTreeMap<ColumnUse, Reading>, tables: &[Surveyed]) {
    let mut meetings = BTreeMap::<_, Vec<ColumnUse>>::new();
    for used in tables.iter().flat_map(|table| table.request.used.values().flatten()) {
        meetings.entry(used.meeting).or_default().push(*used);
    }
    meetings.remove(&None);
    for uses in
        meetings.into_values().filter(|uses| uses.iter().any(|it| it.table != uses[0].table))
    {
        let survey = |used: &ColumnUse| &tables[used.table].survey;
        let (untyped, typed): (Vec<ColumnUse>, Vec<ColumnUse>) =
            uses.iter().partition(|it| readings.contains_key(it));
        let typed =
            typed.iter().map(|used| is_text(survey(used).schema.field(used.column).data_type()));
        let are_typed_text = Vec::from_iter(typed);
        let as_text =
            Vec::from_iter(untyped.iter().copied().filter(|it| readings[it] == Reading::Text));
        let has_values =
            untyped.iter().any(|it| !matches!(readings[it], Reading::Text | Reading::Null));
        let orders_values = has_values && uses[0].usage >= Usage::Order;
        if are_typed_text.contains(&false) || (orders_values && are_typed_text.is_empty()) {
            for used in as_text {
                let reading = survey(&used).reading(used.column, Role::Computation);
                readings.extend(reading.ok().map(|reading| (used, reading)));
            }
        } else if !(as_text.is_empty() && are_typed_text.is_empty()) {
            readings.extend(untyped.into_iter().map(|used| (used, Reading::Text)));
        }
    }
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string(),
    }
}
