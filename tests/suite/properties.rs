//! Seeded cases against the oracle. The checks are also the fuzzers' bodies.

use windrow_oracle::{Case, Size, check, for_arbitrary, for_fitting_seeds, for_seeds};

fn for_cases(size: Size, count: u64, check: fn(&Case)) {
    for_seeds(count, |input| Case::generate(input, size), check);
}

/// A module of tests for one check: one for each size, with so many cases.
macro_rules! property {
    ($check:ident: $small:literal, $medium:literal, $large:literal) => {
        mod $check {
            use super::*;

            #[test]
            fn small() {
                for_cases(Size::Small, $small, check::$check);
            }

            #[test]
            fn medium() {
                for_cases(Size::Medium, $medium, check::$check);
            }

            #[test]
            fn large() {
                for_cases(Size::Large, $large, check::$check);
            }
        }
    };
}

property!(batch_level: 1500, 150, 16);
property!(kernel_level: 600, 50, 4);
property!(caller_made_ranges: 600, 50, 4);
property!(sorted_stream: 800, 80, 8);
property!(grouped_stream: 400, 30, 3);
property!(same_bits: 200, 30, 4);

#[test]
fn float_error_stays_within_its_bounds() {
    // This check covers the batch level too.
    for_seeds(90, Case::hostile_floats, check::sorted_stream);
}

#[test]
fn common_shapes_are_right_in_batches_and_streams() {
    for_seeds(300, Case::common_shape, check::sorted_stream);
}

#[test]
fn common_shapes_give_the_same_bits() {
    for_seeds(50, Case::common_shape_in_tasks, check::same_bits);
}

#[test]
fn series_of_floats_are_right_in_batches_and_streams() {
    for_seeds(500, Case::float_series, |case| {
        check::batch_level(case);
        check::sorted_stream(case);
    });
}

#[test]
fn long_series_of_floats_are_right() {
    for_seeds(60, Case::long_float_series, check::batch_level);
}

#[test]
fn series_of_floats_give_the_same_bits() {
    for_seeds(40, Case::long_float_series, check::same_bits);
}

#[test]
fn matrices_are_right_down_each_column() {
    for_fitting_seeds("a matrix kernel", 250, Case::float_matrix, check::matrix);
}

#[test]
fn misuse_never_panics() {
    for_arbitrary(600, check::misuse);
}

#[test]
fn no_sql_text_panics() {
    for_arbitrary(2000, check::sql);
}
