use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::IntervalMonthDayNanoType;
use arrow_cast::display::array_value_to_string;
use arrow_schema::TimeUnit::{Microsecond, Nanosecond};

use super::*;
use crate::spec::Arg;

fn call_with(literal: &str) -> String {
    format!("lag(x, 1, {literal}) OVER ()")
}

fn value(literal: &str) -> ArrayRef {
    let window = parse_window(&call_with(literal), &schema());
    match &window.unwrap_or_else(|error| panic!("{literal}: {error}")).call.args[2] {
        Arg::Literal(value) => value.clone(),
        Arg::Column(column) => panic!("{column} was read as a column"),
    }
}

#[test]
fn literals_keep_their_exact_value() {
    use DataType::*;
    let longest = format!("-{}.5", "9".repeat(75));
    for (text, data_type, shown) in [
        ("+007", Int64, "7"),
        ("-9223372036854775808", Int64, "-9223372036854775808"),
        ("9223372036854775808", Decimal128(19, 0), "9223372036854775808"),
        ("1.90", Decimal128(3, 2), "1.90"),
        ("- .05", Decimal128(2, 2), "-0.05"),
        ("0.", Decimal128(1, 0), "0"),
        (&longest, Decimal256(76, 1), &longest),
        ("-1.5E-3", Float64, "-0.0015"),
        ("'it''s \\'", Utf8, "it's \\"),
        ("true", Boolean, "true"),
        ("NULL", Null, ""),
        ("DATE '2024-02-29'", Date32, "2024-02-29"),
        ("TIME '09:30:01.5'", Time64(Nanosecond), "09:30:01.500"),
        ("TIMESTAMP '9999-01-02 03:04:05'", Timestamp(Microsecond, None), "9999-01-02T03:04:05"),
        (
            "TIMESTAMP '2025-01-02 03:04:05.000000001+02:00'",
            Timestamp(Nanosecond, Some("+00:00".into())),
            "2025-01-02T01:04:05.000000001Z",
        ),
    ] {
        let value = value(text);
        assert_eq!(*value.data_type(), data_type, "{text}");
        assert_eq!(array_value_to_string(&value, 0).unwrap(), shown);
    }
}

#[test]
fn intervals_keep_months_days_and_hours_apart() {
    for (text, months, days, millis) in [
        ("'1' MONTH", 1, 0, 0),
        ("2 years", 24, 0, 0),
        ("1 DAY", 0, 1, 0),
        ("'24' HOUR", 0, 0, 86_400_000),
        ("'1.5' SECOND(3)", 0, 0, 1500),
        ("' 1 day  2 hours '", 0, 1, 7_200_000),
        ("1 WEEK 2 MINUTES", 0, 7, 120_000),
        ("'1-2' YEAR TO MONTH", 14, 0, 0),
        ("'-1-2' YEAR TO MONTH", -14, 0, 0),
        ("'1 02:03:04.5' DAY TO SECOND", 0, 1, 7_384_500),
        ("'25:30' HOUR TO MINUTE", 0, 0, 91_800_000),
        ("'25:30' MINUTE TO SECOND", 0, 0, 1_530_000),
        ("'1 day 00:01'", 0, 1, 60_000),
        ("'-2' DAY", 0, -2, 0),
        ("-2 DAY", 0, -2, 0),
        ("-'1 01' DAY TO HOUR", 0, -1, -3_600_000),
    ] {
        let got = value(&format!("INTERVAL {text}"));
        let got = got.as_primitive::<IntervalMonthDayNanoType>().value(0);
        assert_eq!(
            (got.months, got.days, got.nanoseconds),
            (months, days, millis * 1_000_000),
            "{text}"
        );
    }
}

#[test]
fn bad_literals_are_refused() {
    for (text, cause) in [
        ("1e999", "out of range"),
        ("DATE '2025-02-29'", "like '2025-03-31'"),
        ("DATE '２０２５-02-28'", "not a valid value"),
        ("TIME '5'", "like '14:30:00'"),
        ("TIMESTAMP 'noon'", "not a valid value"),
        ("INTERVAL '1'", "interval"),
        ("INTERVAL ''", "interval"),
        ("INTERVAL '1 day 2'", "interval"),
        ("INTERVAL '1 day' HOUR", "interval"),
        ("INTERVAL '1 fortnight'", "interval"),
        ("INTERVAL '1 02' DAY TO SECOND", "interval"),
        ("INTERVAL '1:2' SECOND TO DAY", "interval"),
        ("INTERVAL '1-2' MONTH TO DAY", "interval"),
        ("INTERVAL '3000000000' DAY", "too large"),
        ("INTERVAL -'-2147483648' MONTH", "too large"),
    ] {
        assert_refused(&call_with(text), text, cause);
    }
}
