//! The built-in functions and their names.

use std::fmt;

/// A built-in window function. Arguments are given to [`Call`](super::Call).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Function {
    /// `row_number()`: the row's place in its partition, from 1.
    RowNumber,
    /// `rank()`: the row number of the row's first peer.
    Rank,
    /// `dense_rank()`: the number of the row's peer group, from 1.
    DenseRank,
    /// `percent_rank()`: (rank - 1) / (rows - 1), or 0 in a partition of one row.
    PercentRank,
    /// `cume_dist()`: the share of the partition's rows up to the row's last peer.
    CumeDist,
    /// `ntile(n)`: which of `n` even buckets holds the row; larger buckets come first.
    Ntile,
    /// `lag(x [, offset [, default]])`: the value `offset` rows earlier in the partition.
    Lag,
    /// `lead(x [, offset [, default]])`: the value `offset` rows later in the partition.
    Lead,
    /// `first_value(x)`: the value in the frame's first row.
    FirstValue,
    /// `last_value(x)`: the value in the frame's last row.
    LastValue,
    /// `nth_value(x, n)`: the value in the frame's `n`th row, from 1.
    NthValue,
    /// `count(x)`: the values that aren't null. With no argument, `count(*)`.
    Count,
    /// `sum(x)`.
    Sum,
    /// `avg(x)`.
    Avg,
    /// `min(x)`, of any ordered type.
    Min,
    /// `max(x)`, of any ordered type.
    Max,
    /// `min_by(x, key)`: `x` in the first row that has the least key.
    MinBy,
    /// `max_by(x, key)`: `x` in the first row that has the greatest key.
    MaxBy,
    /// `var_samp(x)`: the sample variance.
    VarSamp,
    /// `var_pop(x)`: the population variance.
    VarPop,
    /// `variance(x)`: `var_samp` or `var_pop`, as the options say.
    Variance,
    /// `stddev_samp(x)`: the sample standard deviation.
    StddevSamp,
    /// `stddev_pop(x)`: the population standard deviation.
    StddevPop,
    /// `stddev(x)`: `stddev_samp` or `stddev_pop`, as the options say.
    Stddev,
    /// `covar_samp(x, y)`: the sample covariance.
    CovarSamp,
    /// `covar_pop(x, y)`: the population covariance.
    CovarPop,
    /// `corr(x, y)`: Pearson's correlation; null if either column is constant.
    Corr,
    /// `bool_and(b)`.
    BoolAnd,
    /// `bool_or(b)`.
    BoolOr,
    /// `bit_and(i)`.
    BitAnd,
    /// `bit_or(i)`.
    BitOr,
    /// `bit_xor(i)`.
    BitXor,
    /// `median(x)`: `quantile_cont(x, 0.5)`.
    Median,
    /// `quantile_cont(x, q)`: the `q` quantile, interpolated between two values.
    QuantileCont,
    /// `quantile_disc(x, q)`: the value of rank ceil(q n), at least 1.
    QuantileDisc,
    /// `mode(x)`: the most frequent value, and the smallest of those that tie.
    Mode,
    /// `array_agg(x)`: the frame's values as a list, nulls included.
    ArrayAgg,
    /// `collect_list(x)`: the frame's values as a list, without nulls.
    CollectList,
}

/// Each function's own name, then those that Presto, Spark and Hive use for it.
const NAMES: &[(Function, &[&str])] = &[
    (Function::RowNumber, &["row_number"]),
    (Function::Rank, &["rank"]),
    (Function::DenseRank, &["dense_rank"]),
    (Function::PercentRank, &["percent_rank"]),
    (Function::CumeDist, &["cume_dist"]),
    (Function::Ntile, &["ntile"]),
    (Function::Lag, &["lag"]),
    (Function::Lead, &["lead"]),
    (Function::FirstValue, &["first_value", "first"]),
    (Function::LastValue, &["last_value", "last"]),
    (Function::NthValue, &["nth_value"]),
    (Function::Count, &["count"]),
    (Function::Sum, &["sum"]),
    (Function::Avg, &["avg", "mean"]),
    (Function::Min, &["min"]),
    (Function::Max, &["max"]),
    (Function::MinBy, &["min_by"]),
    (Function::MaxBy, &["max_by"]),
    (Function::VarSamp, &["var_samp"]),
    (Function::VarPop, &["var_pop"]),
    (Function::Variance, &["variance"]),
    (Function::StddevSamp, &["stddev_samp"]),
    (Function::StddevPop, &["stddev_pop"]),
    (Function::Stddev, &["stddev", "std"]),
    (Function::CovarSamp, &["covar_samp"]),
    (Function::CovarPop, &["covar_pop"]),
    (Function::Corr, &["corr"]),
    (Function::BoolAnd, &["bool_and", "every"]),
    (Function::BoolOr, &["bool_or", "some", "any"]),
    (Function::BitAnd, &["bit_and", "bitwise_and_agg"]),
    (Function::BitOr, &["bit_or", "bitwise_or_agg"]),
    (Function::BitXor, &["bit_xor", "bitwise_xor_agg"]),
    (Function::Median, &["median"]),
    (Function::QuantileCont, &["quantile_cont", "percentile", "percentile_cont"]),
    (Function::QuantileDisc, &["quantile_disc", "percentile_disc"]),
    (Function::Mode, &["mode"]),
    (Function::ArrayAgg, &["array_agg"]),
    (Function::CollectList, &["collect_list"]),
];

impl Function {
    /// The function with this SQL name, in any letter case, or with this name in Presto, Spark
    /// or Hive.
    ///
    /// ```
    /// # use windrow::Function;
    /// assert_eq!(Function::from_name("EVERY"), Some(Function::BoolAnd));
    /// ```
    pub fn from_name(name: &str) -> Option<Self> {
        let is_named = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        NAMES.iter().find(|(_, names)| is_named(names)).map(|&(function, _)| function)
    }

    pub(crate) fn is_ranking(self) -> bool {
        use Function::*;
        matches!(self, RowNumber | Rank | DenseRank | PercentRank | CumeDist | Ntile)
    }

    pub(crate) fn uses_frame(self) -> bool {
        !self.is_ranking() && !matches!(self, Self::Lag | Self::Lead)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = NAMES.iter().find(|(function, _)| function == self);
        f.write_str(entry.map_or("?", |(_, names)| names[0]))
    }
}
