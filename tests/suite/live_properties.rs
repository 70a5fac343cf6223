//! Seeded cases of rows that keep coming, against the oracle.

use std::cell::Cell;

use windrow_oracle::arbitrary::{self, Unstructured};
use windrow_oracle::{Arriving, Case, ExpressionCase, Size, check, for_fitting_seeds};

fn for_cases(count: u64, generate: impl Fn(&mut Unstructured) -> arbitrary::Result<Arriving>) {
    for_fitting_seeds("a live state", count, generate, |case| check::live(case).finished);
}

#[test]
fn small_tables_in_any_cuts() {
    const CASES: u64 = 400;
    let names = ["rows that waited", "freed keys", "a late row"];
    let counts = names.map(|_| Cell::new(0));
    let generate = |input: &mut Unstructured| Arriving::generate(input, Size::Small);
    for_fitting_seeds("a live state", CASES, generate, |case| {
        let coverage = check::live(case);
        let flags = [coverage.waited, coverage.freed_keys, coverage.late];
        counts.iter().zip(flags).for_each(|(count, flag)| count.set(count.get() + u64::from(flag)));
        coverage.finished
    });
    let runs_all_seeds = std::env::var_os("WINDROW_SEED").is_none();
    for (name, count) in names.iter().zip(&counts) {
        assert!(count.get() >= CASES / 200 || !runs_all_seeds, "{} cases had {name}", count.get());
    }
}

#[test]
fn medium_tables_in_any_cuts() {
    for_cases(40, |input| Arriving::generate(input, Size::Medium));
}

#[test]
fn large_tables_in_any_cuts() {
    for_cases(4, |input| Arriving::generate(input, Size::Large));
}

#[test]
fn common_shapes() {
    for_cases(80, |input| Case::common_shape(input).map(Arriving::of));
}

#[test]
fn series_of_floats() {
    for_cases(100, |input| Case::float_series(input).map(Arriving::of));
}

#[test]
fn float_error_stays_within_its_bounds() {
    for_cases(30, |input| Case::hostile_floats(input).map(Arriving::of));
}

#[test]
fn expressions_and_nested_windows() {
    for_fitting_seeds("a live plan", 40, ExpressionCase::for_plan, check::live_expressions);
}

#[test]
fn statements() {
    for_fitting_seeds("a live statement", 20, ExpressionCase::for_sql, check::live_expressions);
}

#[test]
fn damaged_states_are_refused_and_forged_ones_never_panic() {
    for_fitting_seeds("a saved state", 150, |input| input.arbitrary(), check::damaged_states);
}
