//! What a stream holds in memory. Its answers, and how early they come, are property tests.

use std::sync::Arc;

use arrow_array::*;
use windrow::{Budget, ErrorKind, InputOrder, Plan, Stream};

use crate::allocations::live_bytes;
use crate::example::Example;

const BATCH_ROWS: i64 = 256;

/// A batch of an endless sorted input, in which `p` changes every 1,000 rows.
fn batch(index: i64) -> RecordBatch {
    let rows = || index * BATCH_ROWS..(index + 1) * BATCH_ROWS;
    let ints = |value: fn(i64) -> Option<i64>| Arc::new(rows().map(value).collect::<Int64Array>());
    let texts = || rows().map(|row| format!("a text that keeps rising: {row:09}"));
    let columns: [(&str, ArrayRef, bool); 8] = [
        ("t", ints(|row| Some(row / 2)), true),
        ("p", ints(|row| Some(row / 1000)), true),
        ("same", ints(|_| Some(0)), true),
        ("v", ints(|row| Some(row * 7919 % 1000)), true),
        ("once", ints(|row| (row == 3).then_some(1)), true),
        ("x", Arc::new(rows().map(|row| row as f64).collect::<Float64Array>()), true),
        ("s", Arc::new(StringArray::from_iter_values(texts())), true),
        ("view", Arc::new(StringViewArray::from_iter_values(texts())), true),
    ];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn example() -> Example {
    Example { batch: batch(0), options: Default::default() }
        .with(|options| options.parallel = false)
}

fn stream(sql: &str, order: InputOrder) -> Stream {
    let example = example();
    example.plan(example.window(sql)).unwrap().stream(order).unwrap()
}

/// Neither the reported nor the real memory is larger in the second half of the input than in the
/// first, but for slack.
#[track_caller]
fn assert_bounded(sql: &str, order: InputOrder) {
    let before = live_bytes();
    let mut stream = stream(sql, order);
    let mut reported = [0; 2];
    let mut real = [0; 2];
    let mut taken = 0;
    for index in 0..64 {
        stream.push(batch(index)).unwrap();
        while let Some(output) = stream.next_batch().unwrap() {
            taken += output.num_rows() as i64;
        }
        let half = index as usize / 32;
        reported[half] = reported[half].max(stream.retained_bytes() as isize);
        real[half] = real[half].max(live_bytes() - before);
    }
    assert!(taken >= 60 * BATCH_ROWS, "{sql} gave {taken} rows");
    for (what, [early, late]) in [("reports", reported), ("holds", real)] {
        assert!(late <= early + early / 4 + 512, "{sql} {what} {early} bytes, then {late}");
    }
}

#[test]
fn ranks_and_shifts_carry_a_state() {
    for call in [
        "row_number()",
        "rank()",
        "dense_rank()",
        "lag(v)",
        "lag(s, 300)",
        "lead(v, 5)",
        "lag(once) IGNORE NULLS",
    ] {
        assert_bounded(&format!("{call} OVER (ORDER BY t)"), InputOrder::sorted());
    }
    assert_bounded("rank() OVER (ORDER BY same)", InputOrder::sorted());
}

#[test]
fn running_aggregates_carry_a_state() {
    for call in [
        "count(*)",
        "sum(v)",
        "avg(x)",
        "stddev(x)",
        "corr(x, v)",
        "bit_xor(v)",
        "max(v)",
        "min(s)",
        "max(s)",
        "min(view)",
        "min_by(s, x)",
        "first_value(s)",
        "nth_value(v, 3)",
        "last_value(v)",
        "first_value(once) IGNORE NULLS",
        "last_value(once) IGNORE NULLS",
    ] {
        for frame in ["", "ROWS UNBOUNDED PRECEDING"] {
            assert_bounded(&format!("{call} OVER (ORDER BY t {frame})"), InputOrder::sorted());
        }
    }
}

#[test]
fn sliding_frames_hold_only_what_they_can_reach() {
    for frame in [
        "ROWS 3 PRECEDING",
        "ROWS BETWEEN 700 PRECEDING AND 300 FOLLOWING EXCLUDE TIES",
        "RANGE BETWEEN 100 PRECEDING AND 10 FOLLOWING",
        "GROUPS 50 PRECEDING",
    ] {
        for call in
            ["sum(v)", "avg(x)", "max(s)", "first_value(v)", "median(v)", "count(DISTINCT v)"]
        {
            assert_bounded(&format!("{call} OVER (ORDER BY t {frame})"), InputOrder::sorted());
        }
    }
}

#[test]
fn other_functions_hold_one_partition() {
    for call in ["cume_dist()", "ntile(3)", "median(v)"] {
        assert_bounded(&format!("{call} OVER (PARTITION BY p ORDER BY t)"), InputOrder::sorted());
    }
    assert_bounded("sum(v) OVER (PARTITION BY p)", InputOrder::sorted());
    assert_bounded("rank() OVER (PARTITION BY p ORDER BY v)", InputOrder::grouped_by(["p"]));
}

#[test]
fn retained_bytes_are_close_to_the_real_ones() {
    for order in [InputOrder::sorted(), InputOrder::any()] {
        let before = live_bytes();
        let mut stream = stream("cume_dist() OVER (ORDER BY t)", order);
        (0..20).for_each(|index| stream.push(batch(index)).unwrap());
        let reported = stream.retained_bytes() as isize;
        let real = live_bytes() - before;
        assert!(real / 2 < reported && reported < real * 2, "reports {reported} of {real} bytes");
        stream.finish().unwrap();
        while stream.next_batch().unwrap().is_some() {}
        assert!((stream.retained_bytes() as isize) < reported / 10, "{}", stream.retained_bytes());
    }
}

#[test]
fn the_memory_limit_names_the_window_that_holds_the_rows() {
    const LIMIT: usize = 500_000;
    let example = example();
    let window = |name, call| example.window(&format!("{call} OVER (ORDER BY t)")).alias(name);
    let windows = [window("a", "rank()"), window("greedy", "cume_dist()"), window("z", "sum(v)")];
    let run = |windows| {
        let plan = Plan::new(example.batch.schema(), windows, &example.options).unwrap();
        let mut stream = plan.stream(InputOrder::sorted()).unwrap().with_budget(Budget::new(LIMIT));
        let result = (0..64).try_for_each(|index| {
            stream.push(batch(index))?;
            assert!(stream.retained_bytes() <= LIMIT);
            while stream.next_batch()?.is_some() {}
            Ok::<(), windrow::Error>(())
        });
        (stream, result)
    };
    run(&windows[..1]).1.unwrap();

    let (mut stream, result) = run(&windows);
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.window()), (ErrorKind::Limit, Some("greedy")), "{error}");
    assert!(error.to_string().contains(&LIMIT.to_string()), "{error}");
    assert!(
        stream.push(batch(64)).is_err() && stream.finish().is_err() && stream.next_batch().is_err()
    );
}

#[test]
fn nested_dictionaries_join_whatever_lies_under_their_null_keys() {
    let batch = |text: &str| {
        let keys = Int32Array::new(vec![0, i32::MAX].into(), Some(vec![true, false].into()));
        let items = DictionaryArray::new(keys, Arc::new(StringArray::from(vec![text])));
        let field = arrow_schema::Field::new_list_field(items.data_type().clone(), true);
        let pairs = FixedSizeListArray::new(Arc::new(field), 2, Arc::new(items), None);
        Example::new([("v", Arc::new(pairs) as ArrayRef)])
    };
    for order in [InputOrder::any(), InputOrder::sorted()] {
        let first = batch("a");
        let second = batch("b");
        let plan = first.plan(first.window("lead(v, 1, v) OVER ()")).unwrap();
        let mut stream = plan.stream(order).unwrap();
        stream.push(first.batch).unwrap();
        stream.push(second.batch).unwrap();
        stream.finish().unwrap();
        let results = std::iter::from_fn(|| stream.next_batch().unwrap());
        let got: Vec<_> =
            results.flat_map(|batch| crate::example::texts(batch.column(2))).collect();
        assert_eq!(got, ["[b, null]", "[b, null]"]);
    }
}

#[test]
fn offsets_from_a_column_hold_no_history_if_they_look_ahead() {
    for unit in ["ROWS", "GROUPS", "RANGE"] {
        let frame = format!("{unit} BETWEEN same FOLLOWING AND 3 FOLLOWING");
        assert_bounded(&format!("sum(x) OVER (ORDER BY t {frame})"), InputOrder::sorted());
    }
}

#[test]
fn a_carried_extreme_of_decimals_outlasts_the_first_wide_value() {
    let wide = 1_i128 << 80;
    let values = [-7, 5, 0, 0, 0, 0, wide, 0, 0, 0, -wide, 0];
    let column = Arc::new(Decimal128Array::from_iter_values(values)) as ArrayRef;
    for (function, sign) in [("max", 1), ("min", -1)] {
        let example = Example::new([("v", column.clone())]);
        let sql = format!("{function}(v) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING)");
        let plan = example.plan(example.window(&sql)).unwrap();
        let mut stream = plan.stream(InputOrder::sorted()).unwrap();
        for row in 0..values.len() {
            stream.push(example.batch.slice(row, 1)).unwrap();
            let output = stream.next_batch().unwrap().unwrap();
            let got = output.column(2).as_any().downcast_ref::<Decimal128Array>().unwrap();
            let want = values[..=row].iter().max_by_key(|&value| sign * value);
            assert_eq!(Some(&got.value(0)), want, "{function}, row {row}");
        }
    }
}
