//! Finds two values of a partition key that may or may not be meant as one.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

/// The search ends after this many different values, which bounds its memory.
const MOST_VALUES: usize = 10_000;
const LONGEST_VALUE: usize = 200;

/// Looks for two spellings that have the same normal form.
#[derive(Default)]
pub struct Twins {
    spellings: HashSet<String>,
    /// The first spelling of each normal form.
    firsts: HashMap<String, String>,
    pub found: Option<[String; 2]>,
}

impl Twins {
    /// `1.1` and `1.10` are twins.
    pub fn add_float(&mut self, value: &str) {
        let float = || value.parse().ok().filter(|float: &f64| float.is_finite());
        self.add(value, || Some(float()?.to_bits().to_string()));
    }

    /// `North`, `north.` and ` ｎｏｒｔｈ` are twins, and so are the two Unicode spellings of `é`.
    pub fn add_text(&mut self, value: &str) {
        let bare = || value.trim().trim_end_matches('.');
        self.add(value, || Some(bare().nfkc().flat_map(char::to_lowercase).collect()));
    }

    fn add(&mut self, value: &str, normal_form: impl FnOnce() -> Option<String>) {
        let is_over = self.found.is_some() || self.spellings.len() == MOST_VALUES;
        if is_over || value.len() > LONGEST_VALUE || self.spellings.contains(value) {
            return;
        }
        self.spellings.insert(value.to_owned());
        let first = normal_form().and_then(|form| self.firsts.insert(form, value.to_owned()));
        self.found = first.map(|first| [first, value.to_owned()]);
    }
}
