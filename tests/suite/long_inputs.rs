//! Tables past every size threshold, with blocks and tasks of the default size.

use windrow_oracle::{Case, Family, check, for_seeds};

/// One test for each family, so that they run side by side.
macro_rules! past_a_task {
    ($($test:ident: $family:ident,)*) => {
        mod past_a_task {
            use super::*;

            // A family that is left out doesn't compile.
            const _: fn(Family) = |family| match family {
                $(Family::$family => {})*
            };

            $(
                #[test]
                fn $test() {
                    let family = Family::$family;
                    for_seeds(1, |input| Case::past_a_task(input, family), check::long_input);
                }
            )*
        }
    };
}

past_a_task! {
    ranks: Ranks,
    shifts: Shifts,
    values: Values,
    counts: Counts,
    sums: Sums,
    extremes: Extremes,
    moments: Moments,
    bits: Bits,
    distinct: Distinct,
    quantiles: Quantiles,
    modes: Modes,
    lists: Lists,
    user_defined: UserDefined,
    regressions: Regressions,
    higher_moments: HigherMoments,
    products: Products,
    exponentials: Exponentials,
    sequences: Sequences,
    time_weighted: TimeWeighted,
}

#[test]
fn every_family_past_a_million_rows() {
    for_seeds(1, Case::past_a_million, check::long_input);
}

#[test]
fn every_family_over_more_ranges_than_a_task_holds() {
    for_seeds(1, Case::every_family, check::caller_made_ranges);
}
