//! windrow's tests, in one program so that they link once.
//!
//! Most run the checks of `windrow_oracle` on seeded cases. `tests/long_stream.rs` stands apart, since
//! its 2^32 rows need `--release`.
//!
//! # On Arm
//!
//! On x86-64 Debian, this runs them for aarch64 under emulation, and compares a hash of every bit of
//! some thousand cases' results. CI doesn't.
//!
//! ```sh
//! apt-get install gcc-aarch64-linux-gnu qemu-user
//! rustup target add aarch64-unknown-linux-gnu
//! export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
//! export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
//! arm='--release --target aarch64-unknown-linux-gnu'
//!
//! cargo test $arm -p windrow --lib --test suite
//! diff <(cargo run --release -p windrow-oracle --example digests) <(cargo run $arm -p windrow-oracle --example digests)
//! ```
//!
//! # Planted faults
//!
//! Planted faults show whether the tests can fail. To try many with one build, work in a copy that is
//! never committed, and put each behind an environment variable:
//!
//! ```text
//! // In src/lib.rs:
//! fn fault(number: u32) -> bool {
//!     static CHOSEN: std::sync::LazyLock<u32> =
//!         std::sync::LazyLock::new(|| std::env::var("FAULT").map_or(0, |it| it.parse().unwrap()));
//!     *CHOSEN == number
//! }
//!
//! // At the edge in question:
//! let len = values.len() - usize::from(crate::fault(7));
//! ```
//!
//! 1. Plant an off-by-one at one edge of each thing under test: a task, a null mask, each strategy, a
//!    frame rule, an arrangement.
//! 2. See that `cargo test` passes without the variable.
//! 3. Run `FAULT=7 cargo test --test suite` for each fault. A filter for the likeliest tests saves time.
//! 4. For a fault that survives, add a test, or show that it changes only speed.
//!
//! cargo-mutants makes coarser faults by itself, with a build for each. This tries every 55th mutant of
//! the kernels and the frame code, and another shard number picks another sample:
//!
//! ```sh
//! cargo install cargo-mutants --locked
//! cargo mutants -p windrow -f 'src/kernels/**' -f 'src/frames/**' \
//!     --sharding round-robin --shard 0/55 -C --test=suite
//! ```

mod allocations;
mod bound_values;
mod budgets;
mod calendar;
mod cancellation;
mod categories;
mod changes;
#[path = "../support/code_blocks.rs"]
mod code_blocks;
mod conformance;
mod dialects;
mod edges;
mod estimates;
mod example;
mod expression_properties;
mod expressions;
mod imported;
mod join_memory;
mod join_properties;
mod joins;
mod layers;
mod limits;
mod live;
mod live_properties;
mod long_inputs;
mod manual;
mod memory;
mod moments;
mod more_functions;
mod nearly_sorted;
mod nested_windows;
mod operators;
mod order;
mod order_check;
mod poisoning;
mod properties;
mod refusals;
mod serialization;
mod sorting;
mod spec;
mod spill_files;
mod spill_on_request;
mod strategies;
mod streaming;
mod top_n;
mod unsorted;
