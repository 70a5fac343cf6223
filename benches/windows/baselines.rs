//! What to compare with: a copy of the column, and the classic algorithms a row at a time.

use std::collections::VecDeque;
use std::hint::black_box;

use arrow_array::builder::{Float64Builder, Int64Builder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, Float64Array, Int64Array};
use criterion::{Criterion, SamplingMode};
use rayon::prelude::*;

use crate::table::Table;

/// The running-sum difference, with `first_row` giving each frame's start.
fn sliding_sum(values: &Int64Array, first_row: impl Fn(usize) -> usize) -> Int64Array {
    let mut out = Int64Builder::with_capacity(values.len());
    let mut sum = 0_i64;
    let mut start = 0;
    for row in 0..values.len() {
        sum = sum.checked_add(values.value(row)).unwrap();
        while start < first_row(row) {
            sum -= values.value(start);
            start += 1;
        }
        out.append_value(sum);
    }
    out.finish()
}

/// The same in floats, where it drifts. `has_left` says whether a row is before another's frame.
fn sliding_float(
    values: &Float64Array,
    is_mean: bool,
    has_left: impl Fn(usize, usize) -> bool,
) -> Float64Array {
    let mut out = Float64Builder::with_capacity(values.len());
    let mut sum = 0.0;
    let mut count = 0;
    let mut start = 0;
    for row in 0..values.len() {
        if values.is_valid(row) {
            sum += values.value(row);
            count += 1;
        }
        while has_left(start, row) {
            if values.is_valid(start) {
                sum -= values.value(start);
                count -= 1;
            }
            start += 1;
        }
        out.append_option((count > 0).then(|| if is_mean { sum / f64::from(count) } else { sum }));
    }
    out.finish()
}

/// The monotonic deque.
fn sliding_max(values: &Float64Array, width: usize) -> Float64Array {
    let mut out = Float64Builder::with_capacity(values.len());
    let mut candidates = VecDeque::new();
    for row in 0..values.len() {
        while candidates.back().is_some_and(|&last| values.value(last) <= values.value(row)) {
            candidates.pop_back();
        }
        candidates.push_back(row);
        if candidates[0] + width <= row {
            candidates.pop_front();
        }
        out.append_value(values.value(candidates[0]));
    }
    out.finish()
}

pub fn bench(c: &mut Criterion, table: &Table) {
    let ints = |name| -> Int64Array { table.column(name).unwrap().as_primitive().clone() };
    let floats = |name| -> Float64Array { table.column(name).unwrap().as_primitive().clone() };

    let mut copy = c.benchmark_group("copy");
    copy.sampling_mode(SamplingMode::Flat).bench_function("into_mapped_pages", |b| {
        let values = floats("x");
        let mut out = values.values().to_vec();
        b.iter(|| {
            let parts = out.par_chunks_mut(1 << 16).zip(values.values().par_chunks(1 << 16));
            parts.for_each(|(to, from)| black_box(to).copy_from_slice(from));
        });
    });
    copy.bench_function("into_a_new_vec", |b| {
        let values = floats("x");
        b.iter(|| values.values().par_iter().copied().collect::<Vec<_>>());
    });
    copy.finish();

    let mut by_row = c.benchmark_group("row_at_a_time");
    by_row.sampling_mode(SamplingMode::Flat);
    by_row.bench_function("running_sum", |b| b.iter(|| sliding_sum(&ints("i"), |_| 0)));
    by_row.bench_function("sum_100", |b| {
        b.iter(|| sliding_sum(&ints("i"), |row| row.saturating_sub(99)))
    });
    by_row.bench_function("max_100", |b| b.iter(|| sliding_max(&floats("x"), 100)));
    by_row.bench_function("max_10000", |b| b.iter(|| sliding_max(&floats("x"), 10_000)));
    by_row.bench_function("avg_nulls_100", |b| {
        b.iter(|| sliding_float(&floats("x_null_10"), true, |start, row| start + 100 <= row));
    });
    by_row.bench_function("range_sum", |b| {
        let keys = ints("t");
        b.iter(|| {
            sliding_float(&floats("x"), false, |start, row| {
                keys.value(start) < keys.value(row) - 1000
            })
        });
    });
}
