//! Input past a limit is refused before memory is spent on it.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use windrow::{
    Call, ErrorKind, FrameRanges, Function, InputOrder, Options, Over, Plan, SortedRows,
};

use crate::allocations::peak_bytes;
use crate::example::{Example, ints};

const MEGABYTE: isize = 1 << 20;

#[track_caller]
fn assert_refused_cheaply(example: &Example, sql: &str) {
    let peak = peak_bytes(|| {
        let Err(error) = example.evaluate(sql) else { panic!("{sql} gave a result") };
        let named = (error.kind(), error.window(), error.column());
        assert_eq!(named, (ErrorKind::Limit, Some("w"), Some("v")), "{sql}: {error}");
    });
    // The output would be past 2,048 megabytes. The row numbers that find this out take some too.
    assert!(peak < 128 * MEGABYTE, "{sql} held {peak} bytes");
}

#[test]
fn too_many_rows_at_every_level() {
    let nulls: ArrayRef = Arc::new(NullArray::new(1 << 31));
    let batch = RecordBatch::try_from_iter([("v", nulls)]).unwrap();
    let count = Call::new(Function::Count).arg("v");
    let over = Over::new().order_by("v");
    let options = Options::default();
    let plan = Plan::new(batch.schema(), &[count.clone().over(over.clone())], &options).unwrap();
    let peak = peak_bytes(|| {
        for error in [
            plan.evaluate(&batch).err(),
            plan.stream(InputOrder::sorted()).unwrap().push(batch.clone()).err(),
            plan.stream(InputOrder::any()).unwrap().push(batch.clone()).err(),
            SortedRows::new(&batch, &over, &options).err(),
            FrameRanges::new(vec![0], vec![1]).unwrap().evaluate(&count, &batch, &options).err(),
        ] {
            let error = error.unwrap();
            assert_eq!(error.kind(), ErrorKind::Limit);
            assert!(error.to_string().contains("2147483647"), "{error}");
        }
    });
    assert!(peak < MEGABYTE, "{peak} bytes");
}

#[test]
fn lists_with_more_items_than_their_offsets_can_count() {
    let example = Example::new([("v", Arc::new(Int8Array::from(vec![1; 70_000])))]);
    assert_refused_cheaply(&example, "array_agg(v) OVER ()");
    assert_refused_cheaply(&example, "collect_list(v) OVER (ORDER BY n)");
}

/// One value of a megabyte, repeated for 3,000 rows, is past 2 GiB.
#[test]
fn values_repeated_past_their_offsets() {
    let large = "x".repeat(MEGABYTE as usize);
    let texts = || std::iter::once(large.as_str()).chain([""; 2999]);
    let text: ArrayRef = Arc::new(StringArray::from_iter_values(texts()));
    let list = ListArray::new(
        Arc::new(Field::new_list_field(DataType::Int8, true)),
        OffsetBuffer::from_lengths(texts().map(str::len)),
        Arc::new(Int8Array::from(vec![0; large.len()])),
        None,
    );
    let columns: [ArrayRef; 4] = [
        Arc::new(BinaryArray::from_iter_values(texts())),
        Arc::new(StructArray::try_from(vec![("text", text.clone())]).unwrap()),
        Arc::new(list),
        text,
    ];
    for column in columns {
        let example = Example::new([("v", column)]);
        for call in ["first_value(v)", "max(v)", "min_by(v, n)", "array_agg(v)"] {
            assert_refused_cheaply(&example, &format!("{call} OVER (ORDER BY n)"));
        }
    }
}

#[test]
fn encoded_text_that_decodes_past_its_offsets() {
    let large = Arc::new(StringArray::from(vec!["x".repeat(MEGABYTE as usize)]));
    let runs = RunArray::try_new(&Int32Array::from(vec![3000]), large.as_ref()).unwrap();
    let dictionary = DictionaryArray::new(Int8Array::from(vec![0; 3000]), large);
    for column in [Arc::new(dictionary) as ArrayRef, Arc::new(runs)] {
        assert_refused_cheaply(&Example::new([("v", column)]), "lag(v) OVER (ORDER BY n)");
    }
}

#[test]
fn huge_offsets_and_counts_cost_no_memory() {
    let example = Example::new([("v", ints("5, 6, 7"))]);
    for huge in [100_000_000, i64::from(i32::MAX), i64::MAX] {
        let peak = peak_bytes(|| {
            example
                .gives(&format!("ntile({huge}) OVER (ORDER BY n)"), "1, 2, 3")
                .gives(&format!("lag(v, {huge}, 0) IGNORE NULLS OVER (ORDER BY n)"), "0, 0, 0")
                .gives(&format!("lead(v, {huge}) OVER (ORDER BY n)"), "null, null, null")
                .gives(&format!("nth_value(v, {huge}) OVER (ORDER BY n)"), "null, null, null");
            for unit in ["ROWS", "GROUPS", "RANGE"] {
                let frame = format!("{unit} BETWEEN {huge} PRECEDING AND {huge} FOLLOWING");
                for (function, want) in
                    [("sum", 18), ("max", 7), ("var_samp", 1), ("median", 6), ("mode", 5)]
                {
                    let sql = format!("{function}(v) OVER (ORDER BY n {frame})");
                    example.gives(&sql, &format!("{want}, {want}, {want}"));
                    let plan = example.plan(example.window(&sql)).unwrap();
                    let mut stream = plan.stream(InputOrder::sorted()).unwrap();
                    stream.push(example.batch.clone()).unwrap();
                    stream.finish().unwrap();
                    assert_eq!(stream.next_batch().unwrap().unwrap().num_rows(), 3);
                }
            }
        });
        assert!(peak < MEGABYTE, "{peak} bytes for {huge}");
    }
}

#[test]
fn types_nest_at_most_100_levels() {
    let nested = |levels| {
        let wrap =
            |inner, _| Arc::new(StructArray::try_from(vec![("s", inner)]).unwrap()) as ArrayRef;
        Example::new([("deep", (0..levels).fold(ints("1, 2"), wrap))])
    };
    assert_eq!(nested(100).evaluate("lag(deep) OVER (ORDER BY deep)").unwrap().null_count(), 1);
    let error = nested(101).evaluate("count(*) OVER ()").unwrap_err();
    assert_eq!((error.kind(), error.column()), (ErrorKind::Limit, Some("deep")));
}
