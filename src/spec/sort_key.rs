//! An ORDER BY key, of a window or of a call.

use std::fmt;

use super::Column;

/// An `ORDER BY` key. Unless it says where its nulls go,
/// [`Options::null_order`](super::Options::null_order) does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct SortKey {
    pub(crate) column: Column,
    pub(crate) descending: bool,
    pub(crate) nulls_first: Option<bool>,
}

impl SortKey {
    /// `column ASC`.
    pub fn asc(column: impl Into<Column>) -> Self {
        Self { column: column.into(), descending: false, nulls_first: None }
    }

    /// `column DESC`.
    pub fn desc(column: impl Into<Column>) -> Self {
        Self { descending: true, ..Self::asc(column) }
    }

    /// `NULLS FIRST`.
    pub fn nulls_first(self) -> Self {
        Self { nulls_first: Some(true), ..self }
    }

    /// `NULLS LAST`.
    pub fn nulls_last(self) -> Self {
        Self { nulls_first: Some(false), ..self }
    }

    /// The column that it orders by.
    pub fn get_column(&self) -> &Column {
        &self.column
    }

    /// Whether it is `DESC`.
    pub fn get_descending(&self) -> bool {
        self.descending
    }

    /// Whether nulls come first, or `None` if the options decide.
    pub fn get_nulls_first(&self) -> Option<bool> {
        self.nulls_first
    }
}

impl<C: Into<Column>> From<C> for SortKey {
    fn from(column: C) -> Self {
        Self::asc(column)
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { " DESC" } else { "" };
        let nulls = match self.nulls_first {
            None => "",
            Some(true) => " NULLS FIRST",
            Some(false) => " NULLS LAST",
        };
        write!(f, "{}{direction}{nulls}", self.column)
    }
}
