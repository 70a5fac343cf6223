//! Evaluating each frame from scratch costs its width for every row. The algorithms here share work
//! between frames. They run on slices and bitmaps, and know nothing of SQL or of Arrow's types.
//!
//! `fold` handles aggregates that are monoids, and `fixed_width` those of them that are one SIMD
//! instruction, over narrow frames of one width. Holistic functions either update a collection as
//! the frame moves (`slide`), or answer all frames offline (`mo`, `distinct_totals`); `order_stats`
//! has the structures for quantiles and ranks. `strategy` chooses an algorithm from the shape of
//! the frames. `bitmap` and `sort` are building blocks, also used to sort rows and find frame
//! bounds.
//!
//! An item is a non-null, unfiltered row, and items are numbered consecutively in row order.

pub mod bitmap;
pub mod distinct_totals;
pub mod first_occurrences;
pub mod fixed_width;
pub mod fold;
pub mod keyed;
pub mod logarithm;
pub mod mo;
pub mod order_stats;
pub mod point_tree;
pub mod run;
pub mod sides;
pub mod slide;
pub mod sort;
pub mod strategy;
pub mod tallies;
pub mod top_items;
