//! Expressions and nested windows give the oracle's answers, and ill-typed ones never panic.

#![no_main]

use windrow_oracle::{ExpressionCase, ExpressionMisuse, check};

libfuzzer_sys::fuzz_target!(|input: Result<ExpressionCase, ExpressionMisuse>| match input {
    Ok(case) => _ = check::expressions(&case),
    Err(misuse) => check::expression_misuse(&misuse),
});
