//! Cases from arbitrary bytes. Bytes that run out read as zeros, which make the plainest choice.

mod calls;
mod case;
mod columns;
mod common_shapes;
mod data_types;
mod dice;
mod frames;
mod hostile_floats;
mod misuse;
mod sql_text;
mod values;

pub use case::{Case, Size};
pub(crate) use dice::seeded_bytes;
pub use misuse::Misuse;
pub use sql_text::SqlText;

use crate::model::Table;
use dice::Dice;

/// A case in the making. Its table gains columns as its queries need them.
struct Draft<'a, 'b> {
    dice: Dice<'a, 'b>,
    size: Size,
    table: Table,
}
