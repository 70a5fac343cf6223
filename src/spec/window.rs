//! A window: a call and its OVER clause.

use std::fmt;

use super::{Bound, Call, Column, Error, Frame, FrameUnit, Result, SortKey};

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

impl Call {
    /// `OVER (...)`: completes the window.
    pub fn over(self, over: Over) -> Window {
        Window { call: self, over, alias: None }
    }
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

    /// The call: everything before `OVER`.
    pub fn get_call(&self) -> &Call {
        &self.call
    }

    /// The `OVER` clause.
    pub fn get_over(&self) -> &Over {
        &self.over
    }

    /// The alias, if it has one.
    pub fn get_alias(&self) -> Option<&str> {
        self.alias.as_deref()
    }
}

/// The `OVER` clause: partition keys, order keys and a frame.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Over {
    pub(crate) partition_by: Vec<Column>,
    pub(crate) order_by: Vec<SortKey>,
    pub(crate) frame: Option<Frame>,
    pub(crate) join: JoinClauses,
}

/// The parts of an `OVER` clause that only a window join has.
#[derive(Clone, Debug, Default)]
pub(crate) struct JoinClauses {
    /// What SQL text has after `OVER (FROM`.
    pub table: Option<String>,
    /// Empty if the left table's keys are spelled as the right table's.
    pub left_keys: Vec<Column>,
    pub without_exact_matches: bool,
}

impl JoinClauses {
    /// Fails if there are any, for a window that is evaluated over its own table.
    pub fn refuse(&self) -> Result<()> {
        let cause = match self {
            Self { table: Some(table), .. } => {
                format!("this window is over the table `{table}`, and only one table is given here")
            }
            Self { without_exact_matches: true, .. } => {
                "WITHOUT EXACT MATCHES needs a window over another table".to_owned()
            }
            Self { left_keys, .. } if !left_keys.is_empty() => {
                "keys of a left table need a window over another table".to_owned()
            }
            Self { .. } => return Ok(()),
        };
        Err(Error::invalid_window(cause))
    }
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

    /// `WITHOUT EXACT MATCHES`, in a window join: right rows that have the left row's order key count
    /// as later than it.
    pub fn without_exact_matches(mut self) -> Self {
        self.join.without_exact_matches = true;
        self
    }

    /// In a window join: the left table's keys, where they aren't spelled as the right table's. There
    /// is one for each `PARTITION BY` key, and then one for each `ORDER BY` key.
    pub fn left_keys(mut self, keys: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        self.join.left_keys = keys.into_iter().map(Into::into).collect();
        self
    }

    /// The `PARTITION BY` keys, in order.
    pub fn get_partition_by(&self) -> &[Column] {
        &self.partition_by
    }

    /// The `ORDER BY` keys, in order.
    pub fn get_order_by(&self) -> &[SortKey] {
        &self.order_by
    }

    /// The frame, or `None` for the default one.
    pub fn get_frame(&self) -> Option<&Frame> {
        self.frame.as_ref()
    }

    /// The table after `FROM`, if it came from SQL text that has one.
    pub fn get_table(&self) -> Option<&str> {
        self.join.table.as_deref()
    }

    pub(crate) fn has_range_offset(&self) -> bool {
        let is_offset = |bound: &Bound| matches!(bound, Bound::Preceding(_) | Bound::Following(_));
        self.frame.as_ref().is_some_and(|frame| {
            frame.unit == FrameUnit::Range && (is_offset(&frame.start) || is_offset(&frame.end))
        })
    }
}

impl fmt::Display for Over {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn clause(name: &str, keys: &[impl ToString]) -> Option<String> {
            let keys: Vec<String> = keys.iter().map(ToString::to_string).collect();
            (!keys.is_empty()).then(|| format!("{name} {}", keys.join(", ")))
        }
        let JoinClauses { table, without_exact_matches, left_keys: _ } = &self.join;
        let clauses = [
            table.as_ref().map(|table| format!("FROM '{}'", table.replace('\'', "''"))),
            clause("PARTITION BY", &self.partition_by),
            clause("ORDER BY", &self.order_by),
            without_exact_matches.then(|| "WITHOUT EXACT MATCHES".to_owned()),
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
