//! Rows that keep coming get the oracle's answers, and no saved state makes a later call panic.

#![no_main]

use windrow_oracle::{Arriving, ExpressionCase, check};

libfuzzer_sys::fuzz_target!(
    // Arrow's reader panics on some damaged bytes, which windrow turns into an error. The fuzzer's
    // own hook would abort there. A panic that reaches the target still counts.
    init: drop(std::panic::take_hook()),
    |input: Result<Arriving, ExpressionCase>| match input {
        Ok(arriving) => {
            check::live(&arriving);
            check::damaged_states(&arriving);
        }
        Err(case) => _ = check::live_expressions(&case),
    }
);
