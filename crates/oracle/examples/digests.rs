//! Prints a hash of the results of each of some seeded cases. Any two machines must print the same.

use windrow_oracle::{Case, Size, check, for_seeds};

fn main() {
    let print =
        |kind: &'static str| move |case: &Case| println!("{kind} {:016x}", check::digest(case));
    for_seeds(3000, |input| Case::generate(input, Size::Small), print("small"));
    for_seeds(300, |input| Case::generate(input, Size::Medium), print("medium"));
    for_seeds(20, |input| Case::generate(input, Size::Large), print("large"));
    for_seeds(200, Case::hostile_floats, print("hostile"));
    for_seeds(300, Case::common_shape, print("common"));
}
