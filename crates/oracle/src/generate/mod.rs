//! Cases from arbitrary bytes. Bytes that run out read as zeros, which make the plainest choice.

mod arriving;
mod calls;
mod case;
mod changes;
mod columns;
mod common_shapes;
mod data_types;
mod dice;
mod expressions;
mod float_series;
mod frames;
mod hostile_floats;
mod joined;
mod key_shapes;
mod long;
mod long_unsorted;
mod misuse;
mod ordered;
mod sql_text;
mod statistics;
mod unsorted;
mod values;

pub use arriving::Arriving;
pub(crate) use arriving::batch_sizes;
pub use case::{Case, Size};
pub(crate) use dice::seeded_bytes;
pub(crate) use expressions::Clauses;
pub(crate) use expressions::ROW_NUMBERS;
pub use expressions::{ExpressionCase, ExpressionMisuse};
pub use joined::JoinCase;
pub use long::Family;
pub use long_unsorted::Threshold;
pub use misuse::Misuse;
pub use sql_text::SqlText;
pub(crate) use unsorted::MAX_ROWS_WITH_WEAK_HASH;
pub use unsorted::Unsorted;

use crate::model::Table;
use dice::Dice;

/// A case in the making. Its table gains columns as its queries need them.
struct Draft<'a, 'b> {
    dice: Dice<'a, 'b>,
    size: Size,
    table: Table,
    /// Whether intervals order by their length, so that a RANGE offset on them is allowed.
    has_interval_lengths: bool,
}
