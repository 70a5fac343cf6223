//! Describes windows as plain data, and validates them against a schema.
//!
//! The builder API, the SQL parser and the serialized form all need one description of a window,
//! and a mistake in it should be reported before any rows are read. `Window` is that description.
//! Checking it gives a `CheckedWindow`, in which columns are resolved to positions, defaults are
//! filled in and the result type is known. `Options` holds the rules on which SQL engines differ,
//! and `catalog` declares each built-in function.

mod arg;
mod call;
mod call_text;
pub(crate) mod catalog;
mod check_args;
mod check_call;
mod check_key;
mod check_window;
mod distance;
mod error;
#[cfg(feature = "expr")]
mod expr;
mod family;
mod frame;
mod function_names;
pub(crate) mod ipc;
mod nesting;
mod options;
mod quoting;
mod ranked_columns;
pub(crate) mod signature;
mod sort_key;
mod type_name;
mod types;
mod window;
#[cfg(feature = "expr")]
mod window_operands;
#[cfg(feature = "serde")]
mod wire;
mod zone;

pub use arg::{Arg, Column};
pub use call::{Call, RankTies};
pub use catalog::Function;
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "expr")]
pub use expr::{Expr, Op};
pub use frame::{Bound, Exclude, Frame, FrameUnit};
pub use options::{
    DecimalAvg, DecimalSum, Dialect, FloatOrder, IntervalOrder, NullOrder, Options, Overflow,
    RankType, Rounding,
};
pub use sort_key::SortKey;
pub use type_name::type_name;
pub use window::{Over, Window};

pub(crate) use arg::{Operand, Source, list_items};
pub(crate) use call::{Callee, CustomAggregate};
pub(crate) use check_args::{cast_strictly, check_least_count, convert_default, counts};
pub(crate) use check_call::{CheckedCall, Decay};
pub(crate) use check_key::OrderKey;
pub(crate) use check_window::{
    CheckedBound, CheckedFrame, CheckedWindow, FrameEnds, Side, WindowKeys,
};

pub(crate) use distance::{
    Distance, Fraction, NANOS_PER_DAY, NANOS_PER_SECOND, Tick, TickDistance, interval_length,
};
#[cfg(feature = "expr")]
pub(crate) use expr::{Converter, ExprKind};
#[cfg(feature = "sql")]
pub(crate) use expr::{MAX_EXPR_DEPTH, SourceLocation};
pub(crate) use nesting::check_nesting;
#[cfg(feature = "sql")]
pub(crate) use quoting::{Escaped, OPERATORS, RESERVED, line_and_column};
pub(crate) use ranked_columns::{RankedColumn, RankedColumns, with_fields};
pub(crate) use types::{decimal_parts, decoded_type, largest_digits, scale_of};
#[cfg(feature = "serde")]
pub(crate) use window::JoinClauses;
pub(crate) use zone::{with_canonical_zone, zone_of};
#[cfg(feature = "expr")]
pub(crate) use {
    quoting::excerpt, types::common_number_type, types::is_text, window_operands::OperandRole,
};

/// Row numbers are 32 bits wide, and stay positive as signed numbers for vector compares.
pub(crate) const MAX_ROWS: usize = i32::MAX as usize;

pub(crate) fn check_row_limit(rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        let cause = format!("{rows} rows at once are more than the limit of {MAX_ROWS}");
        return Err(Error::new(ErrorKind::Limit, cause));
    }
    Ok(())
}
