//! The cases of expressions and nested windows.

use super::Cases;

#[rustfmt::skip]
pub const IN_ANY_ORDER: Cases = &[
    ("arithmetic", "(x - i) * x + 1"),
    ("case", "CASE WHEN x_null_10 > 100 THEN i * 2 ELSE coalesce(c, 0) END"),
    ("change", "x - lag(x) OVER (PARTITION BY mid ORDER BY t)"),
    ("z_score", "(x - avg(x) OVER w) / stddev(x) OVER w WINDOW w AS (PARTITION BY mid ORDER BY t ROWS 19 PRECEDING)"),
    ("nested_same_keys", "max(x - lag(x) OVER w) OVER (w ROWS 19 PRECEDING) WINDOW w AS (PARTITION BY mid ORDER BY t)"),
    ("nested_other_keys", "rank() OVER (PARTITION BY c ORDER BY x - lag(x) OVER (PARTITION BY mid ORDER BY t))"),
];
