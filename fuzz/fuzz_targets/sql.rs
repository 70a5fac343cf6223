//! No text makes the SQL parser panic.

#![no_main]

use windrow_oracle::{SqlText, check};

libfuzzer_sys::fuzz_target!(|input: SqlText| check::sql(&input));
