//! A table with ties, nulls and many types.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::datatypes::Int32Type;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// `id` ascends and `t` is unique. Floats are quarters, so DataFusion's sliding sums don't drift.
pub fn sample(rows: usize, seed: u64) -> RecordBatch {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut draw = |low: i32, high: i32| -> Vec<Option<i32>> {
        (0..rows).map(|_| rng.random_bool(0.85).then(|| rng.random_range(low..high))).collect()
    };
    fn map<A: Array + FromIterator<Option<T>> + 'static, T>(
        values: Vec<Option<i32>>,
        convert: impl Fn(i32) -> T,
    ) -> ArrayRef {
        Arc::new(values.into_iter().map(|value| value.map(&convert)).collect::<A>())
    }
    let ids = || (0..rows as i32).map(Some).collect();
    let word = |n: i32| ["ash", "elm", "", "a name longer than a view holds", "yew"][n as usize];
    let cents: Decimal128Array = draw(-9999, 9999).iter().map(|n| n.map(i128::from)).collect();
    RecordBatch::try_from_iter([
        ("id", map::<Int64Array, _>(ids(), i64::from)),
        ("t", map::<Int64Array, _>(ids(), |id| i64::from(id) * 7919 % 10007)),
        ("g", map::<Int32Array, _>(draw(0, 4), |n| n)),
        ("k", map::<Int64Array, _>(draw(-12, 12), i64::from)),
        ("i", map::<Int32Array, _>(draw(-20, 20), |n| n)),
        ("u", map::<UInt8Array, _>(draw(0, 200), |n| n as u8)),
        ("x", map::<Float64Array, _>(draw(-400, 400), |n| f64::from(n) / 4.0)),
        ("y", map::<Float32Array, _>(draw(-400, 400), |n| n as f32 / 4.0)),
        ("b", map::<BooleanArray, _>(draw(0, 3), |n| n > 0)),
        ("s", map::<StringArray, _>(draw(0, 5), word)),
        ("v", map::<StringViewArray, _>(draw(0, 5), word)),
        ("e", map::<DictionaryArray<Int32Type>, _>(draw(0, 5), word)),
        ("d", map::<Date32Array, _>(draw(19_000, 19_060), |n| n)),
        ("ts", map::<TimestampSecondArray, _>(draw(0, 200), |n| i64::from(n) * 1800)),
        ("m", Arc::new(cents.with_precision_and_scale(10, 2).unwrap())),
    ])
    .unwrap()
}
