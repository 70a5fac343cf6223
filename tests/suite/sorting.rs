//! Sorts of more rows than the oracle can take, against the standard library's.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::example::Example;

#[test]
fn keys_of_any_spread_sort_stably_and_carry_their_values() {
    let spreads: [fn(&mut StdRng) -> i64; 6] = [
        |rng| rng.random(),
        |rng| rng.random_range(-300..300),
        |rng| rng.random_range(0..1 << 36),
        |rng| rng.random::<i64>() >> rng.random_range(0..64),
        |rng| rng.random_range(0..50) << 40 | rng.random_range(0..1 << 18),
        // Outliers leave all other rows in one bucket.
        |rng| {
            if rng.random_ratio(1, 5000) { i64::MAX } else { rng.random_range(-1 << 20..1 << 20) }
        },
    ];
    for (seed, spread) in spreads.into_iter().enumerate() {
        let mut rng = StdRng::seed_from_u64(seed as u64);
        let keys: Vec<i64> = (0..70_000).map(|_| spread(&mut rng)).collect();
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&row| keys[row]);
        let mut want = vec![None; keys.len()];
        order.windows(2).for_each(|pair| want[pair[1]] = Some(pair[0] as i64 + 1));

        let table = Example::new([("k", Arc::new(Int64Array::from(keys)) as ArrayRef)]);
        let got = table.evaluate("lag(n) OVER (ORDER BY k)").unwrap();
        assert!(got.as_primitive::<Int64Type>().iter().eq(want), "spread {seed}");
    }
}
