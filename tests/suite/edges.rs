//! Small inputs of the kinds on which window implementations are known to go wrong.

use std::sync::Arc;

use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::*;
use arrow_schema::{DataType, TimeUnit};
use windrow::{ErrorKind, FloatOrder};

use crate::example::{Example, array, floats, ints};

const MAX: i64 = i64::MAX;
const PAIR: &str = "OVER (ORDER BY n ROWS 1 PRECEDING)";

#[test]
fn rows_against_range() {
    Example::new([("pay", ints("100, 100, 50, 150"))])
        .gives("sum(pay) OVER (ORDER BY pay ROWS UNBOUNDED PRECEDING)", "150, 250, 50, 400")
        .gives("sum(pay) OVER (ORDER BY pay RANGE UNBOUNDED PRECEDING)", "250, 250, 50, 400")
        .gives("sum(pay) OVER (ORDER BY pay)", "250, 250, 50, 400")
        .gives("sum(pay) OVER ()", "400, 400, 400, 400")
        .gives("sum(1) OVER (ORDER BY pay DESC)", "3, 3, 4, 1")
        .gives("row_number() OVER (ORDER BY pay DESC)", "2, 3, 4, 1");
}

#[test]
fn a_large_float_leaves_no_residue() {
    Example::new([("v", floats("1e17, 1, 1, 0, 0"))])
        .gives(&format!("sum(v) {PAIR}"), "1e17, 1e17, 2, 1, 0")
        .gives("avg(v) OVER (ORDER BY n RANGE 1 PRECEDING)", "1e17, 5e16, 1, 0.5, 0");
}

#[test]
fn variance_keeps_its_digits() {
    let far = floats("1000000004, 1000000007, 1000000013, 1000000016, 1000000016");
    Example::new([("v", floats("1e10, 0, 1, 2, 2")), ("far", far)])
        .gives(&format!("var_samp(v) {PAIR}"), "null, 5e19, 0.5, 0.5, 0")
        .gives("var_samp(far) OVER (ORDER BY n ROWS 2 PRECEDING)", "null, 4.5, 21, 21, 3");
}

#[test]
fn non_finite_values_touch_only_their_frames() {
    Example::new([("v", floats("1, inf, -inf, 2, NaN, 3, 4"))])
        .gives(&format!("sum(v) {PAIR}"), "1, inf, NaN, -inf, NaN, NaN, 7")
        .gives(&format!("max(v) {PAIR}"), "1, inf, inf, 2, NaN, NaN, 4")
        .gives(&format!("min(v) {PAIR}"), "1, 1, -inf, -inf, 2, 3, 3");
}

#[test]
fn zeros_and_nans_as_keys() {
    let keys = vec![-0.0, 0.0, 5.0, f64::NAN, f64::from_bits(0xfff8 << 48 | 1)];
    let example = Example::new([("k", Arc::new(Float64Array::from(keys)))]);
    example
        .gives("rank() OVER (ORDER BY k)", "1, 1, 3, 4, 4")
        .gives("count(*) OVER (PARTITION BY k)", "2, 2, 1, 2, 2")
        .gives("count(DISTINCT k) OVER ()", "3, 3, 3, 3, 3")
        .gives(
            "count(*) OVER (ORDER BY k RANGE BETWEEN 5 PRECEDING AND 1 FOLLOWING)",
            "2, 2, 3, 2, 2",
        );
    example
        .with(|options| options.float_order = FloatOrder::Total)
        .gives("rank() OVER (ORDER BY k)", "2, 3, 4, 5, 1");
}

#[test]
fn empty_and_all_null_frames() {
    Example::new([("k", ints("1, 2, 9, 10")), ("v", ints("5, null, null, 8"))])
        .gives(&format!("min(v) {PAIR}"), "5, 5, null, 8")
        .gives(&format!("avg(v) {PAIR}"), "5, 5, null, 8")
        .gives(&format!("count(v) {PAIR}"), "1, 1, 0, 1")
        .gives(
            "sum(k) OVER (ORDER BY k RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING)",
            "null, 1, null, 9",
        )
        .gives(
            "first_value(k) OVER (ORDER BY n ROWS BETWEEN 3 FOLLOWING AND 4 FOLLOWING)",
            "10, null, null, null",
        )
        .gives(
            "count(*) OVER (ORDER BY k GROUPS BETWEEN 1 PRECEDING AND 2 PRECEDING)",
            "0, 0, 0, 0",
        );
}

#[test]
fn keys_at_the_limits_of_their_types() {
    Example::new([
        ("k", Arc::new(Int64Array::from(vec![i64::MIN, MAX - 1, MAX]))),
        ("u", Arc::new(UInt64Array::from(vec![0, 1, u64::MAX]))),
    ])
    .gives("count(*) OVER (ORDER BY k RANGE BETWEEN 3 PRECEDING AND 3 FOLLOWING)", "1, 2, 2")
    .gives("count(*) OVER (ORDER BY k RANGE BETWEEN 1 FOLLOWING AND 3 FOLLOWING)", "0, 1, 0")
    .gives("count(*) OVER (ORDER BY u RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING)", "0, 1, 0");
}

#[test]
fn a_float_offset_means_what_it_was_written_as() {
    let count = |key: &str, offset: &str| {
        format!("count(*) OVER (ORDER BY {key} RANGE {offset} PRECEDING)")
    };
    Example::new([
        ("m", array(DataType::Decimal128(5, 1), "0, 0.3, 0.7")),
        ("tenths", floats("0.3, 0.3, 0.3")),
        ("k", Arc::new(Int64Array::from(vec![0, 1 << 62, (1 << 62) + 1]))),
        ("whole", Arc::new(Float64Array::from(vec![2_f64.powi(62); 3]))),
    ])
    .gives(&count("m", "tenths"), "1, 2, 1")
    .gives(&count("k", "whole"), "1, 2, 2");
}

#[test]
fn huge_negative_and_null_offsets() {
    let rows = |start: &str, end: &str| format!("OVER (ORDER BY n ROWS BETWEEN {start} AND {end})");
    let behind = format!("{MAX} PRECEDING");
    let ahead = format!("{MAX} FOLLOWING");
    Example::new([("v", ints("1, 2, 3"))])
        .gives(&format!("count(*) {}", rows(&ahead, &ahead)), "0, 0, 0")
        .gives(
            &format!("sum(v) {}", rows("UNBOUNDED PRECEDING", "5000000000 PRECEDING")),
            "null, null, null",
        )
        .gives(&format!("max(v) {}", rows(&behind, &ahead)), "3, 3, 3")
        .gives(&format!("lead(v, {MAX}, -1) OVER (ORDER BY n)"), "-1, -1, -1")
        .gives("lag(v, -1) OVER (ORDER BY n)", "2, 3, null")
        .gives("lag(v, NULL, -1) OVER (ORDER BY n)", "null, null, null");
}

#[test]
fn a_sum_overflows_only_in_its_own_frame() {
    Example::new([("v", ints(&format!("{MAX}, 0, 2")))])
        .gives(&format!("sum(v) {PAIR}"), &format!("{MAX}, {MAX}, 2"))
        .fails("sum(v) OVER ()", ErrorKind::Overflow, Some("v"), "Int64")
        .gives("avg(v) OVER ()", &["3.0744573456182584e18"; 3].join(", "));
}

#[test]
fn null_keys_with_offsets() {
    let range =
        |order: &str, frame: &str| format!("sum(v) OVER (ORDER BY {order} RANGE BETWEEN {frame})");
    Example::new([("k", ints("null, null, 3, 2, 0")), ("v", ints("1, 2, 4, 8, 16"))])
        .gives(&range("k DESC", "1 PRECEDING AND 1 FOLLOWING"), "3, 3, 12, 12, 16")
        .gives(&range("k NULLS FIRST", "UNBOUNDED PRECEDING AND 1 PRECEDING"), "3, 3, 27, 19, 3")
        .gives(&range("k", "CURRENT ROW AND 1.9 FOLLOWING"), "3, 3, 4, 12, 16");
}

#[test]
fn ignore_nulls() {
    Example::new([("v", ints("1, 2, 3, null, null, 6, 7"))])
        .gives("lead(v, 2) IGNORE NULLS OVER (ORDER BY n)", "3, 6, 7, 7, 7, null, null")
        .gives("lag(n) IGNORE NULLS OVER (ORDER BY n)", "null, 1, 2, 3, 4, 5, 6")
        .gives(
            "nth_value(v, 4) IGNORE NULLS OVER (ORDER BY n)",
            "null, null, null, null, null, 6, 6",
        )
        .gives("nth_value(v, 2) FROM LAST IGNORE NULLS OVER (ORDER BY n)", "null, 1, 2, 2, 2, 3, 6")
        .gives("last_value(v, true) OVER (ORDER BY n)", "1, 2, 3, 3, 3, 6, 7");
}

#[test]
fn bytes_under_nulls_mean_nothing() {
    let v =
        Int64Array::new(vec![5, MAX, 99, 5].into(), Some(vec![true, false, false, true].into()));
    Example::new([("v", Arc::new(v))])
        .gives(&format!("sum(v) {PAIR}"), "5, 5, null, 5")
        .gives(&format!("sum(DISTINCT v) {PAIR}"), "5, 5, null, 5")
        .gives("count(*) OVER (PARTITION BY v)", "2, 2, 2, 2")
        .gives(
            "count(*) OVER (ORDER BY v RANGE BETWEEN 100 PRECEDING AND 100 FOLLOWING)",
            "2, 2, 2, 2",
        );
}

#[test]
fn encodings_stand_for_their_values() {
    let keys = Int8Array::from(vec![Some(1), Some(2), Some(0), Some(3), None]);
    let dictionary = DictionaryArray::new(keys, array(DataType::Utf8, "b, a, a, null"));
    let runs = RunArray::<Int32Type>::try_new(&vec![2, 3, 5].into(), &ints("7, 9, 7")).unwrap();
    let lists = [Some(vec![1]), Some(vec![]), None, Some(vec![2, 3]), Some(vec![1])];
    let lists = lists.map(|list| list.map(|items| items.into_iter().map(Some)));
    let long = "a text over twelve bytes";
    Example::new([
        ("dict", Arc::new(dictionary)),
        ("view", array(DataType::Utf8View, &format!("pear, {long}, null, fig, fig"))),
        ("runs", Arc::new(runs)),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))),
        ("nothing", Arc::new(NullArray::new(5))),
    ])
    .gives("rank() OVER (ORDER BY dict)", "1, 1, 3, 4, 4")
    .gives(&format!("min(view) {PAIR}"), &format!("pear, {long}, {long}, fig, fig"))
    .gives("count(*) OVER (PARTITION BY runs)", "4, 4, 1, 4, 4")
    .gives("lag(list) OVER (ORDER BY n)", "null, [1], [], null, [2, 3]")
    .gives("count(*) OVER (PARTITION BY list)", "2, 1, 1, 1, 2")
    .gives("count(nothing) OVER (ORDER BY nothing)", "0, 0, 0, 0, 0");
}

#[test]
fn holistic_functions() {
    Example::new([("v", ints("3, 3, 4, 9, null, 4"))])
        .gives("median(v) OVER (ORDER BY n)", "3, 3, 3, 3.5, 3.5, 4")
        .gives("mode(v) OVER (ORDER BY n ROWS 3 PRECEDING)", "3, 3, 3, 3, 3, 4")
        .gives(&format!("array_agg(v) {PAIR}"), "[3], [3, 3], [3, 4], [4, 9], [9, null], [null, 4]")
        .gives(&format!("collect_list(v) {PAIR}"), "[3], [3, 3], [3, 4], [4, 9], [9], [4]");
}

#[test]
fn ranking() {
    Example::new([("p", ints("1, 2, 2, 2, 2, 2, 2"))])
        .gives("ntile(4) OVER (PARTITION BY p ORDER BY n)", "1, 1, 1, 2, 2, 3, 4")
        .gives("percent_rank() OVER (PARTITION BY p ORDER BY n)", "0, 0, 0.2, 0.4, 0.6, 0.8, 1")
        .gives(
            "lead(n) OVER (ORDER BY n ROWS BETWEEN 1 PRECEDING AND 3 PRECEDING)",
            "2, 3, 4, 5, 6, 7, null",
        );
}

#[test]
fn a_default_of_another_type_loses_no_digits() {
    Example::new([
        ("v", array(DataType::Int8, "1, 2")),
        ("d", array(DataType::Date32, "2025-01-31, null")),
    ])
    .gives("lag(v, 1, 7) OVER (ORDER BY n)", "7, 1")
    .has_type("lag(v, 1, 7) OVER (ORDER BY n)", DataType::Int8)
    .gives("lag(v, 1, 1000) OVER (ORDER BY n)", "1000, 1")
    .gives("lag(v, 1, 0.5) OVER (ORDER BY n)", "0.5, 1.0")
    .gives("lead(v, 1, n) OVER (ORDER BY n)", "2, 2")
    .gives("lag(d, 1, '2000-02-29') OVER (ORDER BY n)", "2000-02-29, 2025-01-31");
}

#[test]
fn no_rows() {
    Example::new([("v", ints(""))])
        .gives("sum(v) OVER (PARTITION BY v ORDER BY n)", "")
        .gives("lag(v) OVER (ORDER BY n)", "");
}

#[test]
fn extremes_are_exact_on_both_sides_of_what_a_float_lane_holds() {
    for edge in [1_i64 << 61, -1 << 61, 1 << 62, -1 << 62, MAX - 1, -MAX] {
        for (low, high) in [(edge - 1, edge), (edge, edge + 1)] {
            Example::new([("v", ints(&format!("{low}, {high}, null, {low}, {low}")))])
                .gives(&format!("max(v) {PAIR}"), &format!("{low}, {high}, {high}, {low}, {low}"))
                .gives(&format!("min(v) {PAIR}"), &format!("{low}, {low}, {high}, {low}, {low}"));
        }
    }
}

#[test]
fn extremes_of_decimals_are_exact_past_64_bits() {
    for edge in [1_i128 << 61, 1 << 63, 1 << 64, 1 << 100].into_iter().flat_map(|it| [it, -it]) {
        for (low, high) in [(edge - 1, edge), (edge, edge + 1), (-edge.abs(), 1), (1, edge.abs())] {
            let values = format!("{low}, {high}, null, {low}, {low}");
            Example::new([("v", array(DataType::Decimal128(38, 0), &values))])
                .gives(&format!("max(v) {PAIR}"), &format!("{low}, {high}, {high}, {low}, {low}"))
                .gives(&format!("min(v) {PAIR}"), &format!("{low}, {low}, {high}, {low}, {low}"));
        }
    }
}

#[test]
fn range_targets_far_above_their_partitions_first_keys_are_placed() {
    let dense = Arc::new(Int64Array::from_iter_values((0..40).map(|row| row << 20)));
    let all = format!("RANGE BETWEEN UNBOUNDED PRECEDING AND {} FOLLOWING", 3_i64 << 30);
    Example::new([("k", dense as ArrayRef)])
        .gives(&format!("count(*) OVER (ORDER BY k {all})"), &["40"; 40].join(", "));
}

#[test]
fn infinity_minus_infinity_lets_every_key_pass() {
    let example = Example::new([("x", floats("-inf, 0, inf")), ("far", floats("inf, inf, inf"))]);
    for offset in ["far", "'infinity'"] {
        let count = |order: &str, side: &str| {
            format!(
                "count(*) OVER (ORDER BY {order} RANGE BETWEEN {offset} {side} AND {offset} {side})"
            )
        };
        example
            .gives(&count("x", "PRECEDING"), "1, 1, 3")
            .gives(&count("x", "FOLLOWING"), "3, 1, 1")
            .gives(&count("x DESC", "PRECEDING"), "3, 1, 1");
    }
}

#[test]
fn a_column_s_own_values_keep_its_extension_type() {
    use arrow_schema::{Field, Schema};
    let name = [("ARROW:extension:name".to_owned(), "arrow.json".to_owned())];
    let field = Field::new("doc", DataType::Utf8, true)
        .with_metadata(std::collections::HashMap::from(name));
    let schema = Arc::new(Schema::new(vec![field]));
    let batch = RecordBatch::try_new(schema, vec![array(DataType::Utf8, "1, 2")]).unwrap();
    let example = Example { batch, options: Default::default() };
    let result = |sql| example.plan(example.window(sql)).unwrap().fields()[0].clone();
    assert_eq!(result("lag(doc) OVER ()").extension_type_name(), Some("arrow.json"));
    assert_eq!(result("string_agg(doc) OVER ()").extension_type_name(), None);
    let lists = example.evaluate("array_agg(doc) OVER ()").unwrap();
    let DataType::List(item) = lists.data_type() else { panic!("{lists:?}") };
    assert_eq!(item.extension_type_name(), Some("arrow.json"));
}

#[test]
fn a_range_offset_is_along_the_first_of_several_keys() {
    let over = |frame: &str| format!("sum(x) OVER (ORDER BY t, seq RANGE BETWEEN {frame})");
    Example::new([
        ("t", ints("1, 2, 2, 2, null, null")),
        ("seq", ints("9, 2, 1, 2, 2, 1")),
        ("x", ints("1, 2, 4, 8, 16, 32")),
    ])
    .gives(&over("1 PRECEDING AND CURRENT ROW"), "1, 15, 5, 15, 48, 32")
    .gives(&over("1 PRECEDING AND CURRENT ROW ONLY"), "1, 7, 5, 15, 48, 32")
    .gives(&over("1 PRECEDING AND 0 FOLLOWING"), "1, 15, 15, 15, 48, 48")
    .gives(&over("CURRENT ROW AND 1 FOLLOWING"), "15, 10, 14, 10, 16, 48");
}

#[test]
fn a_default_loses_no_digit_of_its_time() {
    let seconds = DataType::Timestamp(TimeUnit::Second, None);
    let lag = |time: &str| format!("lag(t, 1, TIMESTAMP '2025-01-01 {time}') OVER ()");
    Example::new([("t", array(seconds, "2025-02-02T00:00:00"))])
        .gives(&lag("10:00:01"), "2025-01-01T10:00:01")
        .fails(&lag("10:00:01.5"), ErrorKind::InvalidWindow, None, "finer time");
}

/// A third as a float is just under a third, so the quantile has not yet left the first value.
#[test]
fn a_quantile_just_short_of_a_finite_value_is_the_infinity_before_it() {
    Example::new([("x", floats("-inf, 1, 2, 3"))])
        .gives("quantile_cont(x, 0.3333333333333333e0) OVER ()", "-inf, -inf, -inf, -inf")
        .gives(
            "quantile_cont(x, 0.3333333333333333e0) OVER (ORDER BY n)",
            "-inf, -inf, -inf, -inf",
        );
}

#[test]
fn empty_ranges_of_an_empty_batch_pick_nulls() {
    let Example { batch, options } = Example::new([("v", ints(""))]);
    let ranges = windrow::FrameRanges::new(vec![0, 0], vec![0, 0]).unwrap();
    for function in [windrow::Function::FirstValue, windrow::Function::Mode] {
        let column = ranges.evaluate(&windrow::Call::new(function).arg("v"), &batch, &options);
        assert_eq!(column.unwrap().null_count(), 2, "{function}");
    }
}
