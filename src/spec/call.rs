//! A function with its arguments and modifiers: all that stands before OVER.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use arrow_schema::{ArrowError, DataType};

use super::{Arg, Column, Function, Over, Window};

/// A function with its arguments and modifiers: all that stands before `OVER`.
///
/// ```
/// # use windrow::{Call, Function};
/// let call = Call::new(Function::Lag).arg("price").arg(2).ignore_nulls();
/// assert_eq!(call.to_string(), "lag(price, 2) IGNORE NULLS");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Call {
    pub(crate) callee: Callee,
    pub(crate) args: Vec<Arg>,
    pub(crate) filter: Option<Column>,
    pub(crate) distinct: bool,
    pub(crate) ignore_nulls: bool,
    pub(crate) from_last: bool,
    pub(crate) returning: Option<DataType>,
}

#[derive(Clone)]
pub(crate) enum Callee {
    BuiltIn(Function),
    Custom(Arc<dyn CustomAggregate>),
}

/// As much of a user-defined aggregate as checking needs. Evaluation downcasts for the rest.
pub(crate) trait CustomAggregate: Any + Send + Sync {
    fn name(&self) -> &str;
    fn result_type(&self, args: &[DataType]) -> Result<DataType, ArrowError>;
}

impl Call {
    /// A call with no arguments yet.
    pub fn new(function: Function) -> Self {
        Self::to(Callee::BuiltIn(function))
    }

    pub(crate) fn to(callee: Callee) -> Self {
        Self {
            callee,
            args: Vec::new(),
            filter: None,
            distinct: false,
            ignore_nulls: false,
            from_last: false,
            returning: None,
        }
    }

    /// Adds the next argument.
    pub fn arg(mut self, arg: impl Into<Arg>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// `DISTINCT`: counts equal values once. For `count`, `sum` and `avg`, and allowed where it
    /// changes nothing, as on `max`.
    pub fn distinct(mut self) -> Self {
        self.distinct = true;
        self
    }

    /// `FILTER (WHERE column)`: leaves out the rows where a boolean column is false or null.
    /// For every function that uses its frame.
    pub fn filter(mut self, column: impl Into<Column>) -> Self {
        self.filter = Some(column.into());
        self
    }

    /// `IGNORE NULLS`: skips null values in `lag`, `lead`, the value functions and `array_agg`.
    /// Other aggregates do so anyway.
    pub fn ignore_nulls(mut self) -> Self {
        self.ignore_nulls = true;
        self
    }

    /// `FROM LAST`: makes `nth_value` count from the frame's end.
    pub fn from_last(mut self) -> Self {
        self.from_last = true;
        self
    }

    /// Sets the result type of a decimal `sum` or `avg`, for an engine whose planner has fixed it.
    /// It must be a decimal type whose scale is the argument's or, for `avg`, larger. Any other
    /// call accepts only the type that it gives anyway.
    pub fn returning(mut self, data_type: DataType) -> Self {
        self.returning = Some(data_type);
        self
    }

    /// `OVER (...)`: completes the window.
    pub fn over(self, over: Over) -> Window {
        Window { call: self, over, alias: None }
    }
}

impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(function) => function.fmt(f),
            Self::Custom(aggregate) => f.write_str(aggregate.name()),
        }
    }
}

impl fmt::Debug for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = |on, text| if on { text } else { "" };
        let args: Vec<String> = self.args.iter().map(Arg::to_string).collect();
        let counts_rows =
            args.is_empty() && matches!(self.callee, Callee::BuiltIn(Function::Count));
        write!(f, "{}({}", self.callee, when(self.distinct, "DISTINCT "))?;
        write!(f, "{}{})", args.join(", "), when(counts_rows, "*"))?;
        f.write_str(when(self.from_last, " FROM LAST"))?;
        f.write_str(when(self.ignore_nulls, " IGNORE NULLS"))?;
        self.filter.iter().try_for_each(|column| write!(f, " FILTER (WHERE {column})"))
    }
}
