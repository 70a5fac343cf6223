//! Seeded window joins, against the oracle.

use windrow_oracle::arbitrary::{self, Unstructured};
use windrow_oracle::{Case, JoinCase, Size, check, for_fitting_seeds, for_seeds};

type Generated = arbitrary::Result<JoinCase>;

fn of_size(size: Size) -> impl Fn(&mut Unstructured) -> Generated {
    move |input| Case::generate(input, size).map(JoinCase::of)
}

fn in_all_ways(count: u64, generate: impl Fn(&mut Unstructured) -> Generated) {
    for_seeds(count, &generate, check::join);
    for_fitting_seeds("time order", count / 2, &generate, check::join_in_time_order);
}

#[test]
fn small_tables() {
    in_all_ways(600, of_size(Size::Small));
}

#[test]
fn medium_tables() {
    in_all_ways(100, of_size(Size::Medium));
}

#[test]
fn large_tables() {
    in_all_ways(6, of_size(Size::Large));
}

#[test]
fn common_shapes() {
    in_all_ways(60, |input| Case::common_shape(input).map(JoinCase::of));
}

#[test]
fn float_error_stays_within_its_bounds() {
    in_all_ways(20, |input| Case::hostile_floats(input).map(JoinCase::of));
}

#[test]
fn tables_that_spill() {
    for_fitting_seeds("spilling", 60, of_size(Size::Medium), check::join_under_budget);
}
