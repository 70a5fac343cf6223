//! Seeded cases under budgets so small that they spill.

use std::cell::Cell;

use windrow::{Budget, Function, InputOrder, testing};
use windrow_oracle::arbitrary::{Result, Unstructured};
use windrow_oracle::check::{self, Flow};
use windrow_oracle::{Case, Size, for_fitting_seeds, for_seeds};

use crate::example::{Example, ints};

type Generate = fn(&mut Unstructured, Size) -> Result<Case>;

/// At least `least_percent` of the cases must spill and give a result.
fn check_cases(flow: Flow, generate: Generate, counts: [u64; 2], least_percent: u64) {
    let cases = Cell::new(0);
    let spilled = Cell::new(0);
    for (size, count) in [Size::Small, Size::Medium].into_iter().zip(counts) {
        let check = |case: &Case| {
            cases.set(cases.get() + 1);
            spilled.set(spilled.get() + u64::from(check::tiny_budget(case, flow)));
        };
        for_seeds(count, |input| generate(input, size), check);
    }
    let cases = cases.get();
    let spilled = spilled.get();
    println!("{spilled} of {cases} cases spilled");
    assert!(cases <= 2 || 100 * spilled >= least_percent * cases, "too few cases spilled");
}

#[test]
fn unsorted_rows() {
    check_cases(Flow::Unsorted, Case::generate, [120, 12], 50);
}

#[test]
fn unsorted_rows_with_many_keys() {
    check_cases(Flow::Unsorted, Case::unsorted, [60, 12], 50);
}

#[test]
fn whole_partitions() {
    check_cases(Flow::Unsorted, Case::whole_partitions, [60, 12], 50);
}

#[test]
fn any_output_order() {
    check_cases(Flow::AnyOutputOrder, Case::unsorted, [60, 12], 50);
}

#[test]
fn any_output_order_over_whole_partitions() {
    check_cases(Flow::AnyOutputOrder, Case::whole_partitions, [60, 12], 50);
}

#[test]
fn grouped_rows() {
    check_cases(Flow::Grouped, Case::generate, [80, 12], 40);
}

/// Most windows stream sorted rows without holding them, and so have nothing to spill.
#[test]
fn sorted_rows() {
    check_cases(Flow::Sorted, Case::generate, [100, 12], 10);
}

#[test]
fn whole_partitions_of_sorted_rows() {
    check_cases(Flow::Sorted, Case::whole_partitions, [50, 12], 25);
}

/// Checks one case that calls any of these functions.
fn check_long_partition(flow: Flow, functions: &[Function]) {
    let generate = |input: &mut Unstructured| Case::generate(input, Size::Small);
    let check = |case: &Case| check::long_partition(case, functions, flow);
    for_fitting_seeds(&format!("{functions:?}"), 1, generate, check);
}

#[test]
fn a_long_sorted_partition_is_not_held() {
    use Function::*;
    for function in [Lag, Lead, Diff, Rank, Sum, Min, LastValue, TimeWeightedAvg] {
        check_long_partition(Flow::Sorted, &[function]);
    }
    check_long_partition(Flow::Sorted, &[Median, QuantileCont, QuantileDisc, Mode, Mad, ArrayAgg]);
    check_long_partition(Flow::Sorted, &[RowsSinceMax, RowsSinceMin, LinearAvg, MaxDrawdown]);
}

#[test]
fn nor_is_a_long_unsorted_one() {
    for function in [Function::Lag, Function::Ntile, Function::Count] {
        check_long_partition(Flow::Unsorted, &[function]);
    }
}

/// All results come with the last step, after which no window holds any memory.
#[test]
fn an_error_after_the_last_sorted_row_names_a_window() {
    let mut example = Example::new([("v", ints(&["1"; 60].join(", ")))]);
    example.options = testing::with_block_rows(example.options, 4);
    example.options.parallel = false;
    let plan = example.plan(example.window("sum(v) OVER ()")).unwrap();
    let run = |bytes| {
        let mut stream = plan.stream(InputOrder::sorted())?.with_budget(Budget::new(bytes));
        (0..60).try_for_each(|row| stream.push(example.batch.slice(row, 1)))?;
        stream.finish()
    };
    let errors = Vec::from_iter((1000..120_000).step_by(480).filter_map(|bytes| run(bytes).err()));
    assert!(errors.iter().any(|error| error.to_string().contains("take the finished batches")));
    assert!(errors.iter().all(|error| error.window() == Some("w")));
}
