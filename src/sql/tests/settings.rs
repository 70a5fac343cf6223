//! What a call or a frame may have beyond the SQL standard.

use super::{assert_refused, spelled};

#[test]
fn the_text_of_a_window_parses_back() {
    for text in [
        "quantile_cont(x, [0.25, 0.50]) OVER ()",
        "string_agg(DISTINCT x, ' it''s ' ORDER BY x DESC NULLS FIRST) OVER ()",
        "lag(x, 2 ORDER BY t, g DESC) IGNORE NULLS FILTER (WHERE b) OVER ()",
        "rank(ORDER BY x) OVER ()",
        "rank(ties => 'average', as_fraction => true ORDER BY x) OVER ()",
        "count(*, min_count => 3) OVER ()",
        "ewm_avg(x, alpha => 0.30000000000000004, adjust => false, nan_as_null => true) OVER ()",
        "ewm_avg(x, alpha => 1e-300) OVER ()",
        "ewm_avg(x, half_life => INTERVAL '1 days 30.500000000 secs') OVER (ORDER BY t)",
        "sum(x) OVER (ORDER BY t RANGE BETWEEN 5 PRECEDING EXCLUSIVE AND CURRENT ROW ONLY)",
        "sum(x) OVER (ORDER BY t RANGE BETWEEN 5 PRECEDING AND CURRENT ROW EXCLUSIVE EXCLUDE TIES)",
    ] {
        assert_eq!(spelled(text), text);
    }
}

#[test]
fn other_spellings() {
    for (call, own) in [
        ("listagg(x, '-') WITHIN GROUP (ORDER BY t DESC)", "string_agg(x, '-' ORDER BY t DESC)"),
        ("percentile(x, array(0, 0.5))", "quantile_cont(x, [0.0, 0.5])"),
        ("percentile_disc(ARRAY[0, 1]) WITHIN GROUP (ORDER BY x)", "quantile_disc(x, [0, 1])"),
        ("first(x ORDER BY t IGNORE NULLS)", "first_value(x ORDER BY t) IGNORE NULLS"),
        ("list(x IGNORE NULLS ORDER BY t)", "array_agg(x ORDER BY t) IGNORE NULLS"),
        ("arg_min(x, t, MIN_COUNT => 0, adjust => true)", "min_by(x, t)"),
    ] {
        assert_eq!(spelled(&format!("{call} OVER ()")), format!("{own} OVER ()"));
    }
}

#[test]
fn refusals_point_at_their_cause() {
    for (call, place, cause) in [
        ("sum(x, min_periods => 3)", "min_periods", "the names are: min_count,"),
        ("sum(x, min_count => -1)", "min_count => -1", "at least 0"),
        ("sum(x, min_count => t)", "min_count => t", "takes a literal"),
        ("sum(x, min_count => 1, Min_Count => 2)", "Min_Count", "already"),
        ("sum(min_count => 1, x)", "x", "can't follow"),
        ("rank(ties => 'dense' ORDER BY x)", "ties => 'dense'", "'average'"),
        ("quantile(x, [0.5, 'a'])", "'a'", "only numbers"),
        ("listagg(x ORDER BY t) WITHIN GROUP (ORDER BY t)", "(", "already"),
        ("stdev(x)", "stdev", "did you mean `stddev`?"),
        ("RowNumber()", "RowNumber", "did you mean `row_number`?"),
        ("upper(x)", "upper", "is not a window function; "),
    ] {
        assert_refused(&format!("{call} OVER ()"), place, cause);
    }
}
