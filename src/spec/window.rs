//! A window: a call and its OVER clause.

use std::fmt;

use super::{Bound, Call, Column, Frame, FrameUnit, SortKey};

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
