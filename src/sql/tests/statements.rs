use super::*;
use crate::sql::{Query, Usage};

#[test]
fn a_select_lists_columns_and_windows() {
    let text = "select T as first, rank()\n  OVER w, *, sum(x) over () total\nfrom 'it''s.csv' \
                window w as (order by t);";
    let select = Query::parse(text).unwrap();
    assert_eq!(select.source(), "it's.csv");
    let bound = select.bind(&schema().project(&[1, 2]).unwrap()).unwrap().select;
    let items = bound.items.iter().map(|item| (&*item.name, item.column, &text[item.span.clone()]));
    assert_eq!(
        items.collect::<Vec<_>>(),
        [
            ("first", 0, "T"),
            ("rank() OVER w", 2, "rank()\n  OVER w"),
            ("t", 0, "*"),
            ("x", 1, "*"),
            ("total", 3, "sum(x) over ()"),
        ]
    );
    assert_eq!(bound.windows[0].to_string(), "rank() OVER (ORDER BY t)");
    assert_eq!(bound.windows[1].name(), "total");
}

#[test]
fn usage_is_the_most_demanding_one() {
    use Usage::*;
    let g = 0;
    let t = 1;
    let x = 2;
    let b = 3;
    for (items, usage) in [
        ("x", vec![]),
        ("lag(x) OVER w", vec![(g, Value), (t, Order), (x, Value)]),
        ("count(x) FILTER (WHERE b) OVER ()", vec![(x, Value), (b, Computation)]),
        ("max_by(x, t) OVER ()", vec![(t, Order), (x, Value)]),
        ("sum(x) OVER (), min(x) OVER ()", vec![(x, Computation)]),
        ("count(*) OVER (w RANGE 1 PRECEDING)", vec![(g, Value), (t, Computation)]),
        ("sum(lag(x) OVER ()) OVER ()", vec![(x, Computation)]),
        (
            "count(g = '007' OR x = 7 OR t < '2025') OVER ()",
            vec![(g, Value), (t, Order), (x, Computation)],
        ),
        ("count(x = max(t) OVER ()) OVER ()", vec![(t, Order), (x, Order)]),
        ("lag(CASE WHEN b THEN g END) OVER ()", vec![(g, Value), (b, Computation)]),
        ("count(*) OVER (w ROWS x PRECEDING)", vec![(g, Value), (t, Order), (x, Computation)]),
    ] {
        let text = format!("SELECT {items} FROM 'f' WINDOW w AS (PARTITION BY g ORDER BY t)");
        let bound = Query::parse(&text).unwrap().bind(&schema()).unwrap().select;
        assert_eq!(Vec::from_iter(bound.usage), usage, "{items}");
    }
}

#[test]
fn the_rest_of_sql_is_sent_to_the_adapter() {
    for (text, place) in [
        ("SELECT x FROM 'f' WHERE x > 1 GROUP BY x", "GROUP"),
        ("SELECT x FROM 'f' JOIN 'g' USING (x)", "JOIN"),
        ("SELECT x FROM 'f' a LEFT JOIN 'g' b", "a"),
        ("SELECT x FROM 'f', 'g'", ","),
        ("SELECT x FROM 'f' WINDOW w AS () ORDER BY x", "ORDER"),
        ("SELECT x FROM (SELECT 1)", "("),
        ("WITH a AS (SELECT 1) SELECT x FROM a", "WITH"),
        ("SELECT a.x FROM 'f' a", "."),
        ("SELECT g || g FROM 'f'", "||"),
        ("SELECT x FROM 'f' WHERE g NOT LIKE 'a%'", "LIKE"),
        ("SELECT x FROM 'f' WHERE x IN (SELECT 1)", "SELECT"),
        ("SELECT sum(x) FROM 'f'", "FROM"),
        ("SELECT rank() OVER (ORDER BY lower(g)) FROM 'f'", "lower"),
    ] {
        assert_points_at(text, &Query::parse(text).unwrap_err(), place, "DataFusion adapter");
    }
}

#[test]
fn malformed_statements_are_refused() {
    for (text, place, cause) in [
        ("SELEC x FROM 'f'", "SELEC", "expected SELECT"),
        ("SELECT x, FROM 'f'", "FROM", "expected a column"),
        ("SELECT x FROM f", "f", "single quotes"),
        ("SELECT x", "", "FROM"),
        ("SELECT x FROM 'f'; SELECT", "SELECT", "the end"),
        ("SELECT rank() OVER w FROM 'f'", "w", "not defined"),
    ] {
        assert_points_at(text, &Query::parse(text).unwrap_err(), place, cause);
    }
}

#[test]
fn a_star_excludes_and_replaces_columns() {
    let schema = schema().project(&[0, 1, 2]).unwrap();
    let text = |items: &str| format!("SELECT {items} FROM 'in' WINDOW w AS (ORDER BY t)");
    let bind = |items: &str| Query::parse(&text(items))?.bind(&schema);
    for (items, expected) in [
        ("* EXCLUDE (G, x), x", &[("t", 1), ("x", 2)][..]),
        ("* EXCEPT t REPLACE max(x) OVER w AS X", &[("g", 0), ("x", 3)]),
        (
            "rank() OVER w r, * REPLACE (t AS x, lag(g) OVER w AS g)",
            &[("r", 3), ("g", 4), ("t", 1), ("x", 1)],
        ),
    ] {
        let bound = bind(items).unwrap().select;
        assert_eq!(Vec::from_iter(bound.items.iter().map(|it| (&*it.name, it.column))), expected);
        assert!(bound.windows.iter().all(|window| window.to_string().ends_with("(ORDER BY t)")));
    }
    for (items, place, cause) in [
        ("* EXCLUDE (y)", "y", "no column `y`"),
        ("* EXCLUDE (x) REPLACE (t AS X)", "X", "excluded or replaced already"),
        ("* EXCLUDE (g, t, x)", "* EXCLUDE (g, t, x)", "leaves no column"),
        ("* REPLACE (t)", ")", "expected AS"),
    ] {
        assert_points_at(&text(items), &bind(items).unwrap_err(), place, cause);
    }
}

#[test]
fn a_name_means_a_column_before_an_earlier_item() {
    let text = "SELECT x + 1 AS x, x * 2 AS y, t AS time, y - time FROM 'f'";
    let statement = Query::parse(text).unwrap().prepare(&schema()).unwrap();
    assert_eq!(
        Vec::from_iter(statement.exprs.iter().map(ToString::to_string)),
        ["x + 1", "x * 2", "(x * 2) - t"]
    );
    for (text, place, cause) in [
        ("SELECT y + 1, x AS y FROM 'f'", "y", "no column `y`"),
        ("SELECT rank() OVER () AS r FROM 'f' WHERE r = 1", "r = 1", "QUALIFY"),
        ("SELECT x + 1 AS x FROM 'f' QUALIFY x > 1", "x", "several"),
    ] {
        assert_points_at(
            text,
            &Query::parse(text).unwrap().prepare(&schema()).unwrap_err(),
            place,
            cause,
        );
    }
}
