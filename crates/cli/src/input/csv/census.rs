//! A CSV column's type, from all of its values and from what the statement does with them.

use std::collections::BTreeMap;

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use windrow::sql::Usage;

use super::spelling::{self, Detail, Family};

#[derive(Default)]
pub struct Census {
    families: BTreeMap<Family, Tally>,
    detail: Detail,
    has_code: bool,
    /// The length of the first number, and whether all are unsigned integers of that length.
    even_length: Option<(usize, bool)>,
    /// The first float, and whether every float's point could separate thousands.
    grouping: Option<(String, bool)>,
}

/// How many values a family has, and the first of them.
struct Tally {
    count: u64,
    offset: u64,
    value: String,
}

/// A value that keeps a column from having the type that it needs.
pub struct Misfit {
    pub offset: u64,
    pub value: String,
    pub cause: String,
    pub may_be_text: bool,
}

impl Census {
    pub fn add(&mut self, value: &str, offset: u64) {
        let (family, detail) = spelling::classify(value);
        let first = || Tally { count: 0, offset, value: value.chars().take(60).collect() };
        self.families.entry(family).or_insert_with(first).count += 1;
        self.detail = self.detail.max(detail);
        if family == Family::Number {
            self.has_code |= spelling::is_code(value);
            let (length, is_even) = self.even_length.get_or_insert((value.len(), true));
            *is_even &= value.len() == *length && value.bytes().all(|byte| byte.is_ascii_digit());
            if detail == Detail::Fine {
                let (_, may_group) = self.grouping.get_or_insert_with(|| (value.to_owned(), true));
                *may_group &= spelling::point_may_group(value);
            }
        }
    }

    /// `usage` is `None` for a column that only passes through.
    pub fn data_type(&self, usage: Option<Usage>) -> Result<DataType, Misfit> {
        let families: Vec<Family> = self.families.keys().copied().collect();
        let unit =
            if self.detail == Detail::Fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        Ok(match (families.as_slice(), self.detail) {
            ([], _) if usage.is_some() => DataType::Null,
            ([Family::Boolean], _) => DataType::Boolean,
            ([Family::Number], _) if self.stays_code(usage) => DataType::Utf8,
            ([Family::Number], Detail::Whole) => DataType::Int64,
            ([Family::Number], Detail::Long) => DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0),
            ([Family::Number], Detail::Fine) => DataType::Float64,
            ([Family::Local], Detail::Whole) => DataType::Date32,
            ([Family::Local], _) => DataType::Timestamp(unit, None),
            ([Family::Instant], _) => DataType::Timestamp(unit, Some("+00:00".into())),
            ([Family::Time], _) => DataType::Time64(TimeUnit::Nanosecond),
            _ => match self.misfit(usage) {
                Some(misfit) => return Err(misfit),
                None => DataType::Utf8,
            },
        })
    }

    /// A float such as `1.250`, if all of the column's floats are like it.
    pub fn point_that_may_group(&self) -> Option<&str> {
        let (value, may_group) = self.grouping.as_ref()?;
        (*may_group && self.families.len() == 1).then_some(value)
    }

    /// Codes such as `007` stay text for as long as text gives the same answer as numbers would.
    fn stays_code(&self, usage: Option<Usage>) -> bool {
        self.has_code
            && match usage {
                None | Some(Usage::Value) => true,
                Some(Usage::Order) => matches!(self.even_length, Some((_, true))),
                Some(_) => false,
            }
    }

    /// Why a column that has no other type can't be text either.
    fn misfit(&self, usage: Option<Usage>) -> Option<Misfit> {
        let count = |families: &[Family]| -> u64 {
            families.iter().filter_map(|family| Some(self.families.get(family)?.count)).sum()
        };
        use Family::*;
        let quantities = count(&[Number, Local, Instant, Time, Lookalike]);
        let is_ordered = usage == Some(Usage::Order);
        let is_text = quantities == 0 || quantities < count(&[Boolean, Text]);
        // To compute with plain text is the statement's fault, and the window's check says so.
        let is_plain_text = quantities == 0 && count(&[Boolean]) == 0;
        if usage < Some(Usage::Order) || (is_ordered && is_text) || is_plain_text {
            return None;
        }
        let readable = self.families.iter().filter(|(family, _)| **family < Lookalike);
        let usual = readable.max_by_key(|(_, tally)| tally.count).map(|(&family, _)| family);
        let odd = self.families.iter().filter(|(family, _)| Some(**family) != usual);
        let (&family, tally) = odd.min_by_key(|(_, tally)| tally.offset)?;
        let like_others = match usual {
            Some(Boolean) => "true or false, like other values",
            Some(Number) => "a number written like 1234.5, as other values are",
            Some(Local) => "a date like 2025-03-31 or 2025-03-31 14:30:00, as other values are",
            Some(Instant) => "a timestamp with a zone, like other values",
            Some(Time) => "a time like 14:30:00, as other values are",
            _ => "a number written like 1234.5, nor a date written like 2025-03-31",
        };
        let advice = match family {
            Placeholder => format!("if it means null, pass --null '{}'", tally.value),
            _ => "correct the file".to_owned(),
        };
        Some(Misfit {
            offset: tally.offset,
            value: tally.value.clone(),
            cause: format!("is not {like_others}; {advice}"),
            may_be_text: is_ordered,
        })
    }
}
