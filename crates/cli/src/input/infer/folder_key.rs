//! The type of a key in folders' names. Unlike values of CSV, folders that differ never mean one value.

use std::collections::{BTreeMap, HashMap};

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;

use super::column_stats::{Example, Place};
use super::decide::{Misfit, Role};
use super::reading::Reading;

pub struct FolderKey {
    /// Each spelling or null, and the first file that has it.
    pub values: BTreeMap<Option<String>, usize>,
    /// The type that the files' writer gave it.
    pub recorded_type: Option<DataType>,
}

impl FolderKey {
    /// `inferred` is what the same values would be in CSV.
    pub fn reading(
        &self,
        role: Role,
        inferred: Result<Reading, Misfit>,
    ) -> Result<Reading, Misfit> {
        let recorded = self.recorded_type.clone().map(|data_type| match data_type {
            DataType::Utf8 => Reading::Text,
            other => Reading::Plain(other),
        });
        let reading = match recorded {
            // Nothing can be computed with text, but it may spell dates or numbers.
            Some(Reading::Text) if role == Role::Computation => inferred?,
            Some(recorded) if self.parse(&recorded).is_some() => recorded,
            _ if role < Role::Order && self.has_padded_fraction() => Reading::Text,
            _ => inferred?,
        };
        match self.merged_spellings(&reading) {
            None => Ok(reading),
            Some(_) if role < Role::Order => Ok(Reading::Text),
            Some(misfit) => Err(misfit),
        }
    }

    /// Whether one is like the version `3.10`, whose zero a float would drop.
    fn has_padded_fraction(&self) -> bool {
        let mut fractions = self.values.keys().flatten().filter_map(|value| value.split_once('.'));
        fractions.any(|(whole, fraction)| {
            whole.parse::<i64>().is_ok() && fraction.len() > 1 && fraction.ends_with('0')
        })
    }

    /// Each value as the reading has it, printed. A null is empty.
    fn parse(&self, reading: &Reading) -> Option<Vec<String>> {
        let parsed = reading.trim_and_parse(self.values.keys().map(Option::as_deref)).ok()?;
        let printed = ArrayFormatter::try_new(&parsed, &FormatOptions::new()).ok()?;
        Some((0..parsed.len()).map(|row| printed.value(row).to_string()).collect())
    }

    fn merged_spellings(&self, reading: &Reading) -> Option<Misfit> {
        let parsed = self.parse(reading).filter(|_| *reading != Reading::Text)?;
        let mut spelling_of = HashMap::new();
        self.values.iter().zip(parsed).find_map(|((value, &part), parsed)| {
            let other = match spelling_of.insert(parsed, value)? {
                Some(other) => format!("'{other}'"),
                None => "null".to_owned(),
            };
            let example = Example { place: Place { part, line: None }, value: value.clone()? };
            Some(Misfit::new(&example, format!("would be the same as another folder's {other}")))
        })
    }
}
