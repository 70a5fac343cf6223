//! Numbers as people write them, and codes that only look like numbers.

use crate::flags::DecimalMark;

/// What separates thousands with either decimal mark: spaces of three widths, and apostrophes.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// Rewrites a number such as `1.234,5` or `−1 234.5` as Arrow reads it: `1234.5`.
pub fn plain(value: &str, mark: DecimalMark) -> Option<String> {
    let (decimal, thousands) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let unsigned = value.strip_prefix(['-', '−', '+']).unwrap_or(value);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == decimal) {
        return None;
    }
    let (mantissa, exponent) = split_at_first(unsigned, &['e', 'E']);
    let (whole, fraction) = split_at_first(mantissa, &[decimal]);
    let power = exponent.map(|power| power.strip_prefix(['-', '+']).unwrap_or(power));
    let separator = whole.chars().find(|letter| !letter.is_ascii_digit());
    let is_whole = separator.is_none_or(|separator| {
        (separator == thousands || GROUP_MARKS.contains(&separator)) && is_grouped(whole, separator)
    });
    if !is_whole || !fraction.is_none_or(is_digits) || !power.is_none_or(is_digits) {
        return None;
    }
    let mut plain = String::from(if value.starts_with(['-', '−']) { "-" } else { "" });
    plain.extend(whole.chars().filter(char::is_ascii_digit));
    plain.extend(fraction.into_iter().flat_map(|digits| [".", digits]));
    plain.extend(exponent.into_iter().flat_map(|digits| ["e", digits]));
    Some(plain)
}

fn split_at_first<'a>(text: &'a str, marks: &[char]) -> (&'a str, Option<&'a str>) {
    text.split_once(marks).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn is_grouped(whole: &str, separator: char) -> bool {
    let mut groups = whole.split(separator);
    let leads = |first: &str| is_digits(first) && first.len() <= 3 && !first.starts_with('0');
    groups.next().is_some_and(leads) && groups.all(|group| is_digits(group) && group.len() == 3)
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the value is a number only if its comma is a decimal mark, as `1,5` is.
pub fn has_decimal_comma(value: &str) -> bool {
    value.contains(',')
        && plain(value, DecimalMark::Comma).is_some()
        && plain(value, DecimalMark::Point).is_none()
}

/// Whether a number would lose something of its spelling that a code needs: `007`, `+4930123`.
pub fn is_padded_code(number: &str) -> bool {
    matches!(number.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..])
}

/// Whether a number has an exponent as no program prints one: `41E0520`, `1E3`, `12e4`, not `1e16`.
pub fn is_exponent_code(number: &str) -> bool {
    let is_printed = matches!(number.as_bytes(), [b'1'..=b'9', b'e', b'1'..=b'9', ..]);
    let parts = number.split_once(['e', 'E']);
    !is_printed && parts.is_some_and(|(mantissa, power)| is_digits(mantissa) && is_digits(power))
}

/// Whether an integer may have more digits than a float keeps.
pub fn is_long_integer(number: &str) -> bool {
    const EXACT: u128 = 1 << f64::MANTISSA_DIGITS;
    number.len() > 15 && number.parse::<i128>().is_ok_and(|value| value.unsigned_abs() > EXACT)
}
