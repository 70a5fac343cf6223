//! What is measured, as SQL over the columns that `table.rs` describes.

pub mod changes;
pub mod expressions;
pub mod moments;
pub mod order;

type Cases = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
pub const FUNCTIONS: Cases = &[
    ("running_sum", "sum(i) OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("sum_100", "sum(i) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("max_100", "max(x) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("rank", "rank() OVER (PARTITION BY mid ORDER BY k)"),
    ("lag", "lag(x) OVER (PARTITION BY mid ORDER BY t)"),
    ("range_sum", "sum(x) OVER (ORDER BY t RANGE 1000 PRECEDING)"),
    ("avg_nulls_100", "avg(x_null_10) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("max_10000", "max(x) OVER (ORDER BY t ROWS 9999 PRECEDING)"),
    ("stddev_100", "stddev(x) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("median_1001", "median(x) OVER (ORDER BY t ROWS 1000 PRECEDING)"),
    ("distinct_100", "count(DISTINCT c) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("fill_forward", "last_value(x_null_10) IGNORE NULLS OVER (PARTITION BY mid ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("groups_min", "min(i) OVER (PARTITION BY mid ORDER BY k GROUPS BETWEEN 5 PRECEDING AND 5 FOLLOWING)"),
    ("per_row_max", "max(x) OVER (ORDER BY t ROWS below_1000 PRECEDING)"),
    ("tiny_avg_3", "avg(x_null_10) OVER (PARTITION BY tiny ORDER BY t ROWS 2 PRECEDING)"),
    ("tiny_whole_sum", "sum(x) OVER (PARTITION BY tiny)"),
    ("sum_1m", "sum(x) OVER (ORDER BY t ROWS 999999 PRECEDING)"),
    ("max_1m", "max(x) OVER (ORDER BY t ROWS 999999 PRECEDING)"),
    ("median_1m", "median(x) OVER (ORDER BY t ROWS 999999 PRECEDING)"),
    ("distinct_1m", "count(DISTINCT c) OVER (ORDER BY t ROWS 999999 PRECEDING)"),
];

#[rustfmt::skip]
pub const SHAPES: Cases = &[
    ("sum_int32", "sum(int32) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("max_int32", "max(int32) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("sum_float32", "sum(float32) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("max_float32", "max(float32) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("sum_decimal", "sum(money) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("avg_decimal", "avg(money) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("max_decimal", "max(money) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("avg_half_null", "avg(x_null_50) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("avg_nearly_all_null", "avg(x_null_99) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("stddev_half_null", "stddev(x_null_50) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("lag_half_null", "lag(x_null_50) OVER (ORDER BY t)"),
    ("fill_nearly_all_null", "last_value(x_null_99) IGNORE NULLS OVER (ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("centred", "max(x) OVER (PARTITION BY mid ORDER BY t ROWS BETWEEN 50 PRECEDING AND 50 FOLLOWING)"),
    ("forward", "max(x) OVER (PARTITION BY mid ORDER BY t ROWS BETWEEN CURRENT ROW AND 99 FOLLOWING)"),
    ("shrinking", "sum(x) OVER (ORDER BY t ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)"),
    ("range_desc", "sum(x) OVER (ORDER BY falling DESC RANGE 100 PRECEDING)"),
    ("range_tiny", "sum(x) OVER (PARTITION BY tiny ORDER BY t RANGE 30 PRECEDING)"),
    ("range_hour", "sum(x) OVER (ORDER BY instant RANGE INTERVAL '1' HOUR PRECEDING)"),
    ("range_month", "sum(x) OVER (ORDER BY instant RANGE INTERVAL '1' MONTH PRECEDING)"),
    ("range_zoned_day", "sum(x) OVER (ORDER BY zoned RANGE INTERVAL '1' DAY PRECEDING)"),
    ("two_keys", "max(x) OVER (PARTITION BY mid, tiny ORDER BY t ROWS 99 PRECEDING)"),
    ("text_key", "row_number() OVER (PARTITION BY tiny_text ORDER BY t)"),
    ("dictionary_key", "row_number() OVER (PARTITION BY mid_dictionary ORDER BY t)"),
    ("skewed", "max(x) OVER (PARTITION BY skewed ORDER BY t ROWS 99 PRECEDING)"),
    ("max_rising", "max(rising) OVER (ORDER BY t ROWS 9999 PRECEDING)"),
    ("max_falling", "max(falling) OVER (ORDER BY t ROWS 9999 PRECEDING)"),
    ("max_constant", "max(constant) OVER (ORDER BY t ROWS 9999 PRECEDING)"),
    ("median_rising", "median(rising) OVER (ORDER BY t ROWS 1000 PRECEDING)"),
    ("median_constant", "median(constant) OVER (ORDER BY t ROWS 1000 PRECEDING)"),
];

#[rustfmt::skip]
pub const SHUFFLED: Cases = &[
    ("mid_avg_100", "avg(x_null_10) OVER (PARTITION BY mid ORDER BY t ROWS 99 PRECEDING)"),
    ("one_max_100", "max(x) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("tiny_running_sum", "sum(i) OVER (PARTITION BY tiny ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("float_key_desc", "rank() OVER (PARTITION BY mid ORDER BY x DESC)"),
    ("dictionary_key", "row_number() OVER (PARTITION BY mid_dictionary ORDER BY t)"),
    ("tiny_text_key", "row_number() OVER (PARTITION BY tiny_text ORDER BY t)"),
    ("skewed", "row_number() OVER (PARTITION BY skewed ORDER BY t)"),
];

/// Ten windows that share one sort.
pub fn ten_windows() -> String {
    let calls = [
        "row_number()",
        "rank()",
        "lag(x)",
        "lead(x)",
        "sum(x)",
        "avg(x)",
        "min(x)",
        "max(x)",
        "count(x)",
        "stddev(x)",
    ];
    calls
        .map(|call| format!("{call} OVER (PARTITION BY mid ORDER BY t ROWS 99 PRECEDING)"))
        .join(";")
}

#[rustfmt::skip]
pub const FAMILIES: Cases = &[
    ("count", "count(x_null_10) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("sum_int", "sum(i) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("sum_float", "sum(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("max", "max(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("max_by", "max_by(i, x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("bit_or", "bit_or(i) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("stddev", "stddev(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("corr", "corr(x, i) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("nth_value", "nth_value(x_null_10, 5) IGNORE NULLS OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("sum_range", "sum(x) OVER (ORDER BY rising RANGE {width} PRECEDING)"),
    ("sum_groups_exclude", "sum(x) OVER (ORDER BY k GROUPS {width} PRECEDING EXCLUDE TIES)"),
    ("max_per_row", "max(x) OVER (ORDER BY t ROWS below_{width} PRECEDING)"),
    ("median", "median(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("median_per_row", "median(x) OVER (ORDER BY t ROWS below_{width} PRECEDING)"),
    ("mode", "mode(c) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("count_distinct", "count(DISTINCT i) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("sum_distinct", "sum(DISTINCT i) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("count_distinct_per_row", "count(DISTINCT c) OVER (ORDER BY t ROWS below_{width} PRECEDING)"),
];
