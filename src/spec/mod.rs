//! What to compute, as plain data, and its check against a schema.

mod arg;
mod call;
mod check_call;
mod check_window;
mod distance;
mod error;
mod frame;
mod function;
mod options;
mod types;
mod window;

pub use arg::{Arg, Column};
pub use call::Call;
pub use error::{Error, ErrorKind, Result};
pub use frame::{Bound, Exclude, Frame};
pub use function::Function;
pub use options::{
    DecimalAvg, DecimalSum, Dialect, FloatOrder, NullOrder, Options, Overflow, RankType, Rounding,
};
pub use window::{Over, SortKey, Window};

pub(crate) use arg::{Operand, Source};
pub(crate) use call::{Callee, CustomAggregate};
pub(crate) use check_call::CheckedCall;
pub(crate) use check_window::{CheckedBound, CheckedFrame, CheckedWindow, Keys, OrderKey, Side};
pub(crate) use distance::{Distance, Fraction, Steps, Tick};
pub(crate) use frame::Unit;
pub(crate) use types::{decimal_parts, decoded_type};

/// Row numbers are 32 bits wide, and stay positive as signed numbers for vector compares.
pub(crate) const MAX_ROWS: usize = i32::MAX as usize;

pub(crate) fn check_row_limit(rows: usize) -> Result<()> {
    if rows > MAX_ROWS {
        let cause = format!("{rows} rows at once are more than the limit of {MAX_ROWS}");
        return Err(Error::new(ErrorKind::Limit, cause));
    }
    Ok(())
}
