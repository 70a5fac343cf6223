//! Runs the `windrow` binary as a user would.

mod csv_input;
mod failures;
mod flags;
mod folder;
mod formats;
mod scripts;
