use super::{assert_points_at, schema};
use crate::sql::parse_expr;

#[test]
fn operators_bind_as_in_postgresql() {
    for (text, spelled) in [
        ("x - t - 1 * -x % 2", "(x - t) - ((1 * (-x)) % 2)"),
        ("x -1", "x - 1"),
        ("NOT x = 1 IS NULL OR b AND +t != 2", "(NOT ((x = 1) IS NULL)) OR (b AND (t <> 2))"),
        ("x NOT BETWEEN 1 AND t + 1 AND b", "(NOT ((x >= 1) AND (x <= (t + 1)))) AND b"),
        ("x + 1 NOT IN (1, t) = b", "(NOT ((x + 1) IN (1, t))) = b"),
        ("case x when 1 then g end", "CASE WHEN x = 1 THEN g END"),
        ("-x::double precision / POW(t, 2)", "(-CAST(x AS DOUBLE)) / power(t, 2)"),
        ("interval - 1 + date", "(interval - 1) + date"),
        (
            "sum(x) OVER (ROWS BETWEEN t + 1 PRECEDING AND 2 * t FOLLOWING)",
            "sum(x) OVER (ROWS BETWEEN t + 1 PRECEDING AND 2 * t FOLLOWING)",
        ),
    ] {
        assert_eq!(parse_expr(text, &schema()).unwrap().to_string(), spelled);
    }
}

#[test]
fn errors_point_at_their_place() {
    for (text, place, cause) in [
        ("x + ", "", "the text ends"),
        ("x < t < 1", "<", "the end of the text"),
        ("x IS TRUE", "TRUE", "expected NULL"),
        ("CASE WHEN b 1 END", "1", "expected THEN"),
        ("CAST(x AS BLOB)", "BLOB", "expected a type"),
        ("CAST(x AS DECIMAL(2, 3))", "(2, 3)", "1 to 76 digits"),
        ("coalese(x, 1)", "coalese", "did you mean `coalesce`?"),
    ] {
        assert_points_at(text, &parse_expr(text, &schema()).expect_err(text), place, cause);
    }
}
