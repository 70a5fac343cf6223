//! The catalog: one declaration for each built-in function.

pub(crate) use super::family::*;
use super::signature::Param::{
    Any, Averageable, Boolean, Default, Equatable, Fraction, Gap, Integer, Linear, Magnitude,
    Number, Offset, Ordered, Positive, Separator, Summable, Text,
};
use super::signature::{Modifiers, Returns, Signature};

/// Declares the enum, its list and its signatures together, so that none can leave a function out.
macro_rules! catalog {
    ($($(#[$doc:meta])+ $function:ident = $signature:expr;)+) => {
        /// A built-in window function. Arguments are given to [`Call`](super::Call).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Function {
            $($(#[$doc])+ $function,)+
        }

        impl Function {
            /// Every built-in function.
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$function),+].into_iter()
            }

            pub(crate) fn signature(self) -> Signature<Family> {
                match self {
                    $(Self::$function => $signature,)+
                }
            }
        }
    };
}

// New functions go last, since a caller may have cast a released one to its number.
catalog! {
    /// `row_number()`: the row's position in its partition, from 1.
    RowNumber = Signature::new(&["row_number"], Family::Ranking(Ranking::RowNumber))
        .returns(Returns::Rank)
        .modifiers(Modifiers::BY_POSITION.or_in_frame());
    /// `rank()`: the row number of the row's first peer.
    Rank = Signature::new(&["rank"], Family::Ranking(Ranking::Rank))
        .returns(Returns::Rank)
        .modifiers(Modifiers::BY_PEERS.or_in_frame());
    /// `dense_rank()`: the number of the row's peer group, from 1.
    DenseRank = Signature::new(&["dense_rank", "rank_dense"], Family::Ranking(Ranking::DenseRank))
        .returns(Returns::Rank)
        .modifiers(Modifiers::BY_PEERS);
    /// `percent_rank()`: (rank - 1) / (rows - 1), or 0 in a partition of one row.
    PercentRank = Signature::new(&["percent_rank"], Family::Ranking(Ranking::PercentRank))
        .returns(Returns::Share)
        .modifiers(Modifiers::BY_PEERS.or_in_frame());
    /// `cume_dist()`: the share of the partition's rows up to the row's last peer.
    CumeDist = Signature::new(&["cume_dist"], Family::Ranking(Ranking::CumeDist))
        .returns(Returns::Share)
        .modifiers(Modifiers::BY_PEERS.or_in_frame());
    /// `ntile(n)`: which of `n` even buckets holds the row; larger buckets come first.
    Ntile = Signature::new(&["ntile"], Family::Ranking(Ranking::Ntile))
        .takes(&[Positive])
        .returns(Returns::Rank)
        .modifiers(Modifiers::BY_POSITION.or_in_frame());
    /// `lag(x [, offset [, default]])`: the value `offset` rows earlier in the partition.
    Lag = Signature::new(&["lag"], Family::Shift(Direction::Backward))
        .takes(&[Any, Offset, Default])
        .optional(2)
        .returns(Returns::Value)
        .modifiers(Modifiers::SHIFT);
    /// `lead(x [, offset [, default]])`: the value `offset` rows later in the partition.
    Lead = Signature::new(&["lead"], Family::Shift(Direction::Forward))
        .takes(&[Any, Offset, Default])
        .optional(2)
        .returns(Returns::Value)
        .modifiers(Modifiers::SHIFT);
    /// `first_value(x)`: the value in the frame's first row.
    FirstValue = Signature::new(&["first_value", "first"], Family::Nth(Direction::Forward))
        .takes(&[Any])
        .returns(Returns::Value)
        .modifiers(Modifiers::KEEPS_NULLS);
    /// `last_value(x)`: the value in the frame's last row.
    LastValue = Signature::new(&["last_value", "last"], Family::Nth(Direction::Backward))
        .takes(&[Any])
        .returns(Returns::Value)
        .modifiers(Modifiers::KEEPS_NULLS);
    /// `nth_value(x, n)`: the value in the frame's `n`th row, from 1.
    NthValue = Signature::new(&["nth_value"], Family::Nth(Direction::Forward))
        .takes(&[Any, Positive])
        .returns(Returns::Value)
        .modifiers(Modifiers::NTH);
    /// `count(x)`: the values that aren't null. With no argument, `count(*)`.
    Count = Signature::new(&["count"], Family::Count)
        .takes(&[Any])
        .optional(1)
        .returns(Returns::Count)
        .modifiers(Modifiers::WITH_DISTINCT);
    /// `sum(x)`.
    Sum = Signature::new(&["sum"], Family::Sum(Summation::Total))
        .takes(&[Summable])
        .returns(Returns::Sum)
        .modifiers(Modifiers::WITH_DISTINCT);
    /// `avg(x)`.
    Avg = Signature::new(&["avg", "mean"], Family::Sum(Summation::Mean))
        .takes(&[Averageable])
        .returns(Returns::Average)
        .modifiers(Modifiers::WITH_DISTINCT);
    /// `min(x [, n])`, of any ordered type. With `n`, a list of the `n` least values.
    Min = Signature::new(&["min"], Family::Extreme(Extreme::Least))
        .takes(&[Ordered, Positive])
        .optional(1)
        .returns(Returns::Value)
        .modifiers(Modifiers::IDEMPOTENT);
    /// `max(x [, n])`, of any ordered type. With `n`, a list of the `n` greatest values.
    Max = Signature::new(&["max"], Family::Extreme(Extreme::Greatest))
        .takes(&[Ordered, Positive])
        .optional(1)
        .returns(Returns::Value)
        .modifiers(Modifiers::IDEMPOTENT);
    /// `min_by(x, key)`: `x` in the first row that has the least key.
    MinBy = Signature::new(&["min_by", "arg_min"], Family::ExtremeBy(Extreme::Least))
        .takes(&[Any, Ordered])
        .returns(Returns::Value)
        .modifiers(Modifiers::IN_WINDOW_ORDER);
    /// `max_by(x, key)`: `x` in the first row that has the greatest key.
    MaxBy = Signature::new(&["max_by", "arg_max"], Family::ExtremeBy(Extreme::Greatest))
        .takes(&[Any, Ordered])
        .returns(Returns::Value)
        .modifiers(Modifiers::IN_WINDOW_ORDER);
    /// `var_samp(x)`: the sample variance.
    VarSamp = Signature::new(&["var_samp"], Family::Spread(Spread::Variance(Estimate::Sample)))
        .takes(&[Number]);
    /// `var_pop(x)`: the population variance.
    VarPop = Signature::new(&["var_pop"], Family::Spread(Spread::Variance(Estimate::Population)))
        .takes(&[Number]);
    /// `variance(x)`: `var_samp` or `var_pop`, as the options say.
    Variance = Signature::new(&["variance"], Family::Spread(Spread::Variance(Estimate::ByDialect)))
        .takes(&[Number]);
    /// `stddev_samp(x)`: the sample standard deviation.
    StddevSamp = Signature::new(
        &["stddev_samp"],
        Family::Spread(Spread::Deviation(Estimate::Sample)),
    )
        .takes(&[Magnitude])
        .returns(Returns::Interpolated);
    /// `stddev_pop(x)`: the population standard deviation.
    StddevPop = Signature::new(
        &["stddev_pop"],
        Family::Spread(Spread::Deviation(Estimate::Population)),
    )
        .takes(&[Magnitude])
        .returns(Returns::Interpolated);
    /// `stddev(x)`: `stddev_samp` or `stddev_pop`, as the options say.
    Stddev = Signature::new(
        &["stddev", "std"],
        Family::Spread(Spread::Deviation(Estimate::ByDialect)),
    )
        .takes(&[Magnitude])
        .returns(Returns::Interpolated);
    /// `covar_samp(x, y)`: the sample covariance.
    CovarSamp = Signature::new(
        &["covar_samp"],
        Family::Bivariate(Bivariate::Covariance(Estimate::Sample)),
    )
        .takes(&[Number, Number]);
    /// `covar_pop(x, y)`: the population covariance.
    CovarPop = Signature::new(
        &["covar_pop"],
        Family::Bivariate(Bivariate::Covariance(Estimate::Population)),
    )
        .takes(&[Number, Number]);
    /// `corr(x, y)`: Pearson's correlation; null if either column is constant.
    Corr = Signature::new(&["corr"], Family::Bivariate(Bivariate::Correlation))
        .takes(&[Number, Number]);
    /// `bool_and(b)`.
    BoolAnd = Signature::new(&["bool_and", "every"], Family::Extreme(Extreme::Least))
        .takes(&[Boolean])
        .returns(Returns::Boolean)
        .modifiers(Modifiers::IDEMPOTENT);
    /// `bool_or(b)`.
    BoolOr = Signature::new(&["bool_or", "some", "any"], Family::Extreme(Extreme::Greatest))
        .takes(&[Boolean])
        .returns(Returns::Boolean)
        .modifiers(Modifiers::IDEMPOTENT);
    /// `bit_and(i)`.
    BitAnd = Signature::new(&["bit_and", "bitwise_and_agg"], Family::Bitwise(Bitwise::And))
        .takes(&[Integer])
        .returns(Returns::Value)
        .modifiers(Modifiers::IDEMPOTENT);
    /// `bit_or(i)`.
    BitOr = Signature::new(&["bit_or", "bitwise_or_agg"], Family::Bitwise(Bitwise::Or))
        .takes(&[Integer])
        .returns(Returns::Value)
        .modifiers(Modifiers::IDEMPOTENT);
    /// `bit_xor(i)`.
    BitXor = Signature::new(&["bit_xor", "bitwise_xor_agg"], Family::Bitwise(Bitwise::Xor))
        .takes(&[Integer])
        .returns(Returns::Value);
    /// `median(x)`: `quantile_cont(x, 0.5)`.
    Median = Signature::new(&["median", "approx_median"], Family::Quantile(Quantile::Continuous))
        .takes(&[Averageable])
        .returns(Returns::Interpolated)
        .modifiers(Modifiers::WITH_DISTINCT);
    /// `quantile_cont(x, q)`: the `q` quantile, interpolated between two values.
    QuantileCont = Signature::new(
        &["quantile_cont", "percentile", "percentile_cont"],
        Family::Quantile(Quantile::Continuous),
    )
        .takes(&[Averageable, Fraction])
        .returns(Returns::Interpolated)
        .modifiers(Modifiers::WITH_DISTINCT);
    /// `quantile_disc(x, q)`: the value of rank ceil(q n), at least 1.
    QuantileDisc = Signature::new(
        &["quantile_disc", "percentile_disc", "quantile", "approx_percentile"],
        Family::Quantile(Quantile::Discrete),
    )
        .takes(&[Ordered, Fraction])
        .returns(Returns::Value)
        .modifiers(Modifiers::WITH_DISTINCT);
    /// `mode(x)`: the most frequent value. Of those that tie it is the smallest, or with DISTINCT
    /// or an ORDER BY of the call's own, the first.
    Mode = Signature::new(&["mode"], Family::Mode)
        .takes(&[Ordered])
        .returns(Returns::Value)
        .modifiers(Modifiers::MODE);
    /// `array_agg(x)`: the frame's values as a list, nulls included.
    ArrayAgg = Signature::new(&["array_agg", "list"], Family::List)
        .takes(&[Any])
        .returns(Returns::List)
        .modifiers(Modifiers::LIST_WITH_NULLS);
    /// `collect_list(x)`: the frame's values as a list, without nulls.
    CollectList = Signature::new(&["collect_list"], Family::List)
        .takes(&[Any])
        .returns(Returns::ListOrEmpty)
        .modifiers(Modifiers::LIST);
    /// `regr_count(y, x)`: the pairs without a null.
    RegrCount = Signature::new(&["regr_count"], Family::Count)
        .takes(&[Number, Number])
        .returns(Returns::Count);
    /// `regr_avgx(y, x)`: the mean of `x`.
    RegrAvgx = Signature::new(&["regr_avgx"], Family::Regression(Regression::AvgX))
        .takes(&[Number, Number]);
    /// `regr_avgy(y, x)`: the mean of `y`.
    RegrAvgy = Signature::new(&["regr_avgy"], Family::Regression(Regression::AvgY))
        .takes(&[Number, Number]);
    /// `regr_sxx(y, x)`: the sum of squares of `x` about its mean.
    RegrSxx = Signature::new(&["regr_sxx"], Family::Regression(Regression::Sxx))
        .takes(&[Number, Number]);
    /// `regr_syy(y, x)`: the sum of squares of `y` about its mean.
    RegrSyy = Signature::new(&["regr_syy"], Family::Regression(Regression::Syy))
        .takes(&[Number, Number]);
    /// `regr_sxy(y, x)`: the sum of products about the means.
    RegrSxy = Signature::new(&["regr_sxy"], Family::Regression(Regression::Sxy))
        .takes(&[Number, Number]);
    /// `regr_slope(y, x)`: the slope of the least-squares line.
    RegrSlope = Signature::new(&["regr_slope"], Family::Regression(Regression::Slope))
        .takes(&[Number, Number]);
    /// `regr_intercept(y, x)`: that line's `y` where `x` is 0.
    RegrIntercept = Signature::new(&["regr_intercept"], Family::Regression(Regression::Intercept))
        .takes(&[Number, Number]);
    /// `regr_r2(y, x)`: the share of the variance of `y` that the line explains.
    RegrR2 = Signature::new(&["regr_r2"], Family::Regression(Regression::R2))
        .takes(&[Number, Number]);
    /// `skewness_samp(x)`: the sample skewness.
    SkewnessSamp = Signature::new(
        &["skewness_samp"],
        Family::HigherMoment(HigherMoment::Skewness(Estimate::Sample)),
    )
        .takes(&[Number]);
    /// `skewness_pop(x)`: the population skewness.
    SkewnessPop = Signature::new(
        &["skewness_pop"],
        Family::HigherMoment(HigherMoment::Skewness(Estimate::Population)),
    )
        .takes(&[Number]);
    /// `skewness(x)`: `skewness_samp` or `skewness_pop`, as the options say.
    Skewness = Signature::new(&["skewness"], Family::HigherMoment(HigherMoment::Skewness(Estimate::ByDialect)))
        .takes(&[Number]);
    /// `kurtosis_samp(x)`: the sample excess kurtosis.
    KurtosisSamp = Signature::new(
        &["kurtosis_samp"],
        Family::HigherMoment(HigherMoment::Kurtosis(Estimate::Sample)),
    )
        .takes(&[Number]);
    /// `kurtosis_pop(x)`: the population excess kurtosis.
    KurtosisPop = Signature::new(
        &["kurtosis_pop"],
        Family::HigherMoment(HigherMoment::Kurtosis(Estimate::Population)),
    )
        .takes(&[Number]);
    /// `kurtosis(x)`: `kurtosis_samp` or `kurtosis_pop`, as the options say.
    Kurtosis = Signature::new(&["kurtosis"], Family::HigherMoment(HigherMoment::Kurtosis(Estimate::ByDialect)))
        .takes(&[Number]);
    /// `product(x)`.
    Product = Signature::new(&["product"], Family::Product)
        .takes(&[Number]);
    /// `weighted_avg(x, w)`: null if the weights sum to 0.
    WeightedAvg = Signature::new(&["weighted_avg", "wavg"], Family::WeightedAvg)
        .takes(&[Number, Number]);
    /// `count_if(b)`: the values that are true.
    CountIf = Signature::new(&["count_if", "countif"], Family::CountIf)
        .takes(&[Boolean])
        .returns(Returns::Count);
    /// `any_value(x)`: the frame's first value that isn't null.
    AnyValue = Signature::new(&["any_value", "arbitrary"], Family::Nth(Direction::Forward))
        .takes(&[Any])
        .returns(Returns::Value)
        .modifiers(Modifiers::ANY_VALUE);
    /// `approx_count_distinct(x)`: `count(DISTINCT x)`, exactly.
    ApproxCountDistinct = Signature::new(
        &["approx_count_distinct", "approx_distinct"],
        Family::Count,
    )
        .takes(&[Any])
        .returns(Returns::Count)
        .modifiers(Modifiers::ALWAYS_DISTINCT);
    /// `mad(x)`: the median distance from the median.
    Mad = Signature::new(&["mad"], Family::Mad)
        .takes(&[Linear])
        .returns(Returns::Distance);
    /// `string_agg(x [, separator])`: the values joined, by default with commas.
    StringAgg = Signature::new(&["string_agg", "listagg", "group_concat"], Family::Concat)
        .takes(&[Text, Separator])
        .optional(1)
        .returns(Returns::Text)
        .modifiers(Modifiers::LIST);
    /// `collect_set(x)`: the frame's distinct values as an ascending list, without nulls.
    CollectSet = Signature::new(&["collect_set"], Family::List)
        .takes(&[Any])
        .returns(Returns::ListOrEmpty)
        .modifiers(Modifiers::SET);
    /// `fill(x)`: `x`, with its nulls interpolated linearly along the call's own order key, or
    /// else the window's.
    Fill = Signature::new(&["fill"], Family::Fill)
        .takes(&[Linear])
        .returns(Returns::Value)
        .modifiers(Modifiers::ALONG_KEY);
    /// `ewm_avg(x)`: the exponentially weighted mean. See [`Call::alpha`](super::Call::alpha).
    EwmAvg = Signature::new(&["ewm_avg", "ewm_mean"], Family::Ewm(Ewm::Mean))
        .takes(&[Number])
        .modifiers(Modifiers::DECAYING);
    /// `ewm_var(x)`: the exponentially weighted sample variance.
    EwmVar = Signature::new(&["ewm_var"], Family::Ewm(Ewm::Variance))
        .takes(&[Number])
        .modifiers(Modifiers::DECAYING);
    /// `ewm_stddev(x)`: the exponentially weighted sample standard deviation.
    EwmStddev = Signature::new(&["ewm_stddev", "ewm_std"], Family::Ewm(Ewm::Deviation))
        .takes(&[Number])
        .modifiers(Modifiers::DECAYING);
    /// `ewm_covar(x, y)`: the exponentially weighted sample covariance.
    EwmCovar = Signature::new(&["ewm_covar", "ewm_cov"], Family::Ewm(Ewm::Covariance))
        .takes(&[Number, Number])
        .modifiers(Modifiers::DECAYING);
    /// `ewm_corr(x, y)`: the exponentially weighted correlation.
    EwmCorr = Signature::new(&["ewm_corr"], Family::Ewm(Ewm::Correlation))
        .takes(&[Number, Number])
        .modifiers(Modifiers::DECAYING);
    /// `diff(x [, n])`: `x - lag(x, n)`.
    Diff = Signature::new(&["diff"], Family::Change(Change::Difference))
        .takes(&[Linear, Offset])
        .optional(1)
        .returns(Returns::Difference)
        .modifiers(Modifiers::CHANGE);
    /// `pct_change(x [, n])`: `x / lag(x, n) - 1`.
    PctChange = Signature::new(&["pct_change"], Family::Change(Change::Growth))
        .takes(&[Number, Offset])
        .optional(1)
        .modifiers(Modifiers::CHANGE);
    /// `ratio_to_report(x)`: `x` over its frame's sum; null if that is 0.
    RatioToReport = Signature::new(&["ratio_to_report"], Family::Ratio(Ratio::ToSum))
        .takes(&[Number]);
    /// `drawdown(x)`: `x` over its frame's maximum, minus 1.
    Drawdown = Signature::new(&["drawdown"], Family::Ratio(Ratio::ToMax))
        .takes(&[Number]);
    /// `session_number(gap)`: from 1, and one more at each row whose order key is more than `gap`
    /// from the previous row's.
    SessionNumber = Signature::new(&["session_number"], Family::Run(RunCount::Sessions))
        .takes(&[Gap])
        .returns(Returns::Count)
        .modifiers(Modifiers::BY_POSITION);
    /// `conditional_true_event(b)`: the rows so far in which `b` is true.
    ConditionalTrueEvent = Signature::new(&["conditional_true_event"], Family::Run(RunCount::TrueEvents))
        .takes(&[Boolean])
        .returns(Returns::Count)
        .modifiers(Modifiers::BY_POSITION);
    /// `conditional_change_event(x)`: the rows so far whose `x` differs from the previous row's.
    ConditionalChangeEvent = Signature::new(
        &["conditional_change_event"],
        Family::Run(RunCount::ChangeEvents),
    )
        .takes(&[Equatable])
        .returns(Returns::Count)
        .modifiers(Modifiers::BY_POSITION);
    /// `streak(x)`: the number of consecutive rows, ending at this one, that have this `x`.
    Streak = Signature::new(&["streak"], Family::Run(RunCount::Streak))
        .takes(&[Equatable])
        .returns(Returns::Count)
        .modifiers(Modifiers::BY_POSITION);
    /// `rows_since_max(x)`: how many of the frame's rows follow the last one with the greatest `x`.
    RowsSinceMax = Signature::new(&["rows_since_max"], Family::RowsSince(Extreme::Greatest))
        .takes(&[Ordered])
        .returns(Returns::Int64)
        .modifiers(Modifiers::IN_WINDOW_ORDER);
    /// `rows_since_min(x)`: how many of the frame's rows follow the last one with the least `x`.
    RowsSinceMin = Signature::new(&["rows_since_min"], Family::RowsSince(Extreme::Least))
        .takes(&[Ordered])
        .returns(Returns::Int64)
        .modifiers(Modifiers::IN_WINDOW_ORDER);
    /// `linear_avg(x)`: the mean with weights 1, 2, ... from the frame's first row to its last.
    LinearAvg = Signature::new(&["linear_avg"], Family::LinearAvg)
        .takes(&[Number])
        .modifiers(Modifiers::IN_WINDOW_ORDER);
    /// `max_drawdown(x)`: the least of `x` over the greatest `x` up to it in the frame, minus 1.
    MaxDrawdown = Signature::new(&["max_drawdown"], Family::MaxDrawdown)
        .takes(&[Number])
        .modifiers(Modifiers::IN_WINDOW_ORDER);
    /// `ewm_sum(x)`: the exponentially weighted sum. See [`Call::alpha`](super::Call::alpha).
    EwmSum = Signature::new(&["ewm_sum"], Family::EwmSum)
        .takes(&[Number])
        .modifiers(Modifiers::DECAYING);
    /// `time_weighted_avg(x)`: the mean along the order key, where each value holds until the next.
    TimeWeightedAvg = Signature::new(&["time_weighted_avg"], Family::TimeWeightedAvg)
        .takes(&[Number])
        .modifiers(Modifiers::IN_WINDOW_ORDER);
    /// `entropy(x)`: the Shannon entropy of the values' frequencies, in bits.
    Entropy = Signature::new(&["entropy"], Family::Entropy)
        .takes(&[Equatable]);
    /// `histogram(x)`: a map from each distinct value, ascending, to its count.
    Histogram = Signature::new(&["histogram"], Family::Histogram)
        .takes(&[Equatable])
        .returns(Returns::Histogram);
    /// `geomean(x)`: the geometric mean.
    Geomean = Signature::new(&["geomean", "geometric_mean"], Family::GeometricMean)
        .takes(&[Number]);
    /// `sem(x)`: the standard error of the mean, from the population standard deviation.
    Sem = Signature::new(&["sem"], Family::Spread(Spread::StandardError))
        .takes(&[Number]);
    /// `fsum(x)`: the sum as Float64, with compensation for rounding errors.
    Fsum = Signature::new(
        &["fsum", "kahan_sum", "sumkahan"],
        Family::CompensatedSum(Summation::Total),
    )
        .takes(&[Number]);
    /// `favg(x)`: `fsum(x)` over the count.
    Favg = Signature::new(&["favg"], Family::CompensatedSum(Summation::Mean))
        .takes(&[Number]);
}
