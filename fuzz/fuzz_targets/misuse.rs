//! Bad windows, ranges, schemas and claims of order never panic.

#![no_main]

use windrow_oracle::{Misuse, check};

libfuzzer_sys::fuzz_target!(|input: Misuse| check::misuse(&input));
