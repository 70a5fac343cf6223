//! What the values of a column have shown so far.

use std::collections::BTreeMap;

use super::precision::Precision;
use super::spelling::{self, Detail, Family, Spelling};
use super::{dates, lookalikes, numbers};
use crate::flags::DecimalMark;

/// Where a value stands: in which of the source's files, and on which line, or else in its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub part: usize,
    pub line: Option<u64>,
}

/// A value to show in a message.
#[derive(Clone, Debug)]
pub struct Example {
    pub place: Place,
    pub value: String,
}

/// How many values a family has, and the first of them.
pub struct Tally {
    pub count: u64,
    pub first: Example,
}

/// The values under one of the two conventions of [`Spelling::details`].
#[derive(Default)]
pub struct Convention {
    pub detail: Detail,
    /// The first value that it doesn't allow.
    pub exception: Option<Example>,
}

#[derive(Default)]
pub struct ColumnStats {
    pub families: BTreeMap<Family, Tally>,
    pub conventions: [Convention; 2],
    /// The first value on which the conventions differ, or the first such with a comma.
    pub ambiguous: Option<Example>,
    /// Whether such a value ends in a zero, as `1.250` does.
    has_padded_decimals: bool,
    /// Whether a value other than 0 is a plain integer below 1,000.
    has_small_integer: bool,
    pub out_of_range: Option<Example>,
    pub precision: Precision,
    /// The first time with digits below a microsecond, but for an open end.
    pub finer_than_micros: Option<Example>,
    /// Whether an open end has such digits. They belong to no real time.
    pub has_fine_open_end: bool,
    pub needs_rewriting: bool,
    pub infinities: u64,
    pub codes: Codes,
    /// For as long as a format of the user's fits all numbers: what the most detailed one spells.
    pub numbers_as_dates: Option<Spelling>,
    /// The shape that all lookalikes share, if they do, and if it sorts rightly as text.
    pub sortable_shape: Option<String>,
    /// Whether all lookalikes are months, such as `Mar 2025`.
    pub has_only_months: bool,
}

/// The signs that numbers are codes.
#[derive(Default)]
pub struct Codes {
    pub has_padding: bool,
    pub has_odd_exponent: bool,
    pub has_long_integer: bool,
    /// Whether some value has a point or a signed exponent, as measurements do.
    pub has_fraction: bool,
    /// The length of the numbers, if all are unsigned integers of one length.
    pub even_length: Option<usize>,
}

impl ColumnStats {
    pub fn add(&mut self, value: &str, place: Place, date_formats: &[String]) {
        let spelling = spelling::classify(value, date_formats);
        let example = || Example { place, value: value.chars().take(60).collect() };
        let first = || Tally { count: 0, first: example() };
        let tally = self.families.entry(spelling.family).or_insert_with(first);
        tally.count += 1;
        let is_first = tally.count == 1;
        if spelling.family == Family::Lookalike {
            let same_shape = |old| lookalikes::sortable_shape(value).filter(|new| *new == old);
            self.sortable_shape = match is_first {
                true => lookalikes::sortable_shape(value),
                false => self.sortable_shape.take().and_then(same_shape),
            };
            self.has_only_months =
                (is_first || self.has_only_months) && dates::month(value).is_some();
        }
        if spelling.family == Family::Number {
            self.add_number(value, spelling, is_first, date_formats);
            if spelling.needs_rewriting || spelling.is_ambiguous {
                let readings =
                    [DecimalMark::Point, DecimalMark::Comma].map(|it| numbers::plain(value, it));
                readings.iter().flatten().for_each(|number| self.precision.add(number, example));
            } else {
                self.precision.add(value, example);
            }
            // An infinite date needs no finer type.
            if spelling.details[0] == Some(Detail::Fine) && spelling::infinite_sign(value).is_some()
            {
                self.infinities += 1;
                return;
            }
        }
        if spelling.family.is_date() && spelling.details.contains(&Some(Detail::Fine)) {
            if spelling.is_open_end {
                self.has_fine_open_end = true;
            } else {
                self.finer_than_micros.get_or_insert_with(example);
            }
        }
        for (convention, detail) in self.conventions.iter_mut().zip(spelling.details) {
            match detail {
                Some(detail) => convention.detail = convention.detail.max(detail),
                None => _ = convention.exception.get_or_insert_with(example),
            }
        }
        let is_outranked = |old: &Example| value.contains(',') && !old.value.contains(',');
        if spelling.is_ambiguous && self.ambiguous.as_ref().is_none_or(is_outranked) {
            self.ambiguous = Some(example());
        }
        if spelling.is_out_of_range {
            self.out_of_range.get_or_insert_with(example);
        }
        self.needs_rewriting |= spelling.needs_rewriting;
    }

    pub fn count(&self, belongs: impl Fn(Family) -> bool) -> u64 {
        self.families.iter().filter(|(family, _)| belongs(**family)).map(|(_, it)| it.count).sum()
    }

    /// A program that pads decimals, as in `1.250`, would not print `750` beside them. One that
    /// separates thousands with points would.
    pub fn hints_at_thousands(&self) -> bool {
        self.has_padded_decimals && self.has_small_integer
    }

    fn add_number(&mut self, value: &str, spelling: Spelling, is_first: bool, formats: &[String]) {
        let digits = value.strip_prefix('-').unwrap_or(value);
        self.has_padded_decimals |= spelling.is_ambiguous && value.ends_with('0');
        self.has_small_integer |= digits.len() <= 3 && digits != "0" && numbers::is_digits(digits);
        let codes = &mut self.codes;
        codes.has_padding |= numbers::is_padded_code(value);
        codes.has_long_integer |= numbers::is_long_integer(value);
        let is_even = is_first || codes.even_length == Some(value.len());
        codes.even_length = (is_even && numbers::is_digits(value)).then_some(value.len());
        if spelling.details[0] == Some(Detail::Fine) && !codes.has_fraction {
            codes.has_odd_exponent |= numbers::is_exponent_code(value);
            codes.has_fraction = value.contains('.') || value.rfind(['+', '-']) > Some(0);
        }
        if is_first || self.numbers_as_dates.is_some() {
            // chrono takes `202511` for a day too, so all must be as long as `20250101` is.
            let moment = dates::with_formats(value, formats)
                .filter(|_| is_even || !numbers::is_digits(value));
            let so_far = self.numbers_as_dates;
            self.numbers_as_dates = moment
                .map(Spelling::of_moment)
                .map(|new| so_far.filter(|old| old.details > new.details).unwrap_or(new));
        }
    }
}
