//! A window: a call and its OVER clause.

use std::fmt;

use super::{Call, Column, Frame};

/// One window expression, which gives one column. [`Call::over`] makes it.
///
/// ```
/// # use windrow::{Bound, Call, Frame, Function, Over};
/// let last_week = Frame::rows(Bound::preceding(6), Bound::CurrentRow);
/// let window = Call::new(Function::Avg)
///     .arg("sales")
///     .over(Over::new().partition_by("shop").order_by("day").frame(last_week))
///     .alias("trend");
/// assert_eq!(window.name(), "trend");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Window {
    pub(crate) call: Call,
    pub(crate) over: Over,
    pub(crate) alias: Option<String>,
}

impl Window {
    /// `AS name`: names the result's field, and the window in errors.
    pub fn alias(mut self, name: impl Into<String>) -> Self {
        self.alias = Some(name.into());
        self
    }

    /// The alias or, without one, the window as text.
    pub fn name(&self) -> String {
        self.alias.clone().unwrap_or_else(|| self.to_string())
    }
}

/// The `OVER` clause: partition keys, order keys and a frame.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Over {
    pub(crate) partition_by: Vec<Column>,
    pub(crate) order_by: Vec<SortKey>,
    pub(crate) frame: Option<Frame>,
}

impl Over {
    /// `OVER ()`: all rows are one partition, and peers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the next `PARTITION BY` key.
    pub fn partition_by(mut self, key: impl Into<Column>) -> Self {
        self.partition_by.push(key.into());
        self
    }

    /// Adds the next `ORDER BY` key. A bare column ascends.
    pub fn order_by(mut self, key: impl Into<SortKey>) -> Self {
        self.order_by.push(key.into());
        self
    }

    /// Sets the frame, in place of `RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW`.
    pub fn frame(mut self, frame: Frame) -> Self {
        self.frame = Some(frame);
        self
    }
}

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

impl fmt::Display for Over {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn clause(name: &str, keys: &[impl ToString]) -> Option<String> {
            let keys: Vec<String> = keys.iter().map(ToString::to_string).collect();
            (!keys.is_empty()).then(|| format!("{name} {}", keys.join(", ")))
        }
        let clauses = [
            clause("PARTITION BY", &self.partition_by),
            clause("ORDER BY", &self.order_by),
            self.frame.as_ref().map(Frame::to_string),
        ];
        write!(f, "OVER ({})", clauses.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.call, self.over)
    }
}
