//! windrow's tests, in one program so that they link once. docs/testing.md describes them.

mod allocations;
mod calendar;
mod conformance;
mod dialects;
mod edges;
mod example;
mod limits;
mod properties;
mod refusals;
mod sorting;
mod streaming;
