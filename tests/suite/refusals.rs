//! Each refusal names its window, its column and its cause.

use arrow_schema::DataType;
use windrow::ErrorKind::{InvalidData, InvalidWindow};
use windrow::{Bound, Call, Frame, FrameRanges, Function, InputOrder, Over};

use crate::example::{Example, array, assert_names, floats, ints};

fn example() -> Example {
    Example::new([
        ("s", array(DataType::Utf8, "p, q")),
        ("negative", ints("1, -1")),
        ("gap", ints("1, null")),
        ("half", floats("1, 0.5")),
        ("nan", floats("1, NaN")),
        ("d", array(DataType::Date32, "2025-05-01, 2025-05-01")),
        ("clock", array(DataType::Time32(arrow_schema::TimeUnit::Second), "09:00:00, 10:00:00")),
    ])
}

#[test]
fn frames_that_make_no_sense() {
    let example = example();
    for (over, column, cause) in [
        ("ORDER BY s RANGE 1 PRECEDING", Some("s"), "numbers, dates or times"),
        ("RANGE 1 PRECEDING", None, "needs ORDER BY"),
        ("ORDER BY d RANGE INTERVAL '-2' DAY PRECEDING", None, "negative"),
        ("ORDER BY n RANGE INTERVAL '2' DAY PRECEDING", Some("n"), "a number"),
        ("ORDER BY clock RANGE 2 PRECEDING", Some("clock"), "an interval"),
        ("ORDER BY clock RANGE INTERVAL '1' MONTH PRECEDING", Some("clock"), "months"),
        ("ORDER BY n ROWS 1.5 PRECEDING", None, "whole number"),
        ("ORDER BY n ROWS s PRECEDING", Some("s"), "whole number"),
        ("ORDER BY n ROWS BETWEEN UNBOUNDED FOLLOWING AND CURRENT ROW", None, "can't start"),
        ("ORDER BY n ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW", None, "can't start"),
        ("GROUPS 1 PRECEDING", None, "needs ORDER BY"),
    ] {
        example.fails(&format!("count(*) OVER ({over})"), InvalidWindow, column, cause);
    }
}

#[test]
fn calls_that_make_no_sense() {
    let example = example();
    for (call, column, cause) in [
        ("ntile(0)", None, "at least 1"),
        ("nth_value(s, 0)", None, "at least 1"),
        ("lag(n, half)", Some("half"), "integer"),
        ("lag(n, 1, d)", Some("d"), "default"),
        ("sum(s)", Some("s"), "or booleans, not VARCHAR"),
        ("stddev(d)", Some("d"), "numbers"),
        ("corr(n, s)", Some("s"), "numbers"),
        ("bool_and(n)", Some("n"), "booleans"),
        ("bit_or(half)", Some("half"), "integers"),
        ("quantile_cont(n, 1.5)", None, "from 0 to 1"),
        ("quantile_disc(n, half)", Some("half"), "literal"),
        ("sum(n) FILTER (WHERE gap)", Some("gap"), "boolean"),
        ("mad(DISTINCT n)", None, "DISTINCT"),
        ("rank(n)", None, "0 arguments"),
    ] {
        example.fails(&format!("{call} OVER (ORDER BY n)"), InvalidWindow, column, cause);
    }
}

#[test]
fn bad_values_in_a_column_of_offsets() {
    let example = example();
    for unit in ["ROWS", "GROUPS", "RANGE"] {
        let faults = [("negative", "negative"), ("gap", "null"), ("nan", "NaN"), ("half", "whole")];
        for (column, cause) in faults.into_iter().filter(|it| (unit, it.0) != ("RANGE", "half")) {
            let sql = format!("count(*) OVER (ORDER BY n {unit} {column} PRECEDING)");
            example.fails(&sql, InvalidData, Some(column), cause);
        }
    }
    example.fails("ntile(negative) OVER ()", InvalidData, Some("negative"), "at least 1").fails(
        "nth_value(s, negative) OVER ()",
        InvalidData,
        Some("negative"),
        "at least 1",
    );
}

#[test]
fn a_missing_column_in_any_role() {
    let count = || Call::new(Function::Count);
    let frame = Frame::rows(Bound::preceding("missing"), Bound::CurrentRow);
    for window in [
        count().arg("missing").over(Over::new()),
        count().filter("missing").over(Over::new()),
        count().over(Over::new().partition_by("missing")),
        count().over(Over::new().order_by("missing")),
        count().over(Over::new().frame(frame)),
    ] {
        let error = example().plan(window.alias("w")).unwrap_err();
        assert_names(&error, InvalidWindow, Some("missing"), "n, s, negative");
    }
}

#[test]
fn unknown_names_in_sql() {
    for (sql, name) in [
        ("sum(missing) OVER ()", "missing"),
        ("no_such_function(n) OVER ()", "no_such_function"),
        ("rank() OVER no_such_window", "no_such_window"),
    ] {
        let error = windrow::sql::parse_window(sql, &example().batch.schema()).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn input_grouped_by_a_column_that_is_no_partition_key() {
    let example = example();
    let plan = example.plan(example.window("rank() OVER (PARTITION BY s ORDER BY n)")).unwrap();
    let error = plan.stream(InputOrder::grouped_by(["s", "d"])).unwrap_err();
    assert_names(&error, InvalidWindow, Some("d"), "no partition key");
}

#[test]
fn ranges_that_are_unpaired_reversed_or_out_of_bounds() {
    let Example { batch, options } = example();
    let count = |starts, ends| {
        FrameRanges::new(starts, ends)?.evaluate(&Call::new(Function::Count), &batch, &options)
    };
    assert_eq!(&count(vec![2, 0], vec![2, 2]).unwrap(), &ints("0, 2"));
    for (starts, ends) in [(vec![0, 0], vec![1]), (vec![2], vec![1]), (vec![0], vec![3])] {
        assert_eq!(count(starts, ends).unwrap_err().kind(), InvalidData);
    }
}
