//! Window joins get the oracle's answers: in memory, in time order and on disk.

#![no_main]

use windrow_oracle::{JoinCase, check};

libfuzzer_sys::fuzz_target!(|case: JoinCase| {
    check::join(&case);
    check::join_in_time_order(&case);
    check::join_under_budget(&case);
});
