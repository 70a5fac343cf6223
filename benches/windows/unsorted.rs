//! Rows as users have them: in many batches, with their keys interleaved.

use std::hint::black_box;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use criterion::{Criterion, SamplingMode};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use windrow::{Options, Plan, TopN, Window};

const BATCH_ROWS: usize = 65_536;
const DICTIONARY_ENTRIES: usize = 2000;

/// Each is the partition key of a `lag` in time order, and of a whole-partition sum.
const KEYS: &[&str] = &[
    "two",
    "hot",
    "unique",
    "nullable",
    "text",
    "view",
    "shared_dictionary",
    "own_dictionary",
    "long_prefix",
    "two, text",
];

const WINDOWS: &[(&str, &str)] = &[
    ("order/descending", "lag(x) OVER (PARTITION BY text ORDER BY t DESC)"),
    ("order/late_rows", "lag(x) OVER (PARTITION BY text ORDER BY late)"),
    ("order/late_rows_unpartitioned", "lag(x) OVER (ORDER BY late)"),
    ("order/text", "rank() OVER (ORDER BY text)"),
    ("order/long_prefix", "rank() OVER (ORDER BY long_prefix DESC)"),
    ("whole/median", "median(x) OVER (PARTITION BY hot)"),
    ("whole/distinct", "count(DISTINCT text) OVER (PARTITION BY two)"),
];

const TOP_N: &[(&str, &str, usize)] = &[
    ("top_n/latest", "row_number() OVER (PARTITION BY text ORDER BY t DESC)", 1),
    ("top_n/hot", "rank() OVER (PARTITION BY hot ORDER BY x)", 3),
    ("top_n/dictionary", "dense_rank() OVER (PARTITION BY own_dictionary ORDER BY x)", 10),
    ("top_n/unique", "row_number() OVER (PARTITION BY unique ORDER BY x)", 1),
    ("top_n/tied", "row_number() OVER (PARTITION BY two)", 100),
];

pub fn bench(c: &mut Criterion, rows: usize) {
    let mut group = c.benchmark_group("unsorted");
    group.sampling_mode(SamplingMode::Flat);
    let mut add = |name: &str, sql: &str, run: &dyn Fn(&[RecordBatch], &Window)| {
        group.bench_function(name, |b| {
            let batches = batches_for(sql, rows);
            let window = windrow::sql::parse_window(sql, batches[0].schema_ref()).unwrap();
            b.iter(|| run(&batches, &window));
        });
    };
    for key in KEYS {
        let name = key.replace(", ", "_and_");
        add(
            &format!("lag/{name}"),
            &format!("lag(x) OVER (PARTITION BY {key} ORDER BY t)"),
            &evaluate,
        );
        add(&format!("total/{name}"), &format!("sum(x) OVER (PARTITION BY {key})"), &evaluate);
    }
    for (name, sql) in WINDOWS {
        add(name, sql, &evaluate);
    }
    for &(name, sql, n) in TOP_N {
        add(name, sql, &|batches, window| keep_first(batches, window, n));
    }
}

fn evaluate(batches: &[RecordBatch], window: &Window) {
    let plan = Plan::new(batches[0].schema(), std::slice::from_ref(window), &Options::default());
    black_box(plan.unwrap().evaluate_batches(batches).unwrap());
}

fn keep_first(batches: &[RecordBatch], window: &Window, n: usize) {
    let mut top = TopN::new(batches[0].schema(), window, n, &Options::default()).unwrap();
    batches.iter().for_each(|batch| top.push(batch.clone()).unwrap());
    black_box(top.finish().unwrap());
}

/// Batches of the columns whose names are among the words of a text.
fn batches_for(text: &str, rows: usize) -> Vec<RecordBatch> {
    let labels = StringArray::from_iter_values((0..DICTIONARY_ENTRIES).map(label));
    let mut source = Source { rows, labels: Arc::new(labels), rng: StdRng::seed_from_u64(0) };
    let batch = |first: usize| {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let named = words.filter_map(|word| Some((word, source.column(word, first)?)));
        RecordBatch::try_from_iter(named).unwrap()
    };
    (0..rows).step_by(BATCH_ROWS).map(batch).collect()
}

fn label(key: usize) -> String {
    format!("customer-{key:09}")
}

struct Source {
    rows: usize,
    /// The entries of the dictionary that all batches share.
    labels: ArrayRef,
    rng: StdRng,
}

impl Source {
    /// The batch from row `first` on. Most keys have about ten rows a value.
    fn column(&mut self, name: &str, first: usize) -> Option<ArrayRef> {
        let rows = first as i64..self.rows.min(first + BATCH_ROWS) as i64;
        let keys = self.rows.div_ceil(10);
        let rng = &mut self.rng;
        let scattered = |key: i64| key.wrapping_mul(0x2545_f491_4f6c_dd1d);
        Some(match name {
            "t" => Arc::new(Int64Array::from_iter_values(rows)),
            "late" => Arc::new(Int64Array::from_iter_values(rows.map(|row| {
                if rng.random_ratio(1, 1000) { row - rng.random_range(0..100_000) } else { row }
            }))),
            "x" => Arc::new(Float64Array::from_iter_values(rows.map(|_| rng.random()))),
            "two" => Arc::new(Int64Array::from_iter_values(rows.map(|_| rng.random_range(0..2)))),
            "hot" => Arc::new(Int64Array::from_iter_values(rows.map(|_| {
                if rng.random_ratio(9, 10) {
                    0
                } else {
                    scattered(rng.random_range(0..keys) as i64)
                }
            }))),
            "unique" => Arc::new(Int64Array::from_iter_values(rows.map(scattered))),
            "nullable" => Arc::new(StringArray::from_iter(
                rows.map(|_| rng.random_ratio(7, 10).then(|| label(rng.random_range(0..keys)))),
            )),
            "text" => Arc::new(StringArray::from_iter_values(
                rows.map(|_| label(rng.random_range(0..keys))),
            )),
            "view" => Arc::new(StringViewArray::from_iter_values(
                rows.map(|_| label(rng.random_range(0..keys))),
            )),
            "long_prefix" => Arc::new(StringArray::from_iter_values(
                rows.map(|_| format!("{:/>100}", rng.random_range(0..keys))),
            )),
            "shared_dictionary" => {
                let entries = rows.map(|_| rng.random_range(0..DICTIONARY_ENTRIES as i32));
                Arc::new(DictionaryArray::new(
                    Int32Array::from_iter_values(entries),
                    self.labels.clone(),
                ))
            }
            "own_dictionary" => {
                let labels =
                    Vec::from_iter(rows.map(|_| label(rng.random_range(0..DICTIONARY_ENTRIES))));
                Arc::new(DictionaryArray::<Int32Type>::from_iter(labels.iter().map(String::as_str)))
            }
            _ => return None,
        })
    }
}
