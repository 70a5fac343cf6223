//! Normalizes partition and order keys so that they compare and hash quickly.
//!
//! A key can have any Arrow type and encoding, and can span batches whose dictionaries differ.
//! Sorting, partitioning and finding peer groups should not need code for each case. So every key
//! is reduced to integers or byte strings with the same order and equality (`sortable`,
//! `comparable`). Where small integers serve better, keys are dictionary encoded with a hash table
//! (`hash_key`, `coder`, `hash_ids`) or replaced by their ranks (`text_ranks`, `categories`).
//!
//! On top of these forms, `order_check` verifies a stream's promised order, `distinct_count`
//! estimates the number of distinct keys, and `key_table` and `key_index` keep ids from batch to batch. A
//! `bloom_filter` speeds up lookups that mostly miss.

pub mod bloom_filter;
pub mod categories;
pub mod coder;
pub mod comparable;
pub mod distinct_count;
pub mod hash_ids;
pub mod hash_key;
pub mod ids;
pub mod key_block;
pub mod key_column;
pub mod key_index;
pub mod key_table;
pub mod neighbors;
pub mod order_check;
pub mod ranker;
pub mod seen_groups;
mod selection_mask;
mod shard_buffer;
pub mod sortable;
pub mod starts;
pub mod text_ranks;
