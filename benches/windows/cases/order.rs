//! The cases of functions that order their frames.

use super::Cases;

#[rustfmt::skip]
pub const FUNCTIONS: Cases = &[
    ("rolling_rank_1001", "rank(ties => 'average' ORDER BY x) IGNORE NULLS OVER (ORDER BY t ROWS 1000 PRECEDING)"),
    ("array_agg_10", "array_agg(i) OVER (ORDER BY t ROWS 9 PRECEDING)"),
    ("array_agg_ordered_10", "array_agg(i ORDER BY x DESC) OVER (ORDER BY t ROWS 9 PRECEDING)"),
    ("string_agg_3", "string_agg(tiny_text, ', ') OVER (ORDER BY t ROWS 2 PRECEDING)"),
    ("string_agg_distinct_20", "string_agg(DISTINCT tiny_text) OVER (ORDER BY t ROWS 19 PRECEDING)"),
    // Scattered frames with large groups of peers. `mid` has about 5,000 rows for each value.
    ("mode_per_row", "mode(c) OVER (ORDER BY t ROWS below_50000 PRECEDING)"),
    ("mode_per_row_exclude_ties", "mode(c) OVER (ROWS below_50000 PRECEDING EXCLUDE TIES)"),
    ("mode_per_row_around_group", "mode(c) OVER (ORDER BY mid ROWS BETWEEN below_20000 PRECEDING AND below_30000 FOLLOWING EXCLUDE GROUP)"),
    ("distinct_per_row_exclude_ties", "count(DISTINCT i) OVER (ROWS below_50000 PRECEDING EXCLUDE TIES)"),
    ("distinct_per_row_around_group", "count(DISTINCT i) OVER (ORDER BY mid GROUPS BETWEEN below_5 PRECEDING AND below_3 FOLLOWING EXCLUDE GROUP)"),
];

#[rustfmt::skip]
pub const FAMILIES: Cases = &[
    ("rank_in_frame", "rank(ties => 'average' ORDER BY x) IGNORE NULLS OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("rank_in_frame_per_row", "rank(ORDER BY x) OVER (ORDER BY t ROWS below_{width} PRECEDING)"),
    ("nth_value_ordered", "nth_value(i, 3 ORDER BY x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("lag_ordered", "lag(i ORDER BY x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("mad", "mad(x) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("quartiles", "quantile_cont(x, [0.25, 0.5, 0.75]) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("median_timestamp", "median(instant) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("collect_set", "collect_set(below_4) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("entropy", "entropy(c) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("max_3", "max(x, 3) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("median_distinct", "median(DISTINCT i) OVER (ORDER BY t ROWS {width} PRECEDING)"),
    ("mode_ordered", "mode(c ORDER BY i) OVER (ORDER BY t ROWS {width} PRECEDING)"),
];
