//! A column's type, from all of its values and from what one use does with them.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};

use super::column_stats::{ColumnStats, Example};
use super::dates::DayOrder;
use super::reading::Reading;
use super::spelling::{Detail, Family};
use crate::flags::{CsvFlags, DecimalMark};

/// What becomes of a column's values, from the least demanding use to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// They go to a file that has types.
    Passed,
    /// They only tell partitions apart.
    Key,
    /// They are copied, counted or tested for equality.
    Value,
    Order,
    Computation,
}

impl Role {
    pub fn tells_apart(self) -> bool {
        matches!(self, Self::Key | Self::Value)
    }
}

/// What a file shows of its locale.
#[derive(Clone, Copy, Default)]
pub struct Locale {
    pub has_semicolons: bool,
    /// Whether some column has them beyond doubt.
    pub has_decimal_commas: bool,
}

/// A value that keeps a column from having the type that it needs.
pub struct Misfit {
    pub example: Example,
    pub cause: String,
}

impl Misfit {
    pub fn new(example: &Example, cause: impl Into<String>) -> Self {
        Self { example: example.clone(), cause: cause.into() }
    }
}

pub struct Decision<'a> {
    pub name: &'a str,
    pub stats: &'a ColumnStats,
    pub role: Role,
    pub locale: Locale,
    pub flags: &'a CsvFlags,
}

impl Decision<'_> {
    pub fn reading(&self) -> Result<Reading, Misfit> {
        let placeholder = self.stats.families.get(&Family::Placeholder);
        let reading = match self.families()[..] {
            [] if placeholder.is_none() && self.role > Role::Passed => Ok(Reading::Null),
            [Family::Boolean] => Ok(Reading::Plain(DataType::Boolean)),
            [Family::Time] => Ok(Reading::Plain(DataType::Time64(TimeUnit::Nanosecond))),
            [Family::Number] => self.number(),
            [family] if family.is_date() => self.date(family),
            [Family::Lookalike]
                if self.role == Role::Order && self.stats.sortable_shape.is_some() =>
            {
                Ok(Reading::Text)
            }
            [Family::Lookalike] if self.role >= Role::Order && self.stats.has_only_months => {
                Ok(self.dates_as(DataType::Date32, DayOrder::DayFirst))
            }
            _ => return self.misfit().map_or(Ok(Reading::Text), Err),
        };
        let is_text = matches!(reading, Err(_) | Ok(Reading::Text));
        match (self.role, placeholder) {
            (Role::Key, Some(_)) => Ok(Reading::Text),
            (Role::Passed, _) | (Role::Key | Role::Value, None) if is_text => Ok(Reading::Text),
            // As text, the word would be counted, and copied over a gap.
            (_, Some(tally)) => Err(self.unlike_others(Family::Placeholder, &tally.first)),
            (_, None) => reading,
        }
    }

    /// The families of the values, without placeholders, and with infinities among dates as dates.
    fn families(&self) -> Vec<Family> {
        let stats = self.stats;
        let has_dates = stats.count(Family::is_date) > 0;
        let has_numbers = !has_dates || stats.count(|it| it == Family::Number) > stats.infinities;
        let counts =
            |&it: &Family| it != Family::Placeholder && (it != Family::Number || has_numbers);
        stats.families.keys().copied().filter(counts).collect()
    }

    fn number(&self) -> Result<Reading, Misfit> {
        let stats = self.stats;
        if let Some(spelling) = stats.numbers_as_dates {
            let detail = spelling.details[0].unwrap_or_default();
            let data_type = date_type(spelling.family, detail, spelling.is_out_of_range);
            return Ok(self.dates_as(data_type, DayOrder::DayFirst));
        }
        let mark = self.decimal_mark()?;
        let convention = &stats.conventions[usize::from(mark == DecimalMark::Comma)];
        if let Some(example) = &convention.exception {
            let usual = if mark == DecimalMark::Comma { "1234,5" } else { "1234.5" };
            return Err(Misfit::new(example, format!("is not a number written like {usual}")));
        }
        let detail = if stats.infinities > 0 { Detail::Fine } else { convention.detail };
        let is_float = self.flags.is_float(self.name);
        if !is_float && self.are_codes(detail, mark) {
            return Ok(Reading::Text);
        }
        if let Some(example) = &stats.out_of_range {
            return Err(Misfit::new(example, "is too large for a float"));
        }
        let data_type = match detail {
            _ if is_float => DataType::Float64,
            Detail::Whole => DataType::Int64,
            Detail::Long => DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0),
            Detail::Fine => stats.precision.data_type(self.name, self.role)?,
        };
        let is_plain = mark == DecimalMark::Point && !stats.needs_rewriting;
        Ok(if is_plain { Reading::Plain(data_type) } else { Reading::Number(data_type, mark) })
    }

    fn decimal_mark(&self) -> Result<DecimalMark, Misfit> {
        if let Some(mark) = self.flags.decimal_mark {
            return Ok(mark);
        }
        let [point, comma] = &self.stats.conventions;
        match (&point.exception, &comma.exception, &self.stats.ambiguous) {
            // The first value that shows its mark sets it.
            (Some(comma), Some(point), _) if point.place < comma.place => Ok(DecimalMark::Point),
            (Some(_), _, _) => Ok(DecimalMark::Comma),
            (None, Some(_), _) | (None, None, None) => Ok(DecimalMark::Point),
            (None, None, Some(example)) => {
                // Where semicolons separate fields, points often separate thousands.
                let Locale { has_semicolons, has_decimal_commas } = self.locale;
                let may_be_thousands =
                    has_semicolons || has_decimal_commas || self.stats.hints_at_thousands();
                match example.value.contains(',') {
                    true if has_semicolons && has_decimal_commas => Ok(DecimalMark::Comma),
                    false if !may_be_thousands => Ok(DecimalMark::Point),
                    true | false => Err(Misfit::new(
                        example,
                        "may have decimals or thousands; pass --decimal-mark comma or \
                         --decimal-mark point",
                    )),
                }
            }
        }
    }

    /// Codes such as `007` stay text, unless text would order them otherwise than numbers do.
    fn are_codes(&self, detail: Detail, mark: DecimalMark) -> bool {
        let stats = self.stats;
        let codes = &stats.codes;
        let has_exponents = codes.has_odd_exponent && !codes.has_fraction;
        match self.role {
            Role::Passed | Role::Key | Role::Value => {
                // `1,2` may be a list, and `123 456` a telephone number.
                let is_usual_mark = mark == DecimalMark::Point || self.locale.has_semicolons;
                let is_expected =
                    (is_usual_mark && detail == Detail::Fine) || self.flags.decimal_mark.is_some();
                codes.has_padding
                    || has_exponents
                    || (codes.has_long_integer && detail == Detail::Fine)
                    || (stats.needs_rewriting && (!is_expected || self.role == Role::Key))
            }
            Role::Order => {
                (codes.has_padding && codes.even_length.is_some())
                    || (has_exponents && stats.out_of_range.is_some())
            }
            Role::Computation => false,
        }
    }

    fn date(&self, family: Family) -> Result<Reading, Misfit> {
        let [day_first, month_first] = &self.stats.conventions;
        let order = match (&day_first.exception, &month_first.exception, &self.stats.ambiguous) {
            (None, None, None) | (None, Some(_), _) => DayOrder::DayFirst,
            (Some(_), None, _) => DayOrder::MonthFirst,
            (None, None, Some(example)) => {
                let mark = example.value.chars().find(|it| !it.is_ascii_digit()).unwrap_or('/');
                let cause = format!(
                    "may have its day or its month first; \
                     pass --date-format '%d{mark}%m{mark}%Y' or '%m{mark}%d{mark}%Y'"
                );
                return Err(Misfit::new(example, cause));
            }
            (Some(one), Some(other), _) => {
                let (earlier, later) =
                    if one.place < other.place { (one, other) } else { (other, one) };
                let cause = format!(
                    "has its day and month in another order than '{}'; correct the file",
                    earlier.value
                );
                return Err(Misfit::new(later, cause));
            }
        };
        if let (Some(fine), Some(far)) = (&self.stats.finer_than_micros, &self.stats.out_of_range) {
            let cause = format!(
                "has digits below a microsecond, and no type has those and reaches '{}'; \
                 if that one means null, pass --null '{0}'",
                far.value
            );
            return Err(Misfit::new(fine, cause));
        }
        let detail = day_first.detail.max(month_first.detail);
        Ok(self.dates_as(date_type(family, detail, self.stats.out_of_range.is_some()), order))
    }

    fn dates_as(&self, data_type: DataType, order: DayOrder) -> Reading {
        Reading::Date(data_type, order, self.flags.date_format.clone())
    }

    /// Why a column that has no other type can't be text either.
    fn misfit(&self) -> Option<Misfit> {
        let stats = self.stats;
        let quantities = stats.count(Family::is_quantity);
        let words = stats.count(|family| matches!(family, Family::Boolean | Family::Text));
        let is_text = quantities == 0 || quantities < words;
        // To compute with plain text is the statement's fault, and its type check says so.
        let is_plain_text = quantities == 0 && !stats.families.contains_key(&Family::Boolean);
        if self.role < Role::Order || (self.role == Role::Order && is_text) || is_plain_text {
            return None;
        }
        let usual = self.usual_family();
        let odd = stats.families.iter().filter(|(family, _)| Some(**family) != usual);
        let (&family, tally) = odd.min_by_key(|(_, tally)| tally.first.place)?;
        Some(self.unlike_others(family, &tally.first))
    }

    /// The most frequent of the families that can be read.
    fn usual_family(&self) -> Option<Family> {
        let readable = self.stats.families.range(..Family::Lookalike);
        readable.max_by_key(|(_, tally)| tally.count).map(|(&family, _)| family)
    }

    fn unlike_others(&self, family: Family, example: &Example) -> Misfit {
        let usual = self.usual_family();
        let like_others = match usual {
            Some(Family::Boolean) => "true or false, as other values are".to_owned(),
            Some(family) => {
                let kind = match family {
                    Family::Number => "a number",
                    Family::Instant => "a timestamp with a zone",
                    Family::Time => "a time",
                    _ => "a date",
                };
                format!("{kind} like the column's '{}'", self.stats.families[&family].first.value)
            }
            None => "a number like 1234.5, nor a date like 2025-03-31".to_owned(),
        };
        let advice = match (family, usual) {
            (Family::Placeholder, _) => {
                format!("if it means null, pass --null '{}'", example.value)
            }
            (
                Family::Lookalike | Family::Regional,
                None | Some(Family::Local | Family::Regional),
            ) => "correct the file, or give the dates' format with --date-format".to_owned(),
            _ => "correct the file".to_owned(),
        };
        Misfit::new(example, format!("is not {like_others}; {advice}"))
    }
}

fn date_type(family: Family, detail: Detail, has_far_dates: bool) -> DataType {
    let zone = (family == Family::Instant).then(|| "+00:00".into());
    match detail {
        Detail::Whole => DataType::Date32,
        Detail::Fine if !has_far_dates => DataType::Timestamp(TimeUnit::Nanosecond, zone),
        Detail::Long | Detail::Fine => DataType::Timestamp(TimeUnit::Microsecond, zone),
    }
}
