//! Real rows come in time order with their keys interleaved, and they keep coming. [`Live`] keeps a
//! state for each key, so each batch costs only its own rows, and the state can be saved.
//!
//! ```text
//! batch ─> projection ─> level ─> projection ─> level ─> … ─> finished rows
//!                          │
//!         ┌────────────────┴───────────┐
//!         v                            v
//!       stage, for each set of keys   waiting rows, if a window looks ahead
//!         key index    key to id
//!         row order    sorts the batch, and refuses a late row
//!         in place     folds: a total or a queue for each key
//!         buffers      all else: each key's kept rows, then its new ones, through the usual driver
//! ```
//!
//! Take `lag(name) OVER (PARTITION BY k ORDER BY t)`, which needs a buffer since its values are text:
//!
//! ```text
//! kept       a: p    b: q    c: r
//! batch      k b a b    name x y z
//! gathered   b: q x z    a: p y         only the keys of the batch
//! results    b: . q x    a: . p         back in the batch's order: q p x
//! kept       a: y    b: z    c: r
//! ```
//!
//! Every call is a transaction over all of these, which commits or rolls back as a whole.

mod buffer;
mod categories;
mod dedicated;
mod description;
mod format;
mod gathered;
mod kept_rows;
mod key_groups;
mod level;
mod operator;
mod readiness;
mod release;
mod row_order;
mod shards;
mod split;
mod stage;
mod state;
mod waiting;
mod watermark;

pub use operator::Live;
