//! Runs a property on seeded cases.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arbitrary::{Arbitrary, Unstructured};

use crate::generate::seeded_bytes;

/// A check must apply to one case in this many.
const MAX_SEEDS_PER_CASE: u64 = 1000;
const MAX_FAILURES: usize = 40;

/// Checks `count` cases. If any fail, it panics with the smallest of them and their seeds.
///
/// `WINDROW_SEEDS=100` checks 100 times as many. `WINDROW_SEED=7` checks that seed alone.
pub fn for_seeds<T: Debug>(
    count: u64,
    generate: impl Fn(&mut Unstructured) -> arbitrary::Result<T>,
    check: impl Fn(&T),
) {
    let always_applies = |case: &T| {
        check(case);
        true
    };
    for_fitting_seeds("the check", count, generate, always_applies);
}

/// The same for a check that says whether it applied to a case. It must apply to `count` cases.
pub fn for_fitting_seeds<T: Debug>(
    name: &str,
    count: u64,
    generate: impl Fn(&mut Unstructured) -> arbitrary::Result<T>,
    check: impl Fn(&T) -> bool,
) {
    let setting = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().expect("a number"));
    let only_seed = setting("WINDROW_SEED");
    let count = count * setting("WINDROW_SEEDS").unwrap_or(1);
    let seeds = only_seed.map_or(0..count * MAX_SEEDS_PER_CASE, |seed| seed..seed + 1);
    let mut applied = 0;
    let mut failures = Vec::new();
    for seed in seeds {
        let case = generate(&mut Unstructured::new(&seeded_bytes(seed, 1 << 13))).expect("a case");
        match catch_unwind(AssertUnwindSafe(|| check(&case))) {
            Ok(applies) => applied += u64::from(applies),
            Err(panic) => {
                // At once, in case a long run is cut short.
                eprintln!("WINDROW_SEED={seed} failed");
                let message = panic.downcast_ref::<String>().map(String::as_str);
                let message =
                    message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
                failures.push(format!("WINDROW_SEED={seed}: {message}\n{case:?}\n"));
                applied += 1;
            }
        }
        if applied == count || failures.len() == MAX_FAILURES {
            break;
        }
    }
    failures.sort_by_key(String::len);
    let smallest = failures[..failures.len().min(4)].join("\n");
    assert!(
        failures.is_empty(),
        "at least {} cases fail; the smallest:\n\n{smallest}",
        failures.len()
    );
    assert!(applied == count || only_seed.is_some(), "{name} fit {applied} cases, not {count}");
}

/// The same for the inputs that a fuzzer makes.
pub fn for_arbitrary<T: Debug + for<'a> Arbitrary<'a>>(count: u64, check: impl Fn(&T)) {
    for_seeds(count, |input| input.arbitrary(), check);
}
