//! Rows in any order and in many batches, against the oracle.

use std::cell::Cell;

use windrow::testing::arrangements;
use windrow_oracle::arbitrary::{Result, Unstructured};
use windrow_oracle::{
    Case, Size, Threshold, Unsorted, check, for_arbitrary, for_fitting_seeds, for_seeds,
};

fn for_each_size(
    counts: [u64; 3],
    generate: fn(&mut Unstructured, Size) -> Result<Case>,
    check: impl Fn(&Case) + Copy,
) {
    for (size, count) in [Size::Small, Size::Medium, Size::Large].into_iter().zip(counts) {
        for_seeds(count, |input| generate(input, size), check);
    }
}

#[test]
fn any_frame_in_any_layout() {
    for_each_size([200, 25, 1], Case::unsorted, check::any_order);
}

#[test]
fn whole_partitions_in_any_layout() {
    for_each_size([250, 25, 1], Case::whole_partitions, check::any_order);
}

#[test]
fn float_error_of_whole_partitions_stays_within_its_bounds() {
    for_seeds(12, Case::hostile_partitions, check::any_order);
}

#[test]
fn any_frame_gives_the_same_bits() {
    for_each_size([60, 10, 1], Case::unsorted, check::same_bits_in_any_batches);
}

#[test]
fn whole_partitions_give_the_same_bits() {
    for_each_size([60, 10, 1], Case::whole_partitions, check::same_bits_in_any_batches);
    for_seeds(4, Case::hostile_partitions, check::same_bits_in_any_batches);
}

#[test]
fn top_n_keeps_the_first_ranks() {
    let spilled = Cell::new(0);
    let check = |case: &Case| spilled.set(spilled.get() + usize::from(check::top_n(case)));
    for_each_size([80, 15, 1], Case::unsorted, check);
    assert!(spilled.get() >= 10, "only {} cases spilled", spilled.get());
}

#[test]
fn the_fuzzers_cases_pass() {
    for_arbitrary(20, |Unsorted(case)| check::unsorted(case));
}

#[test]
fn running_folds_in_place_are_right_and_give_the_same_bits() {
    let generate = |input: &mut windrow_oracle::arbitrary::Unstructured| {
        Case::running_frames(input, Size::Medium)
    };
    for_fitting_seeds("a state for each key", 40, generate, |case| {
        let is_reached = check::is_arranged(case, "a state for each key");
        if is_reached {
            check::many_batches(case);
            check::same_bits_in_any_batches(case);
        }
        is_reached
    });
}

/// So many cases must be arranged in each way, once `prepare` has had its say.
fn check_each_arrangement(count: u64, size: Size, prepare: fn(Case, &str) -> Case) {
    for arrangement in arrangements() {
        let generate = match arrangement {
            "folded in place" => Case::whole_partitions,
            "a state for each key" => Case::running_frames,
            _ => Case::unsorted,
        };
        let check = |case: &Case| {
            let is_reached = check::is_arranged(case, arrangement);
            if is_reached {
                check::many_batches(case);
            }
            is_reached
        };
        for_fitting_seeds(
            arrangement,
            count,
            |input| Ok(prepare(generate(input, size)?, arrangement)),
            check,
        );
    }
}

#[test]
fn each_arrangement_is_reached_in_small_blocks() {
    check_each_arrangement(4, Size::Medium, |case, _| case);
}

#[test]
fn each_arrangement_is_right_wherever_it_is_forced() {
    check_each_arrangement(30, Size::Small, Case::arranged);
    check_each_arrangement(4, Size::Medium, Case::arranged);
}

mod in_default_blocks {
    use super::*;

    fn check_past(threshold: Threshold, arrangement: &str) {
        let check = |case: &Case| {
            assert!(check::is_arranged(case, arrangement), "the rows were not {arrangement}");
            check::many_batches(case);
        };
        for_seeds(1, |input| Case::past(input, threshold), check);
    }

    #[test]
    fn many_text_keys() {
        check_past(Threshold::ManyTextKeys, "grouped");
    }

    #[test]
    fn late_rows() {
        check_past(Threshold::LateRows, "grouped and repaired");
    }

    #[test]
    fn falling_rows() {
        check_past(Threshold::FallingRows, "grouped and repaired");
    }

    #[test]
    fn text_order() {
        check_past(Threshold::TextOrder, "sorted");
    }

    #[test]
    fn many_groups() {
        check_past(Threshold::ManyGroups, "folded in place");
    }

    #[test]
    fn few_groups() {
        check_past(Threshold::FewGroups, "folded in place");
    }

    #[test]
    fn giant_partition() {
        check_past(Threshold::GiantPartition, "in order already");
    }
}
