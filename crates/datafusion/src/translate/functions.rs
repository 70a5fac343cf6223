//! The functions of DataFusion that windrow has too.

use datafusion::functions_aggregate as aggregates;
use datafusion::functions_window as windows;
use datafusion::logical_expr::WindowFunctionDefinition;
use windrow::Function;

/// Compares implementations, not names: a user can register another `sum`.
pub(super) fn recognize(definition: &WindowFunctionDefinition) -> Option<Function> {
    use Function::*;
    use aggregates::{bit_and_or_xor as bits, bool_and_or as bools, regr};
    let known: [(WindowFunctionDefinition, Function); _] = [
        (windows::row_number::row_number_udwf().into(), RowNumber),
        (windows::rank::rank_udwf().into(), Rank),
        (windows::rank::dense_rank_udwf().into(), DenseRank),
        (windows::rank::percent_rank_udwf().into(), PercentRank),
        (windows::cume_dist::cume_dist_udwf().into(), CumeDist),
        (windows::ntile::ntile_udwf().into(), Ntile),
        (windows::lead_lag::lag_udwf().into(), Lag),
        (windows::lead_lag::lead_udwf().into(), Lead),
        (windows::nth_value::first_value_udwf().into(), FirstValue),
        (windows::nth_value::last_value_udwf().into(), LastValue),
        (windows::nth_value::nth_value_udwf().into(), NthValue),
        (aggregates::count::count_udaf().into(), Count),
        (aggregates::sum::sum_udaf().into(), Sum),
        (aggregates::average::avg_udaf().into(), Avg),
        (aggregates::min_max::min_udaf().into(), Min),
        (aggregates::min_max::max_udaf().into(), Max),
        (aggregates::variance::var_samp_udaf().into(), VarSamp),
        (aggregates::variance::var_pop_udaf().into(), VarPop),
        (aggregates::stddev::stddev_udaf().into(), StddevSamp),
        (aggregates::stddev::stddev_pop_udaf().into(), StddevPop),
        (aggregates::covariance::covar_samp_udaf().into(), CovarSamp),
        (aggregates::covariance::covar_pop_udaf().into(), CovarPop),
        (aggregates::correlation::corr_udaf().into(), Corr),
        (regr::regr_count_udaf().into(), RegrCount),
        (regr::regr_avgx_udaf().into(), RegrAvgx),
        (regr::regr_avgy_udaf().into(), RegrAvgy),
        (regr::regr_sxx_udaf().into(), RegrSxx),
        (regr::regr_syy_udaf().into(), RegrSyy),
        (regr::regr_sxy_udaf().into(), RegrSxy),
        (regr::regr_slope_udaf().into(), RegrSlope),
        (regr::regr_intercept_udaf().into(), RegrIntercept),
        (regr::regr_r2_udaf().into(), RegrR2),
        (bools::bool_and_udaf().into(), BoolAnd),
        (bools::bool_or_udaf().into(), BoolOr),
        (bits::bit_and_udaf().into(), BitAnd),
        (bits::bit_or_udaf().into(), BitOr),
        (bits::bit_xor_udaf().into(), BitXor),
        (aggregates::median::median_udaf().into(), Median),
        (aggregates::percentile_cont::percentile_cont_udaf().into(), QuantileCont),
        (aggregates::array_agg::array_agg_udaf().into(), ArrayAgg),
        (aggregates::string_agg::string_agg_udaf().into(), StringAgg),
        (aggregates::any_value::any_value_udaf().into(), AnyValue),
        (aggregates::first_last::first_value_udaf().into(), FirstValue),
        (aggregates::first_last::last_value_udaf().into(), LastValue),
    ];
    known.into_iter().find(|(known, _)| known == definition).map(|(_, function)| function)
}
