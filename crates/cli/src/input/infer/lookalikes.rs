//! Numbers and dates in spellings that aren't read. As text, they would be put in the wrong order.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

const ENGLISH_MONTHS: &str =
    "january february march april may june july august september october november december";

/// German, French, Spanish, Portuguese, Italian, Dutch, Nordic, Polish, Turkish and Russian. These
/// count only beside a year, since `Set 1` and `Gen 2` are labels.
const OTHER_MONTHS: &str = "\
    januar jänner februar märz mrz mai juni juli oktober dezember \
    janvier février mars avril juin juillet août septembre octobre novembre décembre \
    enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre \
    janeiro fevereiro março maio junho julho setembro outubro novembro dezembro \
    gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre \
    januari februari maart mrt mei augustus augusti marts maj desember \
    stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada \
    grudnia ocak şubat nisan mayıs haziran temmuz ağustos eylül ekim kasım aralık \
    января февраля марта апреля мая июня июля августа сентября октября ноября декабря \
    январь февраль апрель май июнь июль сентябрь октябрь ноябрь декабрь";

const WEEKDAYS: &str = "monday tuesday wednesday thursday thurs friday saturday sunday";

static MONTH_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| with_abbreviations(&[ENGLISH_MONTHS, OTHER_MONTHS]));
static ENGLISH_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| with_abbreviations(&[ENGLISH_MONTHS, WEEKDAYS]));

/// The short words in dates and times: `3rd of`, `9 PM`, `2025-W03`, `2025年3月`.
const CALENDAR_MARKS: &[&str] = &[
    "am", "pm", "t", "z", "utc", "gmt", "st", "nd", "rd", "th", "of", "at", "w", "q", "年", "月",
    "日", "년", "월", "일",
];

/// A longer text is prose, whatever dates it mentions.
const MAX_WORDS: usize = 4;

/// Whether the value is an IP address, perhaps with a port or a prefix length. Those are text.
pub fn is_address(value: &str) -> bool {
    let host = value.split_once('/').map_or(value, |(host, _)| host);
    host.parse::<IpAddr>().is_ok() || value.parse::<SocketAddr>().is_ok()
}

/// Digits among signs and the calendar's words, or with one short unit: `12 kg`, `USD 5`.
pub fn resembles_number_or_date(value: &str) -> bool {
    if !value.chars().any(char::is_numeric) {
        return false;
    }
    let words = runs(value, char::is_alphabetic);
    let others = Vec::from_iter(words.filter(|word| !is_calendar_word(word)).take(MAX_WORDS + 1));
    let is_alone = match others[..] {
        // `T1` and `Q7` are labels.
        [] => !value.starts_with(char::is_alphabetic) || !value.chars().all(char::is_alphanumeric),
        [unit] if unit.chars().count() <= 4 => {
            let is_currency = unit.len() == 3 && unit.bytes().all(|byte| byte.is_ascii_uppercase());
            let leads = value.strip_prefix(unit).is_some_and(|rest| {
                rest.starts_with('$') || (is_currency && rest.starts_with(char::is_whitespace))
            });
            leads || !value.starts_with(char::is_alphabetic)
        }
        _ => false,
    };
    is_alone || (others.len() <= MAX_WORDS && has_date(value, &others))
}

/// Whether it holds a date that doesn't start with its year, among a few other words, such as a
/// weekday in another language or a zone.
fn has_date(value: &str, other_words: &[&str]) -> bool {
    let numbers = Vec::from_iter(runs(value, |letter| letter.is_ascii_digit()));
    let is_year = |number: &str| number.len() == 4 && matches!(number.parse(), Ok(1800..2200));
    let is_day = |number: &str| number.len() <= 2 && matches!(number.parse(), Ok(1..=31));
    let is_month = |word: &str| MONTH_WORDS.contains(&*word.to_lowercase());
    let has_month = || runs(value, char::is_alphabetic).any(is_month);
    let has_year = numbers.iter().any(|number| is_year(number));
    let terms = Vec::from_iter(runs(value, char::is_alphanumeric).take(4));
    match (&numbers[..], &terms[..]) {
        // `Mar25`, `Mar2025` and `marzo de 2025`, but not `Mar7`.
        ([number], _) if !has_year => number.len() == 2 && other_words.is_empty() && has_month(),
        ([_], _) => has_month() && other_words.iter().all(|&word| word == "de" || is_month(word)),
        // A day and a year around a month in any language.
        (_, [day, _, year, ..]) if is_day(day) && is_year(year) => true,
        // A weekday, and then a date in digits.
        (_, [_, day, month, year]) if is_day(day) && is_day(month) && is_year(year) => true,
        _ => has_year && numbers.iter().any(|number| is_day(number)) && has_month(),
    }
}

/// The value with every digit as 9, if values that agree in this sort rightly as text: months such
/// as `2025-01`, weeks, hours such as `2025-01-31T09`, and codes such as `555-0100`. The first number
/// must be too long for a day.
pub fn sortable_shape(value: &str) -> Option<String> {
    let shape = value.replace(|letter: char| letter.is_ascii_digit(), "9");
    let numbers = Vec::from_iter(runs(value, |letter| letter.is_ascii_digit()).take(4));
    let is_sortable = match numbers[..] {
        [year, month, day, ref time @ ..] if [year, month, day].map(str::len) == [4, 2, 2] => {
            let after_date = value.get("2025-01-31".len()..).unwrap_or_default();
            let has_offset = after_date.contains('+')
                || after_date.split_once(':').is_some_and(|(_, rest)| rest.contains('-'));
            // A bare date that wasn't read is a wrong one, or has its day before its month.
            !time.is_empty() && month <= "12" && !has_offset
        }
        _ => true,
    };
    (shape.starts_with("999") && is_sortable).then_some(shape)
}

fn runs(text: &str, belongs: fn(char) -> bool) -> impl Iterator<Item = &str> {
    text.split(move |letter| !belongs(letter)).filter(|run| !run.is_empty())
}

fn is_calendar_word(word: &str) -> bool {
    let word = &*word.to_lowercase();
    CALENDAR_MARKS.contains(&word) || ENGLISH_WORDS.contains(word)
}

/// The names, and their first three or four letters.
fn with_abbreviations(lists: &[&'static str]) -> HashSet<&'static str> {
    let forms = |name: &'static str| {
        name.char_indices().skip(3).take(2).map(move |(end, _)| &name[..end]).chain([name])
    };
    lists.iter().flat_map(|names| names.split(' ')).flat_map(forms).collect()
}
