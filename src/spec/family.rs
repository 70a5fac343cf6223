//! The kernels that the [catalog](super::catalog) can name.
//!
//! A [`Family`] is one file of `functions/`. Each family matches its members exhaustively, so a
//! function without a kernel doesn't compile.

/// The kernel that computes a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Ranking(Ranking),
    /// The value at an offset from the current row: `lag` and `lead`.
    Shift(Direction),
    /// The value in the frame's nth row, counted in this direction.
    Nth(Direction),
    Count,
    Sum(Summation),
    Extreme(Extreme),
    /// The value in the row that has the extreme key.
    ExtremeBy(Extreme),
    Bitwise(Bitwise),
    Spread(Spread),
    Bivariate(Bivariate),
    Quantile(Quantile),
    Mode,
    List,
    /// The frame's values joined as text.
    Concat,
    Mad,
    Regression(Regression),
    HigherMoment(HigherMoment),
    Product,
    WeightedAvg,
    Ewm(Ewm),
    CountIf,
    Fill,
    Change(Change),
    Ratio(Ratio),
    Run(RunCount),
    /// The number of rows from the frame's extreme to its last row.
    RowsSince(Extreme),
    /// A list of the frame's `n` most extreme values.
    TopValues(Extreme),
    LinearAvg,
    MaxDrawdown,
    EwmSum,
    TimeWeightedAvg,
    Entropy,
    Histogram,
    GeometricMean,
    CompensatedSum(Summation),
}

impl Family {
    /// Whether every call reads the current row itself, and not only the rows of its frame.
    pub fn reads_current_row(self) -> bool {
        matches!(self, Self::Ranking(_) | Self::Shift(_) | Self::Ratio(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Backward,
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Summation {
    Total,
    Mean,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extreme {
    Least,
    Greatest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bitwise {
    And,
    Or,
    Xor,
}

/// A second moment of one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spread {
    Variance(Estimate),
    Deviation(Estimate),
    /// The population's standard deviation over the square root of the count.
    StandardError,
}

/// A statistic of two columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bivariate {
    Covariance(Estimate),
    Correlation,
}

/// Whether a frame is taken as a sample or as the whole population.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Estimate {
    Sample,
    Population,
    ByDialect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quantile {
    /// Interpolated between two values.
    Continuous,
    /// One of the values.
    Discrete,
}

/// A statistic of the least-squares line through pairs (y, x).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Regression {
    AvgX,
    AvgY,
    Sxx,
    Syy,
    Sxy,
    Slope,
    Intercept,
    R2,
}

/// A standardized third or fourth moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HigherMoment {
    Skewness(Estimate),
    Kurtosis(Estimate),
}

/// An exponentially weighted statistic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ewm {
    Mean,
    Variance,
    Deviation,
    Covariance,
    Correlation,
}

/// How a value compares with an earlier row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Difference,
    Growth,
}

/// What a value is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ratio {
    ToSum,
    ToMax,
}

/// A running count of events between consecutive rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunCount {
    Sessions,
    TrueEvents,
    ChangeEvents,
    Streak,
}
