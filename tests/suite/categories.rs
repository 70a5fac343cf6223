//! Ordered dictionaries. A window over one must give what it gives over text that sorts in the
//! categories' order, and the property tests compare that with the oracle.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Int8Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use rand::prelude::*;
use windrow::{
    Budget, ErrorKind, FrameRanges, InputOrder, Options, Plan, SortedRows, Stream, TopN,
};

use crate::example::{Example, assert_names, ints, texts};

/// In the opposite of their spelling's order.
const CATEGORIES: [&str; 5] = ["z", "y", "x", "w", "v"];
/// What stands for each of them in the plain column.
const PLAIN: [&str; 5] = ["A", "B", "C", "D", "E"];

const CALLS: [&str; 20] = [
    "rank() OVER (ORDER BY lead(c) OVER (ORDER BY n))",
    "min(max(c) OVER (PARTITION BY g ORDER BY n ROWS 1 PRECEDING)) OVER (ORDER BY n ROWS 1 PRECEDING)",
    "count(*) FILTER (WHERE c < lag(c) OVER (ORDER BY n)) OVER (ORDER BY n)",
    "mode(CASE WHEN keep THEN c ELSE lag(c) OVER (ORDER BY n) END) OVER (ORDER BY n ROWS 3 PRECEDING)",
    "rank() OVER (PARTITION BY g ORDER BY c)",
    "sum(n) OVER (ORDER BY g, c DESC NULLS LAST)",
    "min(c) OVER (ORDER BY n ROWS 2 PRECEDING)",
    "max(c) FILTER (WHERE keep) OVER (PARTITION BY g)",
    "max(c, min_count => 2) OVER (PARTITION BY g ORDER BY n ROWS 1 PRECEDING)",
    "max_by(n, c) OVER (PARTITION BY g ORDER BY n)",
    "min_by(c, c) OVER (ORDER BY n ROWS 3 PRECEDING)",
    "mode(c) OVER (ORDER BY n ROWS 3 PRECEDING)",
    "quantile_disc(c, 0.3) OVER (ORDER BY n ROWS 6 PRECEDING)",
    "quantile_disc(c, [0, 0.7]) OVER (ORDER BY n ROWS 6 PRECEDING)",
    "collect_set(c) OVER (ORDER BY n ROWS 4 PRECEDING)",
    "array_agg(DISTINCT c ORDER BY c DESC) OVER (ORDER BY n ROWS 4 PRECEDING)",
    "string_agg(DISTINCT c) OVER (ORDER BY n ROWS 4 PRECEDING)",
    "first_value(n ORDER BY c) OVER (ORDER BY n ROWS 4 PRECEDING)",
    "count(DISTINCT c) OVER (PARTITION BY g ORDER BY c)",
    "lag(c) OVER (PARTITION BY c ORDER BY n)",
];

/// An example whose last column is `c`, flagged as ordered if it is a dictionary.
fn example(mut columns: Vec<(&str, ArrayRef)>, c: ArrayRef) -> Example {
    columns.push(("c", c));
    let field = |(name, column): &(&str, ArrayRef)| {
        Field::new(*name, column.data_type().clone(), true).with_dict_is_ordered(true)
    };
    let schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(field))));
    let batch = RecordBatch::try_new(schema, columns.into_iter().map(|it| it.1).collect());
    Example { batch: batch.unwrap(), options: Options::default() }
}

fn dictionary(keys: impl Into<Int8Array>, entries: ArrayRef) -> ArrayRef {
    Arc::new(DictionaryArray::<Int8Type>::new(keys.into(), entries))
}

fn words(words: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(words.to_vec()))
}

/// The same random rows with ordered categories, and with plain text.
fn twins(rows: usize) -> (Example, Example) {
    let mut rng = StdRng::seed_from_u64(rows as u64);
    let mut code = |_| rng.random_bool(0.8).then(|| rng.random_range(0..5));
    let codes: Vec<Option<i8>> = (0..rows).map(&mut code).collect();
    let numbers =
        |of: fn(i64) -> i64| Arc::new(Int64Array::from_iter_values((0..rows as i64).map(of)));
    let keep = arrow_cast::cast(numbers(|n| n % 4).as_ref(), &DataType::Boolean).unwrap();
    let others: Vec<(&str, ArrayRef)> =
        vec![("n", numbers(|n| n)), ("g", numbers(|n| n * n % 7)), ("keep", keep)];
    let plain = codes.iter().map(|code| code.map(|code| PLAIN[code as usize]));
    let plain = example(others.clone(), Arc::new(plain.collect::<StringArray>()));
    (example(others, dictionary(codes, words(&CATEGORIES))), plain)
}

fn expected(plain: &Example, sql: &str) -> Vec<String> {
    let respell =
        |text: String| PLAIN.iter().zip(CATEGORIES).fold(text, |it, (a, b)| it.replace(a, b));
    texts(&plain.evaluate(sql).unwrap()).into_iter().map(respell).collect()
}

fn last_column(batches: &[RecordBatch]) -> Vec<String> {
    batches.iter().flat_map(|batch| texts(batch.columns().last().unwrap())).collect()
}

fn drain(mut stream: Stream, batch: &RecordBatch, batch_rows: usize) -> Vec<RecordBatch> {
    for first in (0..batch.num_rows()).step_by(batch_rows) {
        stream.push(batch.slice(first, batch_rows.min(batch.num_rows() - first))).unwrap();
    }
    stream.finish().unwrap();
    let schema = stream.schema();
    let batches = Vec::from_iter(std::iter::from_fn(|| stream.next_batch().unwrap()));
    assert!(batches.iter().all(|batch| batch.schema() == schema));
    batches
}

#[test]
fn tables_and_streams_compare_in_the_order_of_categories() {
    let (ordered, plain) = twins(200);
    for sql in CALLS {
        let want = expected(&plain, sql);
        let column = ordered.evaluate(sql).unwrap();
        assert_eq!(texts(&column), want, "{sql}");
        let plan = ordered.plan(ordered.window(sql)).unwrap();
        assert_eq!(plan.fields(), plain.plan(plain.window(sql)).unwrap().fields(), "{sql}");
        assert_eq!(plan.fields()[0].data_type(), column.data_type(), "{sql}");
        let batches = drain(plan.stream(InputOrder::any()).unwrap(), &ordered.batch, 7);
        assert_eq!(last_column(&batches), want, "{sql}");
    }
}

#[test]
fn spilled_rows_keep_the_order_and_their_own_categories() {
    let (ordered, plain) = twins(60_000);
    for sql in [CALLS[0], CALLS[2], CALLS[3]] {
        let budget = Budget::new(2 << 20).with_spill_dir(std::env::temp_dir());
        let ordered = Example { batch: ordered.batch.clone(), options: Options::default() };
        let ordered = ordered.with(|options| options.parallel = false);
        let stream = ordered.plan(ordered.window(sql)).unwrap().stream(InputOrder::any()).unwrap();
        let batches = drain(stream.with_budget(budget), &ordered.batch, 1000);
        assert_eq!(last_column(&batches), expected(&plain, sql), "{sql}");

        // A second window over the output sees the same order.
        let again = ordered.plan(ordered.window(CALLS[0])).unwrap();
        let inputs = Vec::from_iter(batches.iter().map(|it| it.project(&[0, 1, 2, 3]).unwrap()));
        let ranks = again.evaluate_batches(&inputs).unwrap().concat();
        assert_eq!(
            Vec::from_iter(ranks.iter().flat_map(|it| texts(it))),
            expected(&plain, CALLS[0])
        );
    }
}

#[test]
fn every_other_way_in_agrees() {
    let sorted = example(vec![], dictionary(vec![0, 0, 2, 4], words(&CATEGORIES)));
    let Example { batch, options } = &sorted;
    let window =
        sorted.window("max(c) OVER (ORDER BY c RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING)");
    let plan = sorted.plan(window.clone()).unwrap();
    assert_eq!(plan.columns_read(), [0]);
    assert_eq!(plan.order_keys(0).unwrap()[0].get_column().get_index(), Some(0));
    for order in [InputOrder::sorted(), InputOrder::any().sorted_by(["c"])] {
        let batches = drain(plan.stream(order).unwrap(), batch, 1);
        assert_eq!(last_column(&batches), ["x", "x", "v", "v"]);
    }

    let rows = SortedRows::new(batch, window.get_over(), options).unwrap();
    assert_eq!(rows.frame_ranges().unwrap().ends(), [3, 3, 4, 4]);
    assert_eq!(texts(&rows.evaluate(window.get_call()).unwrap()), ["x", "x", "v", "v"]);
    let ranges = FrameRanges::new(vec![0], vec![3]).unwrap();
    assert_eq!(texts(&ranges.evaluate(window.get_call(), batch, options).unwrap()), ["x"]);

    let place = sorted.window("rank() OVER (ORDER BY c DESC)");
    let mut top = TopN::new(batch.schema(), &place, 1, options).unwrap();
    top.push(batch.clone()).unwrap();
    let schema = top.schema();
    let kept = top.finish().unwrap();
    assert_eq!((kept[0].schema(), texts(kept[0].column(0))), (schema, vec!["v".to_owned()]));
}

#[test]
fn dictionaries_may_differ_as_long_as_they_give_one_order() {
    let ranks = |dictionaries: &[&[&str]]| {
        let all_entries = |entries: &&[&str]| {
            let keys = Vec::from_iter(0..entries.len() as i8);
            example(vec![], dictionary(keys, words(entries)))
        };
        let parts = Vec::from_iter(dictionaries.iter().map(all_entries));
        let plan: Plan = parts[0].plan(parts[0].window("dense_rank() OVER (ORDER BY c)"))?;
        let batches = Vec::from_iter(parts.into_iter().map(|part| part.batch));
        let columns = plan.evaluate_batches(&batches)?.concat();
        Ok(Vec::from_iter(columns.iter().flat_map(|it| texts(it))).join(" "))
    };
    assert_eq!(ranks(&[&["z", "y"], &["y", "x"]]).unwrap(), "1 2 2 3");
    assert_eq!(ranks(&[&["y"], &["z", "y", "x"], &["z", "x"]]).unwrap(), "2 1 2 3 1 3");
    assert_eq!(ranks(&[&["z", "y", "z", "x"]]).unwrap(), "1 2 1 3");
    for unordered in [[&["z", "y"][..], &["y", "z"]], [&["z", "y"], &["z", "x"]], [&["z"], &["y"]]]
    {
        let error = ranks(&unordered).unwrap_err();
        assert_names(&error, ErrorKind::InvalidData, Some("c"), "differ between chunks");
    }
}

#[test]
fn a_null_category_is_a_null() {
    example(vec![], dictionary(vec![0, 1, 2], ints("9, null, 4")))
        .gives("rank() OVER (ORDER BY c)", "1, 3, 2")
        .gives("max(c) OVER ()", "4, 4, 4");
}

#[test]
fn distances_along_numbers_are_between_their_values() {
    let sql = "count(*) OVER (ORDER BY c RANGE 5 PRECEDING)";
    example(vec![], dictionary(vec![0, 1, 2], ints("2000, 2005, 2015"))).gives(sql, "1, 2, 1");
    example(vec![], dictionary(vec![0, 1, 2], ints("2015, 2005, 2000")))
        .fails(sql, ErrorKind::InvalidData, Some("c"), "in the order of their values")
        .gives("sum(c) OVER (ORDER BY c)", "2015, 4020, 6020");
}

#[test]
fn a_literal_compares_by_the_order_of_the_categories() {
    example(Vec::new(), dictionary(vec![Some(0), Some(2), None, Some(4)], words(&CATEGORIES)))
        .gives("c >= 'x'", "false, true, null, true")
        .gives("c = 'other'", "false, false, null, false")
        .fails(
            "c < 'other'",
            ErrorKind::InvalidData,
            None,
            "'other' is none of the ordered categories",
        );
}
