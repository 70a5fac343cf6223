//! The cases of moments, products and weighted averages.

use super::Cases;

#[rustfmt::skip]
pub const FUNCTIONS: Cases = &[
    ("skewness_100", "skewness(x) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("regr_r2_100", "regr_r2(x, i) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("avg_instant_100", "avg(instant) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("running_product", "product(x) OVER (PARTITION BY mid ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("ewm_avg", "ewm_avg(x, alpha => 0.1) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("ewm_avg_slow", "ewm_avg(x, alpha => 0.00001) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("ewm_avg_half_life", "ewm_avg(x, half_life => 300) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("ewm_avg_tiny", "ewm_avg(x_null_10, alpha => 0.1) OVER (PARTITION BY tiny ORDER BY t)"),
    ("ewm_stddev", "ewm_stddev(x, alpha => 0.1) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("ewm_corr", "ewm_corr(x, i, alpha => 0.1) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)"),
];

#[rustfmt::skip]
pub const FAMILIES: Cases = &[
    ("regr_intercept", "regr_intercept(x, i) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("kurtosis", "kurtosis(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("product", "product(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("weighted_avg", "weighted_avg(x, c) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("avg_instant", "avg(instant) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("ewm_var", "ewm_var(x, alpha => 0.1) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("ewm_sum", "ewm_sum(x, alpha => 0.1) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("geomean", "geomean(float32) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("fsum", "fsum(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
];
