use arrow_schema::ArrowError;

use super::*;

#[test]
fn calls_have_many_spellings() {
    for (text, call) in [
        ("COUNT(*)", "count(*)"),
        ("count(DISTINCT x)", "count(DISTINCT x)"),
        ("sum(ALL (x))", "sum(x)"),
        ("Mean(X) filter (where B)", "avg(x) FILTER (WHERE b)"),
        ("lag(x, 2, -1)", "lag(x, 2, -1)"),
        ("lag(x, 2 IGNORE NULLS)", "lag(x, 2) IGNORE NULLS"),
        ("lag(x IGNORE NULLS, 2)", "lag(x, 2) IGNORE NULLS"),
        ("lag(x) IGNORE NULLS", "lag(x) IGNORE NULLS"),
        ("lag(x) RESPECT NULLS", "lag(x)"),
        ("first(x, true)", "first_value(x) IGNORE NULLS"),
        ("last_value(x, FALSE)", "last_value(x)"),
        ("nth_value(x, 2) FROM LAST IGNORE NULLS", "nth_value(x, 2) FROM LAST IGNORE NULLS"),
        ("nth_value(x, 2) FROM FIRST", "nth_value(x, 2)"),
        ("percentile_cont(0.25) WITHIN GROUP (ORDER BY x ASC)", "quantile_cont(x, 0.25)"),
        ("max_by(date, interval)", "max_by(date, interval)"),
        ("max_by(\"two words\", /* note */ `AB`)", "max_by(\"two words\", AB)"),
        ("max_by(GRÖßE, ab)", "max_by(Größe, ab)"),
    ] {
        assert_eq!(spelled(&format!("{text} OVER ()")), format!("{call} OVER ()"));
    }
}

#[test]
fn over_clauses_have_many_spellings() {
    for (text, clause) in [
        (
            "partition by g, b order by t desc nulls last, x asc",
            "PARTITION BY g, b ORDER BY t DESC NULLS LAST, x",
        ),
        ("DISTRIBUTE BY g SORT BY t NULLS FIRST", "PARTITION BY g ORDER BY t NULLS FIRST"),
        ("CLUSTER BY g", "PARTITION BY g ORDER BY g"),
        ("ROWS 3 PRECEDING", "ROWS BETWEEN 3 PRECEDING AND CURRENT ROW"),
        (
            "RANGE UNBOUNDED PRECEDING EXCLUDE NO OTHERS",
            "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW",
        ),
        (
            "GROUPS CURRENT ROW EXCLUDE TIES",
            "GROUPS BETWEEN CURRENT ROW AND CURRENT ROW EXCLUDE TIES",
        ),
    ] {
        assert_eq!(spelled(&format!("rank() OVER ({text})")), format!("rank() OVER ({clause})"));
    }
    for frame in [
        "ROWS BETWEEN x FOLLOWING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW",
        "RANGE BETWEEN interval PRECEDING AND 1.5 FOLLOWING EXCLUDE GROUP",
    ] {
        let text = format!("sum(x) OVER ({frame})");
        assert_eq!(spelled(&text), text);
    }
}

#[test]
fn a_window_is_named_by_its_alias() {
    let name = |text| parse_window(text, &schema()).unwrap().name();
    assert_eq!(name("rank() OVER () AS Place"), "Place");
    assert_eq!(name("rank() OVER w \"a \"\"b\" WINDOW w AS ()"), "a \"b");
    assert_eq!(name("RANK ( ) OVER ( )"), "rank() OVER ()");
}

#[test]
fn windows_build_on_each_other() {
    let named =
        "WINDOW p AS (PARTITION BY g), o AS (P ORDER BY t), f AS (o ROWS CURRENT ROW), s AS f";
    let keys = "PARTITION BY g ORDER BY t";
    for (over, clause) in [
        ("O", keys.to_owned()),
        ("(p ORDER BY x)", "PARTITION BY g ORDER BY x".to_owned()),
        ("(o RANGE 1 PRECEDING)", format!("{keys} RANGE BETWEEN 1 PRECEDING AND CURRENT ROW")),
        ("s", format!("{keys} ROWS BETWEEN CURRENT ROW AND CURRENT ROW")),
    ] {
        assert_eq!(
            spelled(&format!("sum(x) OVER {over} {named}")),
            format!("sum(x) OVER ({clause})")
        );
    }
    for (over, place, cause) in [
        ("(p PARTITION BY x)", "p", "can't have PARTITION BY"),
        ("(o ORDER BY x)", "o", "has ORDER BY"),
        ("(f)", "f", "has a frame"),
        ("\"O\"", "\"O\"", "is not defined"),
    ] {
        assert_refused(&format!("sum(x) OVER {over} {named}"), place, cause);
    }
    assert_refused("rank() OVER w WINDOW w AS (), W AS ()", "W", "defined twice");
    assert_refused("rank() OVER w WINDOW w AS (ORDER BY rank() OVER w)", "w", "not defined");
    assert_refused("rank() OVER w WINDOW w AS (w)", "w", "not defined");
    assert_refused("rank() OVER w WINDOW w AS (v), v AS (w)", "v", "not defined");
    assert_refused("rank() OVER () WINDOW unused AS (ORDER BY y)", "y", "no column `y`");
}

#[test]
fn errors_point_at_their_place() {
    for (text, place, cause) in [
        ("sum(y) OVER ()", "y", "no column `y`; the input has: \"g\", \"t\", \"x\""),
        ("sum(\"X\") OVER ()", "\"X\"", "no column"),
        ("sum(Ab) OVER ()", "Ab", "ambiguous; it matches: \"ab\", \"AB\""),
        ("total(x) OVER ()", "total", "not a window function"),
        ("sum(*) OVER ()", "*", "only count"),
        ("sum(x)", "", "expected OVER"),
        ("sum(x) OVER (ORDER BY t", "", "the text ends"),
        ("sum(x) OVER (ORDER t)", "ORDER", "expected PARTITION BY, ORDER BY"),
        ("rank(ORDER BY 1) OVER ()", "1", "found a literal"),
        ("sum(x) OVER (ORDER BY 'T')", "'T'", "the column takes double quotes"),
        ("sum(x) OVER (ORDER BY t RANGE 'soon' PRECEDING)", "'soon'", "neither a number nor"),
        ("sum(x) OVER (ROWS 1 BEFORE)", "BEFORE", "PRECEDING or FOLLOWING"),
        ("sum(x) OVER (ROWS 1 PRECEDING AND CURRENT ROW)", "AND", "ROWS BETWEEN"),
        ("sum(x) OVER (ROWS 1 PRECEDING EXCLUDE ALL)", "ALL", "NO OTHERS"),
        ("lag(x IGNORE NULLS) RESPECT NULLS OVER ()", "RESPECT NULLS", "already"),
        ("mode() WITHIN GROUP (ORDER BY x DESC) OVER ()", "DESC", "ascending"),
        ("rank() OVER () AS a b", "b", "the end of the text"),
        ("lag(x, 1, 'open) OVER ()", "", "unterminated"),
        ("", "", "expected a window function"),
    ] {
        assert_refused(text, place, cause);
    }
}

#[test]
fn errors_count_lines_and_letters() {
    let error = parse_window("sum(x) -- größe\r\nOVER (ORDER BY Größe, y)", &schema()).unwrap_err();
    assert!(error.to_string().starts_with("line 2, column 23: no column `y`"), "{error}");
    assert!(ArrowError::from(error.clone()).to_string().ends_with(&error.to_string()));
}

#[test]
fn constant_keys_set_no_rows_apart() {
    for (over, plain) in [
        ("PARTITION BY 1, g, 'all' ORDER BY NULL, t DESC", "PARTITION BY g ORDER BY t DESC"),
        ("ORDER BY (SELECT NULL) ROWS 1 PRECEDING", "ROWS 1 PRECEDING"),
        (
            "ORDER BY true GROUPS 1 PRECEDING EXCLUDE TIES",
            "RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE TIES",
        ),
    ] {
        assert_eq!(
            spelled(&format!("sum(x) OVER ({over})")),
            spelled(&format!("sum(x) OVER ({plain})"))
        );
    }
}

#[test]
fn a_string_spells_a_distance() {
    for form in [
        "sum(x) OVER (ORDER BY t RANGE ? PRECEDING)",
        "session_number(?) OVER (ORDER BY t)",
        "ewm_avg(x, half_life => ?) OVER (ORDER BY t)",
    ] {
        for (string, literal) in [
            ("'1 day'", "INTERVAL 1 DAY"),
            ("' 01:30 '", "INTERVAL 90 MINUTES"),
            ("'+2.50'", "2.50"),
        ] {
            assert_eq!(spelled(&form.replace('?', string)), spelled(&form.replace('?', literal)));
        }
    }
}
