//! An engine's memory manager asks a stream for its memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::{ArrayRef, Int64Array};
use windrow::{Budget, InputOrder, JoinOrder, JoinPlan, MemoryPool, Stream, sql, testing};

use crate::example::{Example, texts};
use crate::memory::slices;

const ROWS: usize = 12_000;

#[derive(Default)]
struct CountingPool {
    bytes: AtomicUsize,
    requests: AtomicUsize,
}

impl MemoryPool for CountingPool {
    fn try_grow(&self, bytes: usize) -> bool {
        self.requests.fetch_add(1, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
        true
    }

    fn shrink(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
    }
}

fn example() -> Example {
    let column = |modulus| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values((0..ROWS as i64).map(|row| row * 7919 % modulus)))
    };
    let mut example = Example::new([("p", column(5003)), ("v", column(1009))]);
    example.options = testing::with_block_rows(example.options, 16);
    example
}

/// The results, if the stream is asked to spill after each of these batches. The last is the input's end.
fn results(example: &Example, stream: Stream, spills_after: &[usize]) -> Vec<String> {
    let pool = Arc::new(CountingPool::default());
    let mut stream = stream.with_budget(Budget::from_pool(pool.clone()).with_spill());
    for (number, batch) in slices(&example.batch, ROWS / 4).map(Some).chain([None]).enumerate() {
        match batch {
            Some(batch) => stream.push(batch).unwrap(),
            None => stream.finish().unwrap(),
        }
        if spills_after.contains(&number) {
            let before = pool.bytes.load(Relaxed);
            let requests = pool.requests.load(Relaxed);
            let freed = stream.spill().unwrap();
            assert_eq!(pool.requests.load(Relaxed), requests, "it has asked for more");
            assert_eq!(pool.bytes.load(Relaxed), before - freed);
            assert_eq!(stream.metrics().reserved_bytes, before - freed);
            assert!(
                freed > before / 10 * 9,
                "{freed} of {before} after batch {number}: {stream:?}"
            );
            assert_eq!(stream.spill().unwrap(), 0);
        }
    }
    let batches = std::iter::from_fn(|| stream.next_batch().unwrap());
    let results = batches.flat_map(|it| texts(it.columns().last().unwrap())).collect();
    assert_eq!(pool.bytes.load(Relaxed), 0);
    results
}

#[test]
fn its_memory_goes_back_at_any_time() {
    let example = example();
    let plan = |sql| example.plan(example.window(sql)).unwrap();
    let ranks = plan("rank() OVER (PARTITION BY p ORDER BY v)");
    let totals = plan("sum(v) OVER ()");
    let starts: [&dyn Fn() -> Stream; 3] = [
        &|| ranks.stream(InputOrder::any()).unwrap(),
        &|| ranks.stream(InputOrder::any()).unwrap().with_qualify(0, 1..=2).unwrap(),
        &|| totals.stream(InputOrder::sorted()).unwrap(),
    ];
    for start in starts {
        let expected = results(&example, start(), &[]);
        for spills_after in [&[1][..], &[0, 2, 3], &[0, 4]] {
            assert_eq!(results(&example, start(), spills_after), expected);
        }
    }
    assert_eq!(results(&example, starts[0](), &[4]), results(&example, starts[0](), &[]));
}

#[test]
fn a_join_spills_its_left_rows() {
    let example = example();
    let schema = example.batch.schema();
    let sum = sql::parse_joined_expr("sum(v) OVER (PARTITION BY p ORDER BY n)", &schema, &schema);
    let plan =
        JoinPlan::from_exprs(schema.clone(), schema, &[sum.unwrap()], &example.options).unwrap();
    let start = || plan.stream([Ok(example.batch.clone())], JoinOrder::Any).unwrap();
    assert_eq!(results(&example, start(), &[1, 3]), results(&example, start(), &[]));
}

#[test]
fn a_stream_that_has_no_files_keeps_its_rows() {
    let example = example();
    let plan = example.plan(example.window("sum(v) OVER ()")).unwrap();
    let mut stream = plan.stream(InputOrder::any()).unwrap().with_budget(Budget::new(1 << 30));
    stream.push(example.batch.clone()).unwrap();
    assert_eq!(stream.spill().unwrap(), 0);
    assert_eq!(stream.metrics().retained_rows, ROWS);
}

#[test]
fn frames_that_reach_the_end_of_a_large_partition_are_read_backwards() {
    let example = example();
    for sql in [
        "sum(n) OVER (ORDER BY v ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)",
        "max(p) OVER (ORDER BY v DESC RANGE BETWEEN 3 PRECEDING AND UNBOUNDED FOLLOWING)",
        "last_value(p) OVER (ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
        "nth_value(p, 2) OVER (ORDER BY v GROUPS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE TIES)",
    ] {
        let stream = example.plan(example.window(sql)).unwrap().stream(InputOrder::any()).unwrap();
        let stream = stream.with_budget(Budget::new(150_000).with_spill());
        let mut results = Vec::new();
        let see = |column: &ArrayRef| results.extend(texts(column));
        crate::memory::drain(stream, slices(&example.batch, 100), see).expect(sql);
        assert_eq!(results, texts(&example.evaluate(sql).unwrap()), "{sql}");
    }
}
