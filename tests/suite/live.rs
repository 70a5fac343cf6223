//! Rows that keep coming: errors, memory, time and saved states. live_properties has the results.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, Decimal128Array, DictionaryArray, Float64Array, Int32Array, Int64Array,
    IntervalMonthDayNanoArray, RecordBatch, StringArray,
};
use arrow_buffer::IntervalMonthDayNano;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use rayon::ThreadPoolBuilder;
use windrow::sql::parse_expr;
use windrow::{
    Aggregate, Bound, Budget, Call, Cancellation, ErrorKind, Frame, InputOrder, Live, Options,
    Over, Plan, SortKey, Stream, testing,
};

const RUNNING_SUM: &str = "sum(x) OVER (PARTITION BY k ORDER BY t ROWS UNBOUNDED PRECEDING)";

/// Each row has its key, its time and its value.
fn batch(rows: impl IntoIterator<Item = [i64; 3]>) -> RecordBatch {
    let rows = Vec::from_iter(rows);
    let column = |at: usize| Arc::new(Int64Array::from_iter_values(rows.iter().map(|it| it[at])));
    RecordBatch::try_from_iter(["k", "t", "x"].into_iter().zip((0..3).map(|at| column(at) as _)))
        .unwrap()
}

fn plan_on(sample: &RecordBatch, windows: &[&str], options: &Options) -> Plan {
    let exprs = windows.iter().map(|text| parse_expr(text, sample.schema_ref()).unwrap());
    Plan::from_exprs(sample.schema(), &Vec::from_iter(exprs), options).unwrap()
}

fn plan(windows: &[&str]) -> Plan {
    plan_on(&batch([]), windows, &Options::default())
}

fn time(value: i64) -> ArrayRef {
    Arc::new(Int64Array::from(vec![value]))
}

fn ready(stream: &mut Stream) -> Vec<RecordBatch> {
    std::iter::from_fn(|| stream.next_batch().unwrap()).collect()
}

fn last_column(output: windrow::Result<RecordBatch>) -> Vec<i64> {
    output.unwrap().columns().last().unwrap().as_primitive::<Int64Type>().values().to_vec()
}

#[test]
fn a_late_row_is_named_with_its_key() {
    let mut live = plan(&[RUNNING_SUM]).live().unwrap();
    live.update(&batch([[1, 5, 1], [2, 9, 1]])).unwrap();
    let error = live.update(&batch([[1, 6, 1], [3, 0, 1], [2, 8, 1]])).unwrap_err();
    assert_eq!((error.kind(), error.column()), (ErrorKind::Unsorted, Some("t")));
    assert!(error.to_string().contains("row 3 of the batch is late: with k = 2, t = 8"), "{error}");
    live.advance(&time(20)).unwrap();
    let error = live.update(&batch([[4, 19, 1]])).unwrap_err();
    assert!(error.to_string().contains("the time that was advanced to"), "{error}");
    assert_eq!(last_column(live.update(&batch([[1, 20, 1], [3, 20, 1]]))), [2, 1]);
}

/// Counts rows. It can't be saved, it cancels at the value 1, and it panics at the value 2.
struct Tripwire(Cancellation);

impl Aggregate for Tripwire {
    type State = i64;

    fn name(&self) -> &str {
        "tripwire"
    }
    fn result_type(&self, _: &[DataType]) -> Result<DataType, ArrowError> {
        Ok(DataType::Int64)
    }
    fn identity(&self) -> i64 {
        0
    }
    fn lift(&self, args: &[ArrayRef], row: usize) -> i64 {
        match args[0].as_primitive::<Int64Type>().value(row) {
            1 => self.0.cancel(),
            2 => std::panic::resume_unwind(Box::new("tripped")),
            _ => {}
        }
        1
    }
    fn combine(&self, a: &i64, b: &i64) -> i64 {
        a + b
    }
    fn finish(&self, states: &[i64]) -> Result<ArrayRef, ArrowError> {
        Ok(Arc::new(Int64Array::from(states.to_vec())))
    }
}

#[test]
fn a_cancellation_or_a_panic_in_the_middle_of_a_batch_leaves_no_trace() {
    for start in [Bound::UnboundedPreceding, Bound::preceding(3)] {
        let cancellation = Cancellation::new();
        let frame = Frame::rows(start, Bound::CurrentRow);
        let over = Over::new().partition_by("k").order_by("t").frame(frame);
        let window = Call::aggregate(Tripwire(cancellation.clone())).arg("x").over(over);
        let plan = Plan::new(batch([]).schema(), &[window], &Options::default()).unwrap();
        let mut live = plan.live().unwrap();
        live.update(&batch([[0, 0, 0]])).unwrap();
        let with = |value| batch((0..9000).map(|t| [t % 7, t, if t == 4000 { value } else { 0 }]));

        let error = cancellation.watch(|| live.update(&with(1))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        catch_unwind(AssertUnwindSafe(|| live.update(&with(2)))).unwrap_err();
        assert_eq!(last_column(live.update(&batch([[0, 1, 0], [1, 1, 0]]))), [2, 1]);
        let error = live.save().unwrap_err();
        assert!(error.to_string().contains("has no `save_state`"), "{error}");
    }
}

#[test]
fn an_overflow_or_a_passed_budget_leaves_the_state_as_it_was() {
    let windows = [RUNNING_SUM, "median(x) OVER (PARTITION BY k ORDER BY t ROWS 9 PRECEDING)"];
    let mut live = plan(&windows).live().unwrap().with_budget(Budget::new(1 << 20));
    live.update(&batch([[0, 0, i64::MAX]])).unwrap();
    let saved = live.save().unwrap();
    let error = live.update(&batch([[1, 1, 1], [0, 1, 1]])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Overflow);
    assert!(live.save().unwrap() == saved);

    let mut batches = (1..).map(|t| batch((0..1000).map(move |row| [1000 * t + row, t, 1])));
    let (saved, error) = loop {
        let saved = live.save().unwrap();
        if let Err(error) = live.update(&batches.next().unwrap()) {
            break (saved, error);
        }
        assert!(live.retained_bytes() <= 1 << 20);
    };
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(live.save().unwrap() == saved);
}

#[test]
fn new_keys_are_refused_before_their_rings_are_made() {
    let window = "kurtosis(x) OVER (PARTITION BY k ORDER BY t ROWS 31 PRECEDING)";
    let mut live = plan(&[window]).live().unwrap().with_budget(Budget::new(1 << 20));
    let error = live.update(&batch((0..5000).map(|key| [key, 0, 1]))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(error.to_string().contains("the states of 5000 keys"), "{error}");
    assert_eq!(live.update(&batch([[0, 0, 1]])).unwrap().num_rows(), 1);
}

/// Rows of one key, with these times and a value for each.
fn floats(times: Range<i64>, value: impl Fn(i64) -> f64) -> RecordBatch {
    let values: ArrayRef = Arc::new(Float64Array::from_iter_values(times.clone().map(value)));
    let times = Arc::new(Int64Array::from_iter_values(times));
    RecordBatch::try_from_iter([("t", times as _), ("x", values)]).unwrap()
}

/// Each needs wider arithmetic for a huge value: in place, in gathered rows, and with an evaluator of its own.
fn plan_that_widens() -> Plan {
    let calls = "sum(x); max(x); var_samp(x); skewness(x); corr(x, t); weighted_avg(t, x); \
        ewm_avg(x, alpha => 0.5)";
    let frames = [
        "ROWS UNBOUNDED PRECEDING",
        "ROWS 3 PRECEDING",
        "ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING",
        "RANGE 500 PRECEDING",
    ];
    let windows = calls
        .split(';')
        .flat_map(|call| frames.map(|frame| format!("{call} OVER (ORDER BY t {frame})")));
    let windows = Vec::from_iter(windows);
    let windows = Vec::from_iter(windows.iter().map(String::as_str));
    plan_on(&floats(0..0, |_| 0.0), &windows, &Options::default())
}

fn uneven(time: i64) -> f64 {
    (time * 37 % 101) as f64 / 7.0
}

#[test]
fn a_peek_at_huge_values_widens_no_later_batch() {
    let saved = [false, true].map(|peeks| {
        let mut live = plan_that_widens().live().unwrap();
        live.update(&floats(0..10, uneven)).unwrap();
        if peeks {
            live.peek(&floats(10..20, |time| if time % 2 == 0 { 1e307 } else { -0.0 })).unwrap();
        }
        let output = live.update(&floats(10..100, uneven)).unwrap();
        (output, live.save().unwrap())
    });
    assert!(saved[0] == saved[1]);
}

#[test]
fn a_restore_changes_no_bit_after_a_huge_value_has_left_the_frames() {
    let mut live = plan_that_widens().live().unwrap();
    live.update(&floats(0..600, uneven)).unwrap();
    live.update(&floats(600..601, |_| 1e307)).unwrap();
    for start in (601..4601).step_by(5) {
        live.update(&floats(start..start + 5, uneven)).unwrap();
    }
    let mut restored = plan_that_widens().live().unwrap();
    restored.restore(&live.save().unwrap()).unwrap();
    let rows = floats(4601..4606, uneven);
    assert!(live.update(&rows).unwrap() == restored.update(&rows).unwrap());
}

#[test]
fn time_releases_the_rows_whose_frames_it_has_passed() {
    let ahead =
        "count(*) OVER (PARTITION BY k ORDER BY t RANGE BETWEEN CURRENT ROW AND 10 FOLLOWING)";
    let mut live = plan(&[ahead]).live().unwrap();
    assert!(last_column(live.update(&batch([[1, 0, 0], [2, 1, 0], [1, 5, 0]]))).is_empty());
    // A row at 10 would still be in the first frame.
    assert!(last_column(live.advance(&time(10))).is_empty());
    assert_eq!(last_column(live.advance(&time(11))), [2]);
    assert_eq!(last_column(live.advance(&time(16))), [1, 1]);
    assert_eq!(live.keys().unwrap().num_rows(), 0);
}

#[test]
fn memory_stays_flat_while_keys_come_and_go() {
    let over = "OVER (PARTITION BY k ORDER BY t RANGE BETWEEN 500 PRECEDING AND";
    let windows = [
        format!("sum(x) {over} 1 PRECEDING)"),
        format!("median(x) {over} CURRENT ROW)"),
        format!("max(CAST(x AS VARCHAR)) {over} 50 FOLLOWING)"),
    ];
    let mut live = plan(&windows.each_ref().map(String::as_str)).live().unwrap();
    let mut sizes = Vec::new();
    for step in 0..120 {
        let times = 1000 * step..1000 * (step + 1);
        live.update(&batch(times.clone().map(|t| [t / 100 * 10 + t % 10, t, t % 13]))).unwrap();
        live.advance(&time(times.end)).unwrap();
        sizes.push(live.retained_bytes());
    }
    let (early, late) = sizes.split_at(30);
    assert!(late.iter().max() <= early.iter().max().map(|most| most * 5 / 4).as_ref(), "{sizes:?}");
}

#[test]
fn parts_of_a_state_go_on_with_their_own_keys() {
    let windows = [RUNNING_SUM, "lead(x) OVER (PARTITION BY k ORDER BY t)"];
    let plan = plan(&windows);
    let rows = batch((0..200).map(|t| [t * t % 7, t, t]));
    let mut whole = plan.live().unwrap();
    whole.update(&rows.slice(0, 100)).unwrap();
    let has_parity = |rows: &RecordBatch, parity| {
        let keys = rows.column(0).as_primitive::<Int64Type>().values();
        Vec::from_iter(keys.iter().map(|key| key % 2 == parity))
    };
    let only = |rows: &RecordBatch, parity| {
        filter_record_batch(rows, &has_parity(rows, parity).into()).unwrap()
    };
    let later = rows.slice(100, 100);
    for parity in [0, 1] {
        let saved = whole.save_keys(&has_parity(&whole.keys().unwrap(), parity)).unwrap();
        let mut part = plan.live().unwrap();
        part.restore(&saved).unwrap();
        let wanted = only(&whole.peek(&later).unwrap(), parity);
        assert_eq!(part.update(&only(&later, parity)).unwrap(), wanted);
        let error = whole.merge(&saved).unwrap_err();
        assert!(error.to_string().contains("a key in common"), "{error}");
    }
}

#[test]
fn a_large_batch_in_shards_gives_the_bits_of_one_thread() {
    let rows = batch((0..3000).map(|t| [t * t % 101, t / 2, t * 7919 % 1000]));
    let options = testing::with_block_rows(Options::default(), 16);
    for frame in [
        "ROWS UNBOUNDED PRECEDING",
        "ROWS 5 PRECEDING",
        "RANGE BETWEEN 99 PRECEDING AND 1 PRECEDING EXCLUSIVE",
    ] {
        let window = format!("avg(x / 7e0) OVER (PARTITION BY k ORDER BY t {frame})");
        let plan = plan_on(&rows, &[&window], &options);
        let on_threads = |threads| {
            ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let mut live = plan.live().unwrap();
                let first = live.update(&rows.slice(0, 1500)).unwrap();
                live.peek(&rows.slice(2000, 1000)).unwrap();
                (first, live.update(&rows.slice(1500, 1500)).unwrap(), live.save().unwrap())
            })
        };
        assert!(on_threads(1) == on_threads(5), "{frame}");
    }
}

#[test]
fn a_whole_table_with_many_keys_gives_the_same_bits_on_any_threads() {
    let rows = batch((0..3000).map(|t| [t * 31 % 307, t, t * 7919 % 1000]));
    let options = testing::with_block_rows(Options::default(), 16);
    for call in ["sum(x / 7e0)", "sum(x)", "max(x)", "lag(x / 7e0)", "row_number()"] {
        let window = format!("{call} OVER (PARTITION BY k ORDER BY t ROWS UNBOUNDED PRECEDING)");
        let plan = plan_on(&rows, &[&window], &options);
        let on_threads = |threads| {
            let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| plan.evaluate(&rows).unwrap())
        };
        assert!(on_threads(1) == on_threads(8), "{call}");
    }
}

#[test]
fn another_plan_and_a_later_version_are_refused() {
    let mut saved = plan(&[RUNNING_SUM]).live().unwrap().save().unwrap();
    let refusal =
        |plan: Plan, saved: &[u8]| plan.live().unwrap().restore(saved).unwrap_err().to_string();
    let other = refusal(plan(&[&RUNNING_SUM.replace("UNBOUNDED", "3")]), &saved);
    assert!(other.contains("other windows") && other.contains("3 PRECEDING"), "{other}");
    let spark = plan_on(&batch([]), &[RUNNING_SUM], &Options::new(windrow::Dialect::Spark));
    assert!(refusal(spark, &saved).contains("other windows or options"));
    assert!(
        refusal(plan_on(&typed_rows(), &[RUNNING_SUM], &Options::default()), &saved)
            .contains("other columns")
    );
    saved[b"windrow live".len()] = 2;
    assert!(refusal(plan(&[RUNNING_SUM]), &saved).contains("format version 2"));
}

#[test]
fn an_interleaved_stream_keeps_its_order_and_ends_each_group() {
    let rows = batch((0..600).map(|row| [row / 150, row % 150 / 2, row % 4]));
    let windows = [
        "sum(t) OVER (PARTITION BY k, x ORDER BY t)",
        "max(lead(t) OVER (PARTITION BY k, x ORDER BY t)) OVER (PARTITION BY k ORDER BY t)",
    ];
    let plan = plan(&windows);
    let order = InputOrder::grouped_by(["k"]).sorted_by([SortKey::asc("t")]).interleaved();
    for batch_rows in [1, 7, 400] {
        let mut stream = plan.stream(order.clone()).unwrap();
        let mut outputs = Vec::new();
        for start in (0..600).step_by(batch_rows) {
            stream.push(rows.slice(start, batch_rows.min(600 - start))).unwrap();
            outputs.extend(ready(&mut stream));
            assert!(stream.metrics().retained_rows <= 8);
        }
        stream.finish().unwrap();
        outputs.extend(ready(&mut stream));
        let output = concat_batches(&stream.schema(), &outputs).unwrap();
        assert_eq!(output.columns(), [rows.columns(), &plan.evaluate(&rows).unwrap()].concat());
    }
    let mut stream = plan.stream(order).unwrap();
    let error = stream.push(batch([[0, 0, 0], [1, 0, 0], [0, 1, 0]])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsorted);
}

#[test]
fn a_plan_says_whether_it_streams_in_time_order() {
    let streams = |call: &str, frame: &str| {
        plan(&[&format!("{call} OVER (PARTITION BY k ORDER BY t {frame})")]).streams_in_time_order()
    };
    assert!(streams("sum(x)", "") && streams("lag(x)", "") && streams("rank()", ""));
    assert!(streams("median(x)", "RANGE BETWEEN 5 PRECEDING AND 5 FOLLOWING"));
    assert!(
        !streams("lead(x)", "") && !streams("sum(x)", "ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING")
    );
    assert!(!streams("median(x)", "") && !streams("array_agg(x)", "") && !streams("ntile(2)", ""));
}

/// Rows with a column of each type that has a state of its own.
fn typed_rows() -> RecordBatch {
    let rows = || 0..60_i64;
    let scattered = |row: i64| row * 7919 % 101;
    let texts = |row| format!("text {}", scattered(row) % 9);
    let grades = Arc::new(StringArray::from(vec!["low", "mid", "high"]));
    let codes = Int32Array::from_iter_values(rows().map(|row| scattered(row) as i32 % 3));
    let floats =
        |scale: f64| rows().map(move |it| (it % 7 != 3).then(|| scattered(it) as f64 * scale));
    let span = |row| IntervalMonthDayNano::new(1, scattered(row) as i32, row);
    let columns: [(&str, ArrayRef); 10] = [
        (
            "k",
            Arc::new(StringArray::from_iter_values(rows().map(|row| ["a", "b"][row as usize % 2]))),
        ),
        ("t", Arc::new(Int64Array::from_iter_values(rows().map(|row| row / 3)))),
        ("x", Arc::new(Int64Array::from_iter_values(rows().map(scattered)))),
        ("f", Arc::new(Float64Array::from_iter(floats(0.125)))),
        ("huge", Arc::new(Float64Array::from_iter(floats(1e150)))),
        ("d", Arc::new(Decimal128Array::from_iter_values(rows().map(|it| i128::from(it) << 70)))),
        ("s", Arc::new(StringArray::from_iter_values(rows().map(texts)))),
        ("grade", Arc::new(DictionaryArray::<Int32Type>::new(codes, grades))),
        ("span", Arc::new(IntervalMonthDayNanoArray::from_iter_values(rows().map(span)))),
        ("row", Arc::new(Int64Array::from_iter_values(rows()))),
    ];
    let field = |(name, column): &(&str, ArrayRef)| {
        Field::new(*name, column.data_type().clone(), true).with_dict_is_ordered(true)
    };
    let schema = Schema::new(Vec::from_iter(columns.iter().map(field)));
    RecordBatch::try_new(Arc::new(schema), columns.map(|it| it.1).into()).unwrap()
}

/// One call for each kind of state. The fixture has exactly these, so a new one needs its own fixture.
const FIXTURE_CALLS: &str = "row_number(); rank(); dense_rank(); lag(x); lag(f, 2); lag(s); lead(s); \
    diff(x); first_value(f); last_value(s) IGNORE NULLS; nth_value(x, 2); count(f); count(DISTINCT s); \
    sum(x); sum(f); sum(d); sum(span); avg(x); min(x); max(f); max(d); min(s); max(grade); \
    max_by(s, f); rows_since_max(x); bool_or(x > 50); bit_xor(x); product(f); stddev(f); stddev(huge); \
    stddev(d); skewness(f); corr(f, x); weighted_avg(f, x); linear_avg(f); max_drawdown(f); \
    time_weighted_avg(f); ewm_avg(f, alpha => 0.25); ewm_var(huge, half_life => 4); median(f); \
    mode(s); array_agg(x); streak(s); conditional_true_event(x > 50); session_number(1); fill(f); \
    sum(x - lag(x) OVER (PARTITION BY k ORDER BY t, row))";

fn fixture_plan(rows: &RecordBatch) -> Plan {
    let frames = [
        "ROWS UNBOUNDED PRECEDING",
        "ROWS 3 PRECEDING",
        "ROWS 40 PRECEDING",
        "RANGE BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING",
        "RANGE BETWEEN 4 PRECEDING AND CURRENT ROW ONLY",
    ];
    let windows = FIXTURE_CALLS.split(';').flat_map(|call| {
        frames.map(|frame| format!("{call} OVER (PARTITION BY k ORDER BY t {frame})"))
    });
    let windows = Vec::from_iter(windows);
    plan_on(rows, &Vec::from_iter(windows.iter().map(String::as_str)), &Options::default())
}

/// The state that the fixture was saved from.
fn fixture_state(rows: &RecordBatch) -> Live {
    let mut live = fixture_plan(rows).live().unwrap();
    live.update(&rows.slice(0, 30)).unwrap();
    live.advance(&time(10)).unwrap();
    live
}

/// The fixture must never be written again. Floats may change within their bounds.
#[test]
fn a_state_of_version_1_goes_on() {
    let rows = typed_rows();
    let mut restored = fixture_plan(&rows).live().unwrap();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/live-v1.bin");
    restored.restore(&std::fs::read(path).unwrap()).unwrap();
    let rest = |mut live: Live| {
        let outputs = [live.update(&rows.slice(30, 30)).unwrap(), live.finish().unwrap()];
        concat_batches(&live.schema(), &outputs).unwrap()
    };
    let got = rest(restored);
    let wanted = rest(fixture_state(&rows));
    assert!(got.num_rows() > 30);
    for (field, (got, wanted)) in
        wanted.schema().fields().iter().zip(got.columns().iter().zip(wanted.columns()))
    {
        let floats = |it: &ArrayRef| it.as_any().downcast_ref::<Float64Array>().cloned();
        let Some((got, wanted)) = floats(got).zip(floats(wanted)) else {
            assert_eq!(got, wanted, "{}", field.name());
            continue;
        };
        assert_eq!(got.len(), wanted.len());
        for pair in got.iter().zip(&wanted) {
            let is_close =
                |(a, b): (f64, f64)| a.to_bits() == b.to_bits() || (a - b).abs() <= 1e-9 * b.abs();
            assert!(
                pair.0.zip(pair.1).map_or(pair.0 == pair.1, is_close),
                "{}: {pair:?}",
                field.name()
            );
        }
    }
}
