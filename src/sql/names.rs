//! Finds columns and named windows by name.

use std::collections::HashMap;
use std::ops::Range;

/// A name as the text spells it.
#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: String,
    pub is_quoted: bool,
    pub span: Range<usize>,
}

/// An index from column or window names to their positions.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    exact: HashMap<String, Vec<usize>>,
    lowercase: HashMap<String, Vec<usize>>,
}

impl Names {
    pub fn insert(&mut self, name: &str, position: usize) {
        self.exact.entry(name.to_owned()).or_default().push(position);
        self.lowercase.entry(name.to_lowercase()).or_default().push(position);
    }

    /// The exact matches. If there are none and the name is unquoted, those in any letter case.
    pub fn find(&self, name: &Name) -> &[usize] {
        let any_case = || self.lowercase.get(&name.text.to_lowercase()).filter(|_| !name.is_quoted);
        self.exact.get(&name.text).or_else(any_case).map_or(&[], Vec::as_slice)
    }
}
