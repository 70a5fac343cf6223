//! Any table and any window, against the oracle.

#![no_main]

use windrow_oracle::{Case, check};

libfuzzer_sys::fuzz_target!(|input: Case| check::against_oracle(&input));
