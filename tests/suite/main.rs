//! windrow's tests, in one program so that they link once. docs/testing.md describes them.

mod allocations;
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
mod expressions;
mod layers;
mod limits;
mod long_inputs;
mod memory;
mod moments;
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
mod strategies;
mod streaming;
mod top_n;
mod unsorted;
