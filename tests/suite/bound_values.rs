//! RANGE bounds that a caller gives as values.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, TimeUnit};
use rand::prelude::*;
use windrow::{Bound, ErrorKind, Frame, Options, Over, SortKey, SortedRows, testing};

use crate::example::{array, floats, ints};

#[test]
fn frames_hold_the_keys_between_their_values() {
    use DataType::*;
    let mut rng = StdRng::seed_from_u64(5);
    let options = testing::with_block_rows(Options::default(), 2);
    let types = [
        Int8,
        Int64,
        Float32,
        Decimal128(10, 1),
        Decimal128(30, 2),
        Timestamp(TimeUnit::Second, None),
    ];
    for data_type in types.iter().cycle().take(240) {
        let descending: bool = rng.random();
        let nulls_first: bool = rng.random();
        let place = |key: Option<i64>| match key {
            Some(key) => {
                if descending {
                    -key
                } else {
                    key
                }
            }
            None => {
                if nulls_first {
                    i64::MIN
                } else {
                    i64::MAX
                }
            }
        };
        let mut rows: Vec<(i64, Option<i64>)> = (0..rng.random_range(0..200))
            .map(|_| {
                (rng.random_range(0..3), rng.random_bool(0.9).then(|| rng.random_range(-30..30)))
            })
            .collect();
        rows.sort_by_key(|&(partition, key)| (partition, place(key)));
        let [starts, ends] = [(); 2].map(|()| {
            Vec::from_iter(rows.iter().map(|(_, key)| key.map(|_| rng.random_range(-35..35))))
        });
        let typed = |values: Vec<Option<i64>>| {
            arrow_cast::cast(&Int64Array::from(values), data_type).unwrap()
        };
        let partitions: ArrayRef =
            Arc::new(Int64Array::from_iter_values(rows.iter().map(|it| it.0)));
        let keys = typed(rows.iter().map(|it| it.1).collect());
        let batch = RecordBatch::try_from_iter([("p", partitions), ("k", keys)]).unwrap();
        let key = if descending { SortKey::desc("k") } else { SortKey::asc("k") };
        let key = if nulls_first { key.nulls_first() } else { key.nulls_last() };
        let own = Frame::range(Bound::CurrentRow, Bound::CurrentRow);
        let sorted = SortedRows::new(
            &batch,
            &Over::new().partition_by("p").order_by(key).frame(own),
            &options,
        )
        .unwrap();

        let [starts, ends] = [starts, ends].map(|values| rng.random_bool(0.8).then_some(values));
        let [given_starts, given_ends] = [&starts, &ends].map(|values| values.clone().map(typed));
        let frames =
            sorted.frame_ranges_between(given_starts.as_ref(), given_ends.as_ref()).unwrap();
        for (row, &(partition, key)) in rows.iter().enumerate() {
            let [first, last] =
                [&starts, &ends].map(|it| place(it.as_ref().map_or(key, |it| it[row])));
            let is_within = |&other: &u32| {
                let (own, key) = rows[other as usize];
                own == partition && (first..=last).contains(&place(key))
            };
            let expected = Vec::from_iter((0..rows.len() as u32).filter(is_within));
            assert_eq!(
                Vec::from_iter(frames.starts()[row]..frames.ends()[row]),
                expected,
                "{data_type}"
            );
        }
    }
}

#[test]
fn bounds_that_fit_no_key_are_refused() {
    let columns = [("k", ints("1, 2")), ("s", array(DataType::Utf8, "a, b"))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let by = |key| Over::new().order_by(key);
    for (over, bounds, kind, cause) in [
        (by("k"), floats("1, 2"), ErrorKind::InvalidData, "`k`: the bounds are Float64"),
        (by("k"), ints("1"), ErrorKind::InvalidData, "1 bounds for 2 rows"),
        (by("k"), ints("1, null"), ErrorKind::InvalidData, "row 2 is null"),
        (by("s"), batch.column(1).clone(), ErrorKind::InvalidWindow, "`s`: RANGE bounds need"),
        (Over::new(), ints("1, 2"), ErrorKind::InvalidWindow, "need ORDER BY"),
    ] {
        let rows = SortedRows::new(&batch, &over, &Options::default()).unwrap();
        let error = rows.frame_ranges_between(Some(&bounds), None).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error}");
    }
}
