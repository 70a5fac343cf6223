//! Runs the `windrow` binary as a user would.

#[cfg(unix)]
#[path = "../../../../tests/support/code_blocks.rs"]
mod code_blocks;
mod csv_expressions;
mod csv_input;
mod csv_output;
mod csv_types;
mod damaged;
mod expressions;
mod failures;
mod flags;
mod folder;
mod formats;
mod joins;
mod leaks;
#[cfg(unix)]
mod manual;
mod memory;
mod metadata;
mod parquet_input;
mod parts;
mod result_types;
mod row_filters;
mod scripts;
mod sources;
#[cfg(unix)]
mod terminal;
