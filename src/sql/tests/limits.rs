use rand::prelude::*;

use super::*;
use crate::sql::Query;

#[test]
fn each_limit_is_reached_but_not_passed() {
    type Text = fn(usize) -> String;
    fn list(count: usize, item: fn(usize) -> String) -> String {
        (0..count).map(item).collect::<Vec<_>>().join(",")
    }
    let cases: [(usize, Text); 11] = [
        (1 << 20, |n| format!("SELECT x FROM 'f'{}", " ".repeat(n - 17))),
        (4096, |n| format!("SELECT {} FROM 'f'", list(n, |_| "x".into()))),
        (4096, |n| {
            let chain = list(n - 1, |at| format!("w{} AS (w{at})", at + 1));
            format!("SELECT x FROM 'f' WINDOW w0 AS (ORDER BY t), {chain}")
        }),
        (64, |n| format!("SELECT rank() OVER (ORDER BY {}) FROM 'f'", list(n, |_| "t".into()))),
        (64, |n| format!("SELECT {}x{} FROM 'f'", "(".repeat(n), ")".repeat(n))),
        (64, |n| {
            format!("SELECT {}x{} FROM 'f'", "rank() OVER (ORDER BY ".repeat(n), ")".repeat(n))
        }),
        (64, |n| format!("SELECT {}b FROM 'f'", "NOT ".repeat(n))),
        (256, |n| format!("SELECT x{} FROM 'f'", " + x".repeat(n - 1))),
        (4096, |n| format!("SELECT CASE {}END FROM 'f'", "WHEN b THEN 1 ".repeat(n))),
        (8192, |n| format!("SELECT TRUE{} FROM 'f'", " OR any(b) OVER ()".repeat(n))),
        (76, |n| format!("SELECT sum({}) OVER () FROM 'f'", "9".repeat(n))),
    ];
    for (limit, text) in cases {
        Query::parse(&text(limit)).unwrap().prepare(&schema()).unwrap();
        let error = Query::parse(&text(limit + 1)).unwrap_err().to_string();
        assert!(error.contains("limit") && error.contains(&limit.to_string()), "{error}");
    }
}

#[test]
fn items_and_named_windows_that_build_on_one_another_have_the_same_limit() {
    let items =
        |count| String::from_iter((0..count).map(|at| format!(", i{at} AND i{at} AS i{}", at + 1)));
    let text = |count| format!("SELECT b AS i0{} FROM 'f' QUALIFY i{count}", items(count));
    Query::parse(&text(100)).unwrap().prepare(&schema()).unwrap();
    let windows = (0..1000).map(|at| format!(", w{} AS (ORDER BY rank() OVER w{at})", at + 1));
    let by_windows =
        format!("SELECT rank() OVER w1000 FROM 'f' WINDOW w0 AS (){}", String::from_iter(windows));
    for (text, limit) in [(text(1000), "limit of 256"), (by_windows, "limit of 64")] {
        let error = Query::parse(&text).unwrap().prepare(&schema()).unwrap_err();
        assert!(error.message().contains(limit), "{error}");
    }
}

#[test]
fn long_runs_get_short_errors() {
    for piece in ["(", "-", "/*", "'", "\"", "$a", "a", "9", "1 DAY ", "NOT ", "x,", "é"] {
        let text = format!("lag(INTERVAL 1 DAY, {}", piece.repeat(1_000_000 / piece.len()));
        let error = parse_window(&text, &schema()).unwrap_err();
        assert!(error.message().len() < 300, "{piece}: {error}");
    }
}

#[test]
fn damaged_text_gives_errors_inside_it() {
    let text = "SELECT *, nth_value(\"Größe\", -2.5e0, DATE '2025-01-01', TIMESTAMP '2025-01-01 10:00:00Z') \
                FROM LAST FILTER (WHERE b) OVER (w RANGE INTERVAL '1 02:03' DAY TO MINUTE PRECEDING) a\n\
                FROM 'f' /* é */ WINDOW w AS (PARTITION BY g ORDER BY t DESC)";
    Query::parse(text).unwrap().bind(&schema()).unwrap();
    let letters: Vec<char> = text.chars().chain("\0\r$@#\\`窗".chars()).collect();
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..5000 {
        let mut damaged: Vec<char> = text.chars().collect();
        for _ in 0..rng.random_range(1..4) {
            let start = rng.random_range(0..damaged.len());
            let end = damaged.len().min(start + rng.random_range(0..4));
            damaged.splice(start..end, letters.choose(&mut rng).copied());
        }
        let damaged = String::from_iter(damaged);
        if let Err(error) = Query::parse(&damaged).and_then(|select| select.bind(&schema())) {
            assert!(damaged.get(error.span()).is_some(), "{damaged}: {error}");
        }
    }
}
