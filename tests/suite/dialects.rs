//! What each dialect's preset means. The property tests cover the options one by one.

use arrow_schema::DataType::{self, *};
use windrow::Dialect::{self, *};
use windrow::{ErrorKind, Overflow};

use crate::example::{Example, array, floats, ints};

const DIALECTS: [Dialect; 4] = [Standard, Presto, Spark, Hive];

#[track_caller]
fn assert_types(call: &str, input: DataType, want: [DataType; 4]) {
    let example = Example::new([("v", array(input, "1, 2"))]);
    for (dialect, want) in DIALECTS.into_iter().zip(want) {
        example.dialect(dialect).has_type(&format!("{call} OVER (ORDER BY n)"), want);
    }
}

#[track_caller]
fn assert_values(example: &Example, sql: &str, want: [&str; 4]) {
    for (dialect, want) in DIALECTS.into_iter().zip(want) {
        example.dialect(dialect).gives(sql, want);
    }
}

#[test]
fn rank_types() {
    for call in ["row_number()", "rank()", "dense_rank()", "ntile(2)"] {
        assert_types(call, Int8, [Int64, Int64, Int32, Int32]);
    }
    assert_types("count(v)", Int8, [Int64, Int64, Int64, Int64]);
}

#[test]
fn sum_types() {
    let d = Decimal128;
    assert_types("sum(v)", Int8, [Int64, Int64, Int64, Int64]);
    assert_types("sum(v)", UInt8, [UInt64, Int64, Int64, Int64]);
    assert_types("sum(v)", Float32, [Float64, Float32, Float64, Float64]);
    assert_types("sum(v)", d(12, 2), [d(38, 2), d(38, 2), d(22, 2), d(22, 2)]);
    assert_types("sum(v)", d(30, 2), [d(38, 2), d(38, 2), d(38, 2), d(38, 2)]);
}

#[test]
fn average_types() {
    let d = Decimal128;
    assert_types("avg(v)", Int8, [Float64, Float64, Float64, Float64]);
    assert_types("avg(v)", Float32, [Float64, Float32, Float64, Float64]);
    assert_types("avg(v)", d(12, 2), [Float64, d(12, 2), d(16, 6), d(16, 6)]);
    assert_types("avg(v)", d(37, 2), [Float64, d(37, 2), d(38, 6), d(38, 3)]);
}

#[test]
fn null_order() {
    let example = Example::new([("k", ints("null, 1"))]);
    assert_values(&example, "rank() OVER (ORDER BY k)", ["2, 1", "2, 1", "1, 2", "2, 1"]);
    assert_values(&example, "rank() OVER (ORDER BY k DESC)", ["1, 2", "2, 1", "2, 1", "1, 2"]);
}

#[test]
fn bare_variance() {
    let example = Example::new([("x", floats("1, 3"))]);
    assert_values(&example, "variance(x) OVER ()", ["2, 2", "2, 2", "2, 2", "1, 1"]);
}

#[test]
fn decimal_averages_round_halves_away_from_zero() {
    Example::new([("v", array(Decimal128(5, 2), "0.01, 0.02, -0.05"))])
        .dialect(Presto)
        .gives("avg(v) OVER (ORDER BY n ROWS 1 PRECEDING)", "0.01, 0.02, -0.02");
}

#[test]
fn integer_overflow() {
    let example = Example::new([("v", ints(&format!("{}, 2", i64::MAX)))]);
    let sum = "sum(v) OVER (ORDER BY n)";
    for dialect in [Standard, Presto, Spark] {
        example.dialect(dialect).fails(sum, ErrorKind::Overflow, Some("v"), "Int64");
    }
    example.dialect(Hive).gives(sum, &format!("{}, {}", i64::MAX, i64::MIN + 1));
    example
        .with(|options| options.integer_overflow = Overflow::Null)
        .gives(sum, &format!("{}, null", i64::MAX));
}

#[test]
fn decimal_overflow() {
    let large = 9 * 10_i128.pow(37);
    let values = format!("{large}, {large}, 1, 1");
    let example = Example::new([("v", array(Decimal128(38, 0), &values))]);
    let pairs = "sum(v) OVER (ORDER BY n ROWS 1 PRECEDING)";
    for dialect in [Standard, Presto, Spark] {
        example
            .dialect(dialect)
            .fails(pairs, ErrorKind::Overflow, Some("v"), "Decimal128(38, 0)")
            .gives("sum(v) OVER (ORDER BY n ROWS CURRENT ROW)", &values);
    }
    example.dialect(Hive).gives(pairs, &format!("{large}, null, {}, 2", large + 1));
}

#[test]
fn negative_lag() {
    let example = Example::new([("v", ints("1, 2"))]);
    let lag = "lag(v, -1) OVER (ORDER BY n)";
    for dialect in [Standard, Spark] {
        example.dialect(dialect).gives(lag, "2, null");
    }
    for dialect in [Presto, Hive] {
        example.dialect(dialect).fails(lag, ErrorKind::InvalidWindow, None, "negative");
    }
}

#[test]
fn nan_in_max() {
    for data_type in [Float32, Float64] {
        let example = Example::new([("x", array(data_type, "NaN, -inf, 2, NaN"))]);
        let usual = "NaN, NaN, 2, NaN";
        let pairs = "OVER (ORDER BY n ROWS 1 PRECEDING)";
        assert_values(
            &example,
            &format!("max(x) {pairs}"),
            [usual, "NaN, -inf, 2, 2", usual, usual],
        );
        example.dialect(Presto).gives(&format!("min(x) {pairs}"), "NaN, -inf, -inf, 2");
    }
}
