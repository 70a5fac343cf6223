//! Every strategy against the oracle, forced wherever it can run.

use windrow::testing::strategies;
use windrow_oracle::arbitrary::{Result, Unstructured};
use windrow_oracle::{Case, Size, check, for_fitting_seeds, for_seeds};

/// Fails unless each strategy really runs in `count` cases.
fn for_each_strategy(count: u64, generate: fn(&mut Unstructured) -> Result<Case>) {
    for strategy in strategies() {
        for_fitting_seeds(
            strategy,
            count,
            |input| Ok(generate(input)?.forcing(strategy)),
            |case| check::strategy(case, strategy),
        );
    }
}

#[test]
fn on_small_cases() {
    for_each_strategy(10, |input| Case::generate(input, Size::Small));
}

#[test]
fn on_common_shapes() {
    for_each_strategy(10, Case::common_shape);
}

#[test]
fn on_blocks_of_the_default_size() {
    for strategy in strategies() {
        for_seeds(
            1,
            |input| Ok(Case::for_every_strategy(input)?.forcing(strategy)),
            |case| check::strategy_on_long_input(case, strategy),
        );
    }
}
