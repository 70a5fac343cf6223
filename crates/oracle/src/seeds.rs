//! Runs a property on seeded cases.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arbitrary::{Arbitrary, Unstructured};

use crate::generate::seeded_bytes;

/// Checks `count` cases. If any fail, it panics with the smallest of them and their seeds.
///
/// `WINDROW_SEEDS=100` checks 100 times as many. `WINDROW_SEED=7` checks that seed alone.
pub fn for_seeds<T: Debug>(
    count: u64,
    generate: impl Fn(&mut Unstructured) -> arbitrary::Result<T>,
    check: impl Fn(&T),
) {
    let setting = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().expect("a number"));
    let seeds = match setting("WINDROW_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..count * setting("WINDROW_SEEDS").unwrap_or(1),
    };
    let failure = |seed| {
        let case = generate(&mut Unstructured::new(&seeded_bytes(seed, 1 << 13))).expect("a case");
        let panic = catch_unwind(AssertUnwindSafe(|| check(&case))).err()?;
        // At once, in case a long run is cut short.
        eprintln!("WINDROW_SEED={seed} failed");
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Some(format!("WINDROW_SEED={seed}: {message}\n{case:?}\n"))
    };
    let mut failures: Vec<String> = seeds.filter_map(failure).take(40).collect();
    failures.sort_by_key(String::len);
    let smallest = failures[..failures.len().min(4)].join("\n");
    assert!(
        failures.is_empty(),
        "at least {} cases fail; the smallest:\n\n{smallest}",
        failures.len()
    );
}

/// The same for the inputs that a fuzzer makes.
pub fn for_arbitrary<T: Debug + for<'a> Arbitrary<'a>>(count: u64, check: impl Fn(&T)) {
    for_seeds(count, |input| input.arbitrary(), check);
}
