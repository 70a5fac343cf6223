//! A function call with its arguments and modifiers: everything before OVER.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use arrow_schema::{ArrowError, DataType};

use super::{Arg, Column, Function, SortKey};

/// A function call with its arguments and modifiers: everything before `OVER`.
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
    pub(crate) order_by: Vec<SortKey>,
    pub(crate) min_count: usize,
    pub(crate) nan_as_null: bool,
    pub(crate) non_finite_as_null: bool,
    pub(crate) null_as_nan: bool,
    pub(crate) alpha: Option<f64>,
    pub(crate) half_life: Option<Arg>,
    pub(crate) adjust: bool,
    pub(crate) bias: bool,
    pub(crate) ties: RankTies,
    pub(crate) as_fraction: bool,
}

/// The rank that tied rows share. See [`Call::ties`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RankTies {
    /// The lowest of their ranks, as in SQL.
    #[default]
    Min,
    /// The mean of their ranks.
    Average,
    /// The highest of their ranks.
    Max,
}

impl RankTies {
    /// Its name in SQL text.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Average => "average",
            Self::Max => "max",
        }
    }
}

#[derive(Clone)]
pub(crate) enum Callee {
    BuiltIn(Function),
    Custom(Arc<dyn CustomAggregate>),
}

/// The part of a user-defined aggregate that validation needs. Evaluation downcasts for the rest.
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
            order_by: Vec::new(),
            min_count: 0,
            nan_as_null: false,
            non_finite_as_null: false,
            null_as_nan: false,
            alpha: None,
            half_life: None,
            adjust: true,
            bias: false,
            ties: RankTies::Min,
            as_fraction: false,
        }
    }

    /// Adds the next argument.
    pub fn arg(mut self, arg: impl Into<Arg>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// `DISTINCT`: counts equal values once. For `count`, `sum`, `avg`, the quantiles, `mode`, the
    /// lists and `string_agg`, and allowed where it changes nothing, as on `max`.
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
    ///
    /// In an exponentially weighted function, a null row then doesn't decay the weights of earlier
    /// rows. In a rank with its own [`order_by`](Self::order_by), a row with a null key has no
    /// rank.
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

    /// Adds the next key of an `ORDER BY` inside the call.
    ///
    /// Lists, `string_agg` and the value functions take their frame's rows in this order. The
    /// ranks, `lag` and `lead` then use the frame too, and find the current row's position in this
    /// order. `mode` gives the first of its tied values, and `fill` interpolates along the key.
    ///
    /// ```
    /// # use windrow::{Call, Function, SortKey};
    /// let call = Call::new(Function::FirstValue).arg("name").order_by(SortKey::desc("score"));
    /// assert_eq!(call.to_string(), "first_value(name ORDER BY score DESC)");
    /// ```
    pub fn order_by(mut self, key: impl Into<SortKey>) -> Self {
        self.order_by.push(key.into());
        self
    }

    /// `min_count => count`: gives null unless the frame has at least `count` rows that pass the
    /// filter and that the function doesn't skip as null. For every function that uses its frame.
    ///
    /// ```
    /// # use windrow::{Call, Function};
    /// let call = Call::new(Function::Avg).arg("price").min_count(5).nan_as_null();
    /// assert_eq!(call.to_string(), "avg(price, min_count => 5, nan_as_null => true)");
    /// ```
    pub fn min_count(mut self, count: usize) -> Self {
        self.min_count = count;
        self
    }

    /// `nan_as_null => true`: reads each NaN as null, in the arguments and in the keys of the
    /// call's own `ORDER BY`. For every function.
    pub fn nan_as_null(mut self) -> Self {
        self.nan_as_null = true;
        self
    }

    /// `non_finite_as_null => true`: as [`nan_as_null`](Self::nan_as_null), and reads both
    /// infinities as null too.
    pub fn non_finite_as_null(mut self) -> Self {
        self.non_finite_as_null = true;
        self
    }

    /// `null_as_nan => true`: gives NaN in place of each null, if the result is Float32 or Float64.
    /// For a host whose missing value is NaN, which can then take the buffer of values as it is.
    pub fn null_as_nan(mut self) -> Self {
        self.null_as_nan = true;
        self
    }

    /// `alpha => alpha`: each row weighs `1 - alpha` times as much as the next, where `alpha` is
    /// above 0 and at most 1. An exponentially weighted function needs this or a
    /// [`half_life`](Self::half_life).
    pub fn alpha(mut self, alpha: f64) -> Self {
        self.alpha = Some(alpha);
        self
    }

    /// `half_life => distance`: weights halve over this distance along the window's first order
    /// key. It is a positive literal, written as a RANGE offset is but without months.
    pub fn half_life(mut self, distance: impl Into<Arg>) -> Self {
        self.half_life = Some(distance.into());
        self
    }

    /// `adjust => adjust`, which is true unless set: whether an exponentially weighted function
    /// divides by the sum of its weights. If not, its mean is the recurrence
    /// `(1 - alpha) * previous + alpha * x`.
    pub fn adjust(mut self, adjust: bool) -> Self {
        self.adjust = adjust;
        self
    }

    /// `bias => bias`, which is false unless set: whether an exponentially weighted variance,
    /// deviation or covariance is that of the weighted values, and not an unbiased estimate.
    pub fn bias(mut self, bias: bool) -> Self {
        self.bias = bias;
        self
    }

    /// `ties => 'min'`, `'average'` or `'max'`: the rank that tied rows share, for `rank`. An
    /// average is Float64.
    pub fn ties(mut self, ties: RankTies) -> Self {
        self.ties = ties;
        self
    }

    /// `as_fraction => true`: divides a `rank` with its own [`order_by`](Self::order_by) by the
    /// number of rows in its frame that pass the filter and aren't skipped as null. The result is
    /// Float64.
    pub fn as_fraction(mut self) -> Self {
        self.as_fraction = true;
        self
    }

    /// The built-in function, or `None` for a user's [`Aggregate`](crate::Aggregate).
    pub fn get_function(&self) -> Option<Function> {
        match self.callee {
            Callee::BuiltIn(function) => Some(function),
            Callee::Custom(_) => None,
        }
    }

    /// The arguments, in order.
    pub fn get_args(&self) -> &[Arg] {
        &self.args
    }

    /// Whether it has `DISTINCT`.
    pub fn get_distinct(&self) -> bool {
        self.distinct
    }

    /// The column of `FILTER`, if it has one.
    pub fn get_filter(&self) -> Option<&Column> {
        self.filter.as_ref()
    }

    /// Whether it has `IGNORE NULLS`.
    pub fn get_ignore_nulls(&self) -> bool {
        self.ignore_nulls
    }

    /// Whether it has `FROM LAST`.
    pub fn get_from_last(&self) -> bool {
        self.from_last
    }

    /// The type given to [`returning`](Self::returning), if any.
    pub fn get_returning(&self) -> Option<&DataType> {
        self.returning.as_ref()
    }

    /// The keys of the call's own `ORDER BY`, in order.
    pub fn get_order_by(&self) -> &[SortKey] {
        &self.order_by
    }

    /// The minimum count, which is 0 if it has none.
    pub fn get_min_count(&self) -> usize {
        self.min_count
    }

    /// Whether it reads NaN as null.
    pub fn get_nan_as_null(&self) -> bool {
        self.nan_as_null
    }

    /// Whether it reads NaN and the infinities as null.
    pub fn get_non_finite_as_null(&self) -> bool {
        self.non_finite_as_null
    }

    /// Whether it gives NaN in place of null.
    pub fn get_null_as_nan(&self) -> bool {
        self.null_as_nan
    }

    /// The value given to [`alpha`](Self::alpha), if any.
    pub fn get_alpha(&self) -> Option<f64> {
        self.alpha
    }

    /// The distance given to [`half_life`](Self::half_life), if any.
    pub fn get_half_life(&self) -> Option<&Arg> {
        self.half_life.as_ref()
    }

    /// The value given to [`adjust`](Self::adjust), or else true.
    pub fn get_adjust(&self) -> bool {
        self.adjust
    }

    /// The value given to [`bias`](Self::bias), or else false.
    pub fn get_bias(&self) -> bool {
        self.bias
    }

    /// The rank that tied rows share.
    pub fn get_ties(&self) -> RankTies {
        self.ties
    }

    /// Whether it gives a rank as a fraction.
    pub fn get_as_fraction(&self) -> bool {
        self.as_fraction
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
