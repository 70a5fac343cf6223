use super::*;
use crate::sql::{BoundQuery, Query, Usage};

const START: &str = "SELECT x, sum(x) OVER () AS total, rank() OVER (ORDER BY t) AS place FROM 'f'";

fn bind(text: &str) -> Result<BoundQuery, ParseError> {
    Query::parse(text)?.bind(&schema())
}

#[test]
fn each_comparison_gives_its_ranks() {
    for (condition, wanted) in [
        ("= 1", &[1][..]),
        ("= 3", &[3]),
        ("= 0", &[]),
        ("< 3", &[1, 2]),
        ("< 1", &[]),
        ("< 0", &[]),
        ("<= 2", &[1, 2]),
        ("<= 0", &[]),
        ("> 2", &[3, 4, 5, 6]),
        ("BETWEEN 2 AND 3", &[2, 3]),
        (">= 2 AND 4 > place", &[2, 3]),
        ("<= 99999999999999999999", &[1, 2, 3, 4]),
    ] {
        let qualify = bind(&format!("{START} qualify PLACE {condition}")).unwrap().qualify.unwrap();
        assert_eq!(qualify.window, 1);
        assert_eq!(Vec::from_iter(qualify.ranks.take(4)), wanted, "{condition}");
    }
}

#[test]
fn a_call_adds_a_window_unless_the_select_list_has_it() {
    for (call, window) in [
        ("rank() OVER (ORDER BY t)", 1),
        ("dense_rank() OVER (ORDER BY t)", 2),
        ("rank() OVER (ORDER BY t DESC)", 2),
        ("rank() OVER (PARTITION BY g ORDER BY t)", 2),
    ] {
        let query = bind(&format!("{START} QUALIFY {call} = 1")).unwrap();
        assert_eq!(query.qualify.unwrap().window, window, "{call}");
        assert_eq!(query.select.windows.len(), window + 1, "{call}");
        assert_eq!(query.select.windows[window].to_string(), call);
        assert_eq!(query.select.items.len(), 3, "{call}");
    }
}

#[test]
fn qualify_stands_on_either_side_of_named_windows_and_reads_their_columns() {
    let named = "WINDOW w AS (PARTITION BY g)";
    let qualify = "QUALIFY row_number() OVER (w ORDER BY t) = 1";
    for clauses in [[named, qualify], [qualify, named]] {
        let query = bind(&format!("SELECT x FROM 'f' {} LIMIT 7;", clauses.join(" "))).unwrap();
        assert_eq!(
            query.select.windows[0].to_string(),
            "row_number() OVER (PARTITION BY g ORDER BY t)"
        );
        assert_eq!(Vec::from_iter(query.select.usage), [(0, Usage::Value), (1, Usage::Order)]);
        assert_eq!(query.limit, Some(7));
    }
}

#[test]
fn both_clauses_are_optional() {
    assert_eq!(Query::parse(START).unwrap().source(), "f");
    for (clause, limit) in [("", None), ("LIMIT 0", Some(0))] {
        let query = bind(&format!("{START} {clause}")).unwrap();
        assert_eq!((query.qualify, query.limit), (None, limit));
    }
}

#[test]
fn bind_refuses_what_windows_and_a_rank_filter_cannot_say() {
    for (clauses, place, cause) in [
        ("QUALIFY place = 1.5", "place = 1.5", "`prepare`"),
        ("QUALIFY place = 1 OR x = 1", "place = 1 OR x = 1", "`prepare`"),
        ("QUALIFY place = 1 AND total = 1", "place = 1 AND total = 1", "`prepare`"),
        ("QUALIFY ntile(2) OVER () = 1", "ntile(2) OVER () = 1", "`prepare`"),
        ("WHERE x = 1", "x = 1", "`prepare`"),
        ("QUALIFY rank() OVER w = 1", "w", "not defined"),
        ("QUALIFY rank() OVER (ORDER BY y) = 1", "y", "no column"),
        ("QUALIFY place = 1 WHERE x = 1", "WHERE", "in that order"),
        ("QUALIFY place = 1 QUALIFY place = 2", "QUALIFY", "once each"),
        ("LIMIT 1 QUALIFY place = 1", "QUALIFY", "in that order"),
        ("LIMIT 1 OFFSET 1", "OFFSET", ""),
        ("LIMIT", "", "a whole number"),
        ("ORDER BY x LIMIT 1", "ORDER", "`windrow-sql`"),
    ] {
        let text = format!("{START} {clauses}");
        assert_points_at(&text, &bind(&text).expect_err(&text), place, cause);
    }
    let text = "SELECT rank() OVER () + 1 FROM 'f'";
    assert_points_at(text, &bind(text).unwrap_err(), "rank() OVER () + 1", "`prepare`");
    for items in ["rank() OVER () AS x", "rank() OVER () AS r, row_number() OVER () AS r"] {
        let name = &items[items.len() - 1..];
        let text = format!("SELECT {items} FROM 'f' QUALIFY {name} = 1");
        assert_points_at(&text, &bind(&text).expect_err(&text), name, "several");
    }
}
