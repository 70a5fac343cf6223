//! Finds two values of a key that may or may not be meant as one.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use super::column_stats::{Example, Place};
use super::decide::Misfit;
use super::precision::significant_digits;

/// The search ends after this many different values, which bounds its memory.
const MAX_VALUES: usize = 10_000;
const MAX_VALUE_BYTES: usize = 200;

/// Looks for two spellings that have the same normal form.
#[derive(Default)]
pub struct Twins {
    spellings: HashSet<String>,
    /// The first spelling of each normal form.
    firsts: HashMap<String, String>,
    /// The earlier spelling and the later.
    pub found: Option<(String, Example)>,
}

impl Twins {
    /// `North`, `north.` and ` ｎｏｒｔｈ` are twins, and so are the two Unicode spellings of `é`.
    pub fn add_text(&mut self, value: &str, place: Place) {
        let bare = || value.trim().trim_end_matches('.');
        self.add(value, place, || Some(bare().nfkc().flat_map(char::to_lowercase).collect()));
    }

    fn is_full(&self) -> bool {
        self.spellings.len() == MAX_VALUES
    }

    fn add(&mut self, value: &str, place: Place, normal_form: impl FnOnce() -> Option<String>) {
        let is_over = self.found.is_some() || self.is_full();
        if is_over || value.len() > MAX_VALUE_BYTES || self.spellings.contains(value) {
            return;
        }
        self.spellings.insert(value.to_owned());
        let first = normal_form().and_then(|form| self.firsts.insert(form, value.to_owned()));
        self.found = first.map(|first| (first, Example { place, value: value.to_owned() }));
    }
}

/// Looks for two spellings of one number, such as `1.1` and `1.10`.
///
/// Past the search's end, their style must rule those out: all have as many decimals, or none has
/// more than it needs.
#[derive(Default)]
pub struct NumberTwins {
    search: Twins,
    /// The fewest and the most decimals.
    decimals: Option<(usize, usize)>,
    /// The first with an exponent, or with a zero at its end that isn't its only decimal.
    padded: Option<Example>,
    has_exponent: bool,
    /// The first like `5.0`.
    whole_float: Option<Example>,
}

impl NumberTwins {
    pub fn add(&mut self, value: &str, place: Place) {
        self.search.add(value, place, || {
            let number = value.replace(',', ".");
            let float = number.parse().ok().filter(|float: &f64| float.is_finite())?;
            Some(format!("{} {}", float + 0.0, significant_digits(&number)))
        });
        let example = || Example { place, value: value.to_owned() };
        let fraction = value.rsplit_once(['.', ',']).map_or("", |(_, fraction)| fraction);
        let (fewest, most) = self.decimals.unwrap_or((fraction.len(), fraction.len()));
        self.decimals = Some((fewest.min(fraction.len()), most.max(fraction.len())));
        let has_exponent = value.contains(['e', 'E']);
        self.has_exponent |= has_exponent;
        if fraction == "0" {
            self.whole_float.get_or_insert_with(example);
        } else if has_exponent || fraction.ends_with('0') {
            self.padded.get_or_insert_with(example);
        }
    }

    /// Why reading them as numbers may merge keys that are meant to differ.
    pub fn misfit(&self, column: &str) -> Option<Misfit> {
        let advice = format!("if they are numbers, pass --float '{column}'");
        if let Some((first, second)) = &self.search.found {
            return Some(Misfit::new(second, format!("may or may not mean '{first}'; {advice}")));
        }
        let (fewest, most) = self.decimals.filter(|_| self.search.is_full())?;
        let whole_float = self.whole_float.as_ref().filter(|_| fewest == 0);
        let example = self.padded.as_ref().or(whole_float)?;
        let cause =
            format!("may be a second spelling of one of the column's many numbers; {advice}");
        (fewest < most || self.has_exponent).then(|| Misfit::new(example, cause))
    }
}
