//! The cases of changes, runs and the options for time series.

use super::Cases;

#[rustfmt::skip]
pub const FUNCTIONS: Cases = &[
    ("diff", "diff(i) OVER (PARTITION BY mid ORDER BY t)"),
    ("pct_change", "pct_change(x_null_10) OVER (PARTITION BY mid ORDER BY t)"),
    ("ratio_to_report", "ratio_to_report(x) OVER (PARTITION BY mid)"),
    ("drawdown", "drawdown(x) OVER (PARTITION BY mid ORDER BY t ROWS UNBOUNDED PRECEDING)"),
    ("session_number", "session_number(5) OVER (PARTITION BY mid ORDER BY t)"),
    ("change_event", "conditional_change_event(k) OVER (PARTITION BY mid ORDER BY t)"),
    ("streak", "streak(k) OVER (PARTITION BY mid ORDER BY t)"),
    ("fill", "fill(x_null_10) OVER (PARTITION BY mid ORDER BY t)"),
    ("avg_min_count_100", "avg(x_null_10, min_count => 90, nan_as_null => true) OVER (ORDER BY t ROWS 99 PRECEDING)"),
    ("range_sum_open", "sum(x) OVER (ORDER BY t RANGE BETWEEN 1000 PRECEDING EXCLUSIVE AND CURRENT ROW ONLY)"),
];

#[rustfmt::skip]
pub const FAMILIES: Cases = &[
    ("diff", "diff(x, {width}) OVER (ORDER BY t)"),
    ("ratio_to_report", "ratio_to_report(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("drawdown", "drawdown(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("session_number", "session_number({width}) OVER (ORDER BY rising)"),
    ("min_count", "avg(x_null_10, min_count => 5) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("rows_since_max", "rows_since_max(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("linear_avg", "linear_avg(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("max_drawdown", "max_drawdown(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("time_weighted_avg", "time_weighted_avg(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
];
