//! The `serde` feature. The fixtures hold format version 1 as it was stored, and never change.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_buffer::{IntervalMonthDayNano, i256};
use arrow_schema::{DataType, Field, TimeUnit, UnionFields};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windrow::*;

use crate::poisoning::Fragile;

/// The value after a trip through JSON, and after one through postcard.
fn round_trips<T: Serialize + DeserializeOwned>(value: &T) -> [T; 2] {
    [
        serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap(),
        postcard::from_bytes(&postcard::to_allocvec(value).unwrap()).unwrap(),
    ]
}

/// Between them, these use every clause, bound, unit and exclusion of version 1.
fn windows() -> Vec<Window> {
    let keys = Over::new().partition_by("p").partition_by(Column::at(2)).order_by("t");
    let keys =
        keys.order_by(SortKey::desc("u").nulls_last()).order_by(SortKey::asc("v").nulls_first());
    let rows = Frame::rows(Bound::preceding(3), Bound::following("n")).exclude(Exclude::Ties);
    let month = Bound::following(IntervalMonthDayNano::new(1, 2, 3));
    let range = Frame::range(Bound::UnboundedPreceding, month).exclude(Exclude::Group);
    let groups = Frame::groups(Bound::CurrentRow, Bound::UnboundedFollowing);
    let over = |frame| Over::new().order_by("t").frame(frame);
    let sum = Call::new(Function::Sum).arg("x").distinct().filter("keep");
    vec![
        Call::new(Function::Count).over(Over::new()),
        sum.returning(DataType::Decimal128(20, 2)).over(keys.frame(rows)).alias("total"),
        Call::new(Function::NthValue).arg("x").arg(2).from_last().over(over(range)),
        Call::new(Function::LastValue).arg("x").ignore_nulls().over(over(groups.clone())),
        Call::new(Function::QuantileCont)
            .arg("x")
            .arg(0.25)
            .over(over(groups.exclude(Exclude::CurrentRow))),
    ]
}

/// Between them, these use every value of every option of version 1.
fn options() -> Vec<Options> {
    let mut other = Options::default();
    other.null_order = NullOrder::First;
    other.float_order = FloatOrder::Total;
    other.rank_type = RankType::UInt64;
    other.decimal_rounding = Rounding::Truncate;
    other.parallel = false;
    let dialects = [Dialect::Standard, Dialect::Presto, Dialect::Spark, Dialect::Hive];
    let mut all: Vec<_> = dialects.into_iter().map(Options::new).chain([other]).collect();
    // The fixtures don't have these settings, so they are read as in the default options.
    for options in &mut all {
        options.population_skewness = false;
        options.population_kurtosis = false;
        options.hours_carry_to_days = false;
        options.nan_least_in_max = false;
    }
    // They were stored with calendar days for Hive.
    all[3].calendar_days = true;
    all
}

#[test]
fn settings_that_the_fixtures_lack_round_trip() {
    let range = Frame::range(Bound::preceding(5), Bound::CurrentRow);
    let over = |frame| Over::new().order_by("t").frame(frame);
    let joined = over(range.clone().include_prevailing());
    let mean = Call::new(Function::EwmAvg).arg("x");
    let rank = Call::new(Function::Rank).order_by(SortKey::desc("x"));
    let windows = vec![
        mean.clone().alpha(0.1 + 0.2).adjust(false).over(over(range.clone().open_end())),
        mean.half_life(30).min_count(3).nan_as_null().over(over(range.open_start().end_at_row())),
        Call::new(Function::Max).arg("x").non_finite_as_null().null_as_nan().over(Over::new()),
        rank.ties(RankTies::Average).as_fraction().over(Over::new()),
        Call::new(Function::Count).over(joined.without_exact_matches().left_keys(["when"])),
    ];
    let mut options = Options::new(Dialect::Spark);
    options.interval_order = IntervalOrder::Fields;
    options.fill_extrapolates = false;
    options.nan_least_in_max = true;
    let spec = (windows, options);
    for back in round_trips(&spec) {
        assert_eq!(format!("{back:?}"), format!("{spec:?}"));
    }
}

#[track_caller]
fn assert_is_sample(spec: (Vec<Window>, Vec<Options>)) {
    assert_eq!(format!("{:?}", spec.0), format!("{:?}", windows()));
    assert_eq!(spec.1, options());
}

#[test]
fn windows_and_options_round_trip() {
    for spec in round_trips(&(windows(), options())) {
        assert_is_sample(spec);
    }
}

#[test]
fn version_1_stays_readable() {
    assert_is_sample(serde_json::from_str(include_str!("../fixtures/spec-v1.json")).unwrap());
    assert_is_sample(postcard::from_bytes(include_bytes!("../fixtures/spec-v1.postcard")).unwrap());
}

#[test]
fn an_absent_setting_has_its_default() {
    let mut expected = Options::default();
    expected.parallel = false;
    let stored = json!({"version": 1, "settings": [{"parallel": false}]});
    assert_eq!(serde_json::from_value::<Options>(stored).unwrap(), expected);
}

fn with_literal(value: ArrayRef) -> Window {
    Call::new(Function::Max).arg(Arg::Literal(value)).over(Over::new())
}

fn literal_of(window: &Window) -> &ArrayRef {
    let [Arg::Literal(value)] = window.get_call().get_args() else { panic!("{window}") };
    value
}

#[test]
fn literals_keep_their_type_and_bits() {
    let ints = || [Some(vec![Some(1)]), Some(vec![None, Some(2)]), None];
    let texts = || vec!["short", "a text that is too long to be stored inline"];
    let words: ArrayRef = Arc::new(texts().into_iter().collect::<DictionaryArray<Int8Type>>());
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![4, 5]));
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for key in texts() {
        map.keys().append_value(key);
        map.values().append_value(7);
        map.append(true).unwrap();
    }
    let members = [Field::new("n", DataType::Int32, true), Field::new("s", DataType::Utf8, true)];
    let members = UnionFields::try_new([0, 1], members).unwrap();
    let children = vec![numbers.clone(), Arc::new(StringArray::from(texts())) as _];
    let arrays: Vec<ArrayRef> = vec![
        Arc::new(NullArray::new(1)),
        Arc::new(BooleanArray::from(vec![Some(false), Some(true), None])),
        Arc::new(UInt64Array::from(vec![u64::MAX])),
        Arc::new(Float64Array::from(vec![f64::from_bits(0xfff0_0000_0000_beef), -0.0])),
        Arc::new(Float32Array::from(vec![f32::from_bits(0x7fc0_1234)])),
        Arc::new(Decimal128Array::from(vec![-123]).with_precision_and_scale(5, -2).unwrap()),
        Arc::new(Decimal256Array::from(vec![i256::from_parts(1, 2)])),
        Arc::new(TimestampNanosecondArray::from(vec![i64::MIN]).with_timezone("Asia/Kathmandu")),
        Arc::new(DurationSecondArray::from(vec![-1])),
        Arc::new(LargeBinaryArray::from_vec(vec![b"\xff\0", b""])),
        Arc::new(StringViewArray::from(texts())),
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(ints())),
        Arc::new(ListViewArray::from_iter_primitive::<Int32Type, _, _>(ints())),
        Arc::new(StructArray::try_from(vec![("word", words.clone()), ("n", numbers)]).unwrap()),
        Arc::new(map.finish()),
        Arc::new(UnionArray::try_new(members, vec![0, 1].into(), None, children).unwrap()),
        Arc::new(["a", "a", "b"].into_iter().collect::<RunArray<Int32Type>>()),
        words,
    ];
    for array in arrays {
        for row in 0..array.len() {
            let value = array.slice(row, 1);
            for window in round_trips(&with_literal(value.clone())) {
                // Arrow compares the data type, and floats by their bytes.
                assert_eq!(literal_of(&window).to_data(), value.to_data());
            }
        }
    }
}

#[test]
fn what_has_no_stored_form_is_refused() {
    let inner = Arc::new(["a"].into_iter().collect::<DictionaryArray<Int8Type>>());
    let twice_encoded = DictionaryArray::new(Int8Array::from(vec![0]), inner);
    let no_such_type = DataType::Time32(TimeUnit::Nanosecond);
    for (window, cause) in [
        (Call::aggregate(Fragile::default()).over(Over::new()), "user-defined aggregate `fragile`"),
        (with_literal(Arc::new(Int8Array::from(vec![1, 2]))), "one value, not of 2"),
        (with_literal(Arc::new(twice_encoded)), ""),
        (Call::new(Function::Sum).returning(no_such_type).over(Over::new()), "can't hold Time32"),
    ] {
        let message = serde_json::to_string(&window.alias("w")).unwrap_err().to_string();
        assert!(message.starts_with("window `w`: ") && message.contains(cause), "{message}");
    }
}

#[track_caller]
fn assert_refused<T: DeserializeOwned>(stored: &Value, field: &str, value: Value, cause: &str) {
    let mut changed = stored.clone();
    changed[field] = value;
    let message = serde_json::from_value::<T>(changed).err().expect(cause).to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn what_is_unknown_is_refused() {
    let window = json!({"version": 1, "function": "count", "args": [], "clauses": []});
    let frame = |unit, clauses| json!([{"frame": {"unit": unit, "start": "current_row", "end": "current_row", "clauses": clauses}}]);
    let key = json!({"column": {"index": 0}, "descending": true, "collation": "C"});
    for (field, value, cause) in [
        ("version", json!(2), "unknown format version 2"),
        ("function", json!("frobnicate"), "unknown function `frobnicate`"),
        ("colour", json!(1), "unknown field `colour`"),
        ("args", json!([{"lambda": 1}]), "unknown variant `lambda`"),
        ("args", json!([{"literal": "?"}]), "not valid base64"),
        ("args", json!([{"literal": ""}]), "a literal can't be read"),
        ("clauses", json!(["sideways"]), "unknown variant `sideways`"),
        ("clauses", json!([{"alias": "a"}, {"alias": "b"}]), "entry 1 of `clauses` repeats"),
        ("clauses", json!([{"order_by": [key]}]), "unknown field `collation`"),
        ("clauses", frame("pages", json!([])), "unknown variant `pages`"),
        ("clauses", frame("rows", json!([{"exclude": "all"}])), "unknown variant `all`"),
    ] {
        assert_refused::<Window>(&window, field, value, cause);
    }
    let options = json!({"version": 1, "settings": []});
    for (field, value, cause) in [
        ("version", json!(0), "unknown format version 0"),
        ("dialect", json!("spark"), "unknown field `dialect`"),
        ("settings", json!([{"block_rows": 0}]), "unknown variant `block_rows`"),
        ("settings", json!([{"rank_type": "int8"}]), "unknown variant `int8`"),
        ("settings", json!([{"parallel": true}, {"parallel": false}]), "repeats"),
    ] {
        assert_refused::<Options>(&options, field, value, cause);
    }
}

#[test]
fn damaged_bytes_give_an_error_or_a_valid_window() {
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]);
    let stored = postcard::to_allocvec(&with_literal(Arc::new(list))).unwrap();
    for position in 0..stored.len() {
        assert!(postcard::from_bytes::<Window>(&stored[..position]).is_err());
        let mut damaged = stored.clone();
        damaged[position] ^= 0x7f;
        if let Ok(window) = postcard::from_bytes::<Window>(&damaged) {
            literal_of(&window).to_data().validate_full().unwrap();
        }
    }
}

#[test]
fn the_manual_shows_the_stored_form() {
    let shown = crate::code_blocks::code_blocks(include_str!("../../docs/embedding.md"), "json")[0];
    let window: Window = serde_json::from_str(shown).unwrap();
    let shown: Value = serde_json::from_str(shown).unwrap();
    assert_eq!(serde_json::to_value(window).unwrap(), shown);
}

/// It has every kind of entry, and an operand that is shared.
fn nested_window() -> Window {
    let by_time = Over::new().order_by("t");
    let change =
        (Expr::from("x") - Call::new(Function::Lag).arg("x").over(by_time.clone())).alias("change");
    let rises = Op::Greater.apply([change.clone().cast(DataType::Float64), 0.5.into()]);
    let frame = Frame::rows(Bound::preceding(Expr::from(Column::at(1)) % 3), Bound::CurrentRow);
    Call::new(Function::Sum).arg(change).filter(rises).over(by_time.frame(frame))
}

#[test]
fn expressions_round_trip_and_stay_readable() {
    let spec = (nested_window(), (-Expr::from(nested_window())).alias("falls"));
    let stored = serde_json::from_str(include_str!("../fixtures/exprs-v1.json"));
    for (window, expr) in round_trips(&spec).into_iter().chain([stored.unwrap()]) {
        assert_eq!(window.to_string(), spec.0.to_string());
        assert_eq!((expr.name(), expr.to_string()), (spec.1.name(), spec.1.to_string()));
    }
}

#[test]
fn a_shared_operand_is_stored_once() {
    let doubled = (0..100).fold(Expr::from("x"), |expr, _| expr.clone() + expr);
    assert_eq!(serde_json::to_value(&doubled).unwrap()["exprs"].as_array().unwrap().len(), 101);
}

#[test]
fn a_damaged_table_of_expressions_is_refused() {
    let leaf = json!({"leaf": {"column": {"name": "x"}}});
    let expr = json!({"version": 1, "exprs": [leaf]});
    for (exprs, cause) in [
        (json!([]), "is empty"),
        (json!([leaf, {"apply": ["+", [0, 1]]}]), "used before it is defined"),
        (json!([leaf, {"apply": ["<<", [0, 0]]}]), "unknown operator"),
    ] {
        assert_refused::<Expr>(&expr, "exprs", exprs, cause);
    }
    let by_user = Expr::from("x").cast_with(DataType::Int64, |values| Ok(values.clone()));
    assert!(serde_json::to_string(&by_user).unwrap_err().to_string().contains("user-defined cast"));
}

#[test]
fn integer_division_round_trips_apart_from_its_dialect() {
    for dialect in [Dialect::Standard, Dialect::Presto] {
        let mut options = Options::new(dialect);
        options.integer_division = !options.integer_division;
        options.computed_nan_as_null = true;
        assert_eq!(round_trips(&options), [options.clone(), options]);
    }
}
