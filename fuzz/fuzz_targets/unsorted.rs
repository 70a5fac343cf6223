//! Rows in any order and in many batches, against the oracle.

#![no_main]

use windrow_oracle::{Unsorted, check};

libfuzzer_sys::fuzz_target!(|input: Unsorted| check::unsorted(&input.0));
