//! Partition and order keys of any type, in forms that compare and hash quickly.

pub mod categories;
pub mod coder;
pub mod comparable;
pub mod distinct_count;
pub mod hash_ids;
pub mod ids;
pub mod key_column;
pub mod neighbors;
pub mod order_check;
pub mod ranker;
pub mod seen_groups;
pub mod shard_buffer;
pub mod sortable;
pub mod text_ranks;
