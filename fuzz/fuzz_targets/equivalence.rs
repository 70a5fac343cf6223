//! Streams, budgets, thread counts and instruction sets change no answer.

#![no_main]

use windrow_oracle::{Case, check};

libfuzzer_sys::fuzz_target!(|input: Case| check::equivalence(&input));
