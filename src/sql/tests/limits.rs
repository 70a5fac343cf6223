use rand::prelude::*;

use super::*;
use crate::sql::Query;

#[test]
fn each_limit_is_reached_but_not_passed() {
    type Text = fn(usize) -> String;
    fn list(count: usize, item: fn(usize) -> String) -> String {
        (0..count).map(item).collect::<Vec<_>>().join(",")
    }
    let cases: [(usize, Text); 6] = [
        (1 << 20, |n| format!("SELECT x FROM 'f'{}", " ".repeat(n - 17))),
        (4096, |n| format!("SELECT {} FROM 'f'", list(n, |_| "x".into()))),
        (4096, |n| {
            let chain = list(n - 1, |at| format!("w{} AS (w{at})", at + 1));
            format!("SELECT x FROM 'f' WINDOW w0 AS (ORDER BY t), {chain}")
        }),
        (64, |n| format!("SELECT rank() OVER (ORDER BY {}) FROM 'f'", list(n, |_| "t".into()))),
        (32, |n| format!("SELECT sum({}x{}) OVER () FROM 'f'", "(".repeat(n), ")".repeat(n))),
        (76, |n| format!("SELECT sum({}) OVER () FROM 'f'", "9".repeat(n))),
    ];
    for (limit, text) in cases {
        Query::parse(&text(limit)).unwrap().bind(&schema()).unwrap();
        let error = Query::parse(&text(limit + 1)).unwrap_err().to_string();
        assert!(error.contains("limit") && error.contains(&limit.to_string()), "{error}");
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
